//! What a cubin or PTX says about its kernels and variables.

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

    /// The cluster size, if `__cluster_dims__` fixes it.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        self.cluster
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
