//! cuda-embed on Windows, on the machine that `cargo xtask windows` sets up.
#![cfg(windows)]

#[path = "../build/harness.rs"]
#[allow(dead_code, reason = "the tests for Linux use the rest")]
mod harness;

mod libraries;
mod modules;
mod programs;
mod toolchain;

use std::path::Path;
use std::process::Command;

/// Its name has a space and a letter beyond ASCII, as many users' folders do.
const TOOLKIT: &str = r"C:\CUDA toolkit é";
const CALLER: &str = "__device__ float twice(float);
    extern \"C\" __global__ void k(float* x) { *x = twice(*x); }";
const CALLEE: &str = "__device__ float twice(float x) { return 2 * x; }";

fn cl() -> Command {
    cc::windows_registry::find("x86_64-pc-windows-msvc", "cl.exe").unwrap()
}

/// Gives `command` the variables of Visual Studio's developer prompt.
fn in_developer_prompt(mut command: Command) -> Command {
    command.envs(cl().get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

fn plain_nvcc(dir: &Path) -> Command {
    let mut nvcc = in_developer_prompt(Command::new(format!(r"{TOOLKIT}\bin\nvcc.exe")));
    nvcc.args(["--use-local-env", "-std=c++17", "-arch=sm_80"]).current_dir(dir);
    nvcc
}
