//! A warp's registers. Each slot is a row with one value for each thread.
//!
//! The three classes have separate storage, so that threads in different places can use one slot
//! for different registers.

use crate::check::{LANES, Mask};
use crate::number::{Bf16, F16, Real};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Up to 32 bits. The bits above a narrow type mean nothing.
    Word,
    Double,
    Predicate,
}

/// A number of slots for each [`Class`].
pub(crate) type Slots = [usize; 3];

#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct Row<B>(pub [B; LANES]);

/// Where an operand's values are.
pub(crate) enum Source<B: Bits> {
    Slot(usize),
    Constant(Box<B::Row>),
}

impl<B: Bits> Source<B> {
    pub fn constant(bits: u64) -> Self {
        Self::Constant(Box::new(B::collect(|_| B::truncate(bits))))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Registers {
    words: Vec<Row<u32>>,
    doubles: Vec<Row<u64>>,
    predicates: Vec<Mask>,
    /// The first slots of the function that is running.
    pub base: Slots,
}

impl Registers {
    pub fn grow_to(&mut self, [words, doubles, predicates]: Slots) {
        self.words.resize(words.max(self.words.len()), Row([0; LANES]));
        self.doubles.resize(doubles.max(self.doubles.len()), Row([0; LANES]));
        self.predicates.resize(predicates.max(self.predicates.len()), 0);
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.doubles[..])
    }

    /// Whether both hold the same values.
    pub fn equals(&self, other: &Self) -> bool {
        self.words.iter().map(|row| row.0).eq(other.words.iter().map(|row| row.0))
            && self.doubles.iter().map(|row| row.0).eq(other.doubles.iter().map(|row| row.0))
            && self.predicates == other.predicates
    }

    #[inline(always)]
    pub fn read<'a, B: Bits>(&'a self, source: &'a Source<B>) -> &'a B::Row {
        match source {
            Source::Slot(slot) => &B::rows(self)[self.base[B::CLASS as usize] + slot],
            Source::Constant(row) => row,
        }
    }

    #[inline(always)]
    pub fn lane<B: Bits>(&self, source: &Source<B>, lane: usize) -> B {
        B::lane(self.read(source), lane)
    }

    /// As [`Self::write`], for values that do not come from the registers. It spares a copy.
    #[inline(always)]
    pub fn set<B: Bits>(&mut self, slot: usize, mask: Mask, value: impl FnMut(usize) -> B) {
        let index = self.base[B::CLASS as usize] + slot;
        let row = &mut B::rows_mut(self)[index];
        if mask == Mask::MAX {
            B::fill(row, value)
        } else {
            B::blend(row, &B::collect(value), mask)
        }
    }

    /// Writes the lanes of `mask`.
    #[inline(always)]
    pub fn write<B: Bits>(&mut self, slot: usize, mask: Mask, row: &B::Row) {
        let index = self.base[B::CLASS as usize] + slot;
        B::blend(&mut B::rows_mut(self)[index], row, mask);
    }
}

/// What one thread holds in a slot of some class.
pub(crate) trait Bits: Copy + Default + Send + Sync + 'static {
    const CLASS: Class;
    type Row: Copy + Send + Sync;

    fn truncate(bits: u64) -> Self;
    fn extend(self) -> u64;
    fn lane(row: &Self::Row, lane: usize) -> Self;
    fn collect(value: impl FnMut(usize) -> Self) -> Self::Row;
    fn blend(into: &mut Self::Row, from: &Self::Row, mask: Mask);
    fn fill(row: &mut Self::Row, value: impl FnMut(usize) -> Self);
    fn rows(registers: &Registers) -> &[Self::Row];
    fn rows_mut(registers: &mut Registers) -> &mut [Self::Row];
}

macro_rules! integer_bits {
    ($type:ty, $class:ident, $field:ident) => {
        impl Bits for $type {
            const CLASS: Class = Class::$class;
            type Row = Row<$type>;

            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn extend(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn lane(row: &Self::Row, lane: usize) -> Self {
                row.0[lane % LANES]
            }

            #[inline(always)]
            fn collect(value: impl FnMut(usize) -> Self) -> Self::Row {
                let mut row = Row([0; LANES]);
                Self::fill(&mut row, value);
                row
            }

            #[inline(always)]
            fn fill(row: &mut Self::Row, mut value: impl FnMut(usize) -> Self) {
                for lane in 0..LANES {
                    row.0[lane] = value(lane);
                }
            }

            #[inline(always)]
            fn blend(into: &mut Self::Row, from: &Self::Row, mask: Mask) {
                #[inline(never)]
                fn partly(into: &mut Row<$type>, from: Row<$type>, mask: Mask) {
                    *into = <$type>::collect(|lane| {
                        let taken = (((mask >> lane) & 1) as $type).wrapping_neg();
                        from.0[lane] & taken | into.0[lane] & !taken
                    });
                }
                if mask == Mask::MAX { *into = *from } else { partly(into, *from, mask) }
            }

            #[inline(always)]
            fn rows(registers: &Registers) -> &[Self::Row] {
                &registers.$field
            }

            #[inline(always)]
            fn rows_mut(registers: &mut Registers) -> &mut [Self::Row] {
                &mut registers.$field
            }
        }
    };
}

integer_bits!(u32, Word, words);
integer_bits!(u64, Double, doubles);

impl Bits for bool {
    const CLASS: Class = Class::Predicate;
    type Row = Mask;

    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits != 0
    }

    #[inline(always)]
    fn extend(self) -> u64 {
        self.into()
    }

    #[inline(always)]
    fn lane(row: &Mask, lane: usize) -> Self {
        row & 1 << lane != 0
    }

    #[inline(always)]
    fn collect(mut value: impl FnMut(usize) -> Self) -> Mask {
        let mut mask = 0;
        for lane in 0..LANES {
            mask |= Mask::from(value(lane)) << lane;
        }
        mask
    }

    #[inline(always)]
    fn fill(row: &mut Mask, value: impl FnMut(usize) -> Self) {
        *row = Self::collect(value);
    }

    #[inline(always)]
    fn blend(into: &mut Mask, from: &Mask, mask: Mask) {
        *into = from & mask | *into & !mask;
    }

    #[inline(always)]
    fn rows(registers: &Registers) -> &[Mask] {
        &registers.predicates
    }

    #[inline(always)]
    fn rows_mut(registers: &mut Registers) -> &mut [Mask] {
        &mut registers.predicates
    }
}

/// A type as which an instruction sees a register.
pub(crate) trait Value: Copy + Send + Sync + 'static {
    type Bits: Bits;
    /// A decimal literal of this type is a floating-point number.
    const IS_FLOAT: bool = false;
    /// A wider register receives it with its sign extended.
    const IS_SIGNED: bool = false;

    fn from_register(bits: Self::Bits) -> Self;
    fn to_register(self) -> Self::Bits;
}

macro_rules! values {
    ($($type:ty: $bits:ty $(, $flag:ident)? => $from:expr, $to:expr;)*) => {$(
        impl Value for $type {
            type Bits = $bits;
            $(const $flag: bool = true;)?

            #[inline(always)]
            fn from_register(bits: $bits) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn to_register(self) -> $bits {
                $to(self)
            }
        }
    )*};
}

values! {
    bool: bool => bool::from, bool::from;
    u8: u32 => |bits| bits as u8, u32::from;
    u16: u32 => |bits| bits as u16, u32::from;
    u32: u32 => u32::from, u32::from;
    u64: u64 => u64::from, u64::from;
    i8: u32, IS_SIGNED => |bits| bits as i8, |value| value as u32;
    i16: u32, IS_SIGNED => |bits| bits as i16, |value| value as u32;
    i32: u32, IS_SIGNED => u32::cast_signed, i32::cast_unsigned;
    i64: u64, IS_SIGNED => u64::cast_signed, i64::cast_unsigned;
    f32: u32, IS_FLOAT => f32::from_bits, f32::to_bits;
    f64: u64, IS_FLOAT => f64::from_bits, f64::to_bits;
    F16: u32 => |bits| F16::from_raw(u64::from(bits)), |value| F16::raw(value) as u32;
    Bf16: u32 => |bits| Bf16::from_raw(u64::from(bits)), |value| Bf16::raw(value) as u32;
}
