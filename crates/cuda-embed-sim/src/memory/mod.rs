//! Device memory. Each allocation has a window of addresses to itself, which is never used again,
//! so an access out of bounds or after a free can always be traced to its allocation.

pub(crate) mod address;
mod allocation;

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

pub use allocation::{Allocation, MemoryKind};

/// Fills new memory, so that code which counts on zeros goes wrong here too.
pub(crate) const UNSET_BYTE: u8 = 0xCD;

/// The allocation that an address is in, or near.
#[derive(Clone)]
pub enum Lookup {
    /// The address may still lie outside of it.
    Live(Arc<Allocation>),
    /// The allocation was freed.
    Freed {
        /// Its first address.
        start: u64,
        /// Its size in bytes.
        len: u64,
    },
    /// There has never been one.
    Unknown,
}

/// All the memory of a process that kernels can reach.
pub struct Memory {
    table: RwLock<Table>,
    capacity: u64,
}

#[derive(Default)]
struct Table {
    /// The windows of device memory, in order.
    device: Vec<Lookup>,
    /// The windows at host addresses, by their first address, each with its end.
    host: BTreeMap<u64, (u64, Lookup)>,
    used: u64,
}

impl Table {
    fn window(&self, address: u64) -> Option<&Lookup> {
        if let Some(index) = address::device_window(address) {
            return self.device.get(index);
        }
        let (_, (end, window)) = self.host.range(..=address).next_back()?;
        (address < *end).then_some(window)
    }
}

impl Memory {
    /// Memory that holds at most `capacity` bytes at once.
    pub fn new(capacity: u64) -> Self {
        Self { table: RwLock::default(), capacity }
    }

    /// The bytes that are free, and all the bytes.
    pub fn free_and_total(&self) -> (u64, u64) {
        let used = self.table.read().unwrap_or_else(PoisonError::into_inner).used;
        (self.capacity - used, self.capacity)
    }

    /// `None` if there is no room.
    pub fn allocate(&self, len: u64, kind: MemoryKind) -> Option<Arc<Allocation>> {
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        if len > (self.capacity - table.used).min(address::MAX_ALLOCATION) {
            return None;
        }
        let allocation = if kind.has_host_address() {
            let allocation = Arc::new(Allocation::mapped(len, kind)?);
            let (start, end) = allocation.host_window();
            table.host.insert(start, (end, Lookup::Live(allocation.clone())));
            allocation
        } else {
            let start = address::device_start(table.device.len())?;
            let allocation = Arc::new(Allocation::on_heap(start, len, kind)?);
            table.device.push(Lookup::Live(allocation.clone()));
            allocation
        };
        table.used += len;
        Some(allocation)
    }

    /// Lets kernels reach the program's own memory. `None` if they can reach some of it already.
    ///
    /// # Safety
    /// The `len` bytes at `start` must stay readable and writable until they are freed here.
    pub unsafe fn register(&self, start: *mut u8, len: u64) -> Option<Arc<Allocation>> {
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        let (first, end) = (start as u64, (start as u64).saturating_add(len));
        let is_free = table.host.range(..end).next_back().is_none_or(|(_, it)| it.0 <= first);
        let allocation = is_free.then(|| Arc::new(Allocation::borrowed(start, len)))?;
        table.host.insert(first, (end, Lookup::Live(allocation.clone())));
        Some(allocation)
    }

    /// Frees an allocation. Its bytes last while a running kernel holds it.
    pub fn free(&self, allocation: &Allocation) {
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        let (start, len) = (allocation.start(), allocation.size());
        if !matches!(table.window(start), Some(Lookup::Live(_))) {
            return;
        }
        if *allocation.kind() == MemoryKind::Registered {
            table.host.remove(&start);
            return;
        }
        table.used -= len;
        let freed = Lookup::Freed { start, len };
        match address::device_window(start) {
            Some(index) => table.device[index] = freed,
            None => {
                let (first, end) = allocation.host_window();
                table.host.insert(first, (end, freed));
            }
        }
    }

    pub(crate) fn is_constant(&self, address: u64) -> bool {
        matches!(self.look_up(address), Lookup::Live(allocation) if allocation.is_constant())
    }

    /// The allocation whose window holds `address`.
    pub fn look_up(&self, address: u64) -> Lookup {
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        table.window(address).cloned().unwrap_or(Lookup::Unknown)
    }
}
