//! Fetches CUTLASS, once for the machine, and compiles the library.

use cuda_build::{Build, Headers, Library};

/// The commit that candle-flash-attn 0.11.1 pins, so that both share one fetch.
const COMMIT: &str = "7d49e6c7e2f8896c47f586706e67e1fb215529dc";

fn main() {
    let cutlass = Headers::git("cutlass", "https://github.com/NVIDIA/cutlass", COMMIT);
    let gemm = Library::new("gemm").file("kernels/gemm.cu").headers(cutlass.include("include"));
    Build::new().min_arch("80").flag("--expt-relaxed-constexpr").library(gemm).compile();
}
