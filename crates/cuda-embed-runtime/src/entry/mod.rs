//! The rows of a module's tables: one for each kernel and each variable.

mod attributes;
mod global;
mod kernel;
mod on_gpu;

pub use attributes::Attributes;
pub use global::GlobalEntry;
pub use kernel::KernelEntry;
pub(crate) use kernel::{Params, TypeKey};
pub(crate) use on_gpu::{DEFAULT_BLOCK, OnGpu, OptIn};
