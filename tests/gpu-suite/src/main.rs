//! Runs kernels on a real GPU and compares their results with the CPU's.
//!
//! `gpu-suite [FILTER]` runs each case in a process of its own, and again under `compute-sanitizer`
//! if that is on `PATH`. `--bench` measures launches, `--record` prints the results that the
//! simulator cannot confirm, and `--bundle` runs everything within a time limit. It exits with 77 if
//! there is no GPU.

mod bench;
mod bundle;
mod case;
mod cases;
mod child;
mod green;
mod machine;
mod numerics;
mod probes;
mod runner;
mod sanitizer;

use std::process::ExitCode;

cuda_embed_runtime::embed!();

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => runner::run_all(""),
        ["--case", name] => runner::run_here(name),
        ["--probe"] => runner::with_gpu(sanitizer::probe),
        ["--probe-driver", question] => runner::with_gpu(|| probes::run_here(question)),
        ["--machine"] => runner::with_gpu(machine::describe),
        ["--record"] => runner::with_gpu(numerics::record),
        ["--bundle"] => bundle::run(bundle::SECONDS),
        ["--bundle", seconds] => seconds.trim().parse().map_or_else(|_| usage(), bundle::run),
        ["--bench"] => runner::with_gpu(bench::run),
        ["--first-result", way] => runner::with_gpu(|| bench::first_result(way)),
        [filter] if !filter.starts_with('-') => runner::run_all(filter),
        _ => usage(),
    }
}

fn usage() -> ExitCode {
    eprintln!("usage: gpu-suite [FILTER | --bench | --record | --bundle [SECONDS]]");
    ExitCode::from(2)
}
