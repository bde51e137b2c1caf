//! The simulator beside a Rust loop and Oclgrind, on one core.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use test_support::{Project, Ran};

use crate::fetch;
use crate::shell::{read, root, run as run_command};

const QUICK_START_TEST: &str = "
#[test]
fn it_computes() {
    if cuda_embed_runtime::testing::gpu().is_some() {
        main().unwrap();
    }
}";

/// The numbers that a program printed after each name.
fn times(command: &mut Command) -> Result<BTreeMap<String, Vec<f64>>> {
    let row = |line: &str| {
        let (name, numbers) = line.split_once(' ').context("a line has no time")?;
        Ok((name.to_owned(), numbers.split(' ').map(str::parse).collect::<Result<_, _>>()?))
    };
    read(command)?.lines().map(row).collect()
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { "  MISS" }
}

pub fn run() -> Result<()> {
    let (nvcc, sources) = (fetch::toolkit()?.join("nvcc"), root().join("tests/sim/bench"));
    let project = Project::new("sim-bench");
    project.build_script(r#".archs("89").module(Module::new("kernels").file("kernels.cu"))"#);
    project
        .file("kernels.cu", fs::read(sources.join("kernels.cu"))?)
        .file("src/main.rs", fs::read(sources.join("main.rs"))?);
    let simulate = |options: &str| {
        times(
            project.sim(&format!("run --quiet --release {options}")).env("CUDA_EMBED_NVCC", &nvcc),
        )
    };
    let (checked, unchecked) = (simulate("")?, simulate("--no-race-check")?);
    for (name, times, most) in [
        ("matmul", &checked["matmul"], Some(10.0)),
        ("matmul, --no-race-check", &unchecked["matmul"], Some(3.0)),
        ("saxpy", &checked["saxpy"], None),
        ("softmax", &checked["softmax"], None),
    ] {
        let ratio = times[0] / times[1];
        let goal =
            most.map_or(String::new(), |most| format!(" [{most}]{}", verdict(ratio <= most)));
        println!(
            "{name}: {:.1} ms, {ratio:.1} times the Rust loop's {:.2} ms{goal}",
            times[0], times[1]
        );
    }

    let host = project.dir().join("opencl");
    let compile = run_command(
        Command::new("cc").arg(sources.join("opencl.c")).arg("-lOpenCL").arg("-o").arg(&host),
    );
    compile.context("this needs Debian's oclgrind and ocl-icd-opencl-dev")?;
    for (name, theirs) in
        times(Command::new("oclgrind").args(["--data-races", "--num-threads", "1"]).arg(host))?
    {
        let ratio = theirs[0] / checked[&name][0];
        println!(
            "{name}: {ratio:.0} times as fast as Oclgrind's {:.0} ms [200]{}",
            theirs[0],
            verdict(ratio >= 200.0)
        );
    }

    let (project, example) = (Project::new("sim-quick-start"), root().join("examples/saxpy"));
    for file in ["build.rs", "kernels/saxpy.cu"] {
        project.file(file, fs::read(example.join(file))?);
    }
    project
        .file("src/main.rs", fs::read_to_string(example.join("src/main.rs"))? + QUICK_START_TEST);
    let least = |mut command: Command| {
        let time = |_| {
            let started = Instant::now();
            Ran::of(command.env("CUDA_EMBED_NVCC", &nvcc)).ok().says(&["1 passed"]);
            started.elapsed().as_secs_f64() * 1e3
        };
        (0..10).map(time).fold(f64::MAX, f64::min)
    };
    let (plain, simulated) = (least(project.command("test")), least(project.sim("test")));
    let ratio = simulated / plain;
    println!(
        "a warm sim test: {simulated:.0} ms, {ratio:.1} times cargo test's {plain:.0} ms [3]{}",
        verdict(ratio <= 3.0)
    );
    Ok(())
}
