//! `inspect` and `check` on a program with one plain and one device-linked library.

use std::process::Command;

use test_support::{Ran, cli};

use crate::CALLS;

fn cuda_embed(args: &str) -> Ran {
    Ran::of(Command::new(cli()).arg("cuda-embed").args(args.split(' ')).arg(CALLS))
}

#[test]
fn inspect_lists_the_targets_and_kernels_of_both() {
    let kernels = ["scale(float*, float, unsigned int)", "ramp<double>", "apply(float*)"];
    cuda_embed("inspect --kernels").ok().says(&["sm_80", "sm_90", "compute_90"]).says(&kernels);
}

#[test]
fn check_counts_the_ptx_that_the_driver_would_link() {
    cuda_embed("check --no-jit --gpu=a100,rtx4090").ok();
    cuda_embed("check --gpu=h100,b200").ok().says(&["JIT"]);
    cuda_embed("check --no-jit --gpu=h100").fails_with(&["FAIL", "sm_90"]);
    cuda_embed("check --gpu=t4").fails_with(&["FAIL", "sm_75"]);
}
