//! The build script that `cargo xtask sim candle` gives candle-kernels. candle loads PTX text.

use std::{env, fs, path::Path};

use cuda_build::{Build, Library};
use cuda_fatbin::{Binary, Decoder};

const MODULES: [&str; 11] = [
    "affine", "binary", "cast", "conv", "fill", "indexing", "quantized", "reduce", "sort", "ternary", "unary",
];

fn main() {
    println!("cargo::rerun-if-env-changed=CANDLE_QUICK");
    let is_quick = env::var("CANDLE_QUICK").is_ok_and(|value| value == "true");
    let gpu = env::var("CUDA_EMBED_SIM_GPU").unwrap();
    let is_built = |name: &str| !is_quick || name != "quantized";
    let built = MODULES.iter().filter(|name| is_built(name));
    let mut build = Build::new()
        .archs(gpu.replace("sm_", "compute_"))
        .std("c++17")
        .flag("-O3")
        .flag("--expt-relaxed-constexpr")
        .flag("--default-stream=per-thread")
        .module_per_file(built.map(|name| format!("src/{name}.cu")));
    if !is_quick {
        let moe = Library::new("moe").glob("src/moe/*.cu").exclude("moe_align.cu");
        build = build.library(moe.file("src/mmvq_gguf.cu").glob("src/mmq_gguf/*.cu").archs(gpu));
    }
    build.compile();

    let out_dir = Path::new(&env::var_os("OUT_DIR").unwrap()).to_owned();
    let mut constants = String::new();
    for name in MODULES {
        let file = out_dir.join(format!("cuda-embed/{name}.fatbin"));
        let ptx = is_built(name).then_some(file).map_or(Vec::new(), |file| {
            let bytes = fs::read(file).unwrap();
            let binary = Binary::parse(&bytes).unwrap();
            // An incremental build has an image for each shard. A form feed stands between them.
            let texts = binary.entries().map(|entry| Decoder::new().decode(entry).unwrap().to_vec());
            Vec::from_iter(texts).join(&b'\x0c')
        });
        let path = out_dir.join(format!("{name}.ptx"));
        fs::write(&path, ptx).unwrap();
        constants += &format!("pub const {}: &str = include_str!({path:?});\n", name.to_uppercase());
    }
    fs::write(out_dir.join("ptx.rs"), constants).unwrap();
}
