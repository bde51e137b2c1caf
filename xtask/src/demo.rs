//! Builds the quick start, shows what is in it, and runs it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use test_support::Ran;

use crate::fetch;
use crate::shell::{self, cargo, target_dir};

pub fn run() -> Result<()> {
    let nvcc: PathBuf = fetch::toolkit()?.join("nvcc");
    shell::run(cargo().args(["build", "--package", "saxpy"]).env("CUDA_EMBED_NVCC", nvcc))?;
    let binary: PathBuf =
        target_dir().join("debug").join(format!("saxpy{}", std::env::consts::EXE_SUFFIX));
    shell::run(shell::cli().arg("inspect").arg(&binary))?;
    println!("\nRunning {}", binary.display());
    let ran = Ran::of(&mut Command::new(&binary));
    print!("{}", ran.text);
    if !ran.success {
        let has_no_gpu =
            ["no NVIDIA driver", "no GPU", "stub"].iter().any(|why| ran.text.contains(why));
        ensure!(has_no_gpu, "the example failed");
        println!(
            "\nThere is no GPU here, so the kernel did not run. Copy that one file to a machine with one."
        );
    }
    Ok(())
}
