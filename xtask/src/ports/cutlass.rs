//! The real CUTLASS: the example that is outside the workspace, and `bind!` on its kernel.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use test_support::{Project, Ran};

use super::toolkit;
use crate::fetch;
use crate::shell::{cargo, root, run, target_dir};

const EXAMPLE: &str = "examples/cutlass-gemm";

/// It compiles only if the kernel and its structs have short names, and `half_t` is `f16`.
const BOUND: &str = r#"
cuda_embed_runtime::embed!();
pub use gemm::cutlass::Kernel_Gemm;
mod gemm { cuda_embed_runtime::bind!("gemm"); }

fn main() {
    let params = gemm::KernelGemmParams::default();
    let _: cuda_embed_runtime::DeviceAddr<half::f16> = params.ref_A.ptr_;
}
"#;

/// CUTLASS as its repository lays it out, from NVIDIA's wheel, so that no git host is needed.
pub fn headers() -> Result<PathBuf> {
    let wheel = fetch::wheels(
        "cutlass-3.5.0.0",
        &["--no-deps", "--no-compile", "nvidia-cutlass==3.5.0.0"],
    )?;
    Ok(wheel.join("cutlass_library/source"))
}

pub fn check() -> Result<()> {
    example()?;
    bound_kernel()
}

fn with_settings(cargo: &mut Command) -> Result<&mut Command> {
    cargo.env("CUDA_EMBED_NVCC", toolkit()?.join("nvcc")).env("CUDA_EMBED_ARCHS", "80+PTX");
    Ok(cargo.env("CUDA_EMBED_HEADERS_CUTLASS", headers()?))
}

fn example() -> Result<()> {
    let (dir, built) = (root().join(EXAMPLE), target_dir().join("projects"));
    // With the workspace's versions, the dependencies are those that the tests have built.
    fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    let mut build = cargo();
    build.args(["build", "--quiet", "--config=profile.dev.debug=false"]).current_dir(dir);
    run(with_settings(build.env("CARGO_TARGET_DIR", &built).env("CARGO_INCREMENTAL", "0"))?)?;
    let ran = Ran::of(&mut Command::new(built.join("debug/cutlass-gemm")));
    print!("cutlass-gemm builds, and says:\n{}", ran.text);
    let has_no_gpu =
        ["no NVIDIA driver", "no GPU", "stub"].iter().any(|why| ran.text.contains(why));
    ensure!(ran.success || has_no_gpu, "the example failed");
    if !ran.success {
        println!("Its result is skipped: there is no GPU");
    }
    Ok(())
}

/// Builds the example's source as a module.
fn bound_kernel() -> Result<()> {
    let project = Project::with("bound-cutlass", r#""f16""#, "half = \"2\"");
    let read = |file: &str| fs::read_to_string(root().join(EXAMPLE).join(file));
    let script = read("build.rs")?.replace("Library", "Module");
    project.file(
        "build.rs",
        script.replace(".library(gemm)", ".module(gemm.allow_host_launches(true))"),
    );
    project.file("kernels/gemm.cu", read("kernels/gemm.cu")?).file("src/main.rs", BOUND);
    run(with_settings(&mut project.command("build --quiet"))?)?;
    println!("`bind!` gives its kernel and structs short names, and `half_t` is `f16`");
    Ok(())
}
