//! How many blocks and clusters of a kernel a GPU holds at once.

use cuda_fatbin::occupancy::Block;

use crate::code::*;
use crate::function::{MAX_DYNAMIC_SHARED, MAX_THREADS, NON_PORTABLE_CLUSTERS};
use crate::launch::{LaunchConfig, Shape, volume};
use crate::state::{Handle, State, dispatch};

/// A cluster stays inside a group of this many multiprocessors. Those left over run none.
const CLUSTER_GROUP: u32 = 16;

/// Gives the dynamic shared memory that a block of some size needs.
type SharedBytesOf = Option<unsafe extern "C" fn(i32) -> usize>;

impl State {
    /// The blocks on one multiprocessor, for the function with this key.
    pub(crate) fn resident_blocks(
        &self,
        key: Handle,
        threads: u64,
        dynamic_bytes: u64,
    ) -> Result<u32, u32> {
        if dynamic_bytes > self.attribute(key, MAX_DYNAMIC_SHARED)?.into() {
            return Ok(0);
        }
        let function = &self.functions[&key];
        let block = Block {
            threads,
            registers: function.info.registers().unwrap_or(0).into(),
            shared_bytes: u64::from(function.static_shared_bytes()) + dynamic_bytes,
            barriers: function.info.barriers().unwrap_or(0).into(),
            max_threads: None,
        };
        Ok(self.specs()?.multiprocessor.occupancy(block).blocks as u32)
    }

    fn max_cluster(&self, key: Handle) -> Result<u32, u32> {
        require(self.specs()?.capability() >= 90, NOT_SUPPORTED)?;
        let most = if self.attribute(key, NON_PORTABLE_CLUSTERS)? == 1 { 16 } else { 8 };
        Ok(self.functions[&key].info.max_cluster().map_or(most, |own| own.min(most)))
    }

    pub(crate) fn resident_clusters(
        &self,
        key: Handle,
        shape: &Shape,
        cluster: [u32; 3],
    ) -> Result<u32, u32> {
        let (most, fixed) = (self.max_cluster(key)?, self.functions[&key].info.cluster());
        require(
            (1..=most.into()).contains(&volume(cluster)) && fixed.is_none_or(|it| it == cluster),
            INVALID_CLUSTER_SIZE,
        )?;
        let each = self.resident_blocks(key, volume(shape.block), shape.shared_bytes.into())?;
        Ok(self.specs()?.multiprocessors / CLUSTER_GROUP
            * (CLUSTER_GROUP * each / volume(cluster) as u32))
    }

    fn blocks_for(
        &mut self,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
    ) -> Result<u32, u32> {
        require(threads > 0, INVALID_VALUE)?;
        self.in_context_of(function, |state| {
            let key = state.function_key(function)?;
            state.resident_blocks(key, threads as u64, dynamic_bytes as u64)
        })
    }

    /// Gives the block size with the most resident threads, and the grid that fills the GPU with it.
    unsafe fn best_block(
        &mut self,
        (grid, block): (*mut u32, *mut u32),
        function: Handle,
        (of_size, fixed): (SharedBytesOf, usize),
        limit: i32,
    ) -> Result<(), u32> {
        let key = self.function_key(function)?;
        let most =
            self.attribute(key, MAX_THREADS)?.min(if limit > 0 { limit as u32 } else { u32::MAX });
        let mut best = (0, 0);
        for threads in (1..=most.div_ceil(32)).map(|warps| (32 * warps).min(most)) {
            let dynamic_bytes = of_size.map_or(fixed, |of_size| of_size(threads as i32));
            best = best.max((
                threads * self.resident_blocks(key, threads.into(), dynamic_bytes as u64)?,
                threads,
            ));
        }
        give(grid, best.0 / best.1.max(1) * self.specs()?.multiprocessors).and(give(block, best.1))
    }
}

exports! { via dispatch;
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut u32, function: Handle, threads: i32, dynamic: usize) |state| {
        give(blocks, state.blocks_for(function, threads, dynamic)?)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: *mut u32, function: Handle, threads: i32, dynamic: usize) |state| {
        give(blocks, state.blocks_for(function, threads, dynamic)?)
    }

    fn cuOccupancyMaxPotentialBlockSize(grid: *mut u32, block: *mut u32, function: Handle, of_size: SharedBytesOf, fixed: usize, limit: i32) |state| {
        state.best_block((grid, block), function, (of_size, fixed), limit)
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(grid: *mut u32, block: *mut u32, function: Handle, of_size: SharedBytesOf, fixed: usize, limit: i32) |state| {
        state.best_block((grid, block), function, (of_size, fixed), limit)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(bytes: *mut usize, function: Handle, blocks: i32, threads: i32) |state| {
        let key = state.function_key(function)?;
        let mut sizes = (0..=state.attribute(key, MAX_DYNAMIC_SHARED)? as usize).rev().step_by(4);
        let fits = |size: &usize| state.blocks_for(function, threads, *size).is_ok_and(|most| i64::from(most) >= blocks.into());
        give(bytes, sizes.find(fits).unwrap_or(0))
    }

    fn cuOccupancyMaxActiveClusters(clusters: *mut u32, function: Handle, config: Option<&LaunchConfig>) |state| {
        let (key, shape) = (state.function_key(function)?, config.ok_or(INVALID_VALUE)?.shape()?);
        let cluster = shape.cluster.or(state.functions[&key].info.cluster()).ok_or(INVALID_CLUSTER_SIZE)?;
        give(clusters, state.resident_clusters(key, &shape, cluster)?)
    }

    fn cuOccupancyMaxPotentialClusterSize(size: *mut u32, function: Handle) |state| {
        let key = state.function_key(function)?;
        give(size, state.max_cluster(key)?)
    }
}
