use cuda_build::{Build, Library};

const MODULES: [&str; 11] = ["affine", "binary", "cast", "conv", "fill", "indexing", "quantized", "reduce", "sort", "ternary", "unary"];

fn main() {
    let mut moe = Library::new("moe").glob("src/moe/*.cu").file("src/mmvq_gguf.cu").glob("src/mmq_gguf/*.cu");
    if !cfg!(feature = "cutile") {
        moe = moe.exclude("moe_align.cu");
    }
    Build::new()
        .std("c++17")
        .flag("-O3")
        .flag("--expt-relaxed-constexpr")
        .flag("--default-stream=per-thread")
        .module_per_file(MODULES.map(|name| format!("src/{name}.cu")))
        .library(moe.min_arch("80"))
        .compile();
}
