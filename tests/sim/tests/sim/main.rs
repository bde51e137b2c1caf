//! The simulator: against host references, with planted faults, and through its command.

#![cfg(target_os = "linux")]

mod bad_ptx;
mod command;
mod examples;
mod expressions;
mod faults;
mod instructions;
mod references;

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use test_support::{Ran, sim};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// A C++ program that plain nvcc built, with the shared CUDA runtime.
struct Program(TempDir);

impl Program {
    fn compile(file: &Path, flags: &str) -> Self {
        let (dir, nvcc) = (tempfile::tempdir().unwrap(), std::env::var_os("CUDA_EMBED_NVCC"));
        let mut command = sim("exec");
        command.arg(nvcc.unwrap_or("nvcc".into())).args(flags.split(' ')).arg("-I").arg(source(""));
        command.args([
            "-std=c++17",
            "-lineinfo",
            "--extended-lambda",
            "-cudart=shared",
            "-cudadevrt=none",
            "-w",
        ]);
        Ran::of(command.arg(file).arg("-o").arg(dir.path().join("program"))).ok();
        Self(dir)
    }

    /// `options` are the simulator's, and `args` the program's.
    fn run(&self, options: &str, args: &[&str]) -> Ran {
        Ran::of(sim(&format!("exec {options}")).arg(self.0.path().join("program")).args(args))
    }

    /// Runs a program that checks its own results.
    #[track_caller]
    fn passes(&self, options: &str) -> Ran {
        self.run(options, &[]).ok().says(&["all right"]).never_says(&["error:", "note:"])
    }
}
