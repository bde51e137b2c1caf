//! A bf16 matrix product: on tensor cores from Ampere on, and in plain code on older GPUs. One
//! binary holds both, and the driver picks.

use cuda_embed_runtime::{Launch, cuda_kernel};
use half::bf16;

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn matmul(n: u32, a: &[bf16], b: &[bf16], c: &mut [f32]);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const N: usize = 64;
    // Small integers, so that every product and sum is exact.
    let matrix =
        |period: usize| Vec::from_iter((0..N * N).map(|i| bf16::from_f32((i % period) as f32)));
    let (a, b) = (matrix(5), matrix(7));

    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let (a_on_gpu, b_on_gpu) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = stream.alloc_zeros::<f32>(N * N)?;
    let tiles = N as u32 / 16;
    // SAFETY: the matrices are N x N, N is a multiple of 16, and each block is one warp.
    unsafe {
        matmul(&stream, Launch::new((tiles, tiles), 32), N as u32, &a_on_gpu, &b_on_gpu, &mut c)?
    };

    let cell =
        |at: usize| (0..N).map(|k| a[at / N * N + k].to_f32() * b[k * N + at % N].to_f32()).sum();
    assert_eq!(stream.clone_dtoh(&c)?, (0..N * N).map(cell).collect::<Vec<f32>>());
    println!("tensor-cores: the product agrees with the CPU");
    Ok(())
}
