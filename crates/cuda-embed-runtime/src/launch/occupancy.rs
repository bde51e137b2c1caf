//! How many blocks of a kernel a GPU holds at once.

use cudarc::driver::CudaContext;

use super::{Count, Launch, prepare};
use crate::driver::Driver;
use crate::entry::OptIn;
use crate::error::Error;
use crate::kernel::Kernel;

/// How many blocks of one size a GPU holds at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    blocks_per_multiprocessor: u32,
    resident_blocks: u32,
    fraction: f32,
}

impl Occupancy {
    /// Blocks on one multiprocessor.
    pub fn blocks_per_multiprocessor(&self) -> u32 {
        self.blocks_per_multiprocessor
    }

    /// Blocks on the whole GPU, which is also the largest cooperative grid.
    pub fn resident_blocks(&self) -> u32 {
        self.resident_blocks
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
        let grid = self.attributes(context)?.cluster().unwrap_or([1; 3]);
        let driver = Driver::get()?;
        let launch = Launch::new(grid, block_size).shared_bytes(shared_bytes);
        let on = prepare(self, driver, context, &launch)
            .map_err(|error| error.during(format_args!("no occupancy for `{}`", self.name())))?;
        let (threads, shared_bytes) = (block_size.count() as u32, shared_bytes.count() as usize);
        if on.needs_more_shared_memory(shared_bytes as i64) {
            on.restore(driver, OptIn::SharedMemory)?;
        }
        let function = driver.function(on.kernel())?;
        let mut blocks = 0;
        // SAFETY: `function` belongs to the current context, and `blocks` is writable.
        unsafe {
            driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as _,
                shared_bytes,
            )?;
        }
        const WARP: u32 = 32;
        let blocks = blocks as u32;
        Ok(Occupancy {
            blocks_per_multiprocessor: blocks,
            resident_blocks: blocks * on.gpu.multiprocessors,
            fraction: (blocks * threads.next_multiple_of(WARP)) as f32
                / on.gpu.threads_per_multiprocessor as f32,
        })
    }
}
