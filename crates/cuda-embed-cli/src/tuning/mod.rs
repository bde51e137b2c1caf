//! The tuning view: what the compiler made of each kernel. It needs no GPU.

mod asm;
mod diff;
mod disassembler;
mod expand;
mod figures;
mod fingerprint;
mod kernels;
mod scan;
mod status;
mod subject;
mod timings;

use std::process::ExitCode;

use crate::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists each kernel's registers, spills, memory, code size and occupancy
    Kernels(kernels::Kernels),
    /// Prints one kernel's machine code or PTX
    Asm(asm::Asm),
    /// Compares the kernels of two builds, and exits with 1 if any got worse
    Diff(diff::Diff),
    /// Shows where the last build's time and memory went, and why each step ran
    Timings(timings::Timings),
    /// Shows each crate's targets, what was left out, drafted or prebuilt, and its warnings
    Status(status::Status),
    /// Prints the Rust that `bind!` wrote in the last build
    Expand(expand::Expand),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Kernels(command) => command.run(),
            Self::Asm(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Timings(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Expand(command) => command.run(),
        }
    }
}
