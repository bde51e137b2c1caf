//! Embeds CUDA kernels that `cuda-build` compiled, and launches them through checked functions.
//!
//! ```ignore
//! use cuda_embed_runtime::{Launch, cuda_kernel};
//!
//! cuda_embed_runtime::embed!();
//!
//! #[cuda_kernel]
//! unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let stream = cuda_embed_runtime::context(0)?.default_stream();
//!     let x = stream.clone_htod(&[1.0f32; 1000])?;
//!     let mut y = stream.alloc_zeros::<f32>(1000)?;
//!     unsafe { saxpy(&stream, Launch::for_elements(1000), 1000, 2.0, &x, &mut y)? };
//!     Ok(())
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Open a GPU | [`context`], [`device_count`]. Contexts, streams and buffers are [`cudarc`]'s. |
//! | Shape a launch | [`Launch`] |
//! | Pass memory | [`Buffer`], [`BufferMut`], [`Null`], [`DeviceAddr`], [`TextureObject`] |
//! | Copy to and from a variable | [`Global`] |
//! | Choose a kernel at run time | [`Module::kernel`], [`Kernel`], [`args!`], [`ArgList`] |
//! | Load other code | [`Module::from_bytes`], [`Module::from_file`], [`Linker`] |
//! | Record a graph | [`capture`] |
//! | Time a launch | [`Timer`] |
//! | Skip a test where there is no GPU | [`testing::gpu`] |
//! | Fall back to the CPU | [`Error::kind`] |
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `detect-cuda` (default) | Gives cudarc a CUDA version when nothing else in the build names one. |
//! | `f16`, `f8` | cudarc's features of those names, and their types as kernel parameters. |
//! | `num-complex` | `Complex<f32>` and `Complex<f64>` as kernel parameters. |
//! | `read-images` | Lists the kernels of ready-made images, and checks their arguments' sizes. |

// A module uses only those after it in this list: `dynamic`, `global`, `linker`, `testing` and
// `timing`; `launch`; `kernel`; `module`; `entry`, `buffer` and `texture`; `capture` and `context`;
// `driver`; `error` and `types`.
mod buffer;
mod capture;
mod context;
mod driver;
mod dynamic;
mod entry;
mod error;
mod global;
mod kernel;
mod launch;
mod linker;
mod module;
pub mod testing;
mod texture;
mod timing;
mod types;

pub use buffer::{Buffer, BufferArg, BufferMut, Null, OptionalBuffer, OptionalBufferMut};
pub use capture::capture;
pub use context::{context, device_count};
pub use cuda_embed_types::{LibraryCode, cuda_library};
pub use cuda_fatbin::Target;
pub use cudarc;
pub use dynamic::{ArgList, Args};
pub use entry::Attributes;
pub use error::{Error, ErrorKind};
pub use global::{Global, GlobalView, GlobalViewMut};
pub use kernel::Kernel;
pub use launch::{Count, Dims, Launch, Occupancy};
pub use linker::Linker;
pub use module::Module;
pub use texture::{SurfaceObject, TextureObject};
pub use timing::{Timer, Timing};
pub use types::public::*;

#[doc(hidden)]
pub mod __private {
    pub use crate::buffer::{Buffer, BufferMut, Null, OptionalBuffer, OptionalBufferMut};
    pub use crate::dynamic::{IntoArgument, args};
    pub use crate::entry::{GlobalEntry, KernelTable};
    pub use crate::global::{Variable, global};
    pub use crate::launch::{Arg, launch};
    pub use crate::module::{
        Aligned, Included, absent_module, embedded_module, image_module, sharded_module,
    };
    pub use crate::types::private::*;
}
