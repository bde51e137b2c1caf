//! Builds the suite's kernels.

use cuda_build::{Build, Library, Module};

fn main() {
    // The bundle gets the default targets. Two keep a test run quick, and still serve every GPU.
    let is_bundle = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let build = if is_bundle { Build::new() } else { Build::new().archs("75+PTX 90+PTX") };
    // Dynamic parallelism has no PTX fallback.
    let nested = Module::new("nested").file("kernels/nested.cu").rdc(true);
    let calling = Library::new("calling").files(["kernels/library-caller.cu", "kernels/callee.cu"]);
    let per_thread = Library::new("per_thread").file("kernels/library-per-thread.cu");
    // The simulator makes its record from the PTX for sm_80.
    let numerics = if is_bundle { "75 80+PTX 90 100 120" } else { "75+PTX 80+PTX" };
    let ranked = if is_bundle { "75+PTX 80 90 90a 100 100a 120 120a" } else { "75+PTX 90 90a" };
    let built = build
        .module(Module::new("basics").file("kernels/basics.cu"))
        .module(Module::new("managed").file("kernels/managed.cu"))
        .module(Module::new("numerics").file("kernels/numerics.cu").archs(numerics))
        .module(Module::new("ranked").file("kernels/probes.cu").archs(ranked))
        .module(Module::new("options").file("kernels/options.cu"))
        .module(Module::new("linked").files(["kernels/caller.cu", "kernels/callee.cu"]))
        .module(Module::new("plugin_host").file("kernels/plugin-host.cu").relocatable(true))
        .module(Module::new("plugin_user").file("kernels/plugin-user.cu").relocatable(true))
        .module(Module::new("turing").file("kernels/turing.cu").archs("75"))
        .module(Module::new("shapes").file("kernels/shapes.cu"))
        .module(Module::new("hopper").file("kernels/hopper.cu").archs("90a"))
        .module(nested.archs(if is_bundle { "75 80 90 100 120" } else { "90" }))
        .module(Module::new("candle").file("../../examples/candle-op/kernels/ops.cu"))
        .module(Module::new("shards").file("kernels/shards.cu").incremental(true))
        .module(Module::new("selected").file("kernels/shards.cu").only(["cubes"]))
        .library(Library::new("launching").file("kernels/library.cu"))
        .library(Library::new("sharded").file("kernels/library-shards.cu").incremental(true))
        .library(per_thread.flag("--default-stream=per-thread"))
        .library(calling.rdc(true))
        .compile();
    // The bundle's `<<<>>>` benchmark is built with the same compiler and targets.
    if let Some(nvcc) = built.nvcc() {
        println!("cargo::rustc-env=GPU_SUITE_NVCC={}", nvcc.display());
        println!("cargo::rustc-env=GPU_SUITE_GENCODE={}", built.gencode_flags().join(" "));
    }
}
