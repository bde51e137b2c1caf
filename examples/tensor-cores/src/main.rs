//! A bf16 matrix product: on tensor cores from Ampere on, and in plain code on older GPUs. One
//! binary holds both, and the driver picks. The sizes and the element types come from the C++.

use cuda_embed_runtime::Launch;

cuda_embed_runtime::embed!();
cuda_embed_runtime::bind!("matmul");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const TILES: u32 = 4;
    const N: usize = (TILES * TILE) as usize;
    // Small integers, so that every product and sum is exact.
    let matrix =
        |period: usize| Vec::from_iter((0..N * N).map(|i| Input::from((i % period) as u8)));
    let (a, b) = (matrix(5), matrix(7));

    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let (a_on_gpu, b_on_gpu) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = stream.alloc_zeros(N * N)?;
    let launch = Launch::new((TILES, TILES), WARP);
    // SAFETY: the matrices are N x N, N is a whole number of tiles, and each block is one warp.
    unsafe { matmul(&stream, launch, N.try_into()?, &a_on_gpu, &b_on_gpu, &mut c)? };

    let term =
        |at: usize, k: usize| Output::from(a[at / N * N + k]) * Output::from(b[k * N + at % N]);
    let cell = |at| (0..N).map(|k| term(at, k)).sum::<Output>();
    assert_eq!(stream.clone_dtoh(&c)?, Vec::from_iter((0..N * N).map(cell)));
    println!("tensor-cores: the product agrees with the CPU");
    Ok(())
}
