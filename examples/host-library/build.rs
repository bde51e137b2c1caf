//! Compiles the kernel and the C++ that launches it.

use cuda_build::{Build, Library};

fn main() {
    Build::new().library(Library::new("ops").glob("kernels/*.cu")).compile();
}
