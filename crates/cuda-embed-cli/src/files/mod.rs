//! The commands that read a file. They need no toolkit and no GPU.

mod check;
pub mod coverage;
mod exceptions;
mod extract;
pub mod input;
mod inspect;
pub mod json;
pub mod kernels;
mod left_out;
pub mod marks;
pub mod report;
pub mod table;

use std::process::ExitCode;

use crate::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the device code in a file, and the GPUs that it runs on
    Inspect(inspect::Inspect),
    /// Exits with 1 if any module in a file would not run on the given GPUs
    Check(check::Check),
    /// Writes out the cubins and PTX in a file
    Extract(extract::Extract),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Inspect(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Extract(command) => command.run(),
        }
    }
}
