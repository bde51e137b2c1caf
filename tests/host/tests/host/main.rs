//! Libraries in finished programs, with the real nvcc, Cargo and linker.

#![cfg(target_os = "linux")]

mod binaries;
mod border;
mod launches;
mod products;

use std::fs;

use test_support::{Project, root};

/// The program of this package.
const CALLS: &str = env!("CARGO_BIN_EXE_host-calls");

/// A package with only what libraries need: no runtime crate and no cudarc. `more` follows its
/// `[dependencies]`.
fn project(name: &str, version: &str, more: &str) -> Project {
    let project = Project::new(name);
    let crates = root().join("crates");
    let (types, build) = (crates.join("cuda-embed-types"), crates.join("cuda-build"));
    let manifest = format!(
        "[package]\nname = {name:?}\nversion = {version:?}\nedition = \"2024\"\n\
         [build-dependencies]\ncuda-build = {{ path = {build:?} }}\n\
         [dependencies]\ncuda-embed-types = {{ path = {types:?} }}\n{more}\n\
         [profile.dev]\ndebug = false\n[workspace]\n"
    );
    project.file("Cargo.toml", manifest);
    project
}

/// A file of this package's `kernels` folder.
fn kernel_source(name: &str) -> String {
    fs::read_to_string(root().join("tests/host/kernels").join(name)).unwrap()
}
