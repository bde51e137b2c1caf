//! What is known of one kernel on one GPU.
//!
//! The record is kept for each device, not each context. It holds nothing that a context owns, so
//! it stays valid when a context is destroyed.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUfunction_attribute::{self, *};

use super::Attributes;
use crate::driver::{Driver, Failure, Gpu, Handle};

/// The threads in a block where a launch names no size.
pub(crate) const DEFAULT_BLOCK: u32 = 256;

pub(crate) struct OnGpu {
    pub(crate) driver: &'static Driver,
    pub(crate) gpu: Gpu,
    pub(crate) attributes: Attributes,
    /// The kernel's `__block_size__`. The grid of such a kernel counts clusters.
    pub(crate) block_size: Option<[u32; 3]>,
    /// The kernel declares a block or cluster size, or cannot take the default block.
    pub(crate) has_own_shape: bool,
    /// The last answer for a grid-stride launch, packed by `launch::occupancy`.
    pub(crate) last_occupancy: AtomicU64,
    kernel: AtomicPtr<c_void>,
    /// Indexed by [`OptIn`].
    opted_in: [AtomicBool; 2],
    next: GpuList,
}

/// A limit that the driver lifts on request.
#[derive(Clone, Copy)]
pub(crate) enum OptIn {
    SharedMemory,
    LargeClusters,
}

/// A list that only grows, so that reading it takes no lock.
pub(crate) struct GpuList(OnceLock<Box<OnGpu>>);

impl GpuList {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline(always)]
    pub(crate) fn get(&self, context: &CudaContext) -> Option<&OnGpu> {
        let mut known = self.0.get()?;
        while known.gpu.device != context.cu_device() {
            known = known.next.0.get()?;
        }
        Some(known)
    }

    /// `context` is current.
    pub(crate) fn get_or_query(
        &self,
        driver: &'static Driver,
        context: &CudaContext,
        kernel: Handle,
        block_size: Option<[u32; 3]>,
    ) -> Result<&OnGpu, Failure> {
        let mut list = self;
        loop {
            match list.0.get() {
                Some(known) if known.gpu.device == context.cu_device() => return Ok(known),
                Some(other) => list = &other.next,
                // If another thread fills the place first, the next turn looks at its entry.
                None => {
                    drop(list.0.set(Box::new(OnGpu::query(driver, context, kernel, block_size)?)))
                }
            }
        }
    }
}

fn get(driver: &Driver, function: Handle, attribute: CUfunction_attribute) -> Result<u32, Failure> {
    let mut value = 0;
    // SAFETY: `function` belongs to the current context.
    unsafe { driver.cuFuncGetAttribute(&mut value, attribute as _, function)? };
    Ok(value as u32)
}

impl OnGpu {
    #[cold]
    fn query(
        driver: &'static Driver,
        context: &CudaContext,
        kernel: Handle,
        block_size: Option<[u32; 3]>,
    ) -> Result<Self, Failure> {
        let function = driver.function(kernel)?;
        let get = |attribute| get(driver, function, attribute);
        let gpu = Gpu::of(driver, context)?;
        let static_shared_bytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let mut cluster = [0; 3];
        if gpu.has_clusters {
            cluster = [
                get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
                get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
                get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
            ];
        }
        let attributes = Attributes {
            max_threads_per_block: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers: get(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            static_shared_bytes,
            max_dynamic_shared_bytes: gpu.max_shared_bytes.saturating_sub(static_shared_bytes),
            constant_bytes: get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)?,
            local_bytes: get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            virtual_arch: get(CU_FUNC_ATTRIBUTE_PTX_VERSION)?,
            binary_arch: get(CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
            cluster: (!cluster.contains(&0)).then_some(cluster),
        };
        Ok(Self {
            driver,
            gpu,
            attributes,
            // `__block_size__` always sets a cluster size. Code without one is for an older target.
            block_size: attributes.cluster.and(block_size),
            has_own_shape: attributes.cluster.is_some()
                || attributes.max_threads_per_block < DEFAULT_BLOCK,
            last_occupancy: AtomicU64::new(0),
            kernel: AtomicPtr::new(kernel),
            opted_in: Default::default(),
            next: GpuList::new(),
        })
    }

    /// What the driver counts the kernel's grid in.
    pub(crate) fn grid_unit(&self) -> &'static str {
        if self.block_size.is_some() { "clusters" } else { "blocks" }
    }

    /// The `CUkernel`.
    #[inline(always)]
    pub(crate) fn kernel(&self) -> Handle {
        self.kernel.load(Ordering::Relaxed)
    }

    /// Whether `dynamic_bytes` and the kernel's static shared memory together need an opt-in.
    #[inline]
    pub(crate) fn needs_more_shared_memory(&self, dynamic_bytes: i64) -> bool {
        let free =
            self.gpu.default_shared_bytes.saturating_sub(self.attributes.static_shared_bytes);
        dynamic_bytes > free.into()
    }

    /// Whether a launch with `dynamic_bytes` of shared memory needs no further check or opt-in.
    #[inline]
    pub(crate) fn has_shared_memory(&self, dynamic_bytes: i64) -> bool {
        (0..=self.attributes.max_dynamic_shared_bytes.into()).contains(&dynamic_bytes)
            && (!self.needs_more_shared_memory(dynamic_bytes)
                || self.opted_in[OptIn::SharedMemory as usize].load(Ordering::Acquire))
    }

    /// The attribute and its value. It is always the highest, so no thread lowers what another needs.
    fn setting(&self, opt_in: OptIn) -> (CUfunction_attribute, u32) {
        match opt_in {
            OptIn::SharedMemory => (
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                self.attributes.max_dynamic_shared_bytes,
            ),
            OptIn::LargeClusters => (CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
        }
    }

    /// Opts in, once for the whole device.
    pub(crate) fn opt_in(&self, opt_in: OptIn) -> Result<(), Failure> {
        let is_done = &self.opted_in[opt_in as usize];
        if !is_done.load(Ordering::Acquire) {
            let (attribute, value) = self.setting(opt_in);
            let (kernel, device) = (self.kernel(), self.gpu.device);
            // SAFETY: the kernel belongs to a loaded library.
            unsafe {
                self.driver.cuKernelSetAttribute(attribute as _, value as c_int, kernel, device)?
            };
            is_done.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Opts in for the current context, and says whether that was missing. `cuda.h` does not say
    /// whether the device's setting outlives a context.
    pub(crate) fn opt_in_for_context(&self, opt_in: OptIn) -> Result<bool, Failure> {
        let driver = self.driver;
        let (attribute, value) = self.setting(opt_in);
        let function = driver.function(self.kernel())?;
        let missing = get(driver, function, attribute)? < value;
        if missing {
            // SAFETY: `function` belongs to the current context.
            unsafe { driver.cuFuncSetAttribute(function, attribute as _, value as c_int)? };
        }
        Ok(missing)
    }
}
