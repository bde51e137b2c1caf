//! NVIDIA's ptxas and nvlink, in the place of the driver's own compiler and linker. They find the
//! errors that a driver would, and their cubins give each kernel's limits.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use cuda_fatbin::{Arch, Variant};

use crate::code::*;
use crate::host::host;

/// The newest GPU that every supported ptxas knows. Code for a later one is compiled for this.
const NEWEST_KNOWN: u32 = 120;

/// Compiles PTX for a GPU of `capability`. With no ptxas that knows its version, the code is
/// `JIT_COMPILER_NOT_FOUND`.
pub(crate) fn assemble(
    ptx: &[u8],
    arch: Arch,
    capability: u32,
    flags: &[&str],
) -> Result<Vec<u8>, Refusal> {
    let for_gpu = Arch::new(capability.min(NEWEST_KNOWN).max(arch.number()), Variant::Plain);
    let arch =
        format!("-arch=sm_{}", if arch.variant() == Variant::Plain { for_gpu } else { arch });
    for toolkit in &host().config().toolkits {
        let mut ptxas = Command::new(toolkit.join("ptxas"));
        match cached(ptxas.arg(&arch).args(flags), ptx) {
            Ok(cubin) => return Ok(cubin),
            Err(log) if log.contains("Unsupported .version") || log.contains("'gpu-name'") => {}
            Err(log) => return Err((INVALID_PTX, log)),
        }
    }
    Err(silent(JIT_COMPILER_NOT_FOUND))
}

/// A large file takes ptxas many seconds, so its cubin is kept, as in a driver's cache.
fn cached(ptxas: &mut Command, ptx: &[u8]) -> Result<Vec<u8>, String> {
    let (dir, mut key) = (&host().config().assembled, DefaultHasher::new());
    let tool = fs::metadata(ptxas.get_program()).ok().map(|it| (it.len(), it.modified().ok()));
    (format!("{ptxas:?}"), tool, ptx).hash(&mut key);
    let path = dir.join(format!("{:016x}.cubin", key.finish()));
    if let Some(cubin) =
        fs::read(&path).ok().filter(|bytes| cuda_fatbin::Cubin::parse(bytes).is_ok())
    {
        return Ok(cubin);
    }
    run(ptxas, &[("input.ptx", ptx)], Some(&path))
}

/// Links cubins, each given with its name.
pub(crate) fn link(capability: u32, cubins: &[(&str, &[u8])]) -> Result<Vec<u8>, Refusal> {
    let toolkit = host().config().toolkits.first().ok_or(silent(JIT_COMPILER_NOT_FOUND))?;
    let mut nvlink = Command::new(toolkit.join("nvlink"));
    run(nvlink.arg(format!("-arch=sm_{capability}")), cubins, None).map_err(|log| (UNKNOWN, log))
}

/// The tool's output file, which is also moved to `keep`, or else its messages.
fn run(
    tool: &mut Command,
    inputs: &[(&str, &[u8])],
    keep: Option<&Path>,
) -> Result<Vec<u8>, String> {
    let parent = &host().config().assembled;
    let mut attempt = || {
        let dir = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent))?;
        for (name, bytes) in inputs {
            fs::write(dir.path().join(name), bytes)?;
            tool.arg(name);
        }
        let (ended, output) = (
            tool.args(["-o", "output.cubin"]).current_dir(&dir).output()?,
            dir.path().join("output.cubin"),
        );
        if !ended.status.success() {
            return Ok(Err(String::from_utf8_lossy(&ended.stderr).into_owned()));
        }
        let cubin = fs::read(&output)?;
        keep.map_or(Ok(()), |path| fs::rename(output, path)).map(|()| Ok(cubin))
    };
    attempt().unwrap_or_else(|why: std::io::Error| {
        Err(format!("cannot run NVIDIA's tools in {}: {why}", parent.display()))
    })
}
