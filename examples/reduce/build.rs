//! Compiles the kernels.

use cuda_build::{Build, Module};

fn main() {
    let module = Module::new("reduce")
        .file("kernels/sum.cu")
        .instantiate("sum<float, 256>")
        .instantiate("sum<int, 256>");
    Build::new().std("c++17").module(module).compile();
}
