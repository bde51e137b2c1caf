//! The resources that a kernel takes on a GPU.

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

    /// The most that [`Launch::shared_bytes`](crate::Launch::shared_bytes) may ask for.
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
