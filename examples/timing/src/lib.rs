//! A kernel with a test that needs a GPU, and a criterion benchmark in `benches/`.

use cuda_embed_runtime::{Error, Launch, cuda_kernel};
use cudarc::driver::{CudaSlice, CudaStream};

cuda_embed_runtime::embed!();

#[cuda_kernel(name = "scale")]
unsafe fn scale_kernel(n: usize, a: f32, x: &mut [f32]);

/// Multiplies every value by `a`.
pub fn scale(stream: &CudaStream, a: f32, x: &mut CudaSlice<f32>) -> Result<(), Error> {
    // SAFETY: the kernel touches `x.len()` values.
    unsafe { scale_kernel(stream, Launch::grid_stride(x.len()), x.len(), a, x) }
}

#[test]
fn scale_matches_the_cpu() -> Result<(), Error> {
    let Some(gpu) = cuda_embed_runtime::testing::gpu() else { return Ok(()) };
    let stream = gpu.default_stream();
    let mut x = stream.clone_htod(&[1.0, 2.0, 3.0])?;
    scale(&stream, 2.0, &mut x)?;
    assert_eq!(stream.clone_dtoh(&x)?, [2.0, 4.0, 6.0]);
    Ok(())
}
