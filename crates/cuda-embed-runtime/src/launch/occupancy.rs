//! How many blocks of a kernel a GPU holds at once.

use std::ptr;
use std::sync::atomic::Ordering;

use cudarc::driver::{CudaContext, CudaStream};

use super::dims::volume;
use super::{Count, Launch, check, prepare};
use crate::driver::{Driver, Failure, Handle, LaunchAttribute, LaunchConfig, code};
use crate::entry::OnGpu;
use crate::error::{Error, ErrorKind};
use crate::kernel::Kernel;

const WARP: u32 = 32;

/// How many blocks of one size a GPU holds at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    blocks_per_multiprocessor: u32,
    resident_blocks: u32,
    resident_clusters: Option<u32>,
    fraction: f32,
}

impl Occupancy {
    /// The most blocks on one multiprocessor.
    pub fn blocks_per_multiprocessor(&self) -> u32 {
        self.blocks_per_multiprocessor
    }

    /// Blocks on the whole GPU, or on a green context's part of it. That is also the largest
    /// cooperative grid. Clusters can lower it, because the blocks of a cluster must run on
    /// neighbouring multiprocessors.
    pub fn resident_blocks(&self) -> u32 {
        self.resident_blocks
    }

    /// Clusters on the whole GPU, if the kernel or the launch has a cluster size.
    pub fn resident_clusters(&self) -> Option<u32> {
        self.resident_clusters
    }

    /// The share of the GPU's warps that those blocks fill, from 0 to 1.
    pub fn fraction(&self) -> f32 {
        self.fraction
    }
}

impl Kernel<'_> {
    /// How many blocks of `block_size` threads and `shared_bytes` of dynamic shared memory the GPU
    /// of `context` holds at once.
    ///
    /// # Errors
    /// If the kernel cannot be loaded there, or could not be launched with such a block.
    pub fn occupancy(
        self,
        context: &CudaContext,
        block_size: impl Count,
        shared_bytes: impl Count,
    ) -> Result<Occupancy, Error> {
        self.occupancy_of(context, Launch::new(1, block_size).shared_bytes(shared_bytes))
    }

    /// As [`Self::occupancy`], for the block, shared memory and cluster size of `launch`.
    ///
    /// # Errors
    /// As [`Self::occupancy`].
    pub fn occupancy_of(self, context: &CudaContext, launch: Launch) -> Result<Occupancy, Error> {
        let run = || {
            check::shape(&launch)?;
            let driver = Driver::get()?;
            driver.bind(context)?;
            let on = self.on_gpu(driver, context)?;
            let share = match context.is_primary() {
                true => None,
                false => driver.green_multiprocessors(ptr::null_mut())?,
            };
            query(on, &prepare::block(on, &launch)?, share)
        };
        run().map_err(|error| error.during(format_args!("no occupancy for `{}`", self.name())))
    }
}

/// Asks the driver. The kernel's context is current, and `launch` has passed [`check::block`].
/// `share` is the number of multiprocessors of a green context.
pub(super) fn query(on: &OnGpu, launch: &Launch, share: Option<u32>) -> Result<Occupancy, Error> {
    for opt_in in launch.opt_ins_on(on) {
        on.opt_in_for_context(opt_in)?;
    }
    let function = on.driver.function(on.kernel())?;
    let block = on.block_size.unwrap_or(launch.block.map(|size| size as u32));
    let (threads, mut blocks) = (block.iter().product::<u32>(), 0);
    // SAFETY: `function` belongs to the current context, and `blocks` is writable.
    unsafe {
        on.driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &mut blocks,
            function,
            threads as _,
            launch.shared_bytes as _,
        )?;
    }
    let multiprocessors = share.unwrap_or(on.gpu.multiprocessors);
    let mut resident_blocks = blocks as u32 * multiprocessors;
    let mut resident_clusters = None;
    if let Some(cluster) = launch.cluster_on(on).filter(|_| on.gpu.has_clusters) {
        let clusters = clusters(on, function, cluster, block, launch.shared_bytes)
            .map_err(|failure| explain_clusters(on, failure))?;
        // `cuda.h` does not say whether that answer is for a green context or for its whole GPU.
        let clusters =
            clusters.min(share.map_or(u32::MAX, |_| resident_blocks / volume(cluster) as u32));
        resident_blocks = clusters * volume(cluster) as u32;
        resident_clusters = Some(clusters);
    }
    Ok(Occupancy {
        blocks_per_multiprocessor: blocks as u32,
        resident_blocks,
        resident_clusters,
        fraction: (resident_blocks * threads.next_multiple_of(WARP)) as f32
            / (multiprocessors * on.gpu.threads_per_multiprocessor) as f32,
    })
}

fn clusters(
    on: &OnGpu,
    function: Handle,
    cluster: [i64; 3],
    block: [u32; 3],
    shared_bytes: i64,
) -> Result<u32, Failure> {
    let cluster = cluster.map(|size| size.try_into().unwrap_or(u32::MAX));
    let attribute = LaunchAttribute::cluster(cluster);
    let config = LaunchConfig {
        grid: cluster,
        block,
        shared_bytes: shared_bytes as _,
        stream: ptr::null_mut(),
        attributes: &attribute,
        attribute_count: 1,
    };
    let mut count = 0;
    // SAFETY: `function` belongs to the current context, and `config` points at one attribute.
    unsafe { on.driver.cuOccupancyMaxActiveClusters(&mut count, function, &config)? };
    Ok(count as u32)
}

fn explain_clusters(on: &OnGpu, failure: Failure) -> Error {
    if failure.code != code::INVALID_CLUSTER_SIZE {
        return failure.into();
    }
    let message = format!("{} cannot run clusters of this size. Use a smaller cluster.", on.gpu);
    Error::new(ErrorKind::InvalidLaunch, message).with_code(failure.code)
}

/// As [`query`] for a launch on `stream`. The answer for a whole GPU is kept for the next launch.
pub(super) fn remembered_resident_blocks(
    on: &OnGpu,
    launch: &Launch,
    stream: &CudaStream,
) -> Result<u32, Error> {
    // A green context's stream can also be wrapped as one of the primary context. Asking costs a
    // driver call, and only a cooperative launch fails with too large a grid.
    let share = match launch.cooperative || !stream.context().is_primary() {
        true => on.driver.green_multiprocessors(stream.cu_stream())?,
        false => None,
    };
    let (Some(key), None) = (packed_sizes(launch), share) else {
        return Ok(query(on, launch, share)?.resident_blocks);
    };
    let remembered = on.last_occupancy.load(Ordering::Relaxed);
    if remembered >> BLOCK_COUNT_BITS == key {
        return Ok(remembered as u32 & ((1 << BLOCK_COUNT_BITS) - 1));
    }
    let blocks = query(on, launch, None)?.resident_blocks;
    if blocks >> BLOCK_COUNT_BITS == 0 {
        on.last_occupancy.store(key << BLOCK_COUNT_BITS | u64::from(blocks), Ordering::Relaxed);
    }
    Ok(blocks)
}

/// The low bits of [`OnGpu::last_occupancy`] hold the answer, and the rest the sizes asked about.
const BLOCK_COUNT_BITS: u32 = 18;

/// The sizes that occupancy depends on, in 46 bits and never 0. `None` if one is too large.
fn packed_sizes(launch: &Launch) -> Option<u64> {
    let [x, y, z] = launch.cluster.unwrap_or([0; 3]);
    let fields = [(volume(launch.block), 11), (launch.shared_bytes, 20), (x, 5), (y, 5), (z, 5)];
    let pack = |key: u64, (value, bits): (i64, u32)| {
        (value >> bits == 0).then_some(key << bits | value as u64)
    };
    fields.into_iter().try_fold(0, pack)
}
