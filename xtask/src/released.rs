//! The last release's own programs and prebuilt folder, built unchanged against today's crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use stand_in_driver::{Gpu, Machine};

use crate::fetch;
use crate::shell::{self, cargo, root, target_dir};

/// The commit whose programs must keep working.
pub const COMMIT: &str = "899d850";
const PROGRAMS: [&str; 6] = ["saxpy", "inline", "nbody", "reduce", "tensor-cores", "square"];

pub fn run() -> Result<()> {
    if !git().args(["cat-file", "-e", COMMIT]).output()?.status.success() {
        println!("skipped: the released programs, since this clone lacks commit {COMMIT}");
        return Ok(());
    }
    let (dir, built) = (target_dir().join("released"), target_dir().join("projects"));
    unpack(&dir)?;
    let build = |scope: &str, nvcc: &Path| {
        let mut build = cargo();
        build.args(["build", "--quiet", scope]).current_dir(&dir);
        test_support::without_settings(&mut build).env("CUDA_EMBED_NVCC", nvcc);
        build.env("CARGO_TARGET_DIR", &built).env("CARGO_PROFILE_DEV_DEBUG", "false");
        build
    };
    let nvcc = fetch::toolkit()?.join("nvcc");
    shell::run(build("--workspace", &nvcc).env("CUDA_EMBED_ARCHS", "90"))?;
    // With no compiler, only the prebuilt folder can serve.
    shell::run(&mut build("--package=prebuilt-library", Path::new("no-such-nvcc")))?;
    for program in PROGRAMS {
        let mut command = Command::new(built.join("debug").join(program));
        let ran = Machine::new(&[Gpu::H100]).run(&mut command);
        ensure!(!ran.launches().is_empty(), "{program} launched nothing: {:?}", ran.output);
    }
    println!("the programs of commit {COMMIT} build, and its examples launch their kernels");
    Ok(())
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(root());
    git
}

/// Writes the release's workspace without its own crates, and points it at today's.
fn unpack(dir: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(dir);
    fs::create_dir_all(dir)?;
    let archive = dir.join("release.tar");
    let paths = ["Cargo.toml", "examples", "tests"];
    shell::run(git().args(["archive", "--output"]).arg(&archive).arg(COMMIT).args(paths))?;
    shell::run(Command::new("tar").arg("-xf").arg(&archive).current_dir(dir))?;
    let crates = format!("{:?}", root().join("crates/"));
    let manifest = fs::read_to_string(dir.join("Cargo.toml"))?
        .replace("\"crates/*\", ", "")
        .replace(", \"xtask\"", "")
        .replace("\"crates/", crates.trim_end_matches('"'));
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    Ok(())
}
