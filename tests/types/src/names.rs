//! The kernels of `kernels/names.cu` and the linked module, declared in each place a function can be.

use cuda_embed_runtime::{
    Buffer, BufferMut, DeviceType, Error, Global, Launch, cuda_global, cuda_kernel,
};
use cudarc::driver::CudaStream;

pub trait Affine: Sized {
    unsafe fn affine(
        stream: &CudaStream,
        launch: Launch,
        n: u32,
        x: &impl Buffer<Self>,
        y: &mut impl BufferMut<Self>,
    ) -> Result<(), Error>;
}

impl Affine for f32 {
    #[cuda_kernel(name = "affine_f32")]
    unsafe fn affine(n: u32, x: &[Self], y: &mut [Self]);
}

macro_rules! affine {
    ($element:ty, $input:ty, $name:literal) => {
        impl Affine for $element {
            #[cuda_kernel(name = $name)]
            unsafe fn affine(n: u32, x: $input, y: &mut [$element]);
        }
    };
}

affine!(f64, &[f64], "affine_f64");

#[cuda_kernel(name = "img::fill<float, 4>")]
pub unsafe fn fill_floats(out: &mut [f32], value: f32);

#[cuda_kernel(name = "img::fill<Count,1 + 1>")]
pub unsafe fn fill_counts(out: &mut [u64], value: u64);

#[cuda_kernel(name = "fill<short>")]
pub unsafe fn fill_by_default<T: DeviceType>(out: &mut [T], value: T);

#[cuda_kernel(name = "tile<unsigned long, 8>")]
pub unsafe fn tile(out: &mut [usize]);

#[cuda_kernel]
pub unsafe fn clear(out: &mut [i32]);

#[cuda_kernel]
pub unsafe fn scale(y: &mut [f32], a: f32);

type Double = f64;

#[cuda_kernel(name = "scale(double *, double)")]
pub unsafe fn scale_doubles(y: &mut [Double], a: Double);

#[cuda_kernel]
pub unsafe fn hidden(out: &mut [i32]);

#[cuda_kernel]
pub unsafe fn unnamed(out: &mut [i32]);

#[cuda_kernel]
pub unsafe fn hopper_only(level: i16);

#[cuda_kernel(module = "names")]
pub unsafe fn twice(n: i32);

#[cuda_kernel(name = "twice", module = "linked-pair")]
pub unsafe fn twice_linked(x: f32);

#[cuda_kernel]
pub unsafe fn r#match(r#type: i32, stream: i32, launch: i32, this: i32);

#[cuda_kernel(name = "local::calls_across")]
pub unsafe fn calls_across(out: &mut [i32]);

#[cuda_global]
pub static OFFSET: Global<i32>;
