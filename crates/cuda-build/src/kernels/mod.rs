//! What modules and libraries share: the way from preprocessed text to images and types.

pub(crate) mod compile;
pub(crate) mod constants;
mod layouts;
pub(crate) mod listings;
pub(crate) mod ptx;
pub(crate) mod sharing;
pub(crate) mod ship;
mod simulated;
pub(crate) mod types;
