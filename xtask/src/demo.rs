//! Builds the quick start, shows what is in it, and runs it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use test_support::Ran;

use crate::fetch;
use crate::shell::{self, cargo, root, target_dir};
use crate::sim::sim;

pub fn run() -> Result<()> {
    let nvcc: PathBuf = fetch::toolkit()?.join("nvcc");
    shell::run(cargo().args(["build", "--package", "saxpy"]).env("CUDA_EMBED_NVCC", nvcc))?;
    let binary: PathBuf =
        target_dir().join("debug").join(format!("saxpy{}", std::env::consts::EXE_SUFFIX));
    shell::run(shell::cli().arg("inspect").arg(&binary))?;
    println!("\nRunning {}", binary.display());
    let ran = Ran::of(&mut Command::new(&binary));
    let has_no_gpu =
        ["no NVIDIA driver", "no GPU", "stub"].iter().any(|why| ran.text.contains(why));
    if ran.success || !has_no_gpu {
        print!("{}", ran.text);
        ensure!(ran.success, "the example failed");
        println!("It ran on this machine's GPU.");
        return Ok(());
    }
    println!("There is no GPU here, so `cargo cuda-embed sim run` runs it.\n");
    shell::run(&mut sim(root(), &["run", "--quiet", "--package=saxpy"])?)?;
    println!("It ran on a simulated L4, on the CPU, and not on a real GPU.");
    Ok(())
}
