//! Makes green contexts, which cudarc's bindings for CUDA 12.0 lack. They last until the process ends.

use std::ffi::c_void;
use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::{CudaContext, CudaStream, sys};

/// `CUdevResource`.
#[repr(C, align(8))]
struct Resource([u32; 36]);

/// Calls the driver by name. `None` if it lacks the call or refuses it.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        let call = sys::culib().get::<unsafe extern "system" fn($($type),*) -> u32>(stringify!($name));
        (call.ok()?($($argument),*) == 0).then_some(())
    }};
}

/// A part of a GPU.
pub struct Green {
    handle: *mut c_void,
    primary: Arc<CudaContext>,
    pub multiprocessors: u32,
}

impl Green {
    /// Takes at least 8 multiprocessors of the GPU of `primary`.
    pub fn new(primary: &Arc<CudaContext>) -> Option<Self> {
        let (mut all, mut part, mut groups) = (Resource([0; 36]), Resource([0; 36]), 1);
        let (mut description, mut handle) = (ptr::null_mut(), ptr::null_mut());
        let device = primary.cu_device();
        // SAFETY: these are the types of `cuda.h`, and each pointer is writable or may be null.
        unsafe {
            call!(cuDeviceGetDevResource(device => i32, &mut all => &mut Resource, 1 => u32))?;
            call!(cuDevSmResourceSplitByCount(
                &mut part => &mut Resource, &mut groups => &mut u32, &all => &Resource,
                None => Option<&mut Resource>, 0 => u32, 8 => u32
            ))?;
            call!(cuDevResourceGenerateDesc(
                &mut description => &mut *mut c_void, &mut part => &mut Resource, 1 => u32
            ))?;
            call!(cuGreenCtxCreate(
                &mut handle => &mut *mut c_void, description => *mut c_void, device => i32, 1 => u32
            ))?;
        }
        Some(Self { handle, primary: primary.clone(), multiprocessors: part.0[24] })
    }

    /// The green context as a context of cudarc's.
    pub fn context(&self) -> Option<Arc<CudaContext>> {
        let (mut raw, primary) = (ptr::null_mut(), &self.primary);
        // SAFETY: the green context is alive, and the value that would destroy it is never dropped.
        unsafe {
            call!(cuCtxFromGreenCtx(&mut raw => &mut sys::CUcontext, self.handle => *mut c_void))?;
            let context =
                CudaContext::from_raw_context(primary.ordinal(), primary.cu_device(), raw);
            context.ok().inspect(|context| mem::forget(context.clone()))
        }
    }

    /// A stream of the green context, which cudarc takes for one of the primary context.
    pub fn stream(&self) -> Option<Arc<CudaStream>> {
        let mut raw = ptr::null_mut();
        self.primary.bind_to_thread().ok()?;
        // SAFETY: the green context is alive, and the stream is never destroyed.
        unsafe {
            call!(cuGreenCtxStreamCreate(
                &mut raw => &mut sys::CUstream, self.handle => *mut c_void, 1 => u32, 0 => i32
            ))?;
            Some(self.primary.wrap_borrowed_stream(raw))
        }
    }
}
