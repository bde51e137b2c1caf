//! `cargo cuda-embed`: looks into CUDA binaries, and sets up the toolkit.

mod builds;
mod files;
mod output;
mod package;
mod setup;
mod sim;
mod tuning;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A failure is printed after `error: `, and the exit code is 2.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Looks into CUDA binaries, runs their kernels with no GPU, and sets up the toolkit.
#[derive(Parser)]
#[command(name = "cargo-cuda-embed", bin_name = "cargo cuda-embed", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Files(files::Command),
    #[command(flatten)]
    Tuning(tuning::Command),
    /// Runs tests or a program on a simulated GPU, and reports the faults of its kernels
    #[command(subcommand)]
    Sim(sim::Sim),
    #[command(flatten)]
    Setup(setup::Command),
}

fn main() -> ExitCode {
    let mut args: Vec<_> = std::env::args_os().collect();
    // Cargo passes the subcommand's own name first.
    if args.get(1).is_some_and(|first| first == "cuda-embed") {
        args.remove(1);
    }
    sim::own_options_first(&mut args);
    let outcome = match Cli::parse_from(args).command {
        Command::Files(command) => command.run(),
        Command::Tuning(command) => command.run(),
        Command::Sim(command) => command.run(),
        Command::Setup(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::from(2)
    })
}
