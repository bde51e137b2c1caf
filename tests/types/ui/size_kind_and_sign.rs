#[cuda_kernel]
unsafe fn copy(
    rows: i64,
//        ^^^ `rows` is i64 in Rust but i32 in kernel `copy` (ui.cu:2)
//          + __global__ void copy(int rows, int cols, const float* src, const float* mask)
    cols: u32,
//        ^^^ `cols` is u32 in Rust but i32
    src: u64,
//       ^^^ `src` is u64 in Rust but a pointer to f32
    mask: &[f32],
);

#[cuda_kernel]
unsafe fn saxpy(
    n: f32,
//     ^^^ `n` is f32 in Rust but u32
    a: &[f32],
//     ^^^^^^ `a` is a buffer of f32 in Rust but f32
    x: &[f32],
    y: &mut [f32],
);
