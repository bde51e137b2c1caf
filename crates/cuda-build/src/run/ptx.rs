//! The small edits and readings of PTX between the tools.

use std::collections::BTreeMap;

use cuda_embed_manifest::json_object;
use cuda_fatbin::{Arch, Ptx};

use super::scratch::STEP_DIR;
use crate::base::error::{Error, Result, bail};

pub(crate) struct KernelList {
    /// Symbols, with the sizes of their parameters.
    pub kernels: BTreeMap<String, Vec<u64>>,
    pub launches_kernels: bool,
}

json_object!(KernelList: kernels, launches_kernels);

pub(super) fn list_kernels(text: &str) -> Result<KernelList> {
    let ptx = Ptx::parse(text).map_err(|e| Error::new(format!("cannot read nvcc's PTX: {e}")))?;
    let kernels = ptx.kernels().iter().map(|kernel| {
        let sizes = kernel.params().iter().map(|param| u64::from(param.size()));
        (kernel.name().to_owned(), sizes.collect())
    });
    let launches_kernels: bool = text.contains("LaunchDevice");
    Ok(KernelList { kernels: kernels.collect(), launches_kernels })
}

pub(super) fn retarget(text: &str, arch: Arch) -> Result<String> {
    let Some((head, rest)) = text.split_once("\n.target sm_") else {
        bail!("nvcc's PTX has no `.target` line");
    };
    let rest: &str = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    Ok(format!("{head}\n.target sm_{arch}{rest}"))
}

/// cicc makes the paths of `.file` lines absolute with the folder that it runs in.
pub(super) fn without_step_dir(text: &str) -> String {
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
