//! Lets ptxas use several cores. Its code is the same for any number of them.

use cuda_fatbin::Arch;

use crate::base::error::Result;
use crate::exec::{Blob, FunctionInput, Step, THREADS_PLACEHOLDER};
use crate::product::{Mode, Product};
use crate::toolkit::Tool;

pub(super) const FLAGS: [&str; 2] = ["--split-compile", THREADS_PLACEHOLDER];
/// How a cubin records the flag. The number has one digit.
const RECORDED: &[u8] = b" -split-compile ";
/// The oldest release whose ptxas was seen to have the flag, and to keep its code with it.
const OLDEST_RELEASE: [u32; 2] = [12, 9];

pub(super) fn can_be_used(product: &Product, mode: Mode, arch: Arch) -> Result<bool> {
    let release =
        product.session.toolkit.version.split('.').filter_map(|it| it.parse::<u32>().ok());
    let command = product.recipes.command(mode, arch, Tool::Ptxas)?;
    Ok(release.ge(OLDEST_RELEASE) && !command.args.iter().any(|arg| arg.contains("split-compile")))
}

/// Makes the cubin say that one thread made it, so that its bytes do not depend on the machine.
pub(super) fn forget_count_step(cubin: &Blob) -> Step {
    let forget = |input: &FunctionInput| {
        let (mut cubin, mut at) = (input.files[0].clone(), 0);
        let (bytes, end) =
            (&mut cubin[..], input.files[0].len().saturating_sub(RECORDED.len() + 1));
        while at < end {
            if bytes[at + 1] == b'-' && bytes[at + 2] == b's' && bytes[at..].starts_with(RECORDED) {
                bytes[at + RECORDED.len()] = b'1';
            }
            at += 1;
        }
        Ok(vec![cubin])
    };
    Step::function("forget the thread count", forget, [cubin.clone()], Vec::new()).uncached()
}
