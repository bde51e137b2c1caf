//! Runs a program over a stand-in for the CUDA runtime, `libcudart`.
//!
//! The stand-in records what a library's host code registers and launches. **It runs no kernel.**
//! It takes the place of the shared runtime, so the library must be built with `Cudart::Shared`.
//! NVIDIA's runtime cannot serve these tests, since it does not start over the stand-in driver.
//! Linux only.

mod protocol;
#[cfg(unix)]
mod runtime;

pub use protocol::*;
#[cfg(unix)]
pub use runtime::{Run, Runtime};
