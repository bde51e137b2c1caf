//! A CUTLASS matrix product on cudarc's buffers and stream.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUstream;
use cudarc::driver::{DevicePtr, DevicePtrMut};
use half::f16;

// `f16` is checked against `cutlass::half_t`.
#[cuda_embed_runtime::cuda_extern]
unsafe extern "C" {
    fn gemm(
        m: i32,
        n: i32,
        k: i32,
        a: *const f16,
        b: *const f16,
        c: *mut f32,
        stream: CUstream,
    ) -> *const c_char;
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const N: usize = 256;
    // Small integers, so that every product and sum is exact.
    let matrix =
        |period: usize| Vec::from_iter((0..N * N).map(|i| f16::from_f32((i % period) as f32)));
    let (a, b) = (matrix(5), matrix(7));

    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let (a_on_gpu, b_on_gpu) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = stream.alloc_zeros::<f32>(N * N)?;
    let failure = {
        let (a, _reading_a) = a_on_gpu.device_ptr(&stream);
        let (b, _reading_b) = b_on_gpu.device_ptr(&stream);
        let (c, _writing_c) = c.device_ptr_mut(&stream);
        let n = N as i32;
        // SAFETY: all three matrices are N x N, and outlive the work on the stream.
        unsafe { gemm(n, n, n, a as _, b as _, c as _, stream.cu_stream()) }
    };
    if !failure.is_null() {
        // SAFETY: CUTLASS's messages are static strings.
        return Err(unsafe { CStr::from_ptr(failure) }.to_string_lossy().into());
    }

    let cell =
        |at: usize| (0..N).map(|k| a[at / N * N + k].to_f32() * b[k * N + at % N].to_f32()).sum();
    assert_eq!(stream.clone_dtoh(&c)?, (0..N * N).map(cell).collect::<Vec<f32>>());
    println!("cutlass-gemm: the product agrees with the CPU");
    Ok(())
}
