type Real = f32;

#[cuda_kernel]
unsafe fn scale(y: &mut [Real]);
//        ^^^^^ `name = "scale(float*)"` for __global__ void scale(float* y) (ui.cu:14)
//            + `name = "scale(double*)"`
