//! Correctly rounded arithmetic in each floating-point type.
//!
//! A narrow type computes in `f64`. Its products are exact there, and a sum is rounded to odd, so
//! the second rounding gives what a single one would.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::{Format, Rounding};

pub(crate) trait Real: Copy {
    const BITS: u32;
    const EXPONENT_MASK: u64;
    const SIGN: u64 = 1 << (Self::BITS - 1);

    fn raw(self) -> u64;
    fn from_raw(bits: u64) -> Self;
    fn widen(self) -> f64;
    fn narrow(value: f64, rounding: Rounding) -> Self;

    /// Turns a subnormal value into a zero of its sign, if `flushes`.
    #[inline(always)]
    fn flush(self, flushes: bool) -> Self {
        let is_tiny = self.raw() & Self::EXPONENT_MASK == 0;
        if flushes & is_tiny { Self::from_raw(self.raw() & Self::SIGN) } else { self }
    }

    #[inline(always)]
    fn add(self, other: Self, rounding: Rounding) -> Self {
        Self::narrow(sum_to_odd(self.widen(), other.widen(), rounding), rounding)
    }

    #[inline(always)]
    fn mul(self, other: Self, rounding: Rounding) -> Self {
        Self::narrow(self.widen() * other.widen(), rounding)
    }

    #[inline(always)]
    fn fma(self, factor: Self, term: Self, rounding: Rounding) -> Self {
        Self::narrow(sum_to_odd(self.widen() * factor.widen(), term.widen(), rounding), rounding)
    }

    #[inline(always)]
    fn div(self, other: Self, rounding: Rounding) -> Self {
        Self::narrow(self.widen() / other.widen(), rounding)
    }

    #[inline(always)]
    fn sqrt(self, rounding: Rounding) -> Self {
        Self::narrow(self.widen().sqrt(), rounding)
    }
}

/// The sum with its last bit set if it is inexact. `rounding` only decides the sign of a zero.
#[inline(always)]
fn sum_to_odd(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    let b_in_sum = sum - a;
    let error = (a - (sum - b_in_sum)) + (b - b_in_sum);
    let is_inexact = error.abs() > 0.0;
    let is_too_far = is_inexact & (error.is_sign_negative() != sum.is_sign_negative());
    f64::from_bits((sum.to_bits() - u64::from(is_too_far)) | u64::from(is_inexact))
}

/// `value` with its last bit set if it is inexact, so that a narrower type can round it again.
pub(crate) fn integer_to_odd(value: i128) -> f64 {
    let (high, low) = ((value >> 32) as i64 as f64, f64::from(value as u32));
    sum_to_odd(high * 4_294_967_296.0, low, Rounding::Nearest)
}

macro_rules! half_type {
    ($name:ident, $format:expr, $exponent_mask:literal) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name(u16);

        impl Real for $name {
            const BITS: u32 = 16;
            const EXPONENT_MASK: u64 = $exponent_mask;

            #[inline(always)]
            fn raw(self) -> u64 {
                self.0.into()
            }

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self(bits as u16)
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                $format.widen(self.raw())
            }

            #[inline(always)]
            fn narrow(value: f64, rounding: Rounding) -> Self {
                Self::from_raw($format.narrow(value, rounding, false))
            }
        }
    };
}

half_type!(F16, Format::F16, 0x7c00);
half_type!(Bf16, Format::BF16, 0x7f80);

/// A GPU gives this one NaN, where CPUs differ.
#[inline(always)]
fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(0x7fff_ffff) } else { value }
}

impl Real for f32 {
    const BITS: u32 = 32;
    const EXPONENT_MASK: u64 = 0x7f80_0000;

    #[inline(always)]
    fn raw(self) -> u64 {
        self.to_bits().into()
    }

    #[inline(always)]
    fn from_raw(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn narrow(value: f64, rounding: Rounding) -> Self {
        match rounding {
            Rounding::Nearest => canonical(value as f32),
            _ => Self::from_raw(Format::F32.narrow(value, rounding, false)),
        }
    }

    #[inline(always)]
    fn add(self, other: Self, rounding: Rounding) -> Self {
        match rounding {
            Rounding::Nearest => canonical(self + other),
            _ => Real::fma(self, 1.0, other, rounding),
        }
    }

    #[inline(always)]
    fn fma(self, factor: Self, term: Self, rounding: Rounding) -> Self {
        if rounding == Rounding::Nearest {
            return canonical(self.mul_add(factor, term));
        }
        Self::narrow(sum_to_odd(self.widen() * factor.widen(), term.widen(), rounding), rounding)
    }
}

/// `nearest` is the result in the usual mode, and `directed` computes it in software in any other.
#[inline(always)]
fn in_mode<const N: usize>(
    operands: [f64; N],
    rounding: Rounding,
    nearest: f64,
    directed: fn([Double; N], Round) -> rustc_apfloat::StatusAnd<Double>,
) -> f64 {
    let round = match rounding {
        Rounding::Nearest | Rounding::NearestAway => return nearest,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    };
    let operands = operands.map(|value| Double::from_bits(value.to_bits().into()));
    f64::from_bits(directed(operands, round).value.to_bits() as u64)
}

impl Real for f64 {
    const BITS: u32 = 64;
    const EXPONENT_MASK: u64 = 0x7ff << 52;

    #[inline(always)]
    fn raw(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_raw(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }

    #[inline(always)]
    fn narrow(value: f64, _: Rounding) -> Self {
        value
    }

    #[inline(always)]
    fn add(self, other: Self, rounding: Rounding) -> Self {
        in_mode([self, other], rounding, self + other, |[a, b], round| a.add_r(b, round))
    }

    #[inline(always)]
    fn mul(self, other: Self, rounding: Rounding) -> Self {
        in_mode([self, other], rounding, self * other, |[a, b], round| a.mul_r(b, round))
    }

    #[inline(always)]
    fn fma(self, factor: Self, term: Self, rounding: Rounding) -> Self {
        let nearest = self.mul_add(factor, term);
        in_mode([self, factor, term], rounding, nearest, |[a, b, c], to| a.mul_add_r(b, c, to))
    }

    #[inline(always)]
    fn div(self, other: Self, rounding: Rounding) -> Self {
        in_mode([self, other], rounding, self / other, |[a, b], round| a.div_r(b, round))
    }

    #[inline(always)]
    fn sqrt(self, rounding: Rounding) -> Self {
        let root = f64::sqrt(self);
        // Scaling keeps the remainder of a tiny value from underflowing.
        let scale = if self < 1.0 { Self::from_bits((1023 + 200) << 52) } else { 1.0 };
        let excess = (root * scale).mul_add(root * scale, -self * scale * scale);
        match rounding {
            Rounding::Zero | Rounding::Down if excess > 0.0 => root.next_down(),
            Rounding::Up if excess < 0.0 => root.next_up(),
            _ => root,
        }
    }
}
