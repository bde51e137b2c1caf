#[cuda_kernel]
unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &[f32]);
//                                            ^^^^^^ `y` is a shared buffer in Rust but a pointer without `const` in kernel `saxpy`
//                                                 + declare it `&mut [T]`
