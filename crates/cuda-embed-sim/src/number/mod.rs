//! Floating-point formats and rounding, as the PTX manual defines them.

mod environment;
mod format;
mod real;

pub(crate) use environment::with_default_rounding;
pub(crate) use format::{Format, Rounding};
pub(crate) use real::{Bf16, F16, Real, integer_to_odd};
