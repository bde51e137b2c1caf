//! A folder that runs the GPU suite, the examples and the benchmarks on a machine with a driver and
//! no cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{self, cargo, root, target_dir};

const SUITE: &str = "gpu-suite";
const MAX_BYTES: u64 = 50 << 20;

pub fn run() -> Result<()> {
    let mut build = cargo();
    build.args(["build", "--release", "--message-format=json-render-diagnostics", "-p", SUITE]);
    for example in examples()? {
        build.args(["-p", &example]);
    }
    let messages = shell::read(&mut build)?;
    let messages: Vec<Value> =
        messages.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;

    let folder = target_dir().join("gpu-bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("examples"))?;
    let sources = root().join("tests/gpu-suite/bundle");
    let mut bytes = fs::copy(sources.join("run.sh"), folder.join("run.sh"))?;
    for program in messages.iter().filter_map(|message| message["executable"].as_str()) {
        let name = Path::new(program).file_name().context("a program has no name")?;
        let place = if name == SUITE { folder.clone() } else { folder.join("examples") };
        bytes += fs::copy(program, place.join(name))?;
    }
    bytes += build_chevrons(&messages, &sources, &folder)?;

    let mib = bytes as f64 / f64::from(1 << 20);
    ensure!(bytes <= MAX_BYTES, "the bundle has {mib:.1} MiB; the limit is {}", MAX_BYTES >> 20);
    println!("{} ({mib:.1} MiB): copy it to a GPU's machine and start run.sh", folder.display());
    Ok(())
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
        value.context("the suite was built without nvcc; unset CUDA_EMBED_CHECK_ONLY")
    };
    let (nvcc, program) = (PathBuf::from(variable("GPU_SUITE_NVCC")?), folder.join("chevrons"));
    let mut command = Command::new(&nvcc);
    command.arg("-O2").args(variable("GPU_SUITE_GENCODE")?.split(' '));
    // nvcc looks in lib64, and the Python wheels have lib.
    command.arg("-L").arg(nvcc.with_file_name("../lib"));
    shell::run(command.arg(sources.join("chevrons.cu")).arg("-o").arg(&program))?;
    Ok(fs::metadata(program)?.len())
}
