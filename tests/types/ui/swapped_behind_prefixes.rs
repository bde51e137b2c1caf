#[cuda_kernel]
unsafe fn blit(
    src: &mut [f32],
//  ^^^ `src` is parameter 1 in Rust but parameter 2 in kernel `blit`
    dst: &mut [f32],
//  ^^^ `dst` is parameter 2 in Rust but parameter 1
);
