//! Compiles device code. A module is built here whole; a library uses the same steps for its kernels.
//!
//! A [`Compilation`] holds one product's settings and nvcc's answers about them. `preprocess` turns
//! each source into text, `steps` turns nvcc's commands into steps on that text, and `code`, `link`
//! and `types` chain those steps, as `questions` does for constants. `freshness` finds a finished product again.

mod arguments;
mod code;
mod compilation;
mod figures;
pub(crate) mod freshness;
mod incremental;
mod keep;
mod link;
mod module;
pub(crate) mod preprocess;
pub(crate) mod ptx;
mod purpose;
mod questions;
mod recipes;
pub(crate) mod report;
mod session;
mod sharing;
pub(crate) mod simulated;
mod steps;
mod targets;
mod types;

pub(crate) use arguments::{Mode, OBJECT};
pub(crate) use code::{Assembled, FrontEndOutput};
pub(crate) use compilation::Compilation;
pub(crate) use figures::KernelFigures;
pub(crate) use incremental::require_match;
pub(crate) use module::{CompiledModule, compile_module, targets_of};
pub(crate) use purpose::{Purpose, Stage};
pub(crate) use session::Session;
pub(crate) use steps::{MODULE_ID_FILE, image_file};
pub(crate) use targets::DEFAULT as DEFAULT_ARCHS;
