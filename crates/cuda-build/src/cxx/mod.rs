//! Pure functions of preprocessed C++, and of the C that cicc lowers it to. Nothing here runs a step.
//!
//! `markers` reads and rewrites line markers. `kernel_bodies` makes the text of a shard. `program`
//! fingerprints the device code of a source, from `lowered` and `outline`.

pub(crate) mod c_functions;
pub(crate) mod call_notes;
mod cost;
pub(crate) mod declarations;
mod functions;
pub(crate) mod host_functions;
pub(crate) mod inlining;
pub(crate) mod kernel_bodies;
pub(crate) mod literals;
pub(crate) mod lowered;
pub(crate) mod markers;
mod normal_form;
pub(crate) mod outline;
pub(crate) mod program;
pub(crate) mod tokens;
