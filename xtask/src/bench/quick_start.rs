//! The quick start's clean `cargo build`, beside the same program on cudaforge and cudarc.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use test_support::Project;

use super::measure::{self, Time};
use super::{Lab, row};
use crate::shell::{root, run};

const PEER_MANIFEST: &str = r#"[package]
name = "peer"
edition = "2024"
[dependencies]
cudarc = { version = "0.19.10", default-features = false, features = ["std", "driver", "nvrtc", "dynamic-loading", "cuda-12000"] }
[build-dependencies]
cudaforge = "=0.1.6"
[workspace]
"#;

const PEER_SCRIPT: &str = r#"fn main() {
    cudaforge::KernelBuilder::new().source_dir("kernels").compute_cap(80).build_ptx().unwrap();
}"#;

const PEER_MAIN: &str = r#"use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = context.load_module(include_str!(concat!(env!("OUT_DIR"), "/saxpy.ptx")).into())?;
    let saxpy = module.load_function("saxpy")?;
    let (x, mut y) = (stream.clone_htod(&[1.0f32; 1000])?, stream.alloc_zeros::<f32>(1000)?);
    unsafe { stream.launch_builder(&saxpy).arg(&1000u32).arg(&2f32).arg(&x).arg(&mut y).launch(LaunchConfig::for_num_elems(1000))? };
    Ok(())
}"#;

/// nvcc is left out: ours is served by a warm cache, and the peer's one run is timed and taken off.
pub fn compare(lab: &Lab) -> Result<()> {
    let example = |path: &str| fs::read_to_string(root().join("examples/saxpy").join(path));
    let (ours, peer) = (Project::new("ours"), Project::new("peer"));
    for path in ["build.rs", "src/main.rs", "kernels/saxpy.cu"] {
        ours.file(path, example(path)?);
    }
    // A new user has Cargo's default profile.
    ours.file(
        "Cargo.toml",
        fs::read_to_string(ours.dir().join("Cargo.toml"))?.replace("debug = false", ""),
    );
    peer.file("Cargo.toml", PEER_MANIFEST)
        .file("build.rs", PEER_SCRIPT)
        .file("src/main.rs", PEER_MAIN);
    peer.file("kernels/saxpy.cu", example("kernels/saxpy.cu")?);
    let nvcc = lab.bin.join("nvcc");
    let build = |project: &Project, target: &Path| {
        let mut cargo: Command = project.command("build --quiet");
        cargo.env("CARGO_TARGET_DIR", target).env("NVCC", &nvcc).env("CUDA_EMBED_NVCC", &nvcc);
        cargo
    };
    run(&mut build(&ours, &ours.target_dir()))?;
    run(&mut peer.command("fetch --quiet"))?;
    let clean = |project: &Project| {
        let target = project.dir().join("target");
        let _ = fs::remove_dir_all(&target);
        measure::all(vec![build(project, &target)], 1)
    };
    let [our_time, with_nvcc] = measure::median_in_turn([&|| clean(&ours), &|| clean(&peer)])?;
    let mut ptx = Command::new(&nvcc);
    ptx.args(["-ptx", "-arch=sm_80", "kernels/saxpy.cu"]).current_dir(peer.dir());
    let ptx: Time = measure::all(vec![ptx], 1)?;
    let peer_time = Time { wall: with_nvcc.wall - ptx.wall, cpu: with_nvcc.cpu - ptx.cpu };
    row("the quick start's clean `cargo build`, nvcc aside", our_time, peer_time, 1.4);
    Ok(())
}
