//! Finds `compute-sanitizer`, and learns whether it can work on this GPU.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::case::{Outcome, stream};
use crate::child::{self, Limits, Verdict};

/// Uses the GPU through cudarc alone, so that a failure cannot be one of the product's.
pub fn probe() -> Outcome {
    let stream = stream()?;
    let _buffer = stream.alloc_zeros::<u8>(1)?;
    Ok(stream.synchronize()?)
}

/// The program, or why it cannot be used. It refuses some GPUs, virtual machines and drivers.
pub fn find(limits: Limits) -> Result<PathBuf, String> {
    let name = format!("compute-sanitizer{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(&name));
    let program = candidates.find(|path| path.is_file()).ok_or("it is not on PATH")?;
    match child::run(&mut around(&program, &child::this(&["--probe"])), limits) {
        // Some releases exit with 0 after they have refused a device.
        Verdict::Passed(output) if !output.contains("= Error: ") => Ok(program),
        Verdict::OutOfTime => Err("the time is up".to_owned()),
        Verdict::Passed(output) | Verdict::Failed(output) | Verdict::Skipped(output) => {
            Err(format!("it does not work on this machine:\n{}", output.trim_end()))
        }
    }
}

/// The program and the arguments of `command`, under `sanitizer`.
pub fn around(sanitizer: &Path, command: &Command) -> Command {
    let mut outer = Command::new(sanitizer);
    outer.args(["--error-exitcode", "1"]).arg(command.get_program()).args(command.get_args());
    outer
}
