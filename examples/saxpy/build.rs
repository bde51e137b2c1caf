//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    Build::new().module(Module::new("math").file("kernels/saxpy.cu")).compile();
}
