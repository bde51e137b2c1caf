//! A member of a packed struct whose own type is over-aligned.

use std::fmt;

#[cfg(feature = "cudarc")]
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::model::{Shape, Type, TypeRef};
use crate::{AnyBits, DeviceType, ExternType};

/// A `T` at any offset.
///
/// Rust allows no `repr(align)` on or inside a `repr(packed)` struct, as C++ does. Write such a
/// struct without `packed`, and wrap the members that it moves.
///
/// ```
/// use cuda_embed_types::{Unaligned, vector::float4};
///
/// // struct __attribute__((packed)) Tagged { char tag; float4 value; };
/// #[repr(C)]
/// struct Tagged {
///     tag: u8,
///     value: Unaligned<float4>,
/// }
/// assert_eq!(size_of::<Tagged>(), 17);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub struct Unaligned<T>(pub T);

impl<T: Copy + fmt::Debug> fmt::Debug for Unaligned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        { self.0 }.fmt(f)
    }
}

// SAFETY: it has the bytes of a `T` and no others.
unsafe impl<T: DeviceType> DeviceType for Unaligned<T> {
    const TYPE: TypeRef = TypeRef::new(&const { Type::of::<Self>("", Shape::Unaligned(T::TYPE)) });
}
// SAFETY: as above.
unsafe impl<T: AnyBits> AnyBits for Unaligned<T> {}
#[cfg(feature = "cudarc")]
// SAFETY: as above.
unsafe impl<T: DeviceRepr> DeviceRepr for Unaligned<T> {}
#[cfg(feature = "cudarc")]
// SAFETY: as above.
unsafe impl<T: ValidAsZeroBits> ValidAsZeroBits for Unaligned<T> {}

impl<T: ExternType> ExternType for Unaligned<T> {
    const DESCRIPTION: TypeRef =
        TypeRef::new(&const { Type::of::<Self>("", Shape::Unaligned(T::DESCRIPTION)) });
}
