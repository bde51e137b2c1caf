//! CUDA's vector types, with the names and alignments of `vector_types.h`.
//!
//! `half2` and `bfloat162` need the `f16` feature.
//!
//! ```
//! use cuda_embed_types::vector::float4;
//!
//! let position = float4::from([1.0, 2.0, 3.0, 0.0]);
//! assert_eq!((position.y, align_of::<float4>()), (2.0, 16));
//! ```

#![allow(non_camel_case_types)]

use std::mem::offset_of;

#[cfg(feature = "cudarc")]
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::model::{Field, Shape, Type, TypeRef};
use crate::{AnyBits, DeviceType};

macro_rules! vector {
    ($name:ident: [$element:ty; $len:literal], align $align:literal, $($field:ident)*) => {
        #[doc = concat!("Has `", stringify!($element), "` components, and is aligned to ", $align, ".")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name {
            $(#[allow(missing_docs)] pub $field: $element,)*
        }

        impl From<[$element; $len]> for $name {
            #[inline]
            fn from([$($field),*]: [$element; $len]) -> Self {
                Self { $($field),* }
            }
        }

        // SAFETY: a `repr(C)` struct of numbers.
        unsafe impl DeviceType for $name {
            const TYPE: TypeRef = TypeRef::new(&Type::of::<Self>(
                stringify!($name),
                Shape::Struct(&[$(Field {
                    name: stringify!($field),
                    offset: offset_of!(Self, $field),
                    ty: <$element>::TYPE,
                }),*]),
            ));
        }
        // SAFETY: as above.
        unsafe impl AnyBits for $name {}
        #[cfg(feature = "cudarc")]
        // SAFETY: as above.
        unsafe impl DeviceRepr for $name {}
        #[cfg(feature = "cudarc")]
        // SAFETY: as above.
        unsafe impl ValidAsZeroBits for $name {}
    };
}

macro_rules! family {
    ($element:ty: $v1:ident $a1:literal, $v2:ident $a2:literal, $v3:ident, $v4:ident $a4:literal) => {
        vector!($v1: [$element; 1], align $a1, x);
        vector!($v2: [$element; 2], align $a2, x y);
        vector!($v3: [$element; 3], align $a1, x y z);
        vector!($v4: [$element; 4], align $a4, x y z w);
    };
}

family!(i8: char1 1, char2 2, char3, char4 4);
family!(u8: uchar1 1, uchar2 2, uchar3, uchar4 4);
family!(i16: short1 2, short2 4, short3, short4 8);
family!(u16: ushort1 2, ushort2 4, ushort3, ushort4 8);
family!(i32: int1 4, int2 8, int3, int4 16);
family!(u32: uint1 4, uint2 8, uint3, uint4 16);
family!(i64: longlong1 8, longlong2 16, longlong3, longlong4 16);
family!(u64: ulonglong1 8, ulonglong2 16, ulonglong3, ulonglong4 16);
family!(f32: float1 4, float2 8, float3, float4 16);
family!(f64: double1 8, double2 16, double3, double4 16);
vector!(dim3: [u32; 3], align 4, x y z);

#[cfg(feature = "f16")]
vector!(half2: [half::f16; 2], align 4, x y);
#[cfg(feature = "f16")]
vector!(bfloat162: [half::bf16; 2], align 4, x y);
