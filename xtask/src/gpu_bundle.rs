//! A folder that runs the GPU suite, the examples and the benchmarks on a machine with a driver and
//! no cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;
use test_support::without_settings;

use crate::fetch;
use crate::shell::{self, cargo, root, target_dir};
use crate::test::Toolkit;

const SUITE: &str = "gpu-suite";
/// This example is packed a second time, with the shared CUDA runtime.
const WITH_RUNTIME: &str = "host-library";
const MAX_BYTES: u64 = 50 << 20;

#[derive(Args)]
pub struct GpuBundle {
    /// The nvcc to build with. Code from 13.0 needs driver 580, and code from 12.9 driver 525
    #[arg(long, value_enum, default_value_t = Toolkit::Pinned)]
    toolkit: Toolkit,
}

impl GpuBundle {
    pub fn run(self) -> Result<()> {
        pack(&self.toolkit.nvcc(&fetch::toolkit()?)?)
    }
}

/// Builds the programs of `packages`, or `only` one of them with more nvcc flags. Gives Cargo's messages.
fn build(nvcc: &Path, packages: &[String], only: Option<(&str, &str)>) -> Result<Vec<Value>> {
    let mut build = cargo();
    // Neither this machine's toolkit nor its settings may change what a stranger runs.
    without_settings(&mut build).env("CUDA_EMBED_NVCC", nvcc);
    build.env_remove("NVCC_PREPEND_FLAGS").env_remove("NVCC_APPEND_FLAGS");
    build.args(["build", "--release", "--message-format=json-render-diagnostics"]);
    build.args(packages.iter().map(|name| format!("--package={name}")));
    if let Some((program, flags)) = only {
        build.args(["--bin", program]).env("CUDA_EMBED_FLAGS", flags);
    }
    Ok(shell::read(&mut build)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

fn programs(messages: &[Value]) -> impl Iterator<Item = &str> {
    messages.iter().filter_map(|message| message["executable"].as_str())
}

fn pack(nvcc: &Path) -> Result<()> {
    let packages = [examples()?, vec![SUITE.to_owned()]].concat();
    let messages = build(nvcc, &packages, None)?;
    let folder = target_dir().join("gpu-bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("examples"))?;
    let sources = root().join("tests/gpu-suite/bundle");
    let mut bytes = fs::copy(sources.join("run.sh"), folder.join("run.sh"))?;
    for program in programs(&messages) {
        let name = Path::new(program).file_name().context("a program has no name")?;
        let place = if name == SUITE { folder.clone() } else { folder.join("examples") };
        bytes += fs::copy(program, place.join(name))?;
    }
    bytes += build_chevrons(&messages, &sources, &folder)?;
    bytes += add_shared_runtime(nvcc, &packages, &folder)?;

    let mut record = test_support::sim("exec --gpu=a100");
    record.arg(folder.join(SUITE)).arg("--record").env("CUDA_EMBED_NVCC", nvcc);
    fs::write(folder.join("simulator.txt"), shell::read(&mut record)?)?;

    let versions = shell::read(Command::new(nvcc).arg("--version"))?;
    fs::write(folder.join("toolkit.txt"), versions)?;

    let mib = bytes as f64 / f64::from(1 << 20);
    ensure!(bytes <= MAX_BYTES, "the bundle has {mib:.1} MiB; the limit is {}", MAX_BYTES >> 20);
    println!("{} ({mib:.1} MiB): copy it to a GPU's machine and start run.sh", folder.display());
    Ok(())
}

/// Adds an example that links the shared CUDA runtime, and that library. Gives their size.
fn add_shared_runtime(nvcc: &Path, packages: &[String], folder: &Path) -> Result<u64> {
    let messages = build(nvcc, packages, Some((WITH_RUNTIME, "-cudart shared")))?;
    let program = programs(&messages).next().context("cargo named no program")?;
    let bytes = fs::copy(program, folder.join(format!("examples/{WITH_RUNTIME}-shared-runtime")))?;
    let names = ["libcudart.so.13", "libcudart.so.12"];
    let name = names.into_iter().find(|name| nvcc.with_file_name("../lib").join(name).exists());
    let name = name.context("the toolkit has no shared CUDA runtime")?;
    fs::create_dir(folder.join("lib"))?;
    Ok(bytes + fs::copy(nvcc.with_file_name("../lib").join(name), folder.join("lib").join(name))?)
}

/// The packages under `examples/`, but for those with `[package.metadata] gpu-bundle = false`.
fn examples() -> Result<Vec<String>> {
    let metadata = shell::read(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let folder = root().join("examples");
    let is_wanted = |package: &&Value| {
        package["manifest_path"].as_str().is_some_and(|path| Path::new(path).starts_with(&folder))
            && package["metadata"]["gpu-bundle"] != false
    };
    let packages = metadata["packages"].as_array().into_iter().flatten().filter(is_wanted);
    Ok(packages.filter_map(|package| package["name"].as_str().map(str::to_owned)).collect())
}

/// Builds the `<<<>>>` benchmark as the suite's kernels were built, and gives its size.
fn build_chevrons(messages: &[Value], sources: &Path, folder: &Path) -> Result<u64> {
    let variable = |name: &str| {
        let mut set = messages.iter().filter_map(|message| message["env"].as_array()).flatten();
        let value = set.find(|pair| pair[0] == name).and_then(|pair| pair[1].as_str());
        value.context("the suite's build script named no nvcc")
    };
    let (nvcc, program) = (PathBuf::from(variable("GPU_SUITE_NVCC")?), folder.join("chevrons"));
    let mut command = Command::new(&nvcc);
    command.arg("-O2").args(variable("GPU_SUITE_GENCODE")?.split(' '));
    // nvcc looks in lib64, and the Python wheels have lib.
    command.arg("-L").arg(nvcc.with_file_name("../lib"));
    shell::run(command.arg(sources.join("chevrons.cu")).arg("-o").arg(&program))?;
    Ok(fs::metadata(program)?.len())
}
