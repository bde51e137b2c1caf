//! Fits a launch to one kernel on one GPU.

use cudarc::driver::CudaStream;

use super::{Launch, check, occupancy};
use crate::entry::{DEFAULT_BLOCK, OnGpu};
use crate::error::Error;

/// Gives the launch that the driver will get, checked and with its opt-ins made.
/// The kernel's context is current, and `launch` has passed [`check::shape`].
pub(super) fn launch(on: &OnGpu, launch: &Launch, stream: &CudaStream) -> Result<Launch, Error> {
    let mut launch = block(on, launch)?;
    let cluster = launch.cluster_on(on);
    launch.cover_problem(cluster);
    if launch.is_grid_stride {
        let [width, height, depth] = cluster.unwrap_or([1; 3]);
        let resident = i64::from(occupancy::remembered_resident_blocks(on, &launch, stream)?);
        // If not even one cluster fits, the driver refuses it and `refusal` says why.
        launch.grid[0] = launch.grid[0].min((resident / height.saturating_mul(depth)).max(width));
    }
    if let Some(cluster) = cluster.filter(|_| launch.problem.is_some() && on.block_size.is_some()) {
        // The driver counts this kernel's grid in clusters.
        launch.grid = [0, 1, 2].map(|axis| launch.grid[axis] / cluster[axis]);
    }
    check::grid(&launch, on)?;
    Ok(launch)
}

/// Does the part of [`launch`] that does not depend on the grid.
pub(super) fn block(on: &OnGpu, launch: &Launch) -> Result<Launch, Error> {
    let mut launch = *launch;
    if launch.has_default_block {
        let largest = on.attributes.max_threads_per_block().min(DEFAULT_BLOCK);
        launch.block = on.block_size.unwrap_or([largest, 1, 1]).map(i64::from);
    }
    check::block(&launch, on)?;
    for opt_in in launch.opt_ins_on(on) {
        on.opt_in(opt_in)?;
    }
    Ok(launch)
}
