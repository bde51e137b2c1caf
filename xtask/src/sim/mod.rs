//! The simulator, on code that we did not write and beside its peers.

mod candle;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::Subcommand;

use crate::fetch;

#[derive(Subcommand)]
pub enum Sim {
    /// Runs the CUDA tests of candle-core and candle-nn, over candle's kernels as we build them
    Candle(candle::Candle),
}

impl Sim {
    pub fn run(self) -> Result<()> {
        match self {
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
