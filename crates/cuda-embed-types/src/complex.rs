//! `num_complex::Complex`, which stands for `cuComplex`, `float2` and `cuda::std::complex`.

use num_complex::Complex;

use crate::model::{Shape, Type, TypeRef};
use crate::vector::{double2, float2};
use crate::{AnyBits, DeviceType};

macro_rules! complex {
    ($part:ty, $vector:ident, $name:literal) => {
        // SAFETY: it is a `repr(C)` struct of two numbers.
        unsafe impl DeviceType for Complex<$part> {
            const TYPE: TypeRef =
                TypeRef::new(&Type::of::<Self>($name, Shape::Complex(<$part>::TYPE)));
        }
        // SAFETY: as above.
        unsafe impl AnyBits for Complex<$part> {}

        impl From<Complex<$part>> for $vector {
            fn from(Complex { re, im }: Complex<$part>) -> Self {
                Self { x: re, y: im }
            }
        }

        impl From<$vector> for Complex<$part> {
            fn from($vector { x, y }: $vector) -> Self {
                Self { re: x, im: y }
            }
        }
    };
}

complex!(f32, float2, "Complex<f32>");
complex!(f64, double2, "Complex<f64>");
