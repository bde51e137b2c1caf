//! Device memory, which is host memory here.

use crate::code::*;
use crate::state::{Handle, State};

/// As `cuMemAlloc` aligns.
#[derive(Clone, Copy)]
#[repr(align(256))]
struct Chunk(#[allow(dead_code)] [u8; 256]);

pub struct Allocation {
    pub context: Handle,
    /// The library and the name, if it is a module's variable.
    pub variable: Option<(Handle, String)>,
    pub len: usize,
    _memory: Vec<Chunk>,
}

impl State {
    pub fn allocate(&mut self, len: usize, variable: Option<(Handle, String)>) -> Result<u64, u32> {
        require(len <= 1 << 30, OUT_OF_MEMORY)?;
        let context = self.current()?;
        let mut memory = vec![Chunk([0; 256]); len / 256 + 1];
        let address = memory.as_mut_ptr() as u64;
        self.allocations.insert(address, Allocation { context, variable, len, _memory: memory });
        Ok(address)
    }

    fn free(&mut self, address: u64) -> Result<(), u32> {
        let freed = self.allocations.remove(&address);
        freed.map(drop).ok_or_else(|| self.violation("the memory is not allocated"))
    }

    /// The host pointer for `len` bytes of device memory.
    fn reach(&mut self, address: u64, len: usize) -> Result<*mut u8, u32> {
        match self.allocations.range(..=address).next_back() {
            Some((start, it)) if address - start + len as u64 <= it.len as u64 => Ok(address as _),
            _ => Err(self.violation("the range is not inside one allocation")),
        }
    }
}

exports! {
    fn cuMemAlloc_v2(address: *mut u64, len: usize) |state| {
        state.allocate(len, None).map(|new| address.write(new))
    }

    fn cuMemAllocAsync(address: *mut u64, len: usize, stream: Handle) |state| {
        state.queue(stream)?;
        state.allocate(len, None).map(|new| address.write(new))
    }

    fn cuMemAllocManaged(address: *mut u64, len: usize, _flags: u32) |state| {
        state.allocate(len, None).map(|new| address.write(new))
    }

    fn cuMemFree_v2(address: u64) |state| {
        state.free(address)
    }

    // cudarc calls this with whatever context is current.
    fn cuMemFreeAsync(address: u64, _stream: Handle) |state| {
        state.free(address)
    }

    fn cuMemsetD8Async(to: u64, value: u8, len: usize, stream: Handle) |state| {
        state.queue(stream)?;
        state.reach(to, len).map(|to| to.write_bytes(value, len))
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, len: usize, stream: Handle) |state| {
        state.queue(stream)?;
        state.reach(to, len).map(|to| to.copy_from(from, len))
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, len: usize, stream: Handle) |state| {
        state.queue(stream)?;
        state.reach(from, len).map(|from| to.copy_from(from, len))
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) |state| {
        state.queue(stream)?;
        state.reach(to, len)?.copy_from(state.reach(from, len)?, len);
        Ok(())
    }
}

exports! {
    // The real map is opaque; this one holds the tensor's address.
    fn cuTensorMapEncodeTiled(map: *mut [u64; 16], _type: u32, _rank: u32, address: u64) |state| {
        require((map as usize).is_multiple_of(64) && address.is_multiple_of(16), INVALID_VALUE)?;
        state.reach(address, 1).map(|_| map.write([address; 16]))
    }
}
