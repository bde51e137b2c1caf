#[cuda_kernel]
unsafe fn scale(y: &mut [f32]) { y[0] *= 2.0; }
//                             ^^^^^^^^^^^^^^^^ a kernel's body is CUDA C++ in one string, not Rust
//                                            + r#"unsigned i = blockIdx.x
