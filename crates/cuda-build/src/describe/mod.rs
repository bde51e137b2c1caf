//! Types and constants, from what a compiler wrote.
//!
//! `device` reads a debug compile's PTX, and `host` an object file. Both find DWARF there: `dwarf`
//! decodes its entries, and `types` interprets them. `merge` joins the results of several compiles.
//! `signatures` describes a host function, with `classes` and `footprints` for how its values are passed.
//! `probe` does so where the host compiler wrote no DWARF.
//! `layouts` finds the structs whose code may differ from their DWARF. `questions` and `answers` get the constants and
//! types that a build script asks for.

mod answers;
mod classes;
mod defaults;
mod device;
mod dwarf;
mod footprints;
mod host;
#[cfg(all(test, target_os = "linux"))]
mod host_tests;
mod instances;
mod layouts;
mod merge;
mod names;
mod probe;
#[cfg(all(test, target_os = "linux"))]
mod probe_tests;
mod questions;
mod sections;
mod signatures;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use answers::{Reply, agree};
pub(crate) use device::{Description, Subject, read};
pub(crate) use host::{convention_of, host_debug_flags, notes_assembly, read_host};
pub(crate) use instances::instantiation;
pub(crate) use layouts::OVERLAY_ATTRIBUTE;
pub(crate) use merge::{Part, merge, merge_host};
pub(crate) use probe::{Probe, lacks_types};
pub(crate) use questions::{HELPERS, ask, question_file};
