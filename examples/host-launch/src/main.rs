//! Existing `<<<>>>` host code beside embedded kernels, on one stream and one buffer.

use std::ffi::{c_int, c_uint};

use cuda_embed_runtime::{Launch, cuda_kernel};
use cudarc::driver::DevicePtrMut;
use cudarc::driver::sys::CUstream;

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn count_up(n: u32, x: &mut [i32]);

// Nothing checks this declaration against legacy.cu.
unsafe extern "C" {
    fn negate(stream: CUstream, n: c_uint, x: *mut c_int) -> c_int;
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let mut x = stream.alloc_zeros::<i32>(1000)?;
    // SAFETY: the buffer holds the 1000 elements that both kernels touch.
    let status: c_int = unsafe {
        count_up(&stream, Launch::for_elements(1000), 1000, &mut x)?;
        let (address, _in_use) = x.device_ptr_mut(&stream);
        negate(stream.cu_stream(), 1000, address as *mut c_int)
    };
    if status != 0 {
        return Err(format!("the CUDA runtime failed with error {status}").into());
    }
    assert_eq!(stream.clone_dtoh(&x)?, Vec::from_iter((0..1000).map(|i: i32| -i)));
    println!("host-launch: both kernels ran");
    Ok(())
}
