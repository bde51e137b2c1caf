//! `cvt`. Every floating-point value passes through `f64`, which holds it exactly.

use super::float::Mode;
use crate::exec::{Action, Bits, Value};
use crate::lower::decoder::{Decoded, Decoder, mapping, unknown, wrong_type};
use crate::number::{Format, Real, Rounding, integer_to_odd};
use crate::ptx::Type;

/// Evaluates `$body` with `$T` as the bits of a register that holds an integer type.
macro_rules! with_register {
    ($type:expr, $T:ident => $body:expr) => {
        with_type!($type, $T => $body; S8 | U8 | S16 | U16 | S32 | U32: u32, S64 | U64: u64)
    };
}

pub(super) fn decode(d: &mut Decoder) -> Decoded {
    if d.flag("pack") {
        return pack_integers(d);
    }
    let whole = d.take(|name| match name {
        "rni" => Some(Rounding::Nearest),
        "rzi" => Some(Rounding::Zero),
        "rmi" => Some(Rounding::Down),
        "rpi" => Some(Rounding::Up),
        _ => None,
    });
    let (mode, to, from) = (Mode::take(d), d.take_type()?, d.take_type()?);
    match (to.is_integer(), from.is_integer(), whole) {
        (true, true, None) => {
            with_register!(to, T => with_register!(from, S => between_integers::<T, S>(d, to, from, mode)))
        }
        (false, true, None) => {
            with_real!(to, R => with_register!(from, S => from_integer::<R, S>(d, from, mode)))
        }
        (true, false, Some(whole)) => {
            with_register!(to, T => with_real!(from, R => to_integer::<T, R>(d, to, whole, mode)))
        }
        (false, false, None) if packed_format(from).is_some() && to == Type::F16x2 => {
            unpack_floats(d, from, mode)
        }
        (false, false, None) if packed_format(to).is_some() => pack_floats(d, to, from, mode),
        (false, false, None) if d.modifiers.contains(&"satfinite") || to == Type::Tf32 => {
            narrow_float(d, to, from, mode)
        }
        (false, false, _) => {
            with_real!(to, R => with_real!(from, S => between_floats::<R, S>(d, whole, mode)))
        }
        _ => unknown("its rounding does not suit its types"),
    }
}

fn between_integers<T, S>(d: &mut Decoder, to: Type, from: Type, mode: Mode) -> Decoded
where
    T: Bits + Value<Bits = T>,
    S: Bits + Value<Bits = S>,
{
    let result = d.operand()?;
    let (target, source) = (d.target_of::<T>(result, to.is_signed())?, d.source::<S>()?);
    let ((least, most), [to, from]) = (to.range(), [to, from].map(Type::extension));
    d.push(Action::Compute(match mode.saturates {
        false => {
            mapping(target, source, move |bits: S| T::truncate(to.apply(from.apply(bits.extend()))))
        }
        true => mapping(target, source, move |bits: S| {
            T::truncate(from.integer(bits.extend()).clamp(least, most) as u64)
        }),
    }))
}

fn from_integer<R: Real + Value, S: Bits + Value<Bits = S>>(
    d: &mut Decoder,
    from: Type,
    mode: Mode,
) -> Decoded {
    let is_plain = Mode { flushes: false, ..mode } == Mode::PLAIN;
    match from {
        Type::S32 if is_plain => d.map(|value: i32| R::narrow(value.into(), Rounding::Nearest)),
        _ => d.map_active(move |bits: S| {
            let value = from.integer(bits.extend());
            mode.finish(match R::BITS {
                // The two halves are exact, so their sum is rounded once.
                64 if value != 0 => {
                    let [high, low] = [value >> 32 << 32, value & 0xffff_ffff]
                        .map(|it| R::narrow(integer_to_odd(it), mode.rounding));
                    high.add(low, mode.rounding)
                }
                _ => R::narrow(integer_to_odd(value), mode.rounding),
            })
        }),
    }
}

/// The result is clamped. A NaN gives 0, but only the sign bit from an `f64` or to 64 bits.
fn to_integer<T: Bits + Value<Bits = T>, R: Real + Value>(
    d: &mut Decoder,
    to: Type,
    whole: Rounding,
    mode: Mode,
) -> Decoded {
    let result = d.operand()?;
    let (target, source) = (d.target_of::<T>(result, to.is_signed())?, d.source::<R>()?);
    let of_nan = if R::BITS == 64 || to.bits() == 64 { to.extend(1 << (to.bits() - 1)) } else { 0 };
    let ((least, most), is_signed) = (to.range(), to.is_signed());
    let (least, most, flushes) = (least as f64, most as f64, mode.flushes && R::BITS == 32);
    d.push(Action::Compute(mapping(target, source, move |value: R| {
        T::truncate(match whole.to_integer(value.flush(flushes).widen()).clamp(least, most) {
            value if value.is_nan() => of_nan,
            value if is_signed => value as i64 as u64,
            value => value as u64,
        })
    })))
}

/// `.ftz` applies only to the side that is an `f32`.
fn between_floats<R: Real + Value, S: Real + Value>(
    d: &mut Decoder,
    whole: Option<Rounding>,
    mode: Mode,
) -> Decoded {
    if mode == Mode::PLAIN && whole.is_none() {
        return d.map(|value: S| R::narrow(value.widen(), Rounding::Nearest));
    }
    let (flushes, mode) =
        (mode.flushes && S::BITS == 32, Mode { flushes: mode.flushes && R::BITS == 32, ..mode });
    let convert = move |value: S| {
        let value = value.flush(flushes).widen();
        mode.finish(R::narrow(whole.map_or(value, |whole| whole.to_integer(value)), mode.rounding))
    };
    if const { R::BITS == 32 && S::BITS == 32 } { d.map(convert) } else { d.map_active(convert) }
}

/// The format of each half of a packed type.
fn packed_format(ty: Type) -> Option<Format> {
    Some(match ty {
        Type::F16x2 => Format::F16,
        Type::Bf16x2 => Format::BF16,
        Type::E4m3x2 => Format::E4M3,
        Type::E5m2x2 => Format::E5M2,
        Type::E2m3x2 => Format::E2M3,
        Type::E3m2x2 => Format::E3M2,
        Type::E2m1x2 => Format::E2M1,
        _ => return None,
    })
}

/// Takes `.satfinite`, and returns the rounding to `format`.
fn narrowing(
    d: &mut Decoder,
    format: Format,
    mode: Mode,
) -> impl Fn(f64) -> u32 + Send + Sync + use<> {
    let saturates = d.flag("satfinite");
    move |value| {
        format.narrow(
            if mode.is_relu && value <= 0.0 { 0.0 } else { value },
            mode.rounding,
            saturates,
        ) as u32
    }
}

fn narrow_float(d: &mut Decoder, to: Type, from: Type, mode: Mode) -> Decoded {
    let (format, shift) = match (to, from) {
        (Type::F16, Type::F32) => (Format::F16, 0),
        (Type::Bf16, Type::F32) => (Format::BF16, 0),
        (Type::Tf32, Type::F32) => (Format::TF32, 13),
        _ => return wrong_type(),
    };
    let narrow = narrowing(d, format, mode);
    d.map_active(move |value: f32| narrow(value.into()) << shift)
}

/// The first operand goes to the upper half.
fn pack_floats(d: &mut Decoder, to: Type, from: Type, mode: Mode) -> Decoded {
    let Some(format) = packed_format(to) else { return wrong_type() };
    let (narrow, shift) = (narrowing(d, format, mode), to.bits() / 2);
    match (from, packed_format(from)) {
        (Type::F32, _) => d.map_active(move |[high, low]: [f32; 2]| {
            narrow(high.into()) << shift | narrow(low.into())
        }),
        (Type::F16x2 | Type::Bf16x2, Some(half)) => d.map_active(move |pair: u32| {
            narrow(half.widen((pair >> 16).into())) << shift | narrow(half.widen(pair.into()))
        }),
        _ => wrong_type(),
    }
}

fn unpack_floats(d: &mut Decoder, from: Type, mode: Mode) -> Decoded {
    let Some(format) = packed_format(from) else { return wrong_type() };
    let (narrow, shift) = (narrowing(d, Format::F16, mode), from.bits() / 2);
    d.map_active(move |pair: u32| {
        narrow(format.widen((pair >> shift).into())) << 16 | narrow(format.widen(pair.into()))
    })
}

/// `cvt.pack` clamps two integers, and shifts them into a third from below.
fn pack_integers(d: &mut Decoder) -> Decoded {
    let (_, to, _, _) =
        (d.required(&["sat"])?, d.take_type()?, d.required(&["s32"])?, d.flag("b32"));
    let ((least, most), bits) = (to.range(), to.bits());
    let part = move |value: i32| i128::from(value).clamp(least, most) as u32 & ((1 << bits) - 1);
    match bits {
        16 => d.map_active(move |[a, b]: [i32; 2]| part(a) << 16 | part(b)),
        2 | 4 | 8 => {
            d.map_active(move |(a, b, c): (i32, i32, u32)| (c << bits | part(a)) << bits | part(b))
        }
        _ => wrong_type(),
    }
}
