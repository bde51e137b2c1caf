//! The small edits and readings of PTX between the tools.

use std::collections::BTreeMap;

use cuda_embed_manifest::{json, json_object};
use cuda_fatbin::{Arch, Ptx};

use crate::base::error::{Error, Result, bail};
use crate::base::sorted::map_of;
use crate::exec::{Blob, FunctionInput, STEP_DIR, Step};

#[derive(Clone)]
pub(crate) struct KernelList {
    /// Symbols, with the sizes of their parameters.
    pub kernels: BTreeMap<String, Vec<u64>>,
    pub launches_kernels: bool,
}

json_object!(KernelList: kernels, launches_kernels);

/// Its output is a [`KernelList`].
pub(super) fn list_kernels_step(ptx: &Blob) -> Step {
    let list = |input: &FunctionInput| {
        let text = input.text(0);
        let ptx = Ptx::parse(&input.files[0])
            .map_err(|e| Error::new(format!("cannot read nvcc's PTX: {e}")))?;
        let kernels = ptx.kernels().iter().map(|kernel| {
            let sizes = kernel.params().iter().map(|param| u64::from(param.size()));
            (kernel.name().to_owned(), sizes.collect())
        });
        let list = KernelList {
            kernels: map_of(kernels),
            launches_kernels: text.contains("LaunchDevice"),
        };
        Ok(vec![json::compact(&list).into()])
    };
    Step::function("list kernels", list, [ptx.clone()], Vec::new())
}

/// Sets the `.target`. It is not cached, since a copy from the cache would take as long.
pub(super) fn retarget_step(ptx: &Blob, arch: Arch) -> Step {
    let retarget = |input: &FunctionInput| -> Result<Vec<Vec<u8>>> {
        let text = input.text(0);
        let Some((head, rest)) = text.split_once("\n.target sm_") else {
            bail!("nvcc's PTX has no `.target` line");
        };
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        Ok(vec![format!("{head}\n.target sm_{}{rest}", input.args[0]).into()])
    };
    Step::function("retarget", retarget, [ptx.clone()], vec![arch.to_string()]).uncached()
}

pub(crate) fn without_step_dir_step(ptx: &Blob) -> Step {
    let clean = |input: &FunctionInput| Ok(vec![without_step_dir(&input.text(0)).into()]);
    Step::function("remove the step's folder", clean, [ptx.clone()], Vec::new()).uncached()
}

/// cicc makes the paths of `.file` lines absolute with the folder that it runs in.
pub(crate) fn without_step_dir(text: &str) -> String {
    let mut pieces = text.split("\t.file\t");
    let mut cleaned: String = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        cleaned += "\t.file\t";
        let line: &str = piece.lines().next().unwrap_or_default();
        match line.find('"').zip(line.rfind(STEP_DIR)) {
            Some((quote, dir)) => {
                cleaned += &piece[..=quote];
                let rest: &str = &piece[dir + STEP_DIR.len()..];
                cleaned += rest.strip_prefix('/').or(rest.strip_prefix(r"\\")).unwrap_or(rest);
            }
            None => cleaned += piece,
        }
    }
    cleaned
}
