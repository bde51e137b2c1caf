//! Other platforms, all with the oldest Rust that the crates promise.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::fetch;
use crate::shell::{self, PUBLISHED, root, target_dir};
use crate::sim::sim;

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const ARM: &str = "aarch64-unknown-linux-gnu";

#[derive(clap::Args)]
pub struct Options {
    /// Only type-check for Windows
    #[arg(long)]
    quick: bool,
}

/// The folder of its Cargo and rustc, and its version. It has the standard library for each platform.
pub fn oldest_rust() -> Result<(PathBuf, String)> {
    let manifest: String = std::fs::read_to_string(root().join("Cargo.toml"))?;
    let version =
        manifest.split_once("rust-version = \"").and_then(|(_, rest)| rest.split('"').next());
    let version: &str = version.context("the workspace has no rust-version")?;
    let packages = [
        "rust",
        "rust-std-x86_64-unknown-linux-gnu",
        &format!("rust-std-{WINDOWS}"),
        &format!("rust-std-{ARM}"),
    ]
    .map(|name| format!("{name}={version}.0"));
    let packages = Vec::from_iter(packages.iter().map(String::as_str).chain(["--no-deps"]));
    Ok((fetch::conda(&format!("rust-{version}"), &packages)?.join("bin"), version.to_owned()))
}

pub fn run(options: Options) -> Result<()> {
    let (rust, version) = oldest_rust()?;
    let (nvcc, built) = (fetch::toolkit()?.join("nvcc"), target_dir().join("platforms"));
    let cargo = |args: &[&str]| {
        let mut cargo = Command::new(rust.join("cargo"));
        cargo
            .args(args)
            .current_dir(root())
            .env("RUSTC", rust.join("rustc"))
            .env("CARGO_TARGET_DIR", &built);
        cargo.env("CUDA_EMBED_NVCC", &nvcc).env("CARGO_INCREMENTAL", "0");
        cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
        cargo
    };

    let mut check: Command = cargo(&["check", "--all-features", "--target", WINDOWS]);
    // The CLI brings in cuda-fatbin with every feature but `libzstd`, which needs Microsoft's compiler.
    let packages = PUBLISHED.iter().filter(|name| **name != "cuda-fatbin");
    // BLAKE3's assembly would need Microsoft's assembler, which checking does not.
    shell::run(
        check.args(packages.map(|name| format!("--package={name}"))).env("CARGO_FEATURE_PURE", "1"),
    )?;
    println!("every crate type-checks for {WINDOWS} with Rust {version}");
    if options.quick {
        return Ok(());
    }

    shell::run(&mut cargo(&["build", "--package=saxpy", "--target", ARM]))
        .context("this needs Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross")?;
    let mut simulator = cargo(&["rustc", "--package=cuda-embed-sim-cudart", "--crate-type=cdylib"]);
    shell::run(simulator.args(["--target", ARM]))?;
    run_on_arm(&built.join(ARM).join("debug"))?;
    println!(
        "the quick start and the simulator, built for {ARM}, compute under qemu as a Jetson Orin"
    );
    Ok(())
}

fn run_on_arm(dir: &Path) -> Result<()> {
    std::fs::copy(dir.join("libcuda_embed_sim_cudart.so"), dir.join("libcuda.so"))?;
    let mut qemu = sim(
        root(),
        &["exec", "--gpu=sm_87", "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E"],
    )?;
    let printed =
        shell::read(qemu.arg(format!("LD_LIBRARY_PATH={}", dir.display())).arg(dir.join("saxpy")))?;
    ensure!(printed.contains("results are right"), "{printed}");
    let inspected = shell::read(
        shell::cli().args(["check", "--gpu=sm_87", "--no-jit"]).arg(dir.join("saxpy")),
    )?;
    print!("{inspected}");
    Ok(())
}
