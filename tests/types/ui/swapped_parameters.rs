#[cuda_kernel]
unsafe fn copy(
    cols: i32,
//  ^^^^ `cols` is parameter 1 in Rust but parameter 2 in kernel `copy` (ui.cu:2)
    rows: i32,
//  ^^^^ `rows` is parameter 2 in Rust but parameter 1
    mask: &[f32],
//  ^^^^ `mask` is parameter 3 in Rust but parameter 4
    input: &[f32],
);

// A name that C++ gives to a parameter of another type cannot be a swap.
#[cuda_kernel]
unsafe fn saxpy(len: u32, x: f32, input: &[f32], y: &mut [f32]);
