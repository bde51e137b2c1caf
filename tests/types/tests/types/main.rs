//! The macros, with the real nvcc and rustc, and the real cudarc over the stand-in driver.

#![cfg(target_os = "linux")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "the stand-in driver runs no kernel")]

mod by_name;
mod diagnostics;
mod externs;
mod facts;
mod large;
mod launches;
mod projects;
mod random_calls;
mod shared;
mod spellings;
mod twins;
mod ui;

use std::sync::Arc;

use cudarc::driver::CudaStream;
use stand_in_driver::{Gpu, Machine};

/// Runs `body` in a process of its own, on a stand-in H100.
#[track_caller]
fn on_stream(body: impl FnOnce(&Arc<CudaStream>)) {
    Machine::new(&[Gpu::H100])
        .test(|| body(&cuda_embed_runtime::context(0).unwrap().default_stream()));
}
