//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    Build::new().module(Module::new("matmul").file("kernels/matmul.cu")).compile();
}
