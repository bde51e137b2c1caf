//! cuBLAS between our kernels, on one stream. It is loaded at run time, from the machine's toolkit.

use std::ffi::{c_int, c_void};

use cuda_embed_runtime::testing::is_simulated;
use cuda_embed_runtime::{DeviceAddr, Launch};
use cudarc::driver::sys::CUstream;
use libloading::Library;

use super::basics::{ramp, saxpy, slow_copy};
use crate::case::{Case, Outcome, Stop, case, expect, skip_unless, stream};

// cuBLAS looks for kernels by calls that may fail.
pub const CASES: &[Case] = &[case!(cublas_runs_between_two_kernels, provokes_errors: true)];

const NAMES: [&str; 4] =
    ["libcublas.so.13", "libcublas.so.12", "cublas64_13.dll", "cublas64_12.dll"];

type Handle = *mut c_void;
type Create = unsafe extern "system" fn(*mut Handle) -> c_int;
type SetStream = unsafe extern "system" fn(Handle, CUstream) -> c_int;
type Scale = unsafe extern "system" fn(Handle, c_int, *const f32, u64, c_int) -> c_int;

/// The first cuBLAS that starts on this driver, and a handle of it. It is never unloaded.
fn start() -> Option<(&'static Library, Handle)> {
    // SAFETY: loading cuBLAS has no preconditions, and `Create` is the type in `cublas_api.h`.
    NAMES.iter().find_map(|name| unsafe {
        let (library, mut handle) =
            (&*Box::leak(Box::new(Library::new(*name).ok()?)), std::ptr::null_mut());
        (library.get::<Create>("cublasCreate_v2").ok()?(&mut handle) == 0)
            .then_some((library, handle))
    })
}

fn cublas_runs_between_two_kernels() -> Outcome {
    let stream = stream()?.context().new_stream()?;
    skip_unless(!is_simulated(stream.context()), "a real GPU for cuBLAS")?;
    let missing = Stop::Skipped("needs a cuBLAS that starts on this driver".to_owned());
    let (cublas, handle) = start().ok_or(missing)?;
    let (x, mut y) = (stream.clone_htod(&ramp(32))?, stream.alloc_zeros::<f32>(32)?);
    // SAFETY: both buffers hold 32 values, and the types are those in `cublas_api.h`.
    unsafe {
        slow_copy(&stream, Launch::new(1, 32), &x, &mut y)?;
        let statuses = [
            cublas.get::<SetStream>("cublasSetStream_v2")?(handle, stream.cu_stream()),
            cublas.get::<Scale>("cublasSscal_v2")?(
                handle,
                32,
                &3.0,
                DeviceAddr::of(&y, &stream).get(),
                1,
            ),
        ];
        expect(&statuses, [0, 0])?;
        saxpy(&stream, Launch::for_elements(32), 32, 1.0, &x, &mut y)?;
    }
    expect(&stream.clone_dtoh(&y)?, ramp(32).iter().map(|value| 4.0 * value))
}
