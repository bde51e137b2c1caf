//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
Build::new().module(Module::new("ops").file("kernels/softplus.cu")).compile();
}
