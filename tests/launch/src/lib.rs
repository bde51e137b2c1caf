//! The kernels that the tests and the benchmark launch, and what both need to compare with cudarc.

#![allow(missing_docs, clippy::missing_safety_doc)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use cuda_embed_runtime::{Global, SurfaceObject, TextureObject, cuda_global, cuda_kernel};
use cudarc::driver::sys::CUtensorMap;
use cudarc::driver::{CudaContext, CudaFunction};
use cudarc::nvrtc::Ptx;

cuda_embed_runtime::embed!(pub);

#[cuda_kernel]
pub unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);
#[cuda_kernel(name = "scale_and_add<{T}>")]
pub unsafe fn scale_and_add<T>(n: u32, a: T, x: &[T], y: &mut [T]);
#[cuda_kernel]
pub unsafe fn nothing();
#[cuda_kernel]
pub unsafe fn scalars(a: bool, b: f64, c: i8, d: usize, e: u16);
#[cuda_kernel]
pub unsafe fn optional(bias: Option<&[f32]>, out: Option<&mut [f32]>);
#[cuda_kernel]
pub unsafe fn wide(
    a: &[f32],
    b: &[f32],
    c: &[f32],
    out: &mut [f32],
    m: u32,
    n: u32,
    k: u32,
    alpha: f32,
    beta: f32,
);
#[cuda_kernel]
pub unsafe fn tiled(i: i32);
#[cuda_kernel]
pub unsafe fn narrow();
#[cuda_kernel]
pub unsafe fn mapped(before: i32, map: CUtensorMap, out: &mut [f32]);
#[cuda_kernel]
pub unsafe fn paired();
#[cuda_kernel]
pub unsafe fn ampere_only();
#[cuda_kernel]
pub unsafe fn resample(from: TextureObject, to: SurfaceObject, n: usize);
#[cuda_global]
pub static COEFFS: Global<[f32; 4]>;
#[cuda_global]
pub static FLAG: Global<bool>;
#[cuda_global]
pub static SHARED_COUNT: Global<i32>;
#[cuda_global]
pub static TABLE: Global<[u8; 16 << 20]>;
#[cuda_global]
pub static LARGEST_ON_STACK: Global<[u8; 256 << 10]>;

/// The same kernel for cudarc's `launch_builder`.
pub fn cudarc_function(context: &Arc<CudaContext>, name: &str) -> CudaFunction {
    let image = Ptx::from_binary(cuda_modules::MAIN.bytes().to_vec());
    context.load_module(image).unwrap().load_function(name).unwrap()
}

/// Counts each thread's heap allocations. As the global allocator it would slow cudarc's builder,
/// so the benchmark does not use it.
pub struct CountingAllocator;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

impl CountingAllocator {
    pub fn count(run: impl FnOnce()) -> usize {
        let before = ALLOCATIONS.get();
        run();
        ALLOCATIONS.get() - before
    }
}

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
