//! Contexts, and the faults that kernels leave in them.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use crate::code::*;
use crate::device::Specs;
use crate::state::{Handle, MEMORY, State, dispatch};

pub(crate) struct Context {
    /// No other context ever has this, unlike the handle of a primary one.
    pub id: Handle,
    pub device: usize,
    /// The multiprocessors of a green context.
    pub share: Option<u32>,
    references: usize,
    /// The code with which it answers every call.
    poison: Option<u32>,
    /// The values of `CUlimit`, and the `CUfunc_cache`. They change nothing here.
    limits: [usize; 7],
    cache_config: u32,
}

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
    static PUSHED: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
    /// The id of the context in which a kernel of this thread faulted, and the fault's code. A GPU
    /// keeps it for all threads. Here the other tests of a program go on, whatever their order.
    pub(crate) static FAULT: Cell<(Handle, u32)> = const { Cell::new((0, 0)) };
}

/// The calling thread's context, or 0.
#[inline]
pub fn current_handle() -> Handle {
    CURRENT.get()
}

/// A primary context comes back at the same address, so a cache keyed on that would go stale.
fn primary(device: i32) -> Handle {
    0x1000 + 16 * device as usize
}

impl State {
    /// The current context, if it can be used.
    pub(crate) fn current(&self) -> Result<Handle, u32> {
        let context = self.contexts.get(&CURRENT.get()).ok_or(INVALID_CONTEXT)?;
        context.poison.map_or(Ok(CURRENT.get()), Err)
    }

    pub(crate) fn context(&self) -> Result<&Context, u32> {
        Ok(&self.contexts[&self.current()?])
    }

    fn context_mut(&mut self) -> Result<&mut Context, u32> {
        self.contexts.get_mut(&self.current()?).ok_or(INVALID_CONTEXT)
    }

    /// The GPU of the current context.
    pub(crate) fn specs(&self) -> Result<&Specs, u32> {
        Ok(&self.gpus[self.context()?.device])
    }

    /// Fails if a kernel of this thread has faulted in the current context.
    pub(crate) fn check_fault(&self) -> Result<(), u32> {
        let (context, code) = FAULT.get();
        require(context != self.context()?.id, code)
    }

    /// From now on the contexts of `device` answer every call with `code`.
    pub fn poison(&mut self, device: usize, code: u32) {
        self.contexts
            .values_mut()
            .filter(|it| it.device == device)
            .for_each(|it| it.poison = Some(code));
    }

    pub(crate) fn new_context(&mut self, device: i32) -> Result<Context, u32> {
        self.device(device)?;
        let limits = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];
        Ok(Context {
            id: self.new_handle(),
            device: device as usize,
            share: None,
            references: 0,
            poison: None,
            limits,
            cache_config: 0,
        })
    }

    fn create_context(&mut self, device: i32) -> Result<Handle, u32> {
        let context = self.new_context(device)?;
        let handle = context.id;
        self.contexts.insert(handle, context);
        PUSHED.with_borrow_mut(|pushed| pushed.push(CURRENT.replace(handle)));
        Ok(handle)
    }

    /// `cuda.h` does not say that `cuKernelSetAttribute` outlives a context, so here it does not.
    pub(crate) fn destroy_context(&mut self, handle: Handle) -> Result<(), u32> {
        let device = self.contexts.remove(&handle).ok_or(INVALID_CONTEXT)?.device;
        self.streams.retain(|_, stream| stream.context != handle);
        self.events.retain(|_, event| event.context != handle);
        let is_own = |(owner, _): &&(Handle, _)| *owner == handle;
        self.allocations.values().filter(is_own).for_each(|(_, memory)| MEMORY.free(memory));
        self.allocations.retain(|_, (owner, _)| *owner != handle);
        self.libraries.retain(|_, library| library.owner != Some(handle));
        self.libraries.values_mut().for_each(|library| library.forget(handle));
        self.functions.retain(|_, function| function.context != handle);
        self.kernels.retain(|_, kernel| self.libraries.contains_key(&kernel.library));
        self.kernels
            .values_mut()
            .for_each(|kernel| kernel.settings.retain(|&(on, _), _| on != device));
        Ok(())
    }

    /// Runs `call` in the context of a module or a function, which need not be the thread's own.
    pub(crate) fn in_context_of<T>(
        &mut self,
        handle: Handle,
        call: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let of_module = self.libraries.get(&handle).and_then(|library| library.owner);
        let owner = of_module.or(self.functions.get(&handle).map(|function| function.context));
        let own = CURRENT.replace(owner.unwrap_or(CURRENT.get()));
        let result = call(self);
        CURRENT.set(own);
        result
    }

    fn make_current(&mut self, context: Handle) -> Result<Handle, u32> {
        if context != 0 && !self.contexts.contains_key(&context) {
            self.doubt("the context was destroyed");
            return Err(INVALID_CONTEXT);
        }
        Ok(CURRENT.replace(context))
    }
}

fn pop() -> Handle {
    CURRENT.replace(PUSHED.try_with(|pushed| pushed.borrow_mut().pop()).ok().flatten().unwrap_or(0))
}

exports! { via dispatch;
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32) |state| {
        let new = state.new_context(device)?;
        state.contexts.entry(primary(device)).or_insert(new).references += 1;
        give(context, primary(device))
    }

    fn cuDevicePrimaryCtxRelease_v2(device: i32) |state| {
        state.device(device)?;
        let context = state.contexts.get_mut(&primary(device)).ok_or(INVALID_CONTEXT)?;
        context.references -= 1;
        if context.references == 0 { state.destroy_context(primary(device)) } else { Ok(()) }
    }

    fn cuDevicePrimaryCtxReset_v2(device: i32) |state| {
        let new = state.new_context(device)?;
        let Some(references) = state.contexts.get(&primary(device)).map(|it| it.references) else { return Ok(()) };
        state.destroy_context(primary(device))?;
        state.contexts.insert(primary(device), Context { references, ..new });
        Ok(())
    }

    fn cuCtxCreate_v2(context: *mut Handle, _flags: u32, device: i32) |state| {
        give(context, state.create_context(device)?)
    }

    fn cuCtxCreate_v3(context: *mut Handle, _affinity: *mut c_void, _count: i32, _flags: u32, device: i32) |state| {
        give(context, state.create_context(device)?)
    }

    fn cuCtxCreate_v4(context: *mut Handle, _params: *mut c_void, _flags: u32, device: i32) |state| {
        give(context, state.create_context(device)?)
    }

    fn cuCtxDestroy_v2(context: Handle) |state| {
        if CURRENT.get() == context {
            pop();
        }
        state.destroy_context(context)
    }

    fn cuCtxSetCurrent(context: Handle) |state| {
        state.make_current(context).map(drop)
    }

    fn cuCtxPushCurrent_v2(context: Handle) |state| {
        state.make_current(context).map(|old| PUSHED.with_borrow_mut(|pushed| pushed.push(old)))
    }

    fn cuCtxPopCurrent_v2(context: *mut Handle) |_| {
        let old = pop();
        require(old != 0, INVALID_CONTEXT).map(|()| _ = give(context, old))
    }

    fn cuCtxGetDevice(device: *mut i32) |state| {
        give(device, state.context()?.device as i32)
    }

    fn cuCtxGetId(context: Handle, id: *mut u64) |state| {
        let context = if context == 0 { state.current()? } else { context };
        give(id, state.contexts.get(&context).ok_or(INVALID_CONTEXT)?.id as u64)
    }

    fn cuCtxSynchronize() |state| {
        state.check_fault()
    }

    fn cuCtxSynchronize_v2(_context: Handle) |state| {
        state.check_fault()
    }

    fn cuCtxGetDevice_v2(device: *mut i32, context: Handle) |state| {
        let context = if context == 0 { state.current()? } else { context };
        give(device, state.contexts.get(&context).ok_or(INVALID_CONTEXT)?.device as i32)
    }

    fn cuCtxSetFlags(_flags: u32) |state| {
        state.current().map(drop)
    }

    fn cuCtxGetLimit(value: *mut usize, limit: u32) |state| {
        give(value, *state.context()?.limits.get(limit as usize).ok_or(UNSUPPORTED_LIMIT)?)
    }

    fn cuCtxSetLimit(limit: u32, value: usize) |state| {
        give(state.context_mut()?.limits.get_mut(limit as usize).ok_or(UNSUPPORTED_LIMIT)?, value)
    }

    fn cuCtxGetCacheConfig(config: *mut u32) |state| {
        give(config, state.context()?.cache_config)
    }

    fn cuCtxSetCacheConfig(config: u32) |state| {
        give(&mut state.context_mut()?.cache_config, config)
    }

    fn cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32) |state| {
        state.current().map(|_| _ = (give(least, 0), give(greatest, -5)))
    }
}

/// As `cuCtxGetCurrent` of NVIDIA's headers. It answers first, so that an intercepted call does too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuCtxGetCurrent(context: *mut Handle) -> u32 {
    let given = give(context, CURRENT.get());
    dispatch("cuCtxGetCurrent", |_| given)
}
