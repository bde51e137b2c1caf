#[cuda_kernel(name = "fill<float>")]
//                   ^^^^^^^^^^^^^ fill<int>(int*) (ui.cu:16)
//                               + add `.instantiate("fill<float>")`
unsafe fn fill(out: &mut [f32]);
