//! The examples and the command-line tool, as Cargo built them for Windows.

use std::path::{Path, PathBuf};
use std::process::Command;

use test_support::Ran;

fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_script")).with_file_name(name).with_extension("exe")
}

fn cli(args: &str) -> Command {
    let mut cli = Command::new(program("cargo-cuda-embed"));
    cli.arg("cuda-embed").args(args.split(' '));
    cli
}

#[test]
fn each_example_holds_its_kernel_and_says_that_there_is_no_driver() {
    for (example, kernel) in [("saxpy", "saxpy"), ("nbody", "step"), ("inline", "relu")] {
        let example = program(example);
        Ran::of(&mut Command::new(&example)).fails_with(&["nvcuda.dll", "Install"]);
        Ran::of(cli("inspect").arg(&example)).ok().says(&["sm_80", "compute_80"]);
        Ran::of(cli("kernels").arg(kernel).arg(&example)).ok().says(&[kernel]);
    }
}

#[test]
fn check_tells_the_gpus_that_a_program_runs_on() {
    Ran::of(cli("check --gpu=sm_90").arg(program("saxpy"))).ok();
    Ran::of(cli("check --gpu=sm_75").arg(program("saxpy"))).fails_with(&["sm_75"]);
}

#[test]
fn doctor_finds_the_toolkit_and_the_compiler() {
    let ran = Ran::of(&mut cli("doctor"));
    ran.says(&["13.0.88", "cl.exe (version 19.40", "nvcuda.dll"]).never_says(&[r"\\?\"]);
}
