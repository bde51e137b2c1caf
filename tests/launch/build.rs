//! Builds the kernels. Each module names its own targets, which the tests rely on.

use cuda_build::{Build, Module};

fn main() {
    let plugins = ["host", "user"].map(|part| format!("../gpu-suite/kernels/plugin-{part}.cu"));
    let unlinked = |name, file| Module::new(name).file(file).relocatable(true).archs("75+PTX 90");
    Build::new()
        .module(unlinked("plugin_host", &plugins[0]))
        .module(unlinked("plugin_user", &plugins[1]))
        .module(Module::new("linked").files(&plugins).archs("90"))
        .module(Module::new("main").file("kernels/main.cu").archs("75+PTX 80 90 100 120"))
        .module(Module::new("math").file("kernels/ampere.cu").archs("80 86"))
        .module(Module::new("candle").file("../../examples/candle-op/kernels/ops.cu").archs("80"))
        .compile();
}
