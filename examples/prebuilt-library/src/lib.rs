//! A library whose users need no CUDA toolkit: its kernels are in `prebuilt/`.
//!
//! It names no CUDA version for cudarc. That choice is the application's.

use cuda_embed_runtime::cudarc::driver::CudaSlice;
use cuda_embed_runtime::{Error, Launch, cuda_kernel};

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn square_each(n: usize, x: &mut [f32]);

/// Squares each element, on the buffer's own stream.
pub fn square(values: &mut CudaSlice<f32>) -> Result<(), Error> {
    let (stream, n) = (values.stream().clone(), values.len());
    // SAFETY: the kernel touches only the buffer's `n` elements.
    unsafe { square_each(&stream, Launch::for_elements(n), n, values) }
}
