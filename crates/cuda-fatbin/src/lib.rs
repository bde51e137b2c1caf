//! Reads CUDA fatbins, cubins and PTX, and says which GPUs they run on. It needs no toolkit and no
//! GPU, borrows its input, and decompresses only what is asked for.
//!
//! ```
//! # #[cfg(all(feature = "host", feature = "images"))] {
//! use cuda_fatbin::{Binary, Decoder, select};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/host-13.0.so");
//! let bytes = std::fs::read(path)?;
//! let binary = Binary::parse(&bytes)?;
//! let mut decoder = Decoder::new();
//! for module in binary.modules() {
//!     let entry = select(module.entries(), "h100".parse()?, None)?;
//!     assert!(entry.needs_jit());
//!     for kernel in decoder.kernels(entry)?.unwrap_or_default() {
//!         println!("{} from {}", kernel.name(), entry.target());
//!     }
//! }
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use | Feature |
//! |---|---|---|
//! | find the device code in any file | `Binary`, `Module` | `host` |
//! | read the headers of one image | [`Image`], [`Fatbin`], [`Entry`] | |
//! | list the kernels of a cubin | [`Cubin`], [`Kernel`], [`Variable`] | |
//! | decompress an entry, or list its kernels | `Decoder` | `images` |
//! | list the kernels of PTX text | [`Ptx`] | |
//! | get a kernel's C++ name | `Kernel::demangled` | `demangle` |
//! | predict what runs where | [`select`], [`Gpu`], [`Target`], [`Version`] | |
//!
//! Those three features are on by default. With none, the crate has no dependencies. The feature
//! `libzstd` decompresses several times as fast, and needs a C compiler for the target.
//!
//! Any bytes are safe to pass in: bad input gives an [`Error`] with its offset, and input past the
//! [`limits`] is refused from its headers.

#![forbid(unsafe_code)]

mod attached;
mod compat;
mod cubin;
#[cfg(feature = "images")]
mod decode;
#[cfg(feature = "demangle")]
mod demangle;
mod entry;
mod error;
mod fatbin;
mod gpu;
#[cfg(feature = "host")]
mod host;
mod image;
mod kernel;
pub mod limits;
#[doc(hidden)]
pub mod occupancy;
mod ptx;
mod span;
mod target;
mod version;
#[cfg(feature = "images")]
mod zstd;

#[doc(hidden)]
pub use attached::{attach_ptx, attached_ptx};
pub use compat::{Refusal, Requirement, select};
pub use cubin::Cubin;
#[doc(hidden)]
pub use cubin::Part;
#[cfg(feature = "images")]
pub use decode::Decoder;
#[cfg(feature = "demangle")]
pub use demangle::{cpp_name, cpp_signature, without_static_prefix};
pub use entry::{Compression, Entry, EntryKind};
pub use error::{Error, ErrorKind};
pub use fatbin::{Fatbin, join};
pub use gpu::{Gpu, ParseGpuError};
#[cfg(feature = "host")]
pub use host::{Binary, Format, Module, Origin};
pub use image::{Image, ImageKind};
pub use kernel::{Kernel, Param, Space, Spills, Variable};
pub use ptx::Ptx;
pub use target::{Arch, ParseTargetError, Target, Variant};
pub use version::{ParseVersionError, Version};
