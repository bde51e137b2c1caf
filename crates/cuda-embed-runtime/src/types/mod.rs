//! The types that cross between host and device. Most come from `cuda-embed-types`.

#![allow(missing_docs, reason = "the macros' support is public but hidden")]

mod signature;
mod support;

pub use signature::Signature;

/// What the crate's root exports.
pub(crate) mod public {
    pub use cuda_embed_macros::{
        DeviceType, ExternType, bind, cuda_extern, cuda_global, cuda_kernel, embed,
    };
    #[doc(inline)]
    pub use cuda_embed_types::__private::ExternTrait as ExternType;
    #[doc(inline)]
    pub use cuda_embed_types::{AnyBits, DeviceAddr, DeviceType, Unaligned, vector};
}

/// What the macros' output names.
pub(crate) mod private {
    pub use cuda_embed_types::__private::*;

    pub use super::signature::Param;
    pub use super::support::{HasZero, has_zero, same_manifest};
}
