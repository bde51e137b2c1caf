//! The rows of a module's tables: one for each kernel and each variable.

mod attributes;
mod global;
mod kernel;
mod on_gpu;
mod table;

pub use attributes::Attributes;
pub use global::GlobalEntry;
pub(crate) use kernel::{KernelEntry, Params, TypeKey};
pub(crate) use on_gpu::{DEFAULT_BLOCK, OnGpu, OptIn};
pub use table::KernelTable;
