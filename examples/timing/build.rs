//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    Build::new().module(Module::new("scale").file("kernels/scale.cu")).compile();
}
