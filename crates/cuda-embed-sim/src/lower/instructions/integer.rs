//! Integer arithmetic.

use crate::check::Mask;
use crate::exec::{Bits, Source, Value};
use crate::lower::decoder::{Decoded, Decoder, wrong_type};
use crate::ptx::Type;

pub(super) fn add(d: &mut Decoder) -> Decoded {
    let (opcode, ty) = (d.instruction.opcode, d.take_type()?);
    let (subtracts, takes_carry, sets_carry) =
        (opcode.starts_with("sub"), opcode.ends_with('c'), d.flag("cc"));
    if takes_carry || sets_carry {
        return with_bits!(ty, T => {
            let (target, a, b) = (d.target::<T>()?, d.source::<T>()?, d.source::<T>()?);
            with_carry::<T>(d, target, [a, b], subtracts, takes_carry, sets_carry)
        });
    }
    match (ty, subtracts) {
        (Type::S32, false) if d.flag("sat") => d.map(|(a, b): (i32, i32)| a.saturating_add(b)),
        (Type::S32, true) if d.flag("sat") => d.map(|(a, b): (i32, i32)| a.saturating_sub(b)),
        (Type::S16x2 | Type::U16x2, false) => halves(d, ty, |a, b| a + b),
        (_, false) => with_bits!(ty, T => d.map(|(a, b): (T, T)| a.wrapping_add(b))),
        (_, true) => with_bits!(ty, T => d.map(|(a, b): (T, T)| a.wrapping_sub(b))),
    }
}

/// A subtraction adds the complement, so its flag is set if nothing was borrowed. The manual's
/// wording hides that, but nvcc's 128-bit division reads the flag of a `subc` with an `addc`.
fn with_carry<B: Bits>(
    d: &mut Decoder,
    target: usize,
    [a, b]: [Source<B>; 2],
    subtracts: bool,
    takes_carry: bool,
    sets_carry: bool,
) -> Decoded {
    d.compute(move |machine, mask| {
        let (registers, mut carry) = (&mut machine.warp.registers, machine.warp.carry);
        let taken = if takes_carry { carry } else { Mask::from(subtracts).wrapping_neg() };
        let exact = |lane: usize| {
            let [a, b] = [&a, &b].map(|source| registers.lane(source, lane).extend());
            let b = if subtracts { B::truncate(!b).extend() } else { b };
            u128::from(a) + u128::from(b) + u128::from(taken >> lane & 1)
        };
        if sets_carry {
            bool::blend(
                &mut carry,
                &bool::collect(|lane| exact(lane) >> (8 * size_of::<B>()) != 0),
                mask,
            );
        }
        let results = B::collect(|lane| B::truncate(exact(lane) as u64));
        registers.write::<B>(target, mask, &results);
        machine.warp.carry = carry;
        Ok(())
    })
}

/// Applies `f` to each half of two registers.
fn halves(
    d: &mut Decoder,
    ty: Type,
    f: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Decoded {
    let half = if ty.is_signed() { Type::S16 } else { Type::U16 };
    d.map_active(move |(a, b): (u32, u32)| {
        let one = |shift: u32| {
            f(half.integer((a >> shift).into()), half.integer((b >> shift).into())) as u16
        };
        u32::from(one(0)) | u32::from(one(16)) << 16
    })
}

/// An integer type, with the one that holds its products.
trait Widening: Value {
    fn high(self, other: Self) -> Self;
}

macro_rules! widening {
    ($($type:ty: $wide:ty),*) => {$(
        impl Widening for $type {
            #[inline(always)]
            fn high(self, other: Self) -> Self {
                ((<$wide>::from(self) * <$wide>::from(other)) >> Self::BITS) as Self
            }
        }
    )*};
}

widening!(i16: i32, u16: u32, i32: i64, u32: u64, i64: i128, u64: u128);

pub(super) fn multiply(d: &mut Decoder) -> Decoded {
    let (opcode, part, ty) =
        (d.instruction.opcode, d.required(&["lo", "hi", "wide"])?, d.take_type()?);
    let (takes_carry, sets_carry) = (opcode == "madc", d.flag("cc"));
    if takes_carry || sets_carry {
        return with_integer!(ty, T => {
            let (target, factors) = (d.target::<T>()?, (d.source::<T>()?, d.source::<T>()?));
            let product = match part {
                "lo" => d.derive(factors, |(a, b): (T, T)| a.wrapping_mul(b)),
                _ => d.derive(factors, |(a, b): (T, T)| a.high(b)),
            };
            let terms = [Source::Slot(product), d.source::<T>()?];
            with_carry::<<T as Value>::Bits>(d, target, terms, false, takes_carry, sets_carry)
        });
    }
    macro_rules! wide {
        ($($variant:ident: $narrow:ty => $wide:ty),*) => {
            match (ty, opcode) {
                $((Type::$variant, "mul") => d.map(|(a, b): ($narrow, $narrow)| <$wide>::from(a) * <$wide>::from(b)),
                (Type::$variant, _) => d.map(|(a, b, c): ($narrow, $narrow, $wide)| {
                    c.wrapping_add(<$wide>::from(a) * <$wide>::from(b))
                }),)*
                _ => wrong_type(),
            }
        };
    }
    match (opcode, part) {
        (_, "wide") => wide!(S16: i16 => i32, U16: u16 => u32, S32: i32 => i64, U32: u32 => u64),
        ("mul", "lo") => with_bits!(ty, T => d.map(|(a, b): (T, T)| a.wrapping_mul(b))),
        ("mul", _) => with_integer!(ty, T => d.map(|(a, b): (T, T)| a.high(b))),
        (_, "lo") => {
            with_bits!(ty, T => d.map(|(a, b, c): (T, T, T)| a.wrapping_mul(b).wrapping_add(c)))
        }
        _ if ty == Type::S32 && d.flag("sat") => {
            d.map_active(|[a, b, c]: [i32; 3]| a.high(b).saturating_add(c))
        }
        _ => with_integer!(ty, T => d.map_active(|[a, b, c]: [T; 3]| a.high(b).wrapping_add(c))),
    }
}

pub(super) fn multiply_24(d: &mut Decoder) -> Decoded {
    let (shift, ty) = (if d.required(&["lo", "hi"])? == "hi" { 16 } else { 0 }, d.take_type()?);
    let low = move |bits: u32| ty.integer((bits << 8).into()) >> 8;
    let product = move |a: u32, b: u32| ((low(a) * low(b)) >> shift) as i32;
    match (d.instruction.opcode, d.flag("sat")) {
        ("mul24", _) => d.map_active(move |[a, b]: [u32; 2]| product(a, b)),
        (_, true) => {
            d.map_active(move |(a, b, c): (u32, u32, i32)| product(a, b).saturating_add(c))
        }
        _ => d.map_active(move |(a, b, c): (u32, u32, i32)| product(a, b).wrapping_add(c)),
    }
}

/// PTX leaves a division by zero unspecified, and right code has dead ones. It gives all ones here.
pub(super) fn other(d: &mut Decoder) -> Decoded {
    let (opcode, ty, floor) = (d.instruction.opcode, d.take_type()?, d.flag("relu").then_some(0));
    match (opcode, ty) {
        ("min", Type::S16x2 | Type::U16x2) => {
            halves(d, ty, move |a, b| a.min(b).max(floor.unwrap_or(i128::MIN)))
        }
        ("max", Type::S16x2 | Type::U16x2) => {
            halves(d, ty, move |a, b| a.max(b).max(floor.unwrap_or(i128::MIN)))
        }
        ("min", Type::S32) if floor.is_some() => d.map_active(|[a, b]: [i32; 2]| a.min(b).max(0)),
        ("max", Type::S32) if floor.is_some() => d.map_active(|[a, b]: [i32; 2]| a.max(b).max(0)),
        _ if floor.is_some() => wrong_type(),
        ("min", _) => with_integer!(ty, T => d.map(|(a, b): (T, T)| a.min(b))),
        ("max", _) => with_integer!(ty, T => d.map(|(a, b): (T, T)| a.max(b))),
        ("div", _) => {
            with_integer!(ty, T => d.map(|(a, b): (T, T)| if b == 0 { !0 } else { a.wrapping_div(b) }))
        }
        ("rem", _) => {
            with_integer!(ty, T => d.map(|(a, b): (T, T)| if b == 0 { !0 } else { a.wrapping_rem(b) }))
        }
        ("neg", _) => with_bits!(ty, T => d.map(T::wrapping_neg)),
        ("abs", _) => with_type!(ty, T => d.map(T::wrapping_abs); S16: i16, S32: i32, S64: i64),
        _ => {
            with_integer!(ty, T => d.map_active(|[a, b, c]: [T; 3]| c.wrapping_add(a.max(b).wrapping_sub(a.min(b)))))
        }
    }
}

pub(super) fn dot_product(d: &mut Decoder) -> Decoded {
    let first_byte = match d.instruction.opcode {
        "dp2a" => Some(if d.required(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
        _ => None,
    };
    // An unsigned part keeps only its own bits after the signed shift.
    let kept = |ty: Type, bits: u32| if ty.is_signed() { -1 } else { (1 << bits) - 1 };
    let part = |value: u32, index: u32, bits: u32| {
        (value << (32 - bits - index * bits)) as i32 >> (32 - bits)
    };
    let (a_type, b_kept) = (d.take_type()?, kept(d.take_type()?, 8));
    let (a_byte, a_half) = (kept(a_type, 8), kept(a_type, 16));
    match first_byte {
        None => d.map(move |(a, b, c): (u32, u32, i32)| {
            let term = |at: u32| (part(a, at, 8) & a_byte) * (part(b, at, 8) & b_kept);
            c.wrapping_add(term(0) + term(1) + term(2) + term(3))
        }),
        Some(first) => d.map_active(move |(a, b, c): (u32, u32, i32)| {
            let term = |at: u32| (part(a, at, 16) & a_half) * (part(b, first + at, 8) & b_kept);
            c.wrapping_add(term(0) + term(1))
        }),
    }
}
