#[cuda_kernel]
unsafe fn saxpi(n: u32, a: f32, x: &[f32], y: &mut [f32]);
//        ^^^^^ no module of this package has a kernel `saxpi`; the nearest are:
//            + saxpy(unsigned int, float, const float*, float*) (ui.cu:1)

#[cuda_kernel(name = "saxpy", module = "other")]
//                   ^^^^^^^ module `other` has no kernel `saxpy`
unsafe fn elsewhere();
