use cuda_build::{Build, Library};

fn main() {
    Build::new()
        .min_arch("80")
        .define("ENABLE_FP8", 1)
        .std("c++17")
        .fast_math(true)
        .flag("-O3")
        .flag("--expt-relaxed-constexpr")
        .flag("--expt-extended-lambda")
        .flag("--default-stream=per-thread")
        .library(Library::new("mistralrspagedattention").glob("src/cuda/*.cu"))
        .compile();
}
