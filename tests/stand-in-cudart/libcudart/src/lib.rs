//! The functions of `libcudart` that nvcc's generated code calls, and a few that host code does.
//! Their signatures are those of the toolkit's `crt/host_runtime.h` and `cuda_runtime_api.h`.

#![allow(non_snake_case)]

mod launch;
mod registry;

use std::cell::Cell;
use std::fs::File;
use std::io::Write;

use stand_in_cudart::{Event, LOG_VARIABLE};

const SUCCESS: i32 = 0;
const INVALID_VALUE: i32 = 1;
const INVALID_CONFIGURATION: i32 = 9;
const INVALID_SYMBOL: i32 = 13;
const MISSING_CONFIGURATION: i32 = 52;
const INVALID_DEVICE_FUNCTION: i32 = 98;

thread_local!(static LAST_ERROR: Cell<i32> = const { Cell::new(SUCCESS) });

fn record(event: Event) {
    let path = std::env::var_os(LOG_VARIABLE).expect("stand-in-cudart starts the program");
    let line = serde_json::to_string(&event).unwrap() + "\n";
    File::options().append(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
}

/// The code that a call returns. A failure is also kept for `cudaGetLastError`.
fn status(outcome: Result<(), i32>) -> i32 {
    outcome.inspect_err(|code| LAST_ERROR.set(*code)).err().unwrap_or(SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> i32 {
    LAST_ERROR.replace(SUCCESS)
}
