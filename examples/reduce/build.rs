//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    let module = Module::new("reduce")
        .file("kernels/sum.cu")
        .constant("BLOCK", "BLOCK")
        .instantiate("sum<float>")
        .instantiate("sum<int>");
    Build::new().std("c++17").module(module).compile();
}
