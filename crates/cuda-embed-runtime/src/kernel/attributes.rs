//! The resources that a kernel takes on a GPU.

use cudarc::driver::CudaContext;

use super::{Kernel, OptIn, on_gpu};
use crate::driver::Driver;
use crate::error::Error;
use crate::launch::{self, Count, Launch};

/// A kernel's resources and limits on one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes {
    pub(super) max_threads_per_block: u32,
    pub(super) registers: u32,
    pub(super) static_shared_bytes: u32,
    pub(super) max_dynamic_shared_bytes: u32,
    pub(super) constant_bytes: u32,
    pub(super) local_bytes: u32,
    pub(super) virtual_arch: u32,
    pub(super) binary_arch: u32,
    pub(super) cluster: Option<[u32; 3]>,
}

impl Attributes {
    /// The largest block, given the kernel's registers and `__launch_bounds__`.
    pub fn max_threads_per_block(&self) -> u32 {
        self.max_threads_per_block
    }

    /// Registers of each thread.
    pub fn registers(&self) -> u32 {
        self.registers
    }

    /// The `__shared__` variables of a block.
    pub fn static_shared_bytes(&self) -> u32 {
        self.static_shared_bytes
    }

    /// The most that [`Launch::shared_bytes`] may ask for.
    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        self.max_dynamic_shared_bytes
    }

    /// The `__constant__` memory that the kernel needs.
    pub fn constant_bytes(&self) -> u32 {
        self.constant_bytes
    }

    /// Stack and spilled registers of each thread.
    pub fn local_bytes(&self) -> u32 {
        self.local_bytes
    }

    /// The architecture that the source was compiled for: 80 if `__CUDA_ARCH__` was 800.
    pub fn virtual_arch(&self) -> u32 {
        self.virtual_arch
    }

    /// The architecture of the machine code that runs: 86 for `sm_86`.
    pub fn binary_arch(&self) -> u32 {
        self.binary_arch
    }

    /// The kernel's `__cluster_dims__`.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        self.cluster
    }
}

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
    /// The kernel's resources and limits on the GPU of `context`.
    ///
    /// # Errors
    /// If the kernel cannot be loaded there.
    pub fn attributes(self, context: &CudaContext) -> Result<Attributes, Error> {
        let driver = Driver::get()?;
        driver.bind(context)?;
        Ok(self.on_gpu(driver, context)?.attributes)
    }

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
        let grid = self.attributes(context)?.cluster.unwrap_or([1; 3]);
        let driver = Driver::get()?;
        let launch = Launch::new(grid, block_size).shared_bytes(shared_bytes);
        let on = launch::prepare(self, driver, context, &launch)
            .map_err(|error| error.during(format_args!("no occupancy for `{}`", self.name())))?;
        let (threads, shared_bytes) = (block_size.count() as u32, shared_bytes.count() as usize);
        if on.needs_more_shared_memory(shared_bytes as i64) {
            on.restore(driver, OptIn::SharedMemory)?;
        }
        let function = on_gpu::function(driver, on.kernel())?;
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
