//! The shape and options of one launch.

use cudarc::driver::LaunchConfig;

use super::dims::{Count, Dims};

/// The grid, the block and the options of one launch.
///
/// Nothing is checked here: a launch that the GPU cannot run returns an error that says why.
///
/// ```
/// use cuda_embed_runtime::Launch;
///
/// let one_thread_each = Launch::for_elements(1_000_000);
/// let tiles = Launch::new((64, 64), (16, 16)).shared_bytes(96 * 1024);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    pub(super) grid: [i64; 3],
    pub(super) block: [i64; 3],
    pub(super) shared_bytes: i64,
    /// What the grid was made to cover.
    pub(super) elements: Option<i64>,
    pub(super) cluster: Option<[i64; 3]>,
    pub(super) cooperative: bool,
    pub(super) dependent: bool,
    /// It needs no launch attribute, and is within the limits that every GPU so far shares. This is
    /// worked out where the launch is built, since most sizes are constants there.
    pub(super) has_plain_shape: bool,
}

impl Launch {
    /// `grid` blocks of `block` threads. A grid of no blocks launches nothing.
    #[inline]
    pub fn new(grid: impl Dims, block: impl Dims) -> Self {
        Self {
            grid: grid.dims(),
            block: block.dims(),
            shared_bytes: 0,
            elements: None,
            cluster: None,
            cooperative: false,
            dependent: false,
            has_plain_shape: false,
        }
        .fit_grid()
    }

    /// At least one thread for each of `count` elements, in blocks of 256. Zero elements launch
    /// nothing.
    #[inline]
    pub fn for_elements(count: impl Count) -> Self {
        Self { elements: Some(count.count()), ..Self::new(1, 256) }.fit_grid()
    }

    /// Sets the threads of a block. After [`Self::for_elements`] the grid follows.
    #[inline]
    pub fn block_size(self, threads: impl Count) -> Self {
        Self { block: [threads.count(), 1, 1], ..self }.fit_grid()
    }

    /// Gives each block dynamic shared memory. What is over 48 KiB is opted into for you.
    #[inline]
    pub fn shared_bytes(self, bytes: impl Count) -> Self {
        Self { shared_bytes: bytes.count(), ..self }
    }

    /// Groups blocks into clusters, on sm_90 and later. The grid is still counted in blocks, and
    /// must be a multiple of `blocks`; after [`Self::for_elements`] it is rounded up to one.
    #[inline]
    pub fn cluster(self, blocks: impl Dims) -> Self {
        Self { cluster: Some(blocks.dims()), ..self }.fit_grid()
    }

    /// Runs all blocks at once, so that they can synchronize with `this_grid().sync()`.
    /// [`Occupancy::resident_blocks`](crate::Occupancy::resident_blocks) is the largest such grid.
    #[inline]
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, has_plain_shape: false, ..self }
    }

    /// Lets the kernel start before the one ahead of it in the stream ends (programmatic dependent
    /// launch). It must call `cudaGridDependencySynchronize()` before it reads that one's output.
    ///
    /// Code compiled for an architecture before 90 has no such call, so it is launched in order.
    #[inline]
    pub fn dependent(self) -> Self {
        Self { dependent: true, has_plain_shape: false, ..self }
    }

    #[inline(always)]
    fn fit_grid(mut self) -> Self {
        if let Some(elements) = self.elements {
            // Sizes below 1 are refused at the launch.
            let cluster = self.cluster.map_or(1, |[x, ..]| x.max(1)) as u64;
            let blocks = (elements.max(0) as u64).div_ceil(self.block[0].max(1) as u64);
            self.grid[0] = blocks.next_multiple_of(cluster).try_into().unwrap_or(i64::MAX);
            if elements < 0 {
                self.grid[0] = elements;
            }
        }
        Self { has_plain_shape: self.is_plain(), ..self }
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
            && !self.cooperative
            && !self.dependent
    }
}

impl From<LaunchConfig> for Launch {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        Self::new(config.grid_dim, config.block_dim).shared_bytes(config.shared_mem_bytes)
    }
}
