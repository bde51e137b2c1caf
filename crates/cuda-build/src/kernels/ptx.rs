//! The small edits and readings of PTX between the tools.

use cuda_fatbin::Arch;

use crate::base::error::{Result, bail};
use crate::exec::{Blob, FunctionInput, STEP_DIR, Step};

/// Its output is `true` if the code launches kernels, and otherwise `false`.
pub(super) fn find_launches_step(ptx: &Blob) -> Step {
    let find =
        |input: &FunctionInput| Ok(vec![input.text(0).contains("LaunchDevice").to_string().into()]);
    Step::function("find launches", find, [ptx.clone()], Vec::new())
}

/// Sets the `.target`. It is not cached, since a copy from the cache would take as long.
pub(super) fn retarget_step(ptx: &Blob, arch: Arch) -> Step {
    let retarget =
        |input: &FunctionInput| Ok(vec![with_target(&input.text(0), &input.args[0])?.into()]);
    Step::function("retarget", retarget, [ptx.clone()], vec![arch.to_string()]).uncached()
}

pub(super) fn with_target(ptx: &str, arch: &str) -> Result<String> {
    let Some((head, rest)) = ptx.split_once("\n.target sm_") else {
        bail!("nvcc's PTX has no `.target` line");
    };
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    Ok(format!("{head}\n.target sm_{arch}{rest}"))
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
