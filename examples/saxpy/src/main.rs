//! The quick start: one kernel in one file.

use cuda_embed_runtime::{Launch, cuda_kernel};

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let x = stream.clone_htod(&[1.0f32; 1000])?;
    let mut y = stream.alloc_zeros::<f32>(1000)?;
    // SAFETY: both buffers hold the 1000 elements that the kernel touches.
    unsafe { saxpy(&stream, Launch::for_elements(1000), 1000, 2.0, &x, &mut y)? };
    assert_eq!(stream.clone_dtoh(&y)?, [2.0; 1000]);
    println!("saxpy: all 1000 results are right");
    Ok(())
}
