//! Turns the tools' output into messages for people.

mod diagnostics;
mod failure;

pub(crate) use diagnostics::readable;
pub(crate) use diagnostics::{Warnings, replace_numbers};
pub(crate) use failure::{explain, needs_device_runtime};
