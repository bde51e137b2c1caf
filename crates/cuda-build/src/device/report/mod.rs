//! Turns the tools' output into messages for people.

mod cures;
mod diagnostics;
mod failure;

pub(super) use cures::needs_device_runtime;
pub(super) use diagnostics::readable;
pub(crate) use diagnostics::without_repeats;
pub(super) use failure::explain;
