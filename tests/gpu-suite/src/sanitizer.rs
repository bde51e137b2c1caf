//! Finds `compute-sanitizer`, and learns whether it can work on this GPU.

use std::env;
use std::path::PathBuf;

use crate::case::{Outcome, stream};
use crate::child;

/// Uses the GPU through cudarc alone, so that a failure cannot be one of the product's.
pub fn probe() -> Outcome {
    let stream = stream()?;
    let _buffer = stream.alloc_zeros::<u8>(1)?;
    Ok(stream.synchronize()?)
}

/// The program, or why it cannot be used. It refuses some GPUs, virtual machines and drivers.
pub fn find() -> Result<PathBuf, String> {
    let name = format!("compute-sanitizer{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(&name));
    let program = candidates.find(|path| path.is_file()).ok_or("it is not on PATH")?;
    let (status, output) = child::run(&["--probe"], None, Some(&program));
    // Some releases exit with 0 after they have refused a device.
    if status == Some(0) && !output.contains("= Error: ") {
        return Ok(program);
    }
    Err(format!("it does not work on this machine:\n{}", output.trim_end()))
}
