//! Host functions: the long run of the random test, and the cost of checking a large block.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::Args;
use test_support::Project;

use crate::shell::{cargo, run};
use crate::{fetch, platforms};

/// How many signatures one compile has.
const BATCH: u32 = 250;
const RUNS: usize = 3;

/// C++ and Rust.
const TYPES: [(&str, &str); 14] = [
    ("int", "c_int"),
    ("unsigned", "u32"),
    ("size_t", "usize"),
    ("long", "i64"),
    ("float", "f32"),
    ("bool", "bool"),
    ("const float*", "*const f32"),
    ("float*", "*mut f32"),
    ("const void*", "*const c_void"),
    ("const uint8_t*", "*const u8"),
    ("int32_t*", "*mut i32"),
    ("cudaStream_t", "*mut c_void"),
    ("Shape", "Shape"),
    ("const Shape*", "&Shape"),
];

#[derive(Args)]
pub struct RandomCalls {
    /// How many signatures g++ and clang each compile for this machine
    #[arg(long, default_value_t = 5000)]
    count: u32,
    /// How many they each compile for aarch64, and how many kernels run on the simulator
    #[arg(long, default_value_t = 500)]
    others: u32,
    /// Chooses the signatures
    #[arg(long, default_value_t = 1)]
    seed: u32,
}

impl RandomCalls {
    pub fn run(self) -> Result<()> {
        let nvcc = fetch::toolkit()?.join("nvcc");
        let test = |count: u32, filters: &[&str]| {
            let mut test = cargo();
            test.args([
                "test",
                "--package=type-tests",
                "--test=types",
                "--",
                "--nocapture",
                "--include-ignored",
            ]);
            test.args(filters)
                .env("CUDA_EMBED_NVCC", &nvcc)
                .env("CALLS_SEED", self.seed.to_string());
            test.env("CALLS_SIZE", BATCH.to_string())
                .env("CALLS_BATCHES", count.div_ceil(BATCH).to_string());
            test
        };
        run(&mut test(self.count, &["random_calls::host_calls"]))?;
        run(test(self.others, &["random_calls::aarch64", "random_calls::kernels"])
            .env("ARM_RUST", platforms::oldest_rust()?.0))
    }
}

#[derive(Args)]
pub struct BenchExterns {
    /// How many functions the block declares
    #[arg(long, default_value_t = 3000)]
    functions: usize,
}

impl BenchExterns {
    pub fn run(self) -> Result<()> {
        let mut cpp = "#include <cstdint>\n#include <cuda_runtime.h>\nstruct Shape { int rows, columns; float scale; };\n".to_owned();
        let mut declarations = Vec::new();
        for number in 0..self.functions {
            // Multiplying by a prime gives each function a list of its own.
            let types = (0..4 + number % 5).map(|at| {
                TYPES[(number * 7919 / TYPES.len().pow(at as u32 % 4) + at) % TYPES.len()]
            });
            let (theirs, ours): (Vec<_>, Vec<_>) = types
                .enumerate()
                .map(|(at, (cpp, rust))| (format!("{cpp} arg{at}"), format!("arg{at}: {rust}")))
                .unzip();
            cpp += &format!(
                "extern \"C\" int launch_{number}({}) {{ return 0; }}\n",
                theirs.join(", ")
            );
            declarations.push(format!("pub fn launch_{number}({}) -> c_int;\n", ours.join(", ")));
        }
        let project = Project::new("bench-externs");
        project
            .file("cpp/ops.cpp", cpp)
            .build_script(r#".archs("75").library(Library::new("ops").file("cpp/ops.cpp"))"#);
        let block = |on_block: &str, on_each: &str| {
            let functions =
                String::from_iter(declarations.iter().map(|it| format!("{on_each}{it}")));
            format!(
                "#![allow(unused_imports)] use std::ffi::*; use cuda_embed_runtime::*;
                #[derive(ExternType)] #[repr(C)] pub struct Shape {{ rows: i32, columns: i32, scale: f32 }}
                {on_block} unsafe extern \"C\" {{ {functions} }}"
            )
        };
        let cases = [
            ("no attribute", block("", "")),
            ("each function #[unchecked]", block("#[cuda_extern]", "#[unchecked] ")),
            ("#[cuda_extern]", block("#[cuda_extern]", "")),
            ("#[cuda_extern(abi)]", block("#[cuda_extern(abi)]", "")),
            ("bind!", "cuda_embed_runtime::bind!(\"ops\");".to_owned()),
        ];
        let mut least = [(f64::MAX, f64::MAX); 5];
        for round in 0..RUNS {
            for ((_, source), (seconds, memory)) in cases.iter().zip(&mut least) {
                project.file("src/lib.rs", format!("{source} // {round}"));
                let (cpu, peak) = usage(
                    project
                        .command("check --quiet")
                        .env("CUDA_EMBED_NVCC", fetch::toolkit()?.join("nvcc")),
                )?;
                (*seconds, *memory) = (seconds.min(cpu), memory.min(peak));
            }
        }
        println!(
            "`cargo check` of {} functions after an edit; the least of {RUNS} runs in turn",
            self.functions
        );
        for ((name, _), (seconds, memory)) in cases.iter().zip(least) {
            let (time_ratio, memory_ratio) = (seconds / least[0].0, memory / least[0].1);
            println!(
                "{name:<34}{seconds:>6.2} s of CPU ({time_ratio:.2}x){memory:>7.0} MiB ({memory_ratio:.2}x)"
            );
        }
        Ok(())
    }
}

/// The CPU seconds of a command and all that it starts, and the peak memory in MiB of the largest.
fn usage(command: &mut Command) -> Result<(f64, f64)> {
    let (child, mut status) = (command.stdout(Stdio::null()).spawn()?, 0);
    // SAFETY: `rusage` is plain integers, and `wait4` only fills it and `status` in.
    let usage: libc::rusage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    ensure!(status == 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok((seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss as f64 / 1024.0))
}
