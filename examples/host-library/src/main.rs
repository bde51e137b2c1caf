//! C++ that launches its kernel with `<<<>>>`, called through a checked `extern` block. It needs no
//! cudarc, and starts on a machine with no CUDA.

use std::ffi::{CStr, c_char, c_int};

// Make `n` a `usize`, and the crate no longer compiles.
#[cuda_embed_types::cuda_extern]
unsafe extern "C" {
    fn scale_on_gpu(values: *mut f32, a: f32, n: u32) -> c_int;
    fn find_gpu() -> c_int;
    fn status_text(status: c_int) -> *const c_char;
}

fn check(status: c_int, what: &str) -> Result<(), String> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: CUDA has a static string for every number.
    let text = unsafe { CStr::from_ptr(status_text(status)) };
    Err(format!("{what}: {} (CUDA error {status})", text.to_string_lossy()))
}

fn main() -> Result<(), String> {
    // SAFETY: the function takes nothing.
    check(unsafe { find_gpu() }, "no GPU can be used")?;
    let mut values = [1.5f32; 1000];
    // SAFETY: the array holds the 1000 values that the function touches.
    check(unsafe { scale_on_gpu(values.as_mut_ptr(), 2.0, 1000) }, "the kernel failed")?;
    assert_eq!(values, [3.0; 1000]);
    println!("host-library: all 1000 results are right");
    Ok(())
}
