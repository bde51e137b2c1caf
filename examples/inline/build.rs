//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    Build::new().module(Module::new("math").inline("src/main.rs")).compile();
}
