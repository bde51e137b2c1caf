//! The shape and options of one launch.

use cudarc::driver::LaunchConfig;

use super::dims::{Count, Dims};
use crate::entry::DEFAULT_BLOCK;

/// The grid, the block and the options of one launch.
///
/// Nothing is checked here: a launch that the GPU cannot run returns an error that says why.
///
/// ```
/// use cuda_embed_runtime::Launch;
///
/// let one_thread_each = Launch::for_elements(1_000_000);
/// let one_thread_per_pixel = Launch::cover((1920, 1080), (16, 16));
/// let each_thread_loops = Launch::grid_stride(1u64 << 40);
/// let tiles = Launch::new((64, 64), (16, 16)).shared_bytes(96 * 1024);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    pub(super) grid: [i64; 3],
    pub(super) block: [i64; 3],
    pub(super) shared_bytes: i64,
    /// The number of elements along each axis, if the grid is worked out from them.
    pub(super) problem: Option<[i64; 3]>,
    /// The caller gave no block size, so the kernel's own limit may lower it.
    pub(super) has_default_block: bool,
    /// The grid is cut down to the blocks that the GPU holds at once.
    pub(super) is_grid_stride: bool,
    pub(super) cluster: Option<[i64; 3]>,
    pub(super) cooperative: bool,
    pub(super) dependent: bool,
    /// The launch needs no attribute and is within the limits that all GPUs share. It is computed
    /// as the launch is built, where the compiler can fold constant sizes.
    pub(super) has_plain_shape: bool,
}

impl Launch {
    /// `grid` blocks of `block` threads, as in `<<<grid, block>>>`. An empty grid launches nothing.
    ///
    /// For a kernel with `__block_size__`, `grid` counts clusters, as it does in C++.
    #[inline(always)]
    pub fn new(grid: impl Dims, block: impl Dims) -> Self {
        Self {
            grid: grid.dims(),
            block: block.dims(),
            shared_bytes: 0,
            problem: None,
            has_default_block: false,
            is_grid_stride: false,
            cluster: None,
            cooperative: false,
            dependent: false,
            has_plain_shape: false,
        }
        .fit_grid()
    }

    /// At least one thread for each of `count` elements. Zero elements launch nothing.
    ///
    /// A block has 256 threads, or fewer if the kernel's `__launch_bounds__` allow no more.
    #[inline(always)]
    pub fn for_elements(count: impl Count) -> Self {
        Self { has_default_block: true, ..Self::cover(count, DEFAULT_BLOCK) }
    }

    /// Enough blocks of size `block` to cover `size` elements, in one, two or three dimensions.
    /// If `size` is 0 along any axis, nothing is launched.
    ///
    /// The grid is rounded up, so the kernel must compare its index with `size`.
    #[inline(always)]
    pub fn cover(size: impl Dims, block: impl Dims) -> Self {
        Self { problem: Some(size.dims()), ..Self::new(1, block) }.fit_grid()
    }

    /// For a kernel that loops over `count` elements in steps of `gridDim.x * blockDim.x`.
    ///
    /// The grid is as many blocks as the GPU holds at once, or fewer if those cover `count`. The
    /// block is that of [`Self::for_elements`].
    #[inline(always)]
    pub fn grid_stride(count: impl Count) -> Self {
        Self { is_grid_stride: true, has_plain_shape: false, ..Self::for_elements(count) }
    }

    /// Sets the threads of a block. Unless [`Self::new`] gave the grid, the grid is adjusted.
    #[inline(always)]
    pub fn block_size(self, threads: impl Count) -> Self {
        Self { block: [threads.count(), 1, 1], has_default_block: false, ..self }.fit_grid()
    }

    /// Gives each block dynamic shared memory. What is over 48 KiB is opted into for you.
    #[inline(always)]
    pub fn shared_bytes(self, bytes: impl Count) -> Self {
        Self { shared_bytes: bytes.count(), ..self }
    }

    /// Groups blocks into clusters, on sm_90 and later. A grid given to [`Self::new`] must be a
    /// multiple of `blocks`; any other is rounded up to one.
    #[inline(always)]
    pub fn cluster(self, blocks: impl Dims) -> Self {
        Self { cluster: Some(blocks.dims()), ..self }.fit_grid()
    }

    /// Runs all blocks at once, so that they can synchronize with `this_grid().sync()`.
    /// [`Occupancy::resident_blocks`](crate::Occupancy::resident_blocks) is the largest such grid,
    /// and [`Self::grid_stride`] stays within it.
    #[inline(always)]
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, has_plain_shape: false, ..self }
    }

    /// Lets the kernel start before the one ahead of it in the stream ends (programmatic dependent
    /// launch). It must call `cudaGridDependencySynchronize()` before it reads that one's output.
    ///
    /// Code compiled for an architecture before 90 has no such call, so it is launched in order.
    #[inline(always)]
    pub fn dependent(self) -> Self {
        Self { dependent: true, has_plain_shape: false, ..self }
    }

    #[inline(always)]
    fn fit_grid(mut self) -> Self {
        self.cover_problem(self.cluster);
        Self { has_plain_shape: self.is_plain(), ..self }
    }

    /// Sets the grid to the whole clusters that cover the problem, if there is one.
    #[inline(always)]
    pub(super) fn cover_problem(&mut self, cluster: Option<[i64; 3]>) {
        if let Some(problem) = self.problem {
            let cluster = cluster.unwrap_or([1; 3]);
            let along = |axis: usize| blocks_for(problem[axis], self.block[axis], cluster[axis]);
            self.grid = [along(0), along(1), along(2)];
        }
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        let within = |[x, y, z]: [i64; 3], [max_x, max_y, max_z]: [i64; 3]| {
            (1..=max_x).contains(&x) && (1..=max_y).contains(&y) && (1..=max_z).contains(&z)
        };
        within(self.grid, [i32::MAX.into(), 65535, 65535])
            && within(self.block, [1024, 1024, 64])
            && self.block[0] * self.block[1] * self.block[2] <= 1024
            && self.cluster.is_none()
            && !self.is_grid_stride
            && !self.cooperative
            && !self.dependent
    }
}

/// The result saturates, and invalid sizes give any number: the launch refuses both.
#[inline(always)]
fn blocks_for(elements: i64, threads: i64, cluster: i64) -> i64 {
    let blocks = (elements.max(0) as u64).div_ceil(threads.max(1) as u64);
    blocks.next_multiple_of(cluster.max(1) as u64).try_into().unwrap_or(i64::MAX)
}

impl From<LaunchConfig> for Launch {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_bytes(config.shared_mem_bytes)
    }
}
