//! The types that cross between host and device, and the comparison of a Rust type with a C++ one.
//!
//! `model` describes a type of either language. `compare` holds the one set of rules, as `const fn`s:
//! the macros run them in the compiler, and `Kernel::launch` runs them on its arguments.

#![allow(missing_docs, reason = "the macros' support is public but hidden")]

mod addr;
mod compare;
mod fields;
mod message;
mod model;
mod scalars;
mod signature;
mod support;
pub mod vector;

pub use signature::Signature;

use model::{Shape, Type, TypeRef};

/// A type that a kernel can take by value or through a pointer.
///
/// Derive it for a `#[repr(C)]` struct or union, a `#[repr(transparent)]` wrapper, or an enum with an
/// integer `repr`. An `unsafe impl` with an empty body also works, and is compared by size alone.
///
/// ```
/// use cuda_embed_runtime::{DeviceAddr, DeviceType, vector::float3};
///
/// // struct Body { float3 position; float mass; Body* parent; };
/// #[derive(Clone, Copy, DeviceType)]
/// #[repr(C)]
/// struct Body {
///     position: float3,
///     mass: f32,
///     parent: DeviceAddr<Body>,
/// }
/// ```
///
/// # Safety
///
/// The type is plain data with a defined layout: it owns nothing and refers to no host memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type that a kernel can take",
    label = "not a `DeviceType`",
    note = "put `#[derive(DeviceType)]` on a `#[repr(C)]` struct, or on an enum with an integer `repr`",
    note = "a device pointer is `&[T]` or `&mut [T]` in a declaration, and `DeviceAddr<T>` in a struct",
    note = "`half` and `float8` types need the `f16` and `f8` features of cuda-embed-runtime"
)]
pub unsafe trait DeviceType: Sized {
    #[doc(hidden)]
    const TYPE: TypeRef =
        TypeRef::new(&const { Type::of::<Self>("an opaque type", Shape::Opaque) });
}

/// A [`DeviceType`] that is safe to read back from the device, whatever a kernel left there.
///
/// `#[derive(DeviceType)]` implements it where every field does. `bool` and enums do not.
///
/// # Safety
///
/// Every bit pattern of the type's size is a value of it.
#[diagnostic::on_unimplemented(
    message = "the device could hold bytes that are not a valid `{Self}`",
    note = "`bool` and enums have invalid bit patterns: read an integer in their place"
)]
pub unsafe trait AnyBits: DeviceType {}

/// What the crate's root exports.
pub(crate) mod public {
    pub use cuda_embed_macros::{DeviceType, bind, cuda_global, cuda_kernel, embed};

    pub use super::addr::DeviceAddr;
    pub use super::{AnyBits, DeviceType, vector};
}

/// What the macros' output names.
pub(crate) mod private {
    pub use super::Signature;
    pub use super::compare::{Passed, mismatch};
    pub use super::message::{Message, refuse};
    pub use super::model::{Field, Shape, Sign, Type, TypeRef, Variant};
    pub use super::signature::Param;
    pub use super::support::{HasZero, same_manifest, sized, transparent};

    #[cfg(feature = "f8")]
    pub use float8::{F8E4M3, F8E5M2};
    #[cfg(feature = "f16")]
    pub use half::{bf16, f16};
}
