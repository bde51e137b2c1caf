//! The simulator, on code that we did not write and beside its peers.

mod bench;
pub mod candle;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::Subcommand;

use crate::shell::{root, run};
use crate::{fetch, ports};

#[derive(Subcommand)]
pub enum Sim {
    /// Times kernels beside a Rust loop and Oclgrind, and `sim test` beside `cargo test`
    Bench,
    /// Runs CUTLASS's sm_80 GEMMs against its host reference
    Cutlass,
    /// Runs the CUDA tests of candle-core and candle-nn, over candle's kernels as we build them
    Candle(candle::Candle),
}

impl Sim {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Bench => bench::run(),
            Self::Cutlass => cutlass(),
            Self::Candle(task) => task.run(),
        }
    }
}

/// `cargo cuda-embed sim` with `args`, in `dir`, with the pinned toolkit.
pub fn sim(dir: &Path, args: &[&str]) -> Result<Command> {
    let mut command = Command::new(test_support::cli());
    command.arg("sim").args(args).current_dir(dir);
    command.env("CUDA_EMBED_NVCC", fetch::toolkit()?.join("nvcc"));
    Ok(command)
}

fn cutlass() -> Result<()> {
    let (headers, program) =
        (ports::cutlass_headers()?, crate::shell::target_dir().join("sim-cutlass"));
    let mut nvcc = sim(root(), &["exec"])?;
    nvcc.arg(fetch::toolkit()?.join("nvcc")).args([
        "-std=c++17",
        "-arch=sm_80",
        "-lineinfo",
        "-w",
        "--expt-relaxed-constexpr",
    ]);
    nvcc.args(["-cudart=shared", "-cudadevrt=none", "tests/sim/programs/cutlass.cu", "-o"])
        .arg(&program);
    run(nvcc.args(
        ["include", "tools/util/include"].map(|dir| format!("-I{}", headers.join(dir).display())),
    ))?;
    run(sim(root(), &["exec", "--gpu=a100"])?.arg(program))
}
