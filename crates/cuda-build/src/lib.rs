//! Compiles CUDA kernels in a build script, into fatbins for every NVIDIA generation that
//! [`cuda-embed-runtime`](https://docs.rs/cuda-embed-runtime) embeds and launches.
//!
//! ```no_run
//! // build.rs
//! use cuda_build::{Build, Module};
//!
//! Build::new().module(Module::new("math").file("kernels/saxpy.cu")).compile();
//! ```
//!
//! A [`Module`] is device code alone, which Rust launches. A [`Library`] also has host code, which
//! Rust calls. Neither needs CUDA to be installed for the program to start.
//! Results are cached for the user, across profiles and checkouts.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CUDA_EMBED_ARCHS` | Replaces the build's targets; `native` is this machine's GPUs |
//! | `CUDA_EMBED_DRAFT=1` | Compiles fastest, into slow code |
//! | `CUDA_EMBED_INCREMENTAL=1` | Assembles only the kernels that an edit reaches |
//! | `CUDA_EMBED_WHOLE_FILES=1` | Compiles each file in one piece, as nvcc does |
//! | `CUDA_EMBED_ONLY` | Patterns for the only kernels that get code |
//! | `CUDA_EMBED_CHECK_ONLY=1` | Needs no toolkit and builds no device code |
//! | `CUDA_EMBED_FROM_SOURCE=1` | Compiles what a prebuilt folder holds |
//! | `CUDA_EMBED_PACKS` | A folder or an address to use in place of every [`Build::prebuilt_url`] |
//! | `CUDA_EMBED_NVCC` | The compiler, or `off` |
//! | `CUDA_EMBED_FLAGS` | More nvcc flags |
//! | `CUDA_EMBED_JOBS` | A cap on compilers at once, below Cargo's |
//! | `CUDA_EMBED_CACHE` | The cache's folder, or `off` |
//! | `CUDA_EMBED_CACHE_SIZE` | Its cap, such as `10G` |
//! | `CUDA_EMBED_HEADERS_<NAME>` | A folder to use in place of that [`Headers::git`] |
//! | `CUDA_EMBED_WRAPPER` | A launcher such as `sccache` |
//! | `CUDA_EMBED_KEEP` | A folder for copies of the PTX, the cubins and the commands |

// Each folder uses only those before it in this list. docs/internals/architecture.md has a map.
mod base;

mod exec;

mod spec;

mod toolkit;

mod cxx;
mod describe;

mod product;

mod sources;

mod kernels;

mod library;
mod module;

mod output;

mod build;
mod doctor;

pub use base::error::{Error, ErrorKind};
pub use build::{Build, Built, Toolkit};
pub use cuda_fatbin::{Arch, Gpu, Target};
pub use spec::builders::{Budget, Compression, Cudart, Library, Module};
pub use spec::headers::Headers;

/// For `cargo cuda-embed`, which pins this crate's exact version. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::base::env::switch;
    pub use crate::build::PREBUILD_VARIABLE;
    pub use crate::doctor::{Finding, Verdict, examine};
    pub use crate::exec::{Store, Usage, parse_size};
    pub use crate::spec::headers::Checkouts;
    pub use crate::spec::mirror::FETCH_VARIABLE;
    pub use crate::toolkit::editor::{EditorToolkit, Preprocessing};
    pub use crate::toolkit::find::{INSTALLED_RELEASE, installed_dir, toolkit_programs};
}
