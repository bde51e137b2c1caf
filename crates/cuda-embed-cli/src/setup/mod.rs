//! The commands that look after the build's surroundings.

mod cache;
mod clang;
mod compile_commands;
mod doctor;
mod driver_stub;
mod features;
mod fetch;
mod prebuild;
pub mod toolkit;

use std::process::ExitCode;

use clap::Subcommand;

use crate::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Checks the toolkit, the host compiler, the driver and the GPUs
    ///
    /// Exits with 1 if kernels cannot be built here. A missing GPU is only a warning.
    Doctor(doctor::Doctor),
    /// Installs a CUDA toolkit for this user
    #[command(subcommand)]
    Toolkit(toolkit::Toolkit),
    /// Shows or clears the cache of compiled kernels
    Cache(cache::Cache),
    /// Writes the folder that a package's build.rs names with `Build::prebuilt`
    Prebuild(prebuild::Prebuild),
    /// Downloads the packs and headers that a build needs, for a machine with no network
    Fetch(fetch::Fetch),
    /// Writes compile_commands.json, so that clangd understands the workspace's kernels
    CompileCommands(compile_commands::CompileCommands),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Doctor(command) => return command.run(),
            Self::Toolkit(command) => command.run()?,
            Self::Cache(command) => command.run()?,
            Self::CompileCommands(command) => command.run()?,
            Self::Fetch(command) => command.run()?,
            Self::Prebuild(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
