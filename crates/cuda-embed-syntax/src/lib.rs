//! Parses `#[cuda_kernel]`. The build script reads inline kernels with it, and the macro reads every
//! declaration, so the two always agree.
//!
//! An internal part of cuda-embed: depend on `cuda-build` and `cuda-embed-runtime` instead.

#![allow(missing_docs, reason = "most names say all there is to say")]

mod declaration;
mod options;
mod tokens;

pub use declaration::{Declaration, Kind, Param};
pub use options::{Options, Spelling};
pub use tokens::{bare, bracketed_list, mentions};
