//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    Build::new()
        .module(Module::new("softplus").file("kernels/softplus.cu"))
        .module(Module::new("ops").file("kernels/ops.cu"))
        .compile();
}
