//! What the driver says of one GPU.

use std::fmt;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUdevice, CUdevice_attribute};

use super::{Driver, Failure};

/// Prints as `GPU 0 (Tesla T4)`.
pub(crate) struct Gpu {
    pub(crate) device: CUdevice,
    ordinal: usize,
    name: String,
    /// Ten times the major version plus the minor one.
    pub(crate) capability: u32,
    pub(crate) max_grid: [u32; 3],
    pub(crate) max_block: [u32; 3],
    /// What a block may use, static share included, without opting in.
    pub(crate) default_shared_bytes: u32,
    pub(crate) max_shared_bytes: u32,
    pub(crate) multiprocessors: u32,
    pub(crate) threads_per_multiprocessor: u32,
    pub(crate) has_cooperative_launch: bool,
    pub(crate) has_clusters: bool,
}

impl Gpu {
    pub(crate) fn of(driver: &Driver, context: &CudaContext) -> Result<Self, Failure> {
        use CUdevice_attribute::*;
        let device = context.cu_device();
        let get = |attribute: CUdevice_attribute| {
            let mut value = 0;
            // SAFETY: `value` is writable.
            unsafe { driver.cuDeviceGetAttribute(&mut value, attribute as _, device)? };
            Ok(value as u32)
        };
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most the stated number of bytes.
        unsafe { driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as _, device)? };
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(Self {
            device,
            ordinal: context.ordinal(),
            name: String::from_utf8_lossy(name).into_owned(),
            capability: 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            max_grid: [
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_block: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            default_shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
            max_shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            has_cooperative_launch: get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            has_clusters: get(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0,
        })
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.ordinal, self.name)
    }
}
