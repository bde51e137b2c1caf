//! Says why a GPU cannot run a launch.

use super::Launch;
use super::dims::{show, volume};
use crate::entry::OnGpu;
use crate::error::{Error, ErrorKind};

/// Refuses what no GPU could run.
pub(super) fn shape(launch: &Launch) -> Result<(), Error> {
    let Launch { grid, block, shared_bytes, .. } = *launch;
    let message = if let Some(size) = launch.problem.filter(|size| size.iter().any(|&it| it < 0)) {
        format!("the number of elements is {}; it must not be negative.", show(size))
    } else if grid.iter().any(|&size| size < 0) {
        format!("the grid is {} blocks; no size may be negative.", show(grid))
    } else if block.iter().any(|&size| size < 1) {
        format!("a block is {} threads; each size must be at least 1.", show(block))
    } else if let Some(cluster) = launch.cluster.filter(|dims| dims.iter().any(|&size| size < 1)) {
        format!("a cluster is {} blocks; each size must be at least 1.", show(cluster))
    } else if shared_bytes < 0 {
        format!("the shared memory is {shared_bytes} bytes; it must not be negative.")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidLaunch, message))
}

/// Refuses a block, cluster or option that this kernel on this GPU cannot run. The block and the
/// shared memory that pass fit the driver's 32-bit fields.
pub(super) fn block(launch: &Launch, on: &OnGpu) -> Result<(), Error> {
    threads(launch, on)?;
    shared_memory(launch, on)?;
    cluster(launch, on)?;
    if launch.cooperative && !on.gpu.has_cooperative_launch {
        let message = format!(
            "{} does not support cooperative launches. Split the kernel where it synchronizes the \
             grid.",
            on.gpu
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(())
}

fn exceeds(dims: [i64; 3], limit: [u32; 3]) -> bool {
    (0..3).any(|axis| dims[axis] > limit[axis].into())
}

fn threads(
    launch: &Launch,
    OnGpu { gpu, attributes, block_size, .. }: &OnGpu,
) -> Result<(), Error> {
    if let Some(required) = block_size.map(|dims| dims.map(i64::from)) {
        // A block of 1 asks the driver for the kernel's own size, as `<<<grid>>>` does.
        let asks_for_own = launch.block == [1; 3] && launch.problem.is_none();
        if launch.block != required && !asks_for_own {
            let message = format!(
                "a block of {} threads differs from the kernel's `__block_size__`, {}. Use that size.",
                show(launch.block),
                show(required)
            );
            return Err(Error::new(ErrorKind::InvalidLaunch, message));
        }
    }
    let limit = attributes.max_threads_per_block();
    let message = if volume(launch.block) > limit.into() {
        format!(
            "a block of {} threads is too large: on {gpu} this kernel allows {limit}, given its \
             {} registers a thread and any `__launch_bounds__`. Use a smaller block.",
            show(launch.block),
            attributes.registers()
        )
    } else if exceeds(launch.block, gpu.max_block) {
        format!(
            "a block of {} threads is too large: {gpu} allows {}. Use a smaller block.",
            show(launch.block),
            show(gpu.max_block)
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::TooManyThreads, message))
}

fn shared_memory(launch: &Launch, OnGpu { gpu, attributes, .. }: &OnGpu) -> Result<(), Error> {
    let limit = attributes.max_dynamic_shared_bytes();
    if launch.shared_bytes <= limit.into() {
        return Ok(());
    }
    let message = format!(
        "{} bytes of dynamic shared memory are too many: {gpu} has {} for a block, and this kernel \
         takes {} of them statically. Ask for at most {limit}.",
        launch.shared_bytes,
        gpu.max_shared_bytes,
        attributes.static_shared_bytes()
    );
    Err(Error::new(ErrorKind::TooMuchSharedMemory, message))
}

/// Refuses a grid that this GPU cannot run. A grid that passes fits the driver's 32-bit fields.
pub(super) fn grid(launch: &Launch, on: &OnGpu) -> Result<(), Error> {
    if exceeds(launch.grid, on.gpu.max_grid) {
        let message = format!(
            "a grid of {} {} is too large: {} allows {}. Use larger blocks, or let each thread \
             loop over several elements, with `Launch::grid_stride`.",
            show(launch.grid),
            on.grid_unit(),
            on.gpu,
            show(on.gpu.max_grid)
        );
        return Err(Error::new(ErrorKind::GridTooLarge, message));
    }
    // A kernel that declares a cluster size may count its grid in clusters, and a ready-made image
    // does not tell us. So that case is left to the driver.
    match launch.cluster {
        Some(cluster) if on.attributes.cluster().is_none() => whole_clusters(launch, on, cluster),
        _ => Ok(()),
    }
}

/// Refuses a grid of blocks that `cluster` does not divide.
pub(super) fn whole_clusters(launch: &Launch, on: &OnGpu, cluster: [i64; 3]) -> Result<(), Error> {
    if on.block_size.is_some() || (0..3).all(|axis| launch.grid[axis] % cluster[axis] == 0) {
        return Ok(());
    }
    let message = format!(
        "a grid of {} blocks is not a whole number of clusters of {}. Round the grid up.",
        show(launch.grid),
        show(cluster)
    );
    Err(Error::new(ErrorKind::InvalidLaunch, message))
}

fn cluster(launch: &Launch, OnGpu { gpu, attributes, .. }: &OnGpu) -> Result<(), Error> {
    let Some(cluster) = launch.cluster else { return Ok(()) };
    let declared = attributes.cluster().map(|dims| dims.map(i64::from));
    let (kind, message) = if !gpu.has_clusters && cluster != [1, 1, 1] {
        let message = format!(
            "{gpu} is sm_{}, which has no clusters; they need sm_90 or later. Launch without \
             `cluster` there.",
            gpu.capability
        );
        (ErrorKind::Unsupported, message)
    } else if let Some(declared) = declared.filter(|&declared| declared != cluster) {
        let message = format!(
            "a cluster of {} blocks differs from the kernel's `__cluster_dims__`, {}. Use that \
             size.",
            show(cluster),
            show(declared)
        );
        (ErrorKind::InvalidLaunch, message)
    } else {
        return Ok(());
    };
    Err(Error::new(kind, message))
}
