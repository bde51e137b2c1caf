//! Allocating and freeing. Every memory pool is the one memory of the simulator.

use std::ffi::c_void;

use cuda_embed_sim::{Cause, Finding, Lookup, MemoryKind};

use crate::code::*;
use crate::host::host;
use crate::state::{Handle, MEMORY, State, dispatch};
use crate::work::{Kept, Work};

const DEFAULT_POOL: Handle = 0x2000;
/// The rows of a pitched allocation start at multiples of this.
const PITCH_ALIGNMENT: usize = 512;

impl State {
    pub(crate) fn allocate(&mut self, len: usize, kind: MemoryKind) -> Result<u64, u32> {
        let context = self.current()?;
        let memory = MEMORY.allocate(len as u64, kind).ok_or(OUT_OF_MEMORY)?;
        self.allocations.insert(memory.start(), (context, memory.clone()));
        Ok(memory.start())
    }

    /// An empty allocation is refused, except on a stream, where it is the null pointer.
    fn allocate_now(&mut self, len: usize, kind: MemoryKind) -> Result<u64, u32> {
        require(len > 0, INVALID_VALUE)?;
        self.allocate(len, kind)
    }

    fn allocate_on(&mut self, stream: Handle, len: usize) -> Result<u64, u32> {
        self.capture_of(stream)?;
        if len == 0 { Ok(0) } else { self.allocate(len, MemoryKind::Device) }
    }

    /// Takes an allocation from the program. It is freed when the result is dropped.
    fn take_allocation(&mut self, address: u64, is_hosts: bool) -> Result<Option<Kept>, u32> {
        let is_right_call = |kind: &MemoryKind| {
            matches!(kind, MemoryKind::Pinned | MemoryKind::Registered) == is_hosts
        };
        if self.allocations.get(&address).is_some_and(|(_, memory)| is_right_call(memory.kind()))
            || address == 0
        {
            return Ok(self.allocations.remove(&address).map(|(_, memory)| Kept(memory)));
        }
        let title = match MEMORY.look_up(address) {
            Lookup::Freed { len, .. } => {
                format!("the program frees an allocation of {len} bytes twice")
            }
            _ => format!("the program frees {address:#x}, which is no allocation of that kind"),
        };
        let help =
            "help: free each pointer once, with the call that matches its allocation".to_owned();
        host().report(&Finding::new(Cause::IllegalAddress, &title, &[help]));
        Err(INVALID_VALUE)
    }
}

/// The `CUmemorytype` at `address`, whether it is managed, and its allocation's start and size.
pub fn describe(address: u64) -> Option<(u32, bool, u64, u64)> {
    let Lookup::Live(memory) = MEMORY.look_up(address) else { return None };
    let is_hosts = matches!(memory.kind(), MemoryKind::Pinned | MemoryKind::Registered);
    let is_managed = memory.kind().has_host_address() && !is_hosts;
    memory
        .pointer(address, 1)
        .map(|_| (if is_hosts { 1 } else { 2 }, is_managed, memory.start(), memory.size()))
}

exports! { via dispatch;
    fn cuMemAlloc_v2(address: *mut u64, len: usize) |state| {
        give(address, state.allocate_now(len, MemoryKind::Device)?)
    }

    fn cuMemAllocPitch_v2(address: *mut u64, pitch: *mut usize, width: usize, height: usize, _element: u32) |state| {
        let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(OUT_OF_MEMORY)?;
        give(pitch, row)?;
        give(address, state.allocate_now(row.saturating_mul(height), MemoryKind::Device)?)
    }

    [ptsz]
    fn cuMemAllocAsync(address: *mut u64, len: usize, stream: Handle) |state| {
        give(address, state.allocate_on(stream, len)?)
    }

    [ptsz]
    fn cuMemAllocFromPoolAsync(address: *mut u64, len: usize, _pool: Handle, stream: Handle) |state| {
        give(address, state.allocate_on(stream, len)?)
    }

    fn cuMemAllocManaged(address: *mut u64, len: usize, _flags: u32) |state| {
        give(address, state.allocate_now(len, MemoryKind::Managed)?)
    }

    fn cuMemHostAlloc(address: *mut u64, len: usize, _flags: u32) |state| {
        give(address, state.allocate(len, MemoryKind::Pinned)?)
    }

    fn cuMemAllocHost_v2(address: *mut u64, len: usize) |state| {
        give(address, state.allocate(len, MemoryKind::Pinned)?)
    }

    fn cuMemHostRegister_v2(start: *mut u8, len: usize, _flags: u32) |state| {
        let context = state.current()?;
        require(!start.is_null() && len > 0, INVALID_VALUE)?;
        let memory = MEMORY.register(start, len as u64).ok_or(HOST_MEMORY_ALREADY_REGISTERED)?;
        state.allocations.insert(memory.start(), (context, memory));
        Ok(())
    }

    fn cuMemHostUnregister(address: u64) |state| {
        require(state.allocations.contains_key(&address), HOST_MEMORY_NOT_REGISTERED)?;
        state.take_allocation(address, true).map(drop)
    }

    fn cuMemHostGetDevicePointer_v2(device: *mut u64, address: u64, _flags: u32) |_| {
        describe(address).filter(|found| found.0 == 1).ok_or(INVALID_VALUE).and_then(|_| give(device, address))
    }

    fn cuMemFree_v2(address: u64) |state| {
        state.take_allocation(address, false).map(drop)
    }

    fn cuMemFreeHost(address: u64) |state| {
        state.take_allocation(address, true).map(drop)
    }

    // cudarc calls this with whatever context is current, so the stream is looked up with no check.
    [ptsz]
    fn cuMemFreeAsync(address: u64, stream: Handle) |state| {
        let kept = state.take_allocation(address, false)?;
        let key = if state.streams.contains_key(&stream) { Ok(stream) } else { state.stream_key(stream) };
        let capture = key.ok().and_then(|key| state.streams[&key].capture);
        if let Some(capture) = capture.and_then(|id| state.captures.get_mut(&id)) {
            capture.work.extend(kept.map(Work::Keep));
        }
        Ok(())
    }

    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) |state| {
        let (left, all) = state.current().map(|_| MEMORY.free_and_total())?;
        give(free, left).and(give(total, all))
    }

    fn cuMemGetAddressRange_v2(start: *mut u64, len: *mut u64, address: u64) |_| {
        describe(address).ok_or(NOT_FOUND).map(|found| _ = (give(start, found.2), give(len, found.3)))
    }

    fn cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: u64) |state| {
        let (kind, is_managed, start, len) = describe(address).ok_or(INVALID_VALUE)?;
        match attribute {
            1 => give(value.cast(), state.allocations.get(&start).map_or(state.current(), |it| Ok(it.0))?),
            2 => give(value.cast(), kind),
            3 => give(value.cast(), address),
            4 if kind == 1 || is_managed => give(value.cast(), address),
            8 => give(value.cast(), u32::from(is_managed)),
            9 => give(value.cast(), state.context()?.device as i32),
            11 => give(value.cast(), start),
            12 => give(value.cast(), len),
            _ => Err(INVALID_VALUE),
        }
    }

    // Memory is in one place here, so these hints change nothing.
    [ptsz]
    fn cuStreamAttachMemAsync(stream: Handle, _address: u64, _len: usize, _flags: u32) |state| {
        state.capture_of(stream).map(drop)
    }

    fn cuMemAdvise(address: u64) |_| {
        describe(address).ok_or(INVALID_VALUE).map(drop)
    }

    fn cuMemAdvise_v2(address: u64) |_| {
        describe(address).ok_or(INVALID_VALUE).map(drop)
    }

    [ptsz]
    fn cuMemPrefetchAsync(address: u64) |_| {
        describe(address).ok_or(INVALID_VALUE).map(drop)
    }

    [ptsz]
    fn cuMemPrefetchAsync_v2(address: u64) |_| {
        describe(address).ok_or(INVALID_VALUE).map(drop)
    }

    fn cuDeviceGetDefaultMemPool(pool: *mut Handle, device: i32) |state| {
        state.device(device).and_then(|_| give(pool, DEFAULT_POOL))
    }

    fn cuDeviceGetMemPool(pool: *mut Handle, device: i32) |state| {
        state.device(device).and_then(|_| give(pool, DEFAULT_POOL))
    }

    fn cuDeviceSetMemPool(device: i32, _pool: Handle) |state| {
        state.device(device).map(drop)
    }

    fn cuMemPoolCreate(pool: *mut Handle, _properties: *const c_void) |state| {
        give(pool, state.new_handle())
    }

    fn cuMemPoolDestroy(_pool: Handle) |_| {
        Ok(())
    }

    fn cuMemPoolTrimTo(_pool: Handle, _kept: usize) |_| {
        Ok(())
    }

    fn cuMemPoolSetAttribute(_pool: Handle, attribute: u32, _value: *const c_void) |_| {
        require((1..=8).contains(&attribute), INVALID_VALUE)
    }

    // A pool reuses nothing and holds back nothing, so it reserves just what is in use.
    fn cuMemPoolGetAttribute(_pool: Handle, attribute: u32, value: *mut c_void) |_| {
        let (free, total) = MEMORY.free_and_total();
        match attribute {
            1..=3 => give(value.cast(), 0_i32),
            4 => give(value.cast(), 0_u64),
            5..=8 => give(value.cast(), total - free),
            _ => Err(INVALID_VALUE),
        }
    }
}
