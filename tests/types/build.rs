//! Compiles the test kernels.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use cuda_build::{Build, Module};

/// The GPU bundle runs these kernels as machine code, whose parameter offsets differ by target.
const EVERY_GPU: &str = "75+PTX 80 90 100 120";

fn main() {
    let is_bundle = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let names = Module::new("names")
        .file("kernels/names.cu")
        .archs(if is_bundle { EVERY_GPU } else { "75+PTX 90" })
        .instantiate("img::fill<float, 4>")
        .instantiate("img::fill<Count, 1 + 1>")
        .instantiate("img::fill<short>");
    let spellings =
        Module::new("spellings").file("kernels/spellings.cu").instantiate("widen<Narrow>");
    let shared = Module::new("shared").file("kernels/shared.cu");
    let facts = Module::new("facts")
        .file("kernels/facts.cu")
        .constant("TILE", "TILE_DIM")
        .constant("GAIN", "Config<float>::gain")
        .constant("TILE_BYTES", "sizeof(float[TILE_DIM][TILE_DIM])")
        .constant("NO_LIMIT", "-__builtin_huge_val()")
        .constant("NAME", "FILTER_NAME")
        .constant("TAPS", "taps")
        .constant("DEFAULT_EDGE", "img::Edge::Wrap")
        .constant("DEFAULT_FILTER", "img::default_filter")
        .export_type("img::Header")
        .export_type("img::Index")
        .export_type("rows::Cell")
        .export_type("columns::Cell")
        .export_type("rows::Count")
        .export_type("columns::Count")
        .export_type("Owner")
        .export_type("Params");
    let built = Build::new()
        .archs(if is_bundle { EVERY_GPU } else { "75+PTX" })
        .std("c++17")
        .module(Module::new("kinds").file("kernels/kinds.cu"))
        .module(names)
        .module(shared)
        .module(spellings)
        .module(facts)
        .module(Module::new("linked-pair").files(["kernels/first.cu", "kernels/second.cu"]))
        .module(Module::new("inline").inline("src/inline.rs").force_include("kernels/params.h"))
        .compile();

    // A ready-made image for `include_image!`.
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let status = Command::new(built.nvcc().expect("these tests need a toolkit"))
        .args(["-fatbin", "-arch=sm_75", "kernels/ready.ptx", "-o"])
        .arg(out.join("ready.fatbin"))
        .status();
    assert!(status.unwrap().success());
}
