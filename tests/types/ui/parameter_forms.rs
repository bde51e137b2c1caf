struct Plain(u32);

#[cuda_kernel]
unsafe fn saxpy(
    n: Plain,
//     ^^^^^ `Plain` is not a type that a kernel can take
    a: Option<f32>,
//     ^^^^^^^^^^^ only a pointer can be optional
    x: &f32,
//     ^^^^ declare a pointer as `&[T]` or `&mut [T]`
    #[read_only] y: &mut [f32],
//  ^^^^^^^^^^^^ `#[read_only]` is for a `&[T]`
) -> bool;
//   ^^^^ a kernel returns nothing

#[cuda_kernel(name = "scale(float*)")]
unsafe fn scale(stream: &CudaStream, launch: Launch, y: &mut [f32]);
//                      ^^^^^^^^^^^ the macro puts a stream and a `Launch` before them
