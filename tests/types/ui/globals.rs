#[cuda_global]
static COEFFS: Global<[f32; 8]>;
//             ^^^^^^^^^^^^^^^^ `COEFFS` is [f32; 8] in Rust but [f32; 16] in variable `COEFFS` (ui.cu:19)
//                            + float COEFFS[16]

#[cuda_global]
static COEFS: Global<[f32; 16]>;
//     ^^^^^ no module of this package has a variable `COEFS`; the nearest are:

#[cuda_global]
static WITH_VALUE: Global<f32> = 1.0;
//                             ^ a `static` with no `mut` and no value

#[cuda_global]
static READY: Global<bool>;

fn read(stream: &cudarc::driver::CudaStream) {
    READY.read(stream);
//        ^^^^ the device could hold bytes that are not a valid `bool`
}
