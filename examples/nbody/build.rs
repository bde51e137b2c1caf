//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    // The files of one module are device-linked; with LTO the call between them is inlined.
    Build::new().module(Module::new("nbody").glob("kernels/*.cu").lto(true)).compile();
}
