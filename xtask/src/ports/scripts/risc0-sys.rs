use std::env;

use cuda_build::{Build, Library};

fn main() {
    let sppark = env::var("DEP_RISC0_SPPARK_ROOT").unwrap();
    let zkp = Library::new("risc0_zkp_cuda")
        .glob("kernels/zkp/cuda/*.cu")
        .glob("kernels/zkp/cuda/supra/*.cu")
        .define("FEATURE_BABY_BEAR", 1)
        .include("cxx")
        .include(env::var("DEP_BLST_C_SRC").unwrap())
        .flag("-diag-suppress=177,2922")
        .line_info(true)
        .rdc(true);
    // The build script of risc0-sppark, which this crate links.
    let gpus = Library::new("sppark").file(format!("{sppark}/util/all_gpus.cpp"));
    Build::new().std("c++17").flag("-O3").include(sppark).library(zkp).library(gpus).compile();
}
