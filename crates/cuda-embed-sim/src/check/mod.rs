//! Faults, their reports, and the detector of races on shared memory.

mod clocks;
mod fault;
mod races;
mod report;

pub use fault::Cause;
pub(crate) use fault::{Fault, Site};
pub(crate) use races::{Access, AccessKind, Race, Races};
pub use report::Finding;
pub(crate) use report::{Scene, coordinates, readable_name};

/// The threads of a warp.
pub(crate) const LANES: usize = 32;

/// One bit for each thread of a warp.
pub(crate) type Mask = u32;

/// The set bits, lowest first.
#[inline(always)]
pub(crate) fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}
