//! The video instructions, without selectors of single bytes.

use crate::lower::decoder::{Decoded, Decoder, unknown};
use crate::ptx::Type;

fn operation(name: &str) -> Decoded<fn(i128, i128) -> i128> {
    Ok(match name {
        "add" => |a, b| a + b,
        "sub" => |a, b| a - b,
        "avrg" => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        "absdiff" => |a, b| (a - b).abs(),
        "min" => i128::min,
        "max" => i128::max,
        "shl" => |a, b| a << b,
        "shr" => |a, b| a >> b,
        "eq" => |a, b| (a == b).into(),
        "ne" => |a, b| (a != b).into(),
        "lt" => |a, b| (a < b).into(),
        "le" => |a, b| (a <= b).into(),
        "gt" => |a, b| (a > b).into(),
        "ge" => |a, b| (a >= b).into(),
        _ => return unknown("the simulator does not know this operation"),
    })
}

/// Works on each part of `bits` bits.
pub(super) fn simd(d: &mut Decoder, bits: u32) -> Decoded {
    let name = d.instruction.opcode[1..].trim_end_matches(['2', '4']);
    let part_type = |ty: Type| match (bits, ty.is_signed()) {
        (8, true) => Type::S8,
        (8, false) => Type::U8,
        (_, true) => Type::S16,
        (_, false) => Type::U16,
    };
    let (result, name) = match name {
        "set" => (Type::U32, d.required(&["eq", "ne", "lt", "le", "gt", "ge"])?),
        _ => (d.take_type()?, name),
    };
    let (a_type, b_type) = (part_type(d.take_type()?), part_type(d.take_type()?));
    let (f, sums) = (operation(name)?, d.flag("add"));
    let (least, most) =
        if d.flag("sat") { part_type(result).range() } else { (i128::MIN, i128::MAX) };
    d.map_active(move |[a, b, c]: [u32; 3]| {
        (0..32).step_by(bits as usize).fold(if sums { c } else { 0 }, |all, shift| {
            let part = f(a_type.integer((a >> shift).into()), b_type.integer((b >> shift).into()));
            let part = part.clamp(least, most) as u32;
            if sums { all.wrapping_add(part) } else { all | (part & ((1 << bits) - 1)) << shift }
        })
    })
}

pub(super) fn scalar(d: &mut Decoder) -> Decoded {
    let name = &d.instruction.opcode[1..];
    let (f, result, a_type, b_type) =
        (operation(name)?, d.take_type()?, d.take_type()?, d.take_type()?);
    let (least, most) = if d.flag("sat") { result.range() } else { (i128::MIN, i128::MAX) };
    let mode = name.starts_with("sh").then(|| d.required(&["clamp", "wrap"])).transpose()?;
    let wraps = mode.map(|mode| mode == "wrap");
    let first = move |a: u32, b: u32| {
        let b = match wraps {
            Some(true) => (b & 31).into(),
            Some(false) => b.min(32).into(),
            None => b_type.integer(b.into()),
        };
        f(a_type.integer(a.into()), b).clamp(least, most)
    };
    match d.one_of(&["add", "min", "max"]).map(operation).transpose()? {
        Some(second) => d.map_active(move |[a, b, c]: [u32; 3]| {
            second(first(a, b), result.integer(c.into())) as u32
        }),
        None => d.map_active(move |[a, b]: [u32; 2]| first(a, b) as u32),
    }
}
