//! A template kernel on CUB, with a Rust trait that picks the instance by element type.

use std::sync::Arc;

use cuda_embed_runtime::{Buffer, BufferMut, Error, Launch, cuda_kernel};
use cudarc::driver::{CudaStream, DeviceRepr, ValidAsZeroBits};

cuda_embed_runtime::embed!();

trait Sum: DeviceRepr + ValidAsZeroBits + Copy {
    /// # Safety
    /// `x` must hold `n` elements and `total` one, and blocks must have 256 threads.
    unsafe fn sum(
        stream: &CudaStream,
        launch: Launch,
        n: u32,
        x: &impl Buffer<Self>,
        total: &mut impl BufferMut<Self>,
    ) -> Result<(), Error>;
}

impl Sum for f32 {
    #[cuda_kernel(name = "sum<float, 256>")]
    unsafe fn sum(n: u32, x: &[f32], total: &mut [f32]);
}

impl Sum for i32 {
    #[cuda_kernel(name = "sum<int, 256>")]
    unsafe fn sum(n: u32, x: &[i32], total: &mut [i32]);
}

fn sum<T: Sum>(stream: &Arc<CudaStream>, values: &[T]) -> Result<T, Box<dyn std::error::Error>> {
    let (x, mut total) = (stream.clone_htod(values)?, stream.alloc_zeros::<T>(1)?);
    let launch = Launch::for_elements(values.len()).block_size(256);
    // SAFETY: the lengths and the block size are those that `Sum::sum` asks for.
    unsafe { T::sum(stream, launch, values.len().try_into()?, &x, &mut total)? };
    Ok(stream.clone_dtoh(&total)?[0])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let integers: Vec<i32> = (1..=10_000).collect();
    assert_eq!(sum(&stream, &integers)?, integers.iter().sum::<i32>());
    assert_eq!(sum(&stream, &[0.25f32; 10_000])?, 2500.0);
    println!("reduce: both sums are right");
    Ok(())
}
