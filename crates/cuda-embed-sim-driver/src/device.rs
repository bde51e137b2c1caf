//! Start-up, and what the driver says of its GPUs.

use std::ffi::c_char;

use cuda_embed_manifest::simulation::NAME_PREFIX;
use cuda_fatbin::Gpu;
use cuda_fatbin::occupancy::Multiprocessor;

use crate::code::{self, *};
use crate::host::host;
use crate::state::{MEMORY, State, dispatch};

/// The version of a driver that loads any toolkit's code.
const NEWEST_VERSION: u32 = 13050;
/// The shared memory that a block gets without asking for more.
pub(crate) const USUAL_SHARED_BYTES: u32 = 48 << 10;

/// One GPU.
#[derive(Clone, Debug)]
pub struct Specs {
    /// As `cuDeviceGetName` gives it.
    pub name: String,
    /// The resources of each multiprocessor, with the GPU's compute capability.
    pub multiprocessor: Multiprocessor,
    /// How many it has.
    pub multiprocessors: u32,
    /// The most blocks in a grid's second and third dimension.
    pub max_grid_height: u32,
}

impl Specs {
    /// The best known product of a compute capability.
    pub(crate) fn simulated(capability: u32) -> Option<Self> {
        let gpu = Gpu::new(capability / 10, capability % 10);
        let multiprocessors = match capability {
            75 => 40,
            80 => 108,
            86 => 72,
            87 => 16,
            89 => 58,
            90 => 132,
            100 | 103 => 148,
            110 => 20,
            120 => 170,
            _ => 48,
        };
        let name = format!("{NAME_PREFIX}{}", gpu.products().first()?);
        Some(Self {
            name,
            multiprocessor: Multiprocessor::of(gpu)?,
            multiprocessors,
            max_grid_height: 65535,
        })
    }

    pub(crate) fn capability(&self) -> u32 {
        self.multiprocessor.number
    }

    pub(crate) fn gpu(&self) -> Gpu {
        Gpu::new(self.capability() / 10, self.capability() % 10)
    }

    pub(crate) fn max_shared_bytes(&self) -> u32 {
        self.multiprocessor.max_block_shared_bytes() as u32
    }

    /// The value of a `CUdevice_attribute`. A feature that the simulator lacks gives 0.
    fn attribute(&self, attribute: u32) -> Option<u32> {
        let (capability, each) = (self.capability(), self.multiprocessor);
        Some(match attribute {
            1..=3 => 1024,                 // threads in a block; its x and y
            4 => 64,                       // its z
            5 | 11 => i32::MAX as u32,     // a grid's x; a pitch
            6 | 7 => self.max_grid_height, // a grid's y and z
            8 => USUAL_SHARED_BYTES,
            9 | 12 | 82 => 64 << 10, // constant memory; registers
            10 => 32,                // a warp
            13 | 36 => 1_000_000,    // the clocks, in kHz
            16 => self.multiprocessors,
            37 => 256,     // the memory bus, in bits
            38 => 4 << 20, // the L2 cache
            39 => each.max_warps as u32 * 32,
            75 => capability / 10,
            76 => capability % 10,
            81 => each.shared_bytes as u32,
            89 => (capability != 87).into(), // concurrent managed access
            97 => self.max_shared_bytes(),
            106 => each.max_blocks as u32,
            111 => each.reserved_bytes() as u32,
            120 => (capability >= 90).into(), // clusters, which are refused at their launch
            // Mapped, unified, managed and registered memory; priorities, cooperative launches and pools.
            19 | 41 | 83 | 91 | 99 | 78 | 95 | 115 => 1,
            14..=200 => 0,
            _ => return None,
        })
    }
}

impl State {
    pub(crate) fn device(&self, device: i32) -> Result<&Specs, u32> {
        self.gpus.get(device as usize).ok_or(INVALID_DEVICE)
    }
}

exports! { via dispatch;
    fn cuDriverGetVersion(version: *mut u32) |_| {
        give(version, host().config().version.unwrap_or(NEWEST_VERSION))
    }

    fn cuInit(flags: u32) |state| {
        require(flags == 0, INVALID_VALUE)?;
        if state.process.replace(std::process::id()).is_none() {
            let all = &host().config().gpus;
            let numbered = |number: &str| all.get(number.trim().parse::<usize>().ok()?).cloned();
            let visible = std::env::var("CUDA_VISIBLE_DEVICES");
            state.gpus = visible.map_or(all.clone(), |list| list.split(',').map_while(numbered).collect());
        }
        require(!state.gpus.is_empty(), NO_DEVICE)
    }

    fn cuGetErrorName(error: u32, name: *mut *const u8) |_| {
        give(name, code::words(error).ok_or(INVALID_VALUE)?.driver_name.as_ptr())
    }

    fn cuGetErrorString(error: u32, text: *mut *const c_char) |_| {
        give(text, code::words(error).ok_or(INVALID_VALUE)?.text.as_ptr())
    }

    fn cuDeviceGetCount(count: *mut i32) |state| {
        give(count, state.gpus.len() as i32)
    }

    fn cuDeviceGet(device: *mut i32, ordinal: i32) |state| {
        state.device(ordinal).and_then(|_| give(device, ordinal))
    }

    fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) |state| {
        let text = &state.device(device)?.name;
        require(capacity > 0 && !name.is_null(), INVALID_VALUE)?;
        let len = text.len().min(capacity as usize - 1);
        name.copy_from(text.as_ptr(), len);
        give(name.add(len), 0)
    }

    fn cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: i32) |state| {
        give(value, state.device(device)?.attribute(attribute).ok_or(INVALID_VALUE)?)
    }

    fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: i32) |state| {
        state.device(device).and_then(|_| give(uuid, *b"cuda-embed-sim-0"))
    }

    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32) |state| {
        state.device(device).and_then(|_| give(uuid, *b"cuda-embed-sim-0"))
    }

    fn cuDeviceTotalMem_v2(bytes: *mut u64, device: i32) |state| {
        state.device(device).and_then(|_| give(bytes, MEMORY.free_and_total().1))
    }

    fn cuDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32) |state| {
        state.device(device).and(state.device(peer)).and_then(|_| give(can, 0))
    }

    fn cuProfilerStart() |_| {
        Ok(())
    }

    fn cuProfilerStop() |_| {
        Ok(())
    }
}
