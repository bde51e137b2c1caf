use cudarc::driver::{CudaSlice, CudaStream};

#[cuda_kernel]
unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);

unsafe fn call(s: &CudaStream, l: Launch, host: Vec<f32>, wide: CudaSlice<f64>, mut y: CudaSlice<f32>) {
    saxpy(s, l, 1, 1.0, &host, &mut y);
//                      ^^^^^ `Vec<f32>` is not a device buffer of `f32`
    saxpy(s, l, 1, 1.0, &wide, &mut y);
//                      ^^^^^ `CudaSlice<f64>` is not a device buffer of `f32`
}
