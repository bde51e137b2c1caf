//! NVIDIA's ptxas and nvlink, in the place of the driver's own compiler and linker.

use std::fs;
use std::path::Path;
use std::process::Command;

use stand_in_driver::protocol::Config;

use crate::code::*;
use crate::image::Target;

/// The newest GPU that every supported ptxas knows. Code for a later one is compiled for this.
const NEWEST_KNOWN: u32 = 120;

/// Compiles PTX for a GPU of capability `gpu`.
pub fn assemble(
    config: &Config,
    ptx: &[u8],
    Target { number, suffix, .. }: Target,
    gpu: u32,
    flags: &[&str],
) -> Result<Vec<u8>, Refusal> {
    let sm = if suffix.is_empty() { gpu.min(NEWEST_KNOWN).max(number) } else { number };
    let arch = format!("-arch=sm_{sm}{suffix}");
    let mut refusal = silent(JIT_COMPILER_NOT_FOUND);
    for toolkit in &config.toolkits {
        let mut ptxas = Command::new(toolkit.join("ptxas"));
        match run(config, ptxas.arg(&arch).args(flags), &[("input.ptx", ptx)]) {
            Ok(cubin) => return Ok(cubin),
            Err(log) if log.contains("Unsupported .version") => refusal = (INVALID_PTX, log),
            Err(log) => return Err((INVALID_PTX, log)),
        }
    }
    Err(refusal)
}

/// Links cubins, each given with its name.
pub fn link(config: &Config, gpu: u32, cubins: &[(&str, &[u8])]) -> Result<Vec<u8>, Refusal> {
    let toolkit = config.toolkits.first().ok_or(silent(JIT_COMPILER_NOT_FOUND))?;
    let mut nvlink = Command::new(toolkit.join("nvlink"));
    run(config, nvlink.arg(format!("-arch=sm_{gpu}")), cubins).map_err(|log| (UNKNOWN, log))
}

/// The tool's output file, or its messages.
fn run(config: &Config, tool: &mut Command, inputs: &[(&str, &[u8])]) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir_in(config.log.parent().unwrap_or(Path::new("."))).unwrap();
    for (name, bytes) in inputs {
        fs::write(folder.path().join(name), bytes).unwrap();
        tool.arg(name);
    }
    let output = tool.args(["-o", "output.cubin"]).current_dir(&folder).output().unwrap();
    match output.status.success() {
        true => Ok(fs::read(folder.path().join("output.cubin")).unwrap()),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}
