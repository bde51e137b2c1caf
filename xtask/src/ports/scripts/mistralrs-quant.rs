use cuda_build::{Build, Library};

fn main() {
    let quant = Library::new("mistralrsquant").glob("kernels/*/*.cu");
    Build::new()
        .min_arch("80")
        .std("c++17")
        .fast_math(true)
        .flag("-O3")
        .flag("--expt-relaxed-constexpr")
        .flag("--expt-extended-lambda")
        .flag("--default-stream=per-thread")
        .library(quant.exclude("dummy_*.cu").exclude("*_dummy.cu"))
        .compile();
}
