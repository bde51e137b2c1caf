use cuda_build::{Build, Headers, Library};

const COMMIT: &str = "7d49e6c7e2f8896c47f586706e67e1fb215529dc";

fn main() {
    let cutlass = Headers::git("cutlass", "https://github.com/NVIDIA/cutlass", COMMIT);
    Build::new()
        .min_arch("80")
        .headers(cutlass.include("include"))
        .std("c++17")
        .fast_math(true)
        .flag("-O3")
        .flag("--expt-relaxed-constexpr")
        .flag("--expt-extended-lambda")
        .flag("--default-stream=per-thread")
        .library(Library::new("flashattention").glob("kernels/*.cu"))
        .compile();
}
