//! Builds the kernels. Each module names its own targets, which the tests rely on.

use cuda_build::{Build, Module};

fn main() {
    Build::new()
        .module(Module::new("main").file("kernels/main.cu").archs("75+PTX 80 90 100 120"))
        .module(Module::new("math").file("kernels/ampere.cu").archs("80 86"))
        .module(Module::new("candle").file("../../examples/candle-op/kernels/ops.cu").archs("80"))
        .compile();
}
