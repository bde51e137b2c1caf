//! Start-up, devices and contexts.

use std::ffi::{c_char, c_void};

use stand_in_driver::Specs;

use crate::code::{self, *};
use crate::state::{CURRENT, Handle, State};

pub struct Context {
    pub device: usize,
    references: usize,
    /// What a kernel left behind.
    pub fault: Option<u32>,
}

/// A primary context comes back at the same address, so a cache keyed on that would go stale.
fn primary(device: i32) -> Handle {
    0x1000 + 16 * device as usize
}

impl State {
    pub fn device(&self, device: i32) -> Result<Specs, u32> {
        self.gpus.get(device as usize).map(|gpu| gpu.specs()).ok_or(INVALID_DEVICE)
    }

    fn create_context(&mut self, device: i32) -> Result<Handle, u32> {
        self.device(device)?;
        let handle = self.new_handle();
        self.contexts.insert(handle, Context { device: device as _, references: 1, fault: None });
        CURRENT.set(handle);
        Ok(handle)
    }

    /// `cuda.h` does not say that `cuKernelSetAttribute` outlives a context, so here it does not.
    fn destroy_context(&mut self, handle: Handle) -> Result<(), u32> {
        let device = self.contexts.remove(&handle).ok_or(INVALID_CONTEXT)?.device;
        self.streams.retain(|&(context, _), _| context != handle);
        self.events.retain(|_, event| event.context != handle);
        self.allocations.retain(|_, allocation| allocation.context != handle);
        self.libraries.retain(|_, library| library.owner != Some(handle));
        self.functions.retain(|_, function| function.context != handle);
        for kernel in self.kernels.values_mut() {
            kernel.settings.retain(|&(on, _), _| on != device);
        }
        Ok(())
    }
}

exports! {
    fn cuDriverGetVersion(version: *mut u32) |state| {
        version.write(state.config.version);
        Ok(())
    }

    fn cuInit(flags: u32) |state| {
        require(flags == 0, INVALID_VALUE)?;
        state.process = Some(std::process::id());
        let all = &state.config.gpus;
        state.gpus = match std::env::var("CUDA_VISIBLE_DEVICES") {
            Ok(list) => {
                list.split(',').map_while(|it| all.get(it.parse::<usize>().ok()?).copied()).collect()
            }
            Err(_) => all.clone(),
        };
        require(!state.gpus.is_empty(), NO_DEVICE)
    }

    fn cuGetErrorName(error: u32, name: *mut *const c_char) |_| {
        name.write(code::name(error).ok_or(INVALID_VALUE)?.as_ptr());
        Ok(())
    }

    fn cuGetErrorString(error: u32, text: *mut *const c_char) |_| {
        code::name(error).ok_or(INVALID_VALUE)?;
        text.write(c"an error of the stand-in driver".as_ptr());
        Ok(())
    }

    fn cuDeviceGetCount(count: *mut i32) |state| {
        count.write(state.gpus.len() as _);
        Ok(())
    }

    fn cuDeviceGet(device: *mut i32, ordinal: i32) |state| {
        state.device(ordinal).map(|_| device.write(ordinal))
    }

    fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) |state| {
        let text = state.device(device)?.name;
        require(text.len() < capacity as usize, INVALID_VALUE)?;
        name.copy_from(text.as_ptr(), text.len());
        name.add(text.len()).write(0);
        Ok(())
    }

    fn cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: i32) |state| {
        let specs = state.device(device)?;
        value.write(match attribute {
            1..=3 => 1024,                                // threads in a block; its x and y
            4 => 64,                                      // its z
            5 => i32::MAX as u32,                         // a grid's x
            6 | 7 => specs.max_grid_height,               // its y and z
            8 => 48 * 1024,                               // shared memory without opting in
            10 => 32,                                     // warp size
            16 => specs.multiprocessors,
            39 => specs.threads_per_multiprocessor,
            75 => specs.capability / 10,
            76 => specs.capability % 10,
            83 | 95 | 115 => 1,                           // managed memory, cooperative, pools
            89 => (specs.capability != 87).into(),        // concurrent managed access
            97 => specs.shared_bytes,
            120 => (specs.capability >= 90).into(),       // clusters
            _ => return Err(state.violation("the stand-in lacks this device attribute")),
        });
        Ok(())
    }

    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32) |state| {
        state.device(device)?;
        let new = Context { device: device as _, references: 0, fault: None };
        state.contexts.entry(primary(device)).or_insert(new).references += 1;
        context.write(primary(device));
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(device: i32) |state| {
        let context = state.contexts.get_mut(&primary(device)).ok_or(INVALID_CONTEXT)?;
        context.references -= 1;
        if context.references == 0 { state.destroy_context(primary(device)) } else { Ok(()) }
    }

    fn cuCtxCreate_v3(context: *mut Handle, _a: *mut c_void, _n: i32, _flags: u32, device: i32) |state| {
        state.create_context(device).map(|handle| context.write(handle))
    }

    fn cuCtxCreate_v4(context: *mut Handle, _params: *mut c_void, _flags: u32, device: i32) |state| {
        state.create_context(device).map(|handle| context.write(handle))
    }

    fn cuCtxDestroy_v2(context: Handle) |state| {
        if CURRENT.get() == context {
            CURRENT.set(0);
        }
        state.destroy_context(context)
    }

    #[idle(context.write(CURRENT.get()))]
    fn cuCtxGetCurrent(context: *mut Handle) |_| {
        context.write(CURRENT.get());
        Ok(())
    }

    fn cuCtxSetCurrent(context: Handle) |state| {
        if context != 0 && !state.contexts.contains_key(&context) {
            return Err(state.violation("the context was destroyed"));
        }
        CURRENT.set(context);
        Ok(())
    }

    fn cuCtxSynchronize() |state| {
        state.current().map(drop)
    }
}
