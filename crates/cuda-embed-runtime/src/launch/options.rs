//! Launches that depend on the kernel and the GPU: shared memory, clusters, cooperative and
//! dependent launches. Also what follows when the driver refuses a launch.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::{CudaContext, CudaStream};

use super::dims::{show, volume};
use super::{Launch, check, parameters};
use crate::driver::{Driver, Failure, LaunchAttribute, LaunchConfig, code};
use crate::entry::{OnGpu, OptIn};
use crate::error::{Error, ErrorKind};
use crate::kernel::Kernel;

/// The most blocks in a cluster that every GPU with clusters can run.
const PORTABLE_CLUSTER: i64 = 8;

/// The first architecture whose code can wait for the kernel ahead of it.
const DEPENDENT_ARCH: u32 = 90;

/// Checks `launch` and opts into what it needs. `context` is current.
pub(super) fn prepare<'m>(
    kernel: Kernel<'m>,
    driver: &Driver,
    context: &CudaContext,
    launch: &Launch,
) -> Result<&'m OnGpu, Error> {
    check::shape(launch)?;
    let on_gpu = kernel.on_gpu(driver, context)?;
    check::limits(launch, on_gpu)?;
    for opt_in in opt_ins(launch, on_gpu) {
        on_gpu.allow(driver, opt_in)?;
    }
    Ok(on_gpu)
}

fn opt_ins(launch: &Launch, on: &OnGpu) -> impl Iterator<Item = OptIn> {
    let cluster = launch.cluster.or(on.attributes.cluster().map(|dims| dims.map(i64::from)));
    let shared = on.needs_more_shared_memory(launch.shared_bytes);
    let cluster = cluster.is_some_and(|dims| volume(dims) > PORTABLE_CLUSTER);
    shared.then_some(OptIn::SharedMemory).into_iter().chain(cluster.then_some(OptIn::LargeClusters))
}

/// Launches what [`prepare`] accepted.
pub(super) unsafe fn enqueue(
    driver: &Driver,
    on: &OnGpu,
    stream: &CudaStream,
    launch: &Launch,
    pointers: &mut [*mut c_void],
) -> Result<(), Failure> {
    let cluster = launch.cluster.filter(|_| on.gpu.has_clusters);
    let dependent = launch.dependent && on.attributes.virtual_arch() >= DEPENDENT_ARCH;
    if cluster.is_none() && !launch.cooperative && !dependent {
        // SAFETY: the caller's promise.
        return unsafe { super::enqueue(driver, on.kernel(), stream, launch, pointers) };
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
    // SAFETY: `config` points at `count` attributes; the rest is the caller's promise.
    unsafe { driver.cuLaunchKernelEx(&config, on.kernel(), parameters(pointers), ptr::null_mut()) }
}

/// Explains a launch that the driver refused. If the cause is an opt-in that this context lacks,
/// as one made after a reset may, it opts in and launches again.
#[cold]
pub(super) unsafe fn recover(
    kernel: Kernel<'_>,
    mut failure: Failure,
    stream: &CudaStream,
    launch: &Launch,
    pointers: &mut [*mut c_void],
) -> Result<(), Error> {
    let (driver, context) = (Driver::get()?, stream.context());
    if !matches!(
        failure.code,
        code::INVALID_VALUE
            | code::LAUNCH_OUT_OF_RESOURCES
            | code::COOPERATIVE_LAUNCH_TOO_LARGE
            | code::INVALID_CLUSTER_SIZE
    ) {
        return Err(kernel.explain(driver, context, failure));
    }
    let on_gpu = kernel.on_gpu(driver, context)?;
    check::limits(launch, on_gpu).map_err(|error| error.with_code(failure.code))?;

    let mut restored = false;
    for opt_in in opt_ins(launch, on_gpu) {
        restored |= on_gpu.restore(driver, opt_in)?;
    }
    if restored {
        // SAFETY: the caller's promise.
        match unsafe { enqueue(driver, on_gpu, stream, launch, pointers) } {
            Ok(()) => return Ok(()),
            Err(again) => failure = again,
        }
    }

    let gpu = &on_gpu.gpu;
    let (kind, message) = match (failure.code, launch.cluster) {
        (code::COOPERATIVE_LAUNCH_TOO_LARGE, _) => {
            let fits = kernel.occupancy(context, volume(launch.block), launch.shared_bytes)?;
            let message = format!(
                "a cooperative grid of {} blocks is too large: {gpu} holds at most {} such blocks \
                 at once. Size the grid by `Kernel::occupancy`, and let each block loop.",
                show(launch.grid),
                fits.resident_blocks()
            );
            (ErrorKind::GridTooLarge, message)
        }
        (code::INVALID_CLUSTER_SIZE, Some(cluster)) => {
            let message = format!(
                "{gpu} cannot run this kernel in clusters of {} blocks. Use at most \
                 {PORTABLE_CLUSTER}, or fewer threads and less shared memory.",
                show(cluster)
            );
            (ErrorKind::InvalidLaunch, message)
        }
        (code::INVALID_CLUSTER_SIZE, None) => {
            let message = "the kernel needs a cluster size that this GPU can run. Give one with \
                           `Launch::cluster`.";
            (ErrorKind::InvalidLaunch, message.to_owned())
        }
        _ => return Err(failure.into()),
    };
    Err(Error::new(kind, message).with_code(failure.code))
}
