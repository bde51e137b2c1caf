#[cuda_kernel]
unsafe fn saxpy(n: u32, a: f32, x: Option<&[f64]>, y: &mut [f32]);
//                                 ^^^^^^^^^^^^^^ `x[_]` is f64 in Rust but f32 in kernel `saxpy` (ui.cu:1)

#[cuda_kernel]
unsafe fn vectors(v: &[[f32; 4]], out: &mut [f32]);
//                   ^^^^^^^^^^^ `v[_]` is [f32; 4] in Rust but float4
