//! Logic, shifts and bit fields.

use crate::check::Mask;
use crate::exec::Bits;
use crate::lower::decoder::{Decoded, Decoder, wrong_type};
use crate::ptx::Type;

pub(super) fn logic(d: &mut Decoder) -> Decoded {
    match (d.instruction.opcode, d.take_type()?) {
        ("and", Type::Pred) => on_predicates(d, 2, |a, b| a & b),
        ("or", Type::Pred) => on_predicates(d, 2, |a, b| a | b),
        ("xor", Type::Pred) => on_predicates(d, 2, |a, b| a ^ b),
        ("not", Type::Pred) => on_predicates(d, 1, |a, _| !a),
        ("and", ty) => with_bits!(ty, T => d.map(|(a, b): (T, T)| a & b)),
        ("or", ty) => with_bits!(ty, T => d.map(|(a, b): (T, T)| a | b)),
        ("xor", ty) => with_bits!(ty, T => d.map(|(a, b): (T, T)| a ^ b)),
        ("not", ty) => with_bits!(ty, T => d.map(|a: T| !a)),
        (_, ty) => with_integer!(ty, T => d.map_active(|a: T| T::from(a == 0))),
    }
}

/// A warp's predicate is one word, so `f` serves all lanes at once.
pub(super) fn on_predicates(
    d: &mut Decoder,
    operands: usize,
    f: fn(Mask, Mask) -> Mask,
) -> Decoded {
    let (target, a) = (d.target::<bool>()?, d.source::<bool>()?);
    let b = (operands == 2).then(|| d.source::<bool>()).transpose()?;
    d.compute(move |machine, mask| {
        let registers = &mut machine.warp.registers;
        let result = f(*registers.read(&a), b.as_ref().map_or(0, |b| *registers.read(b)));
        registers.write::<bool>(target, mask, &result);
        Ok(())
    })
}

pub(super) fn table(d: &mut Decoder) -> Decoded {
    d.required(&["b32"])?;
    d.map(|[a, b, c, table]: [u32; 4]| {
        let choose = |by: u32, one: u32, zero: u32| by & one | !by & zero;
        let entry = |index: u32| (table >> index & 1).wrapping_neg();
        let by_c = |index: u32| choose(c, entry(index + 1), entry(index));
        choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)))
    })
}

/// A shift by the width or more leaves only zeros, or copies of the sign.
pub(super) fn shift(d: &mut Decoder) -> Decoded {
    match (d.instruction.opcode, d.take_type()?) {
        ("shl", ty) => with_bits!(ty, T => d.map(|(a, by): (T, u32)| a.unbounded_shl(by))),
        (_, ty) => with_integer!(ty, T => d.map(|(a, by): (T, u32)| a.unbounded_shr(by))),
    }
}

pub(super) fn funnel_shift(d: &mut Decoder) -> Decoded {
    let (is_left, wraps) =
        (d.required(&["l", "r"])? == "l", d.required(&["wrap", "clamp"])? == "wrap");
    d.required(&["b32"])?;
    d.map(move |[low, high, by]: [u32; 3]| {
        let by = if wraps { by & 31 } else { by.min(32) };
        let right = if is_left { 32 - by } else { by };
        low.unbounded_shr(right) | high.unbounded_shl(32 - right)
    })
}

pub(super) fn count(d: &mut Decoder) -> Decoded {
    let ty = d.take_type()?;
    match d.instruction.opcode {
        _ if ty.bits() < 32 => wrong_type(),
        "popc" => with_bits!(ty, T => d.map(T::count_ones)),
        "clz" => with_bits!(ty, T => d.map_active(T::leading_zeros)),
        "brev" => with_bits!(ty, T => d.map_active(T::reverse_bits)),
        _ => {
            let gives_shift = d.flag("shiftamt");
            d.map_active(move |bits: u64| {
                let value = ty.integer(bits);
                let top = value.max(!value).checked_ilog2();
                top.map_or(u32::MAX, |top| if gives_shift { ty.bits() - 1 - top } else { top })
            })
        }
    }
}

fn low_bits(len: u32) -> u64 {
    !u64::MAX.unbounded_shl(len)
}

pub(super) fn field(d: &mut Decoder) -> Decoded {
    let ty = d.take_type()?;
    let extract = move |bits: u64, start: u32, len: u32| {
        let (start, len) = (start & 0xff, len & 0xff);
        let field = (ty.integer(bits) >> start.min(64)) as u64;
        let is_negative = ty.is_signed() && len > 0 && field >> (len - 1).min(63) & 1 == 1;
        if is_negative { field | !low_bits(len) } else { field & low_bits(len) }
    };
    let insert = |field: u64, into: u64, start: u32, len: u32| {
        let mask = low_bits(len & 0xff).unbounded_shl(start & 0xff);
        into & !mask | field.unbounded_shl(start & 0xff) & mask
    };
    with_type!(ty, T => match d.instruction.opcode {
        "bfe" => d.map_active(move |(a, start, len): (T, u32, u32)| extract(a.extend(), start, len) as T),
        _ => d.map(move |(a, b, start, len): (T, T, u32, u32)| insert(a.extend(), b.extend(), start, len) as T),
    }; B32 | U32 | S32: u32, B64 | U64 | S64: u64)
}

pub(super) fn mask(d: &mut Decoder) -> Decoded {
    let (opcode, ty) = (d.instruction.opcode, d.take_type()?);
    if opcode == "fns" {
        return d.map_active(|(mask, base, offset): (u32, u32, i32)| {
            let is_set = |bit: &u32| mask >> bit & 1 == 1;
            let (base, nth) = (base & 31, (offset.unsigned_abs() as usize).saturating_sub(1));
            let found = match offset {
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(nth),
                _ => (0..=base).rev().filter(is_set).nth(nth),
            };
            found.unwrap_or(u32::MAX)
        });
    }
    let wraps = d.required(&["wrap", "clamp"])? == "wrap";
    let amount = move |value: u32| if wraps { value & 31 } else { value.min(32) };
    match opcode {
        "bmsk" => d.map_active(move |[start, len]: [u32; 2]| {
            (low_bits(amount(len)) << amount(start)) as u32
        }),
        _ => d.map_active(move |[value, len]: [u32; 2]| match 32 - amount(len) {
            32 => 0,
            unused if ty.is_signed() => ((value << unused) as i32 >> unused) as u32,
            unused => value << unused >> unused,
        }),
    }
}

/// Each digit of the selector picks one of the eight bytes, or with 8 added, spreads its sign.
#[inline(always)]
fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
    let byte = |index: u32| {
        let digit = selector >> (4 * index);
        let byte = (if digit & 4 == 0 { low } else { high }) >> (8 * (digit & 3)) & 0xff;
        (if digit & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * index)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}

pub(super) fn permute(d: &mut Decoder) -> Decoded {
    d.required(&["b32"])?;
    let selectors = d.take(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    match selectors {
        None => d.map(|[a, b, selector]: [u32; 3]| pick_bytes(a, b, selector)),
        Some(selectors) => d.map_active(move |[a, b, mode]: [u32; 3]| {
            pick_bytes(a, b, selectors[mode as usize & 3])
        }),
    }
}
