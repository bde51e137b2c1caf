//! Conversions between `f64` and every narrower format.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    /// A tie goes to the even neighbour.
    Nearest,
    /// A tie goes away from zero.
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    /// Rounds to a whole number.
    #[inline(always)]
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u64,
    mantissa_bits: u64,
    /// The bits of the largest finite value.
    max_finite: u64,
    has_infinity: bool,
}

impl Format {
    pub const F32: Self = Self::ieee(8, 23);
    /// The format of `tf32`, whose bits a register holds shifted left by 13.
    pub const TF32: Self = Self::ieee(8, 10);
    pub const F16: Self = Self::ieee(5, 10);
    pub const BF16: Self = Self::ieee(8, 7);
    pub const E5M2: Self = Self::ieee(5, 2);
    pub const E4M3: Self = Self::finite(4, 3, 0x7e);
    pub const E3M2: Self = Self::finite(3, 2, 0x1f);
    pub const E2M3: Self = Self::finite(2, 3, 0x1f);
    pub const E2M1: Self = Self::finite(2, 1, 0x7);

    const fn ieee(exponent_bits: u64, mantissa_bits: u64) -> Self {
        let max_finite = (((1 << exponent_bits) - 1) << mantissa_bits) - 1;
        Self { exponent_bits, mantissa_bits, max_finite, has_infinity: true }
    }

    const fn finite(exponent_bits: u64, mantissa_bits: u64, max_finite: u64) -> Self {
        Self { exponent_bits, mantissa_bits, max_finite, has_infinity: false }
    }

    #[inline(always)]
    const fn sign_shift(self) -> u64 {
        self.exponent_bits + self.mantissa_bits
    }

    /// The exponent field that the least normal value has as an `f64`.
    #[inline(always)]
    const fn least_exponent(self) -> u64 {
        1025 - (1 << (self.exponent_bits - 1))
    }

    /// The value of the low bits, which is always exact.
    #[inline(always)]
    pub fn widen(self, bits: u64) -> f64 {
        let magnitude = bits & ((1 << self.sign_shift()) - 1);
        let scale = f64::from_bits((1022 + self.least_exponent()) << 52);
        let value = match magnitude {
            _ if magnitude <= self.max_finite => {
                f64::from_bits(magnitude << (52 - self.mantissa_bits)) * scale
            }
            _ if self.has_infinity && magnitude == self.max_finite + 1 => f64::INFINITY,
            _ => f64::NAN,
        };
        f64::from_bits(value.to_bits() | (bits >> self.sign_shift()) << 63)
    }

    /// Rounds `value`. With `saturates`, what is too large becomes the largest finite value. A NaN
    /// becomes all ones but for the sign, as on a GPU.
    #[inline(always)]
    pub fn narrow(self, value: f64, rounding: Rounding, saturates: bool) -> u64 {
        let (bits, is_negative) = (value.abs().to_bits(), value.is_sign_negative());
        let (exponent, least) = (bits >> 52, self.least_exponent());
        let mantissa = bits & ((1 << 52) - 1) | u64::from(exponent != 0) << 52;
        let shift = (52 - self.mantissa_bits + least.saturating_sub(exponent)).min(62);
        let (kept, half) = (mantissa >> shift, 1 << (shift - 1));
        // Adding this much carries into the kept bits exactly when the value rounds away from zero.
        let is_away = rounding == if is_negative { Rounding::Down } else { Rounding::Up };
        let is_even_tie = (rounding == Rounding::Nearest) & (kept & 1 == 0);
        let is_nearest = matches!(rounding, Rounding::Nearest | Rounding::NearestAway);
        let bias = if is_away {
            2 * half - 1
        } else {
            u64::from(is_nearest) * half - u64::from(is_even_tie)
        };
        let rounded = (mantissa + bias) >> shift;
        let magnitude = (exponent.saturating_sub(least) << self.mantissa_bits) + rounded;
        let overflows = !saturates && (bias != 0 || value.is_infinite());
        let magnitude = magnitude.min(self.max_finite + u64::from(overflows));
        match value.is_nan() {
            true => (1 << self.sign_shift()) - 1,
            false => u64::from(is_negative) << self.sign_shift() | magnitude,
        }
    }
}
