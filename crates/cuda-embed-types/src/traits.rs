//! The traits through which Rust types describe themselves.

use crate::model::{Shape, Type, TypeRef};

/// A type that a kernel can take by value or through a pointer.
///
/// Derive it for a `#[repr(C)]` struct or union, a `#[repr(transparent)]` wrapper, or an enum with an
/// integer `repr`. An `unsafe impl` with an empty body also works, and is compared by size alone.
///
/// ```ignore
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

/// A type that a host function takes, and that `#[cuda_extern]` compares field by field.
///
/// Derive it for a `#[repr(C)]` struct or union, a `#[repr(transparent)]` wrapper, or an enum with an
/// integer `repr`. Unlike a [`DeviceType`] it may hold raw pointers, references and function pointers.
/// A `DeviceType` needs no second derive.
///
/// ```
/// use cuda_embed_types::ExternType;
///
/// // struct Batch { const float* rows; unsigned count; };
/// #[derive(ExternType)]
/// #[repr(C)]
/// struct Batch {
///     rows: *const f32,
///     count: u32,
/// }
/// ```
pub trait ExternType {
    #[doc(hidden)]
    const DESCRIPTION: TypeRef;
}
