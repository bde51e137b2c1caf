//! What a cubin or PTX says about its kernels and variables.

use std::ops::Range;

/// A kernel that is defined in a cubin or in PTX. What only a cubin records is `None` for PTX.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    pub(crate) name: String,
    pub(crate) params: Vec<Param>,
    pub(crate) registers: Option<u32>,
    pub(crate) shared_bytes: Option<u64>,
    pub(crate) constant_bytes: Option<u64>,
    pub(crate) stack_bytes: Option<u32>,
    pub(crate) max_threads: Option<[u32; 3]>,
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) blocks_are_clusters: bool,
    pub(crate) is_block_required: bool,
    pub(crate) needs_cluster: bool,
    pub(crate) max_cluster: Option<u32>,
    pub(crate) reserved_shared_bytes: u64,
    pub(crate) spills: Option<Spills>,
    pub(crate) barriers: Option<u32>,
    pub(crate) code_bytes: Option<u64>,
    pub(crate) place: Place,
}

/// Where a kernel lies in its cubin or PTX. It has no part in comparing kernels.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Place {
    pub code: Range<usize>,
    pub symbol_index: u32,
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Kernel {
    /// Its symbol. This is text from the input: escape it before printing it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its parameters, in order.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// Registers for each thread.
    pub fn registers(&self) -> Option<u32> {
        self.registers
    }

    /// Static shared memory, as cuobjdump counts it. In a linked cubin for sm_90 or later, any
    /// figure but 0 includes the 1024 bytes that the system reserves.
    pub fn shared_bytes(&self) -> Option<u64> {
        self.shared_bytes
    }

    /// Static shared memory as `ptxas -v` counts it, without what the system reserves.
    pub fn own_shared_bytes(&self) -> Option<u64> {
        self.shared_bytes.map(|bytes| bytes.saturating_sub(self.reserved_shared_bytes))
    }

    /// Its own constant bank, which holds the parameters. `__constant__` data is a [`Variable`].
    pub fn constant_bytes(&self) -> Option<u64> {
        self.constant_bytes
    }

    /// Stack for each thread, callees included. `None` also before linking and under recursion.
    pub fn stack_bytes(&self) -> Option<u32> {
        self.stack_bytes
    }

    /// The most threads in a block, if `__launch_bounds__` or a required block size sets that.
    pub fn max_threads(&self) -> Option<u32> {
        self.max_threads.map(|[x, y, z]| x.saturating_mul(y).saturating_mul(z))
    }

    /// The block size, if `__block_size__` fixes it. The grid of such a kernel counts clusters.
    pub fn block_size(&self) -> Option<[u32; 3]> {
        self.max_threads.filter(|_| self.blocks_are_clusters)
    }

    /// The cluster size, if `__cluster_dims__` fixes it.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        self.cluster
    }

    /// The only block size that a launch may have, as `.reqntid` or `__block_size__` gives it.
    #[doc(hidden)]
    pub fn required_block(&self) -> Option<[u32; 3]> {
        self.max_threads.filter(|_| self.is_block_required)
    }

    /// Whether a launch must have a cluster size.
    #[doc(hidden)]
    pub fn needs_cluster(&self) -> bool {
        self.needs_cluster
    }

    /// The most blocks in a cluster, if `__launch_bounds__` sets that.
    #[doc(hidden)]
    pub fn max_cluster(&self) -> Option<u32> {
        self.max_cluster
    }

    /// What it and the functions that it may call spill. `None` also for a kernel with a
    /// stack in a cubin that does not mark spills: one from before CUDA 12.9, or for before sm_70.
    pub fn spills(&self) -> Option<Spills> {
        self.spills
    }

    /// How many barriers a block uses. `__syncthreads` uses one.
    pub fn barriers(&self) -> Option<u32> {
        self.barriers
    }

    /// The size of its machine code. In a device-linked cubin, callees are not included.
    pub fn code_bytes(&self) -> Option<u64> {
        self.code_bytes
    }

    /// Where its machine code is in its cubin, or its definition in its PTX.
    #[doc(hidden)]
    pub fn code_range(&self) -> Range<usize> {
        self.place.code.clone()
    }

    /// Its row in a cubin's symbol table, by which `nvdisasm` selects it.
    #[doc(hidden)]
    pub fn symbol_index(&self) -> u32 {
        self.place.symbol_index
    }
}

/// Registers that did not fit, and go through local memory. Each instruction counts once, however
/// often it runs, as in the report of `ptxas -v`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spills {
    pub(crate) stores: u32,
    pub(crate) loads: u32,
}

impl Spills {
    /// The bytes that its spill instructions store.
    pub fn stores(self) -> u32 {
        self.stores
    }

    /// The bytes that its refill instructions load.
    pub fn loads(self) -> u32 {
        self.loads
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.stores = self.stores.saturating_add(more.stores);
        self.loads = self.loads.saturating_add(more.loads);
    }
}

/// One parameter of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub(crate) size: u32,
    pub(crate) align: Option<u32>,
    pub(crate) offset: Option<u32>,
}

impl Param {
    /// Its size in bytes.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Its alignment, which only PTX records.
    pub fn align(&self) -> Option<u32> {
        self.align
    }

    /// Its distance from the first parameter, which only a cubin records. It can differ by target.
    pub fn offset(&self) -> Option<u32> {
        self.offset
    }
}

/// The memory that a [`Variable`] lives in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// `__device__`.
    Global,
    /// `__constant__`.
    Constant,
    /// `__managed__`.
    Managed,
}

/// A variable that is defined outside any function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub(crate) name: String,
    pub(crate) space: Space,
    pub(crate) size: u64,
    pub(crate) align: Option<u32>,
}

impl Variable {
    /// Its symbol. This is text from the input: escape it before printing it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it lives.
    pub fn space(&self) -> Space {
        self.space
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its alignment, which only PTX records.
    pub fn align(&self) -> Option<u32> {
        self.align
    }
}
