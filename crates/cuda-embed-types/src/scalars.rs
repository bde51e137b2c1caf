//! `DeviceType` for the types of `core`, `half`, `float8` and cudarc.

use std::ffi::c_void;
use std::marker::PhantomData;

#[cfg(feature = "cudarc")]
use cudarc::driver::sys::CUtensorMap;

use crate::model::{Shape, Sign, Type, TypeRef};
use crate::{AnyBits, DeviceType, ExternType};

macro_rules! any_bits {
    ($shape:expr => $($ty:ident)*) => {$(
        // SAFETY: a number, or an array of them.
        unsafe impl DeviceType for $ty {
            const TYPE: TypeRef = TypeRef::new(&Type::of::<Self>(stringify!($ty), $shape));
        }
        // SAFETY: as above.
        unsafe impl AnyBits for $ty {}
    )*};
}

any_bits!(Shape::Int(Sign::Signed) => i8 i16 i32 i64 i128 isize);
any_bits!(Shape::Int(Sign::Unsigned) => u8 u16 u32 u64 u128 usize);
any_bits!(Shape::Float => f32 f64);
#[cfg(feature = "cudarc")]
any_bits!(Shape::TensorMap => CUtensorMap);
any_bits!(Shape::TensorMap => TensorMap);

/// What `bind!` writes for a `CUtensorMap` where there is no cudarc.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct TensorMap(pub [u64; 16]);

impl ExternType for () {
    const DESCRIPTION: TypeRef = TypeRef::new(&Type::of::<Self>("()", Shape::Void));
}

#[cfg(feature = "f16")]
const _: () = {
    use half::{bf16, f16};
    any_bits!(Shape::Float => f16 bf16);
};

#[cfg(feature = "f8")]
const _: () = {
    use float8::{F8E4M3, F8E5M2};
    any_bits!(Shape::Float => F8E4M3 F8E5M2);
};

// SAFETY: one byte, 0 or 1, in both languages.
unsafe impl DeviceType for bool {
    const TYPE: TypeRef = TypeRef::new(&Type::of::<Self>("bool", Shape::Bool));
}

// SAFETY: it only stands behind a pointer.
unsafe impl DeviceType for c_void {
    const TYPE: TypeRef = TypeRef::new(&Type::of::<Self>("c_void", Shape::Void));
}

// SAFETY: it has no bytes.
unsafe impl<T: ?Sized> DeviceType for PhantomData<T> {
    const TYPE: TypeRef = TypeRef::new(&Type::of::<()>("PhantomData", Shape::Struct(&[])));
}
// SAFETY: as above.
unsafe impl<T: ?Sized> AnyBits for PhantomData<T> {}

// SAFETY: an array holds its elements and nothing else.
unsafe impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    const TYPE: TypeRef =
        TypeRef::new(&const { Type::of::<Self>("", Shape::Array { of: T::TYPE, len: N }) });
}
// SAFETY: as above.
unsafe impl<T: AnyBits, const N: usize> AnyBits for [T; N] {}
