//! Runs kernels on a real GPU and compares their results with the CPU's.
//!
//! `gpu-suite [FILTER]` runs each case in a process of its own, and again under `compute-sanitizer`
//! if that is on `PATH`. `gpu-suite --bench` measures launches. It exits with 77 if there is no GPU.

mod bench;
mod case;
mod cases;
mod child;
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
        ["--bench"] => runner::with_gpu(bench::run),
        ["--first-result", way] => runner::with_gpu(|| bench::first_result(way)),
        [filter] if !filter.starts_with('-') => runner::run_all(filter),
        _ => {
            eprintln!("usage: gpu-suite [FILTER | --bench]");
            ExitCode::from(2)
        }
    }
}
