//! Each release's own programs and prebuilt folder, built unchanged against today's crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use test_support::Ran;

use crate::fetch;
use crate::shell::{self, cargo, root, target_dir};

/// The commits whose programs must keep working.
const COMMITS: [&str; 2] = ["899d850", "88e8708"];
/// The examples that need no CUDA runtime. Each checks its own results.
const PROGRAMS: [&str; 6] = ["saxpy", "inline", "nbody", "reduce", "tensor-cores", "square"];
/// The members of a release's workspace that no user would write.
const NOT_PROGRAMS: [&str; 4] =
    ["crates/*", "xtask", "tests/stand-in-driver/libcuda", "tests/stand-in-cudart/libcudart"];

pub fn run() -> Result<()> {
    let nvcc = fetch::toolkit()?.join("nvcc");
    COMMITS.into_iter().try_for_each(|commit| check(commit, &nvcc))
}

fn check(commit: &str, nvcc: &Path) -> Result<()> {
    if !git().args(["cat-file", "-e", commit]).output()?.status.success() {
        println!("skipped: the released programs, since this clone lacks commit {commit}");
        return Ok(());
    }
    let (dir, built) = (target_dir().join("released"), target_dir().join("projects"));
    unpack(commit, &dir)?;
    let build = |nvcc: &Path| {
        let mut build = cargo();
        build.args(["build", "--quiet", "--workspace"]).current_dir(&dir);
        test_support::without_settings(&mut build).env("CUDA_EMBED_NVCC", nvcc);
        build.env("CARGO_TARGET_DIR", &built).env("CARGO_PROFILE_DEV_DEBUG", "false");
        build.env("CARGO_INCREMENTAL", "0");
        build
    };
    shell::run(build(nvcc).env("CUDA_EMBED_ARCHS", "90+PTX"))?;
    // With no compiler, only the prebuilt folder can serve.
    shell::run(build(Path::new("no-such-nvcc")).arg("--bin=square"))?;
    for program in PROGRAMS {
        let mut simulate = test_support::sim("exec --gpu=h100");
        let ran =
            Ran::of(simulate.arg(built.join("debug").join(program)).env("CUDA_EMBED_NVCC", nvcc));
        ensure!(ran.success, "{program} of commit {commit} failed:\n{}", ran.text);
    }
    println!("the programs of commit {commit} build, and its examples pass on the simulator");
    Ok(())
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(root());
    git
}

/// Writes a commit's files into `dir`.
pub fn extract(commit: &str, dir: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(dir);
    fs::create_dir_all(dir)?;
    let archive = dir.join("release.tar");
    shell::run(git().args(["archive", "--output"]).arg(&archive).arg(commit))?;
    // The files get today's date, or Cargo would keep what it built of the other commit.
    shell::run(Command::new("tar").arg("-xmf").arg(&archive).current_dir(dir))
}

/// Writes the release's workspace without its own crates, and points it at today's.
fn unpack(commit: &str, dir: &Path) -> Result<()> {
    extract(commit, dir)?;
    fs::remove_dir_all(dir.join("crates"))?;
    let crates = format!("{:?}", root().join("crates/"));
    let manifest = fs::read_to_string(dir.join("Cargo.toml"))?;
    let without = |text: String, name| {
        text.replace(&format!("{name:?}, "), "").replace(&format!(", {name:?}"), "")
    };
    let manifest = NOT_PROGRAMS.into_iter().fold(manifest, without);
    let manifest = manifest.replace("\"crates/", crates.trim_end_matches('"'));
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    Ok(())
}
