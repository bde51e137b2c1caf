//! The types that declarations and instructions name.

macro_rules! types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Type {
            $($variant,)*
        }

        impl Type {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" 1,
    B1 "b1" 1, B8 "b8" 8, B16 "b16" 16, B32 "b32" 32, B64 "b64" 64, B128 "b128" 128,
    U4 "u4" 4, U8 "u8" 8, U16 "u16" 16, U32 "u32" 32, U64 "u64" 64, U16x2 "u16x2" 32,
    S4 "s4" 4, S8 "s8" 8, S16 "s16" 16, S32 "s32" 32, S64 "s64" 64, S16x2 "s16x2" 32,
    U2 "u2" 2, S2 "s2" 2,
    F16 "f16" 16, Bf16 "bf16" 16, Tf32 "tf32" 32, F32 "f32" 32, F64 "f64" 64,
    F16x2 "f16x2" 32, Bf16x2 "bf16x2" 32, F32x2 "f32x2" 64,
    E4m3 "e4m3" 8, E5m2 "e5m2" 8, E4m3x2 "e4m3x2" 16, E5m2x2 "e5m2x2" 16,
    E2m3x2 "e2m3x2" 16, E3m2x2 "e3m2x2" 16, E2m1x2 "e2m1x2" 8,
}

impl Type {
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        use Type::*;
        matches!(self, S2 | S4 | S8 | S16 | S32 | S64 | S16x2)
    }

    pub fn is_integer(self) -> bool {
        use Type::*;
        matches!(self, U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64)
    }

    pub fn extension(self) -> Extension {
        let kept = u64::MAX >> 64_u32.saturating_sub(self.bits());
        Extension { kept, sign: if self.is_signed() { kept / 2 + 1 } else { 0 } }
    }

    pub fn extend(self, bits: u64) -> u64 {
        self.extension().apply(bits)
    }

    pub fn integer(self, bits: u64) -> i128 {
        self.extension().integer(bits)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let half = 1_i128 << (self.bits().min(64) - 1);
        if self.is_signed() { (-half, half - 1) } else { (0, 2 * half - 1) }
    }
}

/// How an integer type's value is taken from the low bits of a register.
#[derive(Clone, Copy)]
pub(crate) struct Extension {
    kept: u64,
    /// The sign bit, or 0.
    sign: u64,
}

impl Extension {
    /// Extends the value to 64 bits, by its sign or with zeros.
    #[inline(always)]
    pub fn apply(self, bits: u64) -> u64 {
        (bits & self.kept ^ self.sign).wrapping_sub(self.sign)
    }

    /// The number that the low bits stand for.
    #[inline(always)]
    pub fn integer(self, bits: u64) -> i128 {
        i128::from(bits & self.kept ^ self.sign) - i128::from(self.sign)
    }
}
