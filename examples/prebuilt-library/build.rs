//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    // After a change to the kernel, run `cargo cuda-embed prebuild` and commit the folder.
    Build::new()
        .prebuilt("prebuilt")
        .module(Module::new("math").file("kernels/square.cu"))
        .compile();
}
