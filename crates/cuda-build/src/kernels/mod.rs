//! What modules and libraries share: the way from preprocessed text to images and types.

pub(crate) mod choosing;
pub(crate) mod compile;
pub(crate) mod constants;
mod layouts;
pub(crate) mod listings;
pub(crate) mod placement;
pub(crate) mod ptx;
pub(crate) mod shards;
mod sharing;
pub(crate) mod ship;
mod simulated;
mod threads;
pub(crate) mod types;
