//! A simulated build appends its PTX to the one image that the simulated GPU would run.

use cuda_fatbin::{attach_ptx, attached_ptx};

use crate::base::error::Result;
use crate::exec::{Blob, FunctionInput, Step};

/// Its output is `cubin` with the PTX of `sources`. Each is PTX, or a cubin that carries some.
pub(super) fn attach_ptx_step(cubin: &Blob, sources: &[Blob]) -> Step {
    let attach = |input: &FunctionInput| -> Result<Vec<Vec<u8>>> {
        let texts =
            input.files[1..].iter().flat_map(|source| match source.starts_with(b"\x7fELF") {
                true => attached_ptx(source),
                false => vec![source.as_slice()],
            });
        Ok(vec![attach_ptx(&input.files[0], texts)])
    };
    let files = [cubin].into_iter().chain(sources).cloned();
    Step::function("attach PTX", attach, files, Vec::new()).uncached()
}
