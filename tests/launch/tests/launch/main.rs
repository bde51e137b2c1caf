//! The runtime and real cudarc over the stand-in driver.

#![cfg(target_os = "linux")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "the stand-in driver runs no kernel")]

mod arguments;
mod candle;
mod capture;
mod cost;
mod dispatch;
mod failures;
mod features;
#[path = "../../../gpu-suite/src/green.rs"]
mod green;
mod images;
mod linker;
mod lists;
mod machines;
mod modules;
mod options;
mod ordering;
mod shapes;
mod stand_in;
mod timing;
mod variables;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use cuda_embed_runtime::{Error, ErrorKind, Launch, context};
use cudarc::driver::CudaStream;
use stand_in_driver::{Gpu, Machine, take_calls};

#[global_allocator]
static ALLOCATOR: launch_tests::CountingAllocator = launch_tests::CountingAllocator;

/// PTX that every GPU and driver here can load.
const PTX: &str =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k(.param .u32 a)\n{\nret;\n}\n";

/// Runs `body` with the default stream of a machine's only GPU.
#[track_caller]
fn on(gpu: Gpu, body: impl FnOnce(Arc<CudaStream>)) {
    Machine::new(&[gpu]).test(|| body(stream(0)));
}

fn stream(gpu: usize) -> Arc<CudaStream> {
    context(gpu).unwrap().default_stream()
}

fn one() -> Launch {
    Launch::new(1, 1)
}

/// A file that a known toolkit built.
fn sample(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../crates/cuda-fatbin/tests/samples", name].iter().collect()
}

/// NVIDIA's own driver, which `cargo xtask test` fetches.
fn real_libcuda() -> PathBuf {
    let folder = std::env::var_os("REAL_LIBCUDA_DIR").expect("REAL_LIBCUDA_DIR is not set");
    PathBuf::from(folder).join("libcuda.so.1").canonicalize().unwrap()
}

/// The names of the driver calls since the last look.
fn call_names() -> Vec<String> {
    take_calls().into_iter().map(|call| call.name).collect()
}

/// How many driver calls since the last look had this name.
fn count_calls(name: &str) -> usize {
    call_names().iter().filter(|called| *called == name).count()
}

/// The names of the driver calls since the last look that failed. compute-sanitizer reports those.
fn failed_calls() -> Vec<String> {
    take_calls().into_iter().filter(|call| call.code != 0).map(|call| call.name).collect()
}

#[track_caller]
fn assert_error<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is missing from: {error}");
    }
    error
}
