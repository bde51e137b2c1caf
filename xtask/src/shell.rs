//! Running programs from tasks.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub const PUBLISHED: [&str; 12] = [
    "cuda-fatbin",
    "cuda-embed-names",
    "cuda-embed-manifest",
    "cuda-embed-syntax",
    "cuda-build",
    "cuda-embed-macros",
    "cuda-embed-types",
    "cuda-embed-runtime",
    "cuda-embed-sim",
    "cuda-embed-sim-driver",
    "cuda-embed-sim-cudart",
    "cuda-embed-cli",
];

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

pub fn target_dir() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or(root().join("target"), |dir| root().join(dir))
}

/// Cargo, in the workspace.
pub fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root());
    command
}

/// The checkout's own `cargo cuda-embed`. An alias of that name would hide an installed one.
pub fn cli() -> Command {
    let mut command = cargo();
    command.args(["run", "--quiet", "--package=cuda-embed-cli", "--", "cuda-embed"]);
    command
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

/// Runs it and returns its standard output.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// The CPU time of all children that have ended.
pub fn children_cpu() -> Duration {
    // SAFETY: `rusage` is plain integers, and `getrusage` only fills it in.
    let usage: libc::rusage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}
