//! The layout of the simulated address space.
//!
//! A generic address with bit 62 set is the simulator's, and no host address is. Such addresses are
//! cut into windows of 64 GiB. The first few hold a launch's own memory, and each later one has an
//! allocation in its middle. Shared and local memory are cut likewise, into windows of 1 MiB.

const DEVICE: u64 = 1 << 62;
const WINDOW_SHIFT: u32 = 36;
const RESERVED_WINDOWS: u64 = 4;

pub(crate) const MAX_ALLOCATION: u64 = 1 << (WINDOW_SHIFT - 1);

/// A generic address is one of these two plus a 32-bit address in that state space.
pub(crate) const SHARED: u64 = DEVICE;
pub(crate) const LOCAL: u64 = DEVICE + (1 << WINDOW_SHIFT);
/// The kernel's parameters start here.
pub(crate) const PARAMS: u64 = DEVICE + (2 << WINDOW_SHIFT) + MAX_ALLOCATION;
/// A function's address is this plus its number.
pub(crate) const FUNCTIONS: u64 = DEVICE + (3 << WINDOW_SHIFT);

const SMALL_SHIFT: u32 = 20;
/// The size of the largest shared variable, and of a function's local variables.
pub(crate) const MAX_SMALL_BYTES: u64 = 1 << (SMALL_SHIFT - 1);
pub(crate) const SMALL_WINDOWS: usize = (1 << (32 - SMALL_SHIFT)) - 1;

#[inline(always)]
pub(crate) fn same_window(a: u64, b: u64) -> bool {
    (a ^ b) >> WINDOW_SHIFT == 0
}

/// The number of the allocation that `address` belongs to, if it is device memory.
#[inline(always)]
pub(crate) fn device_window(address: u64) -> Option<usize> {
    let window = (address >> 62 == 1).then_some((address ^ DEVICE) >> WINDOW_SHIFT)?;
    window.checked_sub(RESERVED_WINDOWS).map(|index| index as usize)
}

pub(crate) fn device_start(index: usize) -> Option<u64> {
    let start = DEVICE + ((index as u64 + RESERVED_WINDOWS) << WINDOW_SHIFT) + MAX_ALLOCATION;
    (start >> 62 == 1).then_some(start)
}

/// The number of the shared variable, or of the part of the stack, that `address` belongs to.
#[inline(always)]
pub(crate) fn small_window(address: u32) -> usize {
    ((address >> SMALL_SHIFT) as usize).wrapping_sub(1)
}

#[inline(always)]
pub(crate) fn small_start(index: usize) -> u32 {
    ((index as u32 + 1) << SMALL_SHIFT) + MAX_SMALL_BYTES as u32
}
