//! Green contexts, which own only some of a GPU's multiprocessors.

use std::ffi::c_uint;
use std::ptr;

use cudarc::driver::sys::CUstream;

use super::{Driver, Failure, code};

/// `CU_DEV_RESOURCE_TYPE_SM`.
const MULTIPROCESSORS: c_uint = 1;

/// `CUdevResource`: a type and padding, then a union of 48 bytes that starts with the count.
#[repr(C, align(8))]
pub(crate) struct Resource {
    header: [u32; 24],
    multiprocessors: u32,
    rest: [u32; 11],
}

impl Driver {
    /// The multiprocessors of the green context that `stream` belongs to, if it belongs to one. The
    /// null stream stands for the current context.
    pub(crate) fn green_multiprocessors(&self, stream: CUstream) -> Result<Option<u32>, Failure> {
        let Some(calls) = &self.since_12_4 else { return Ok(None) };
        let mut green = ptr::null_mut();
        // SAFETY: the caller's `CudaStream` keeps `stream` alive, and `green` is writable.
        match unsafe { calls.cuStreamGetGreenCtx(stream, &mut green) } {
            Ok(()) if !green.is_null() => {}
            Ok(()) | Err(Failure { code: code::NOT_SUPPORTED, .. }) => return Ok(None),
            Err(failure) => return Err(failure),
        }
        let mut resource = Resource { header: [0; 24], multiprocessors: 0, rest: [0; 11] };
        // SAFETY: the stream's context is alive, and `resource` has the size of a `CUdevResource`.
        unsafe { calls.cuGreenCtxGetDevResource(green, &mut resource, MULTIPROCESSORS)? };
        Ok(Some(resource.multiprocessors))
    }
}
