//! Compiles a library: its host code here, and its kernels through the steps of `device`.
//!
//! `cuda_source` takes a `.cu` file to an object, with `fatbin` for its device side, and `object`
//! runs the host compiler. `device_link` adds the object of a linked library. `linkage` finds the
//! other libraries that the program will need.

mod cuda_source;
mod device_link;
mod fatbin;
mod library;
mod linkage;
mod object;

pub(crate) use library::{CompiledLibrary, compile_library};
pub(crate) use linkage::{NeededLibrary, needed_libraries};
