//! The driver calls that launch a kernel.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::CudaStream;

use super::Launch;
use crate::driver::{Failure, LaunchAttribute, LaunchConfig};
use crate::entry::OnGpu;

/// The first architecture whose code can wait for the kernel ahead of it.
const DEPENDENT_ARCH: u32 = 90;

/// Launches without attributes.
///
/// # Safety
/// As for [`super::launch`]. The sizes must fit 32 bits, and the stream's context must be current.
#[inline(always)]
pub(super) unsafe fn plain(
    on: &OnGpu,
    stream: &CudaStream,
    launch: &Launch,
    pointers: &mut [*mut c_void],
) -> Result<(), Failure> {
    let Launch { grid, block, shared_bytes, .. } = launch;
    // SAFETY: a `CUkernel` may stand for a `CUfunction` here; the rest is the caller's promise.
    unsafe {
        on.driver.cuLaunchKernel(
            on.kernel(),
            grid[0] as _,
            grid[1] as _,
            grid[2] as _,
            block[0] as _,
            block[1] as _,
            block[2] as _,
            *shared_bytes as _,
            stream.cu_stream(),
            parameters(pointers),
            ptr::null_mut(),
        )
    }
}

/// Launches with the attributes that the options of `launch` need.
///
/// # Safety
/// As for [`plain`].
#[inline]
pub(super) unsafe fn with_options(
    on: &OnGpu,
    stream: &CudaStream,
    launch: &Launch,
    pointers: &mut [*mut c_void],
) -> Result<(), Failure> {
    let cluster = launch.cluster.filter(|_| on.gpu.has_clusters);
    let dependent = launch.dependent && on.attributes.virtual_arch() >= DEPENDENT_ARCH;
    if cluster.is_none() && !launch.cooperative && !dependent {
        // SAFETY: the caller's promise.
        return unsafe { plain(on, stream, launch, pointers) };
    }
    let mut attributes = [LaunchAttribute::COOPERATIVE; 3];
    let mut count = usize::from(launch.cooperative);
    if let Some(dims) = cluster {
        attributes[count] = LaunchAttribute::cluster(dims.map(|size| size as _));
        count += 1;
    }
    if dependent {
        attributes[count] = LaunchAttribute::PROGRAMMATIC_STREAM_SERIALIZATION;
        count += 1;
    }
    let config = LaunchConfig {
        grid: launch.grid.map(|size| size as _),
        block: launch.block.map(|size| size as _),
        shared_bytes: launch.shared_bytes as _,
        stream: stream.cu_stream(),
        attributes: attributes.as_ptr(),
        attribute_count: count as _,
    };
    let parameters = parameters(pointers);
    // SAFETY: `config` points at `count` attributes; the rest is the caller's promise.
    unsafe { on.driver.cuLaunchKernelEx(&config, on.kernel(), parameters, ptr::null_mut()) }
}

/// An empty slice's pointer dangles, so the driver gets null instead.
#[inline(always)]
fn parameters(pointers: &mut [*mut c_void]) -> *mut *mut c_void {
    if pointers.is_empty() { ptr::null_mut() } else { pointers.as_mut_ptr() }
}
