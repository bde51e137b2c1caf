#[cuda_kernel]
unsafe fn missing();
//        ^^^^^^^ has a kernel `missing`

#[cuda_kernel]
  fn saxpy(
//^^ must be an `unsafe fn`
    n: i32,
//     ^^^ `n` is i32 in Rust but u32
    a: f32,
    x: *const f32,
//     ^^^^^^^^^^ a raw pointer is a host address
    y: &mut [f32],
);

// The launcher exists all the same, so this call adds no error.
fn call(stream: &cudarc::driver::CudaStream) -> Result<(), Error> {
    unsafe { missing(stream, Launch::new(1, 1)) }
}
