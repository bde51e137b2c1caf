//! Builds one plain and one device-linked library, on the shared runtime that the simulator replaces.

use cuda_build::{Build, Cudart, Library};

fn main() {
    let plain = Library::new("plain").files(["kernels/plain.cu", "kernels/sizes.cpp"]);
    let linked = Library::new("linked").files(["kernels/caller.cu", "kernels/callee.cu"]).rdc(true);
    Build::new()
        .library(plain.archs("80 90+PTX").cudart(Cudart::Shared))
        .library(linked.archs("80+PTX").flag("--default-stream=per-thread").cudart(Cudart::Shared))
        .compile();
}
