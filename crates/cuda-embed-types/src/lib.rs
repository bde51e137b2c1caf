//! Checks Rust's declarations against the CUDA C++ that `cuda-build` compiled.
//!
//! A crate that only calls host functions needs nothing else at run time, not even cudarc:
//!
//! ```ignore
//! #[cuda_embed_types::cuda_extern]
//! unsafe extern "C" {
//!     pub fn launch_scale(y: *mut f32, a: f32, n: u32, stream: *mut c_void) -> c_int;
//! }
//! ```
//!
//! A crate that launches kernels from Rust uses `cuda-embed-runtime`, which has all of this too.
//!
//! | Feature | Describes |
//! |---|---|
//! | `f16` | `half::f16` and `half::bf16` |
//! | `f8` | `float8::F8E4M3` and `float8::F8E5M2` |
//! | `num-complex` | `Complex<f32>` and `Complex<f64>` |

// `model` describes a type of either language, and `compare` holds the rules as `const fn`s. The
// macros run them in the compiler, and the runtime's `Kernel::launch` runs them on its arguments.
// `call` has the calling conventions.
mod addr;
mod call;
mod compare;
#[cfg(feature = "num-complex")]
mod complex;
mod library_code;
mod model;
mod probe;
mod scalars;
mod traits;
mod unaligned;
pub mod vector;

pub use addr::DeviceAddr;
#[doc(inline)]
pub use cuda_embed_macros::{
    StandaloneExternType as ExternType, standalone_bind as bind,
    standalone_cuda_extern as cuda_extern,
};
pub use library_code::LibraryCode;
pub use traits::{AnyBits, DeviceType, ExternType};
pub use unaligned::Unaligned;

/// What the macros' output and the runtime use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::__describe as describe;
    pub use crate::call::{Call, Convention, Footprint, Form, Given, Slot, carrier};
    pub use crate::compare::{
        Differences, Hosted, Message, Passed, equal, expect, host_mismatch, mismatch, refuse,
    };
    pub use crate::model::{Field, Shape, Sign, Type, TypeRef, Variant, sized, transparent};
    pub use crate::probe::{Probe, Undescribed, first_known};
    pub use crate::scalars::TensorMap;
    // The root's `ExternType` is also a derive that names this crate, which the runtime must not export.
    pub use crate::traits::ExternType as ExternTrait;

    #[cfg(feature = "f8")]
    pub use float8::{F8E4M3, F8E5M2};
    #[cfg(feature = "f16")]
    pub use half::{bf16, f16};
}
