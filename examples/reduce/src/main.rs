//! A template kernel on CUB. One generic launcher serves every instance, and the block size comes
//! from the C++.

use std::error::Error;
use std::sync::Arc;

use cuda_embed_runtime::{Launch, cuda_kernel};
use cudarc::driver::{CudaStream, DeviceRepr, ValidAsZeroBits};

cuda_embed_runtime::embed!();
// Only the constant `BLOCK`, since the launcher is declared below.
cuda_embed_runtime::bind!("reduce", only = []);

#[cuda_kernel(name = "sum<{T}>")]
unsafe fn sum<T>(n: u32, x: &[T], total: &mut [T]);

/// `SumKernel` holds for each `T` that build.rs instantiates.
fn total<T>(stream: &Arc<CudaStream>, values: &[T]) -> Result<T, Box<dyn Error>>
where
    T: SumKernel + DeviceRepr + ValidAsZeroBits + Copy,
{
    let (x, mut total) = (stream.clone_htod(values)?, stream.alloc_zeros::<T>(1)?);
    let n = values.len().try_into()?;
    // SAFETY: `x` holds `n` elements and `total` one, and the blocks have the kernel's own size.
    unsafe { sum(stream, Launch::cover(n, BLOCK), n, &x, &mut total)? };
    Ok(stream.clone_dtoh(&total)?[0])
}

fn main() -> Result<(), Box<dyn Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let integers: Vec<i32> = (1..=10_000).collect();
    assert_eq!(total(&stream, &integers)?, integers.iter().sum::<i32>());
    assert_eq!(total(&stream, &[0.25f32; 10_000])?, 2500.0);
    println!("reduce: both sums are right");
    Ok(())
}
