//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    let module = Module::new("matmul")
        .file("kernels/matmul.cu")
        .constant("TILE", "TILE")
        .constant("WARP", "WARP")
        .export_type("Input")
        .export_type("Output");
    Build::new().module(module).compile();
}
