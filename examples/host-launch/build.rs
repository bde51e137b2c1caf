//! Builds one file as a module, and another as host code with the same nvcc and targets.

use std::path::Path;

use cuda_build::{Build, Module};

fn main() {
    let built = Build::new().module(Module::new("fill").file("kernels/fill.cu")).compile();
    // A check-only build has no nvcc, and links nothing.
    let Some(nvcc) = built.nvcc() else { return };

    println!("cargo::rerun-if-changed=kernels/legacy.cu");
    let mut host = cc::Build::new();
    // cc's default flags are for GCC, and nvcc refuses them.
    host.compiler(nvcc).no_default_flags(true).warnings(false).inherit_rustflags(false);
    host.flags(built.gencode_flags()).flags(["-O2", "-Xcompiler=-fPIC"]).cpp(true);
    host.file("kernels/legacy.cu").compile("legacy");

    // `<<<>>>` needs the CUDA runtime, whose folder differs between packagings of the toolkit.
    let root: &Path = nvcc.ancestors().nth(2).expect("nvcc lies in the toolkit's bin folder");
    for dir in ["lib64", "lib", "lib/x64"] {
        println!("cargo::rustc-link-search=native={}", root.join(dir).display());
    }
    println!("cargo::rustc-link-lib=static=cudart_static");
}
