//! What follows when the driver refuses a launch.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::dims::show;
use super::needs::PORTABLE_CLUSTER;
use super::{Launch, check, enqueue, occupancy};
use crate::driver::{Failure, code};
use crate::entry::OnGpu;
use crate::error::{Error, ErrorKind};
use crate::kernel::Kernel;

/// Explains a launch that the driver refused. A context made after a reset may lack an opt-in; in
/// that case this opts in and launches again.
///
/// # Safety
/// As for [`enqueue::plain`].
#[cold]
#[inline(never)]
pub(super) unsafe fn recover(
    kernel: Kernel<'_>,
    on: &OnGpu,
    mut failure: Failure,
    stream: &CudaStream,
    launch: &Launch,
    pointers: &mut [*mut c_void],
) -> Result<(), Error> {
    let is_about_shape = matches!(
        failure.code,
        code::INVALID_VALUE
            | code::LAUNCH_OUT_OF_RESOURCES
            | code::COOPERATIVE_LAUNCH_TOO_LARGE
            | code::INVALID_CLUSTER_SIZE
    );
    if !is_about_shape {
        return Err(kernel.explain(on.driver, stream.context(), failure));
    }
    let limits = check::block(launch, on).and_then(|()| check::grid(launch, on));
    limits.map_err(|error| error.with_code(failure.code))?;

    let mut lacked_opt_in = false;
    for opt_in in launch.opt_ins_on(on) {
        lacked_opt_in |= on.opt_in_for_context(opt_in)?;
    }
    if lacked_opt_in {
        // SAFETY: the caller's promise.
        match unsafe { enqueue::with_options(on, stream, launch, pointers) } {
            Ok(()) => return Ok(()),
            Err(again) => failure = again,
        }
    }
    Err(explain(on, failure, launch, stream).with_code(failure.code))
}

fn explain(on: &OnGpu, failure: Failure, launch: &Launch, stream: &CudaStream) -> Error {
    let (gpu, cluster) = (&on.gpu, launch.cluster_on(on));
    if let Some(Err(error)) = cluster.map(|cluster| check::whole_clusters(launch, on, cluster)) {
        return error;
    }
    let (kind, message) = match (failure.code, cluster) {
        (code::COOPERATIVE_LAUNCH_TOO_LARGE, _) => {
            let Ok(share) = on.driver.green_multiprocessors(stream.cu_stream()) else {
                return failure.into();
            };
            let Ok(occupancy) = occupancy::query(on, launch, share) else { return failure.into() };
            let gpu = share.map_or(gpu.to_string(), |_| format!("this green context of {gpu}"));
            let message = format!(
                "a cooperative grid of {} {} is too large: {gpu} holds at most {} such blocks at \
                 once. Use `Launch::grid_stride` or `Kernel::occupancy`, and let each block loop.",
                show(launch.grid),
                on.grid_unit(),
                occupancy.resident_blocks()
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
        _ => return failure.into(),
    };
    Error::new(kind, message)
}
