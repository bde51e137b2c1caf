//! The way of every call: a context is made current first, and an error is remembered afterwards.

use std::cell::Cell;
use std::ffi::c_char;

use cuda_embed_sim_driver::code;

/// The errors that only the runtime has. All others have the driver's numbers.
pub(crate) const INVALID_CONFIGURATION: u32 = 9;
pub(crate) const INVALID_SYMBOL: u32 = 13;
pub(crate) const INVALID_MEMCPY_DIRECTION: u32 = 21;
pub(crate) const MISSING_CONFIGURATION: u32 = 52;
pub(crate) const INVALID_DEVICE_FUNCTION: u32 = 98;

thread_local! {
    static LAST_ERROR: Cell<u32> = const { Cell::new(0) };
}

pub(crate) fn check(code: u32) -> Result<(), u32> {
    code::require(code == 0, code)
}

pub(crate) fn dispatch(_name: &str, body: impl FnOnce(()) -> Result<(), u32>) -> u32 {
    crate::device::ensure_context().and_then(body).map_or_else(remember, |()| 0)
}

pub(crate) fn remember(code: u32) -> u32 {
    LAST_ERROR.set(code);
    code
}

/// An error's name and its meaning.
fn words(error: u32) -> (*const c_char, *const c_char) {
    let (name, text) = match error {
        INVALID_CONFIGURATION => {
            (c"cudaErrorInvalidConfiguration", c"invalid configuration argument")
        }
        INVALID_SYMBOL => (c"cudaErrorInvalidSymbol", c"invalid device symbol"),
        INVALID_MEMCPY_DIRECTION => {
            (c"cudaErrorInvalidMemcpyDirection", c"invalid copy direction for memcpy")
        }
        MISSING_CONFIGURATION => {
            (c"cudaErrorMissingConfiguration", c"__global__ function call is not configured")
        }
        INVALID_DEVICE_FUNCTION => (c"cudaErrorInvalidDeviceFunction", c"invalid device function"),
        _ => match code::words(error) {
            Some(words) => return (words.runtime_name.as_ptr().cast(), words.text.as_ptr()),
            None => (c"unrecognized error code", c"unrecognized error code"),
        },
    };
    (name.as_ptr(), text.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(error: u32) -> *const c_char {
    words(error).0
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(error: u32) -> *const c_char {
    words(error).1
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> u32 {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> u32 {
    LAST_ERROR.get()
}
