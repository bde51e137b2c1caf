#[cuda_kernel]
unsafe fn saxpy(n: u32, x: &[f32], y: &mut [f32]);
//             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ 3 parameters in Rust but 4 in kernel `saxpy` (ui.cu:1)
//                                              + __global__ void saxpy(unsigned int n, float a, const float* x, float* y)
