//! Small kernels need no `.cu` file: the C++ signature is written from the Rust one.

use cuda_embed_runtime::{Launch, Null, cuda_kernel};

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn scale(n: u32, a: f32, y: &mut [f32]) {
    r#"unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
       if (i < n) y[i] *= a;"#
}

#[cuda_kernel]
unsafe fn relu(n: u32, bias: Option<&[f32]>, y: &mut [f32]) {
    r#"unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
       if (i < n) y[i] = fmaxf(y[i] + (bias ? bias[i] : 0.0f), 0.0f);"#
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let mut y = stream.clone_htod(&[-2.0f32, -1.0, 1.0, 2.0])?;
    let bias = stream.clone_htod(&[0.5f32; 4])?;
    let launch = Launch::for_elements(4);
    // SAFETY: every buffer holds the 4 elements that the kernels touch.
    unsafe {
        scale(&stream, launch, 4, 3.0, &mut y)?;
        relu(&stream, launch, 4, Null, &mut y)?;
        relu(&stream, launch, 4, Some(&bias), &mut y)?;
    }
    assert_eq!(stream.clone_dtoh(&y)?, [0.5, 0.5, 3.5, 6.5]);
    println!("inline: the results are right");
    Ok(())
}
