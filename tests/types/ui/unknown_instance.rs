#[cuda_kernel(name = "fill<float>")]
//                   ^^^^^^^^^^^^^ fill<int>(int*) (ui.cu:16)
//                               + add `.instantiate("fill<float>")`
unsafe fn fill(out: &mut [f32]);

#[cuda_kernel(name = "pad<float>")]
//                   ^^^^^^^^^^^^ pad<float, 8>()
unsafe fn not_the_default();

#[cuda_kernel]
unsafe fn op();
//        ^^ `op` names 2 kernels
