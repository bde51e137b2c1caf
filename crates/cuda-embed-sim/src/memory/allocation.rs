//! One allocation, and the host memory behind it.

use std::alloc::{self, Layout};
use std::ptr;

use super::UNSET_BYTE;

/// This much address space on each side of managed or pinned memory belongs to nothing else.
const GUARD_BYTES: usize = 32 << 20;
/// A multiple of every page size that Linux uses.
const PAGE_BYTES: usize = 64 << 10;

/// Where memory came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// `cuMemAlloc`.
    Device,
    /// `malloc` in a kernel.
    Heap,
    /// `cuMemAllocManaged`.
    Managed,
    /// `cuMemHostAlloc`.
    Pinned,
    /// `cuMemHostRegister`.
    Registered,
    /// A variable of a module.
    Variable {
        /// Its symbol.
        name: String,
        /// Kernels cannot write it.
        is_constant: bool,
        /// The host can reach it directly.
        is_managed: bool,
    },
}

impl MemoryKind {
    /// Whether the host uses such memory through the same address as kernels do.
    pub fn has_host_address(&self) -> bool {
        !matches!(self, Self::Device | Self::Heap | Self::Variable { is_managed: false, .. })
    }
}

/// A range of memory that kernels can reach.
pub struct Allocation {
    start: u64,
    len: u64,
    host: *mut u8,
    kind: MemoryKind,
}

// SAFETY: the pointer is only handed out. As on a GPU, the program orders the accesses through it.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

fn heap_layout(len: u64) -> Option<Layout> {
    Layout::from_size_align(len.max(1) as usize, 16).ok()
}

fn mapped_len(len: u64) -> usize {
    (len.max(1) as usize).next_multiple_of(PAGE_BYTES)
}

/// Maps `len` bytes that cannot be accessed, at `address` if that is not null.
///
/// # Safety
/// Nothing may use the memory that was at `address`.
unsafe fn reserve(address: *mut u8, len: usize) -> Option<*mut u8> {
    let fixed = if address.is_null() { 0 } else { libc::MAP_FIXED };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | fixed;
    // SAFETY: the caller's promise.
    let mapped = unsafe { libc::mmap(address.cast(), len, libc::PROT_NONE, flags, -1, 0) };
    (mapped != libc::MAP_FAILED).then_some(mapped.cast())
}

impl Allocation {
    pub(super) fn on_heap(start: u64, len: u64, kind: MemoryKind) -> Option<Self> {
        // SAFETY: the layout's size is not zero.
        let host = unsafe { alloc::alloc(heap_layout(len)?) };
        (!host.is_null()).then(|| Self { start, len, host, kind }.filled())
    }

    pub(super) fn mapped(len: u64, kind: MemoryKind) -> Option<Self> {
        // SAFETY: the system chooses the address, and `host` lies inside the new mapping.
        unsafe {
            let host =
                reserve(ptr::null_mut(), mapped_len(len) + 2 * GUARD_BYTES)?.add(GUARD_BYTES);
            let status =
                libc::mprotect(host.cast(), mapped_len(len), libc::PROT_READ | libc::PROT_WRITE);
            (status == 0).then(|| Self { start: host as u64, len, host, kind }.filled())
        }
    }

    pub(super) fn borrowed(host: *mut u8, len: u64) -> Self {
        Self { start: host as u64, len, host, kind: MemoryKind::Registered }
    }

    fn filled(self) -> Self {
        let is_variable = matches!(self.kind, MemoryKind::Variable { .. });
        // SAFETY: the memory was just allocated with this length.
        unsafe {
            self.host.write_bytes(if is_variable { 0 } else { UNSET_BYTE }, self.len as usize)
        };
        self
    }

    /// The first address and the end of a mapped allocation with its guards.
    pub(super) fn host_window(&self) -> (u64, u64) {
        (self.start - GUARD_BYTES as u64, self.start + (mapped_len(self.len) + GUARD_BYTES) as u64)
    }

    /// Its first address, as kernels see it.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Where it came from.
    pub fn kind(&self) -> &MemoryKind {
        &self.kind
    }

    /// The host's pointer to the `len` bytes at `address`, if they all lie in this allocation.
    pub fn pointer(&self, address: u64, len: u64) -> Option<*mut u8> {
        let offset = address.checked_sub(self.start)?;
        (offset.checked_add(len)? <= self.len).then(|| self.host.wrapping_add(offset as usize))
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.kind, MemoryKind::Variable { is_constant: true, .. })
    }

    pub(crate) fn host(&self) -> *mut u8 {
        self.host
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match &self.kind {
            MemoryKind::Registered => {}
            kind if kind.has_host_address() => {
                // SAFETY: the pages are this allocation's. Their addresses stay reserved for good.
                _ = unsafe { reserve(self.host, mapped_len(self.len)) }
            }
            _ => {
                if let Some(layout) = heap_layout(self.len) {
                    // SAFETY: `on_heap` allocated it with this layout.
                    unsafe { alloc::dealloc(self.host, layout) }
                }
            }
        }
    }
}
