//! Floating-point arithmetic, on one value or on a packed pair.
//!
//! NVIDIA does not publish the bits of an `.approx` instruction. Here it gives the exact result,
//! rounded to nearest, which lies within the documented error.

use std::marker::PhantomData;

use crate::exec::{Bits, Value};
use crate::lower::decoder::{Decoded, Decoder, unknown, wrong_type};
use crate::lower::operands::Operands;
use crate::number::{Bf16, F16, Real, Rounding};
use crate::ptx::Type;

pub(super) fn is_float(ty: Type) -> bool {
    use Type::*;
    matches!(ty, F16 | Bf16 | F32 | F64 | F16x2 | Bf16x2 | F32x2)
}

/// Two values in one register, the first in the low half.
#[derive(Clone, Copy)]
struct Pair<R, B>(B, PhantomData<fn() -> R>);

impl<R: Real + 'static, B: Bits> Value for Pair<R, B> {
    type Bits = B;

    #[inline(always)]
    fn from_register(bits: B) -> Self {
        Self(bits, PhantomData)
    }

    #[inline(always)]
    fn to_register(self) -> B {
        self.0
    }
}

/// What one register holds.
trait Packed: Value {
    type Element: Real;

    fn zip<const N: usize>(
        values: [Self; N],
        f: impl Fn([Self::Element; N]) -> Self::Element,
    ) -> Self;
}

impl<R: Real + Value> Packed for R {
    type Element = R;

    #[inline(always)]
    fn zip<const N: usize>(values: [R; N], f: impl Fn([R; N]) -> R) -> R {
        f(values)
    }
}

impl<R: Real + 'static, B: Bits> Packed for Pair<R, B> {
    type Element = R;

    #[inline(always)]
    fn zip<const N: usize>(pairs: [Self; N], f: impl Fn([R; N]) -> R) -> Self {
        let low = f(each(pairs, |pair| R::from_raw(pair.0.extend())));
        let high = f(each(pairs, |pair| R::from_raw(pair.0.extend() >> R::BITS)));
        Self::from_register(B::truncate(low.raw() | high.raw() << R::BITS))
    }
}

/// The modifiers that say how to round, flush and clamp.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mode {
    pub rounding: Rounding,
    pub flushes: bool,
    /// The result is clamped to the range from 0 to 1.
    pub saturates: bool,
    /// A negative result becomes 0.
    pub is_relu: bool,
}

impl Mode {
    pub const PLAIN: Self =
        Self { rounding: Rounding::Nearest, flushes: false, saturates: false, is_relu: false };

    pub fn take(d: &mut Decoder) -> Self {
        let rounding = d.take(|name| match name {
            "rn" => Some(Rounding::Nearest),
            "rna" => Some(Rounding::NearestAway),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        });
        let rounding = rounding.unwrap_or(Rounding::Nearest);
        Self { rounding, flushes: d.flag("ftz"), saturates: d.flag("sat"), is_relu: d.flag("relu") }
    }

    #[inline(always)]
    pub fn finish<R: Real>(self, result: R) -> R {
        let (result, value) = (result.flush(self.flushes), result.widen());
        if self.saturates && value > 1.0 {
            R::narrow(1.0, Rounding::Nearest)
        } else if (self.saturates || self.is_relu) && value <= 0.0
            || self.saturates && value.is_nan()
        {
            R::from_raw(0)
        } else {
            result
        }
    }
}

/// The instruction that applies `f` to each element. It is fast when it rounds to nearest.
fn arithmetic<P: Packed, const N: usize>(
    d: &mut Decoder,
    mode: Mode,
    f: impl Fn([P::Element; N], Rounding) -> P::Element + Copy + Send + Sync + 'static,
) -> Decoded
where
    [P; N]: Operands,
{
    if mode == Mode::PLAIN {
        return d.map(
            #[inline(always)]
            move |values| {
                P::zip(
                    values,
                    #[inline(always)]
                    |it| f(it, Rounding::Nearest),
                )
            },
        );
    }
    // `--use_fast_math` flushes, and `expf` rounds down.
    if const { size_of::<P>() == 4 && P::Element::BITS == 32 } {
        return match mode == (Mode { flushes: true, ..Mode::PLAIN }) {
            true => d.map(
                #[inline(always)]
                move |values| in_mode::<P, N>(values, Mode { flushes: true, ..Mode::PLAIN }, f),
            ),
            false => d.map(
                #[inline(always)]
                move |values| in_mode::<P, N>(values, mode, f),
            ),
        };
    }
    slowly::<P, N>(d, mode, f)
}

fn slowly<P: Packed, const N: usize>(
    d: &mut Decoder,
    mode: Mode,
    f: impl Fn([P::Element; N], Rounding) -> P::Element + Send + Sync + 'static,
) -> Decoded
where
    [P; N]: Operands,
{
    d.map_active(move |values| in_mode::<P, N>(values, mode, &f))
}

#[inline(always)]
fn in_mode<P: Packed, const N: usize>(
    values: [P; N],
    mode: Mode,
    f: impl Fn([P::Element; N], Rounding) -> P::Element,
) -> P {
    P::zip(
        values,
        #[inline(always)]
        |it| mode.finish(f(each(it, |it| it.flush(mode.flushes)), mode.rounding)),
    )
}

/// As `array::map`, which is not always inlined and then keeps a loop from becoming vector code.
#[inline(always)]
fn each<T: Copy, U: Copy, const N: usize>(values: [T; N], f: impl Fn(T) -> U) -> [U; N] {
    let mut results = [f(values[0]); N];
    results.iter_mut().zip(values).for_each(|(result, value)| *result = f(value));
    results
}

pub(super) fn decode(d: &mut Decoder) -> Decoded {
    with_type!(d.take_type()?, P => decode_as::<P>(d);
        F16: F16, Bf16: Bf16, F32: f32, F64: f64,
        F16x2: Pair<F16, u32>, Bf16x2: Pair<Bf16, u32>, F32x2: Pair<f32, u64>)
}

#[inline(always)]
fn with_sign<R: Real>(value: R, sign: u64) -> R {
    R::from_raw(value.raw() & !R::SIGN | sign & R::SIGN)
}

fn decode_as<P: Packed>(d: &mut Decoder) -> Decoded {
    let (opcode, mode) = (d.instruction.opcode, Mode::take(d));
    let is_approximate = d.flag("approx");
    match opcode {
        "add" => arithmetic::<P, 2>(
            d,
            mode,
            #[inline(always)]
            |[a, b], to| a.add(b, to),
        ),
        "sub" => arithmetic::<P, 2>(
            d,
            mode,
            #[inline(always)]
            |[a, b], to| a.add(with_sign(b, !b.raw()), to),
        ),
        "mul" => arithmetic::<P, 2>(
            d,
            mode,
            #[inline(always)]
            |[a, b], to| a.mul(b, to),
        ),
        "fma" | "mad" => arithmetic::<P, 3>(
            d,
            mode,
            #[inline(always)]
            |[a, b, c], to| a.fma(b, c, to),
        ),
        "abs" => arithmetic::<P, 1>(d, mode, |[a], _| with_sign(a, 0)),
        "neg" => arithmetic::<P, 1>(d, mode, |[a], _| with_sign(a, !a.raw())),
        "copysign" => slowly::<P, 2>(d, mode, |[a, b], _| with_sign(b, a.raw())),
        "min" | "max" => extreme::<P>(d, mode, opcode == "max"),
        "div" | "rcp" | "sqrt" if const { P::IS_FLOAT } => quotient::<P>(d, mode, is_approximate),
        _ if is_approximate => {
            let f: fn(f64) -> f64 = match opcode {
                "rsqrt" => |value| value.sqrt().recip(),
                "sin" => f64::sin,
                "cos" => f64::cos,
                "lg2" => f64::log2,
                "ex2" => f64::exp2,
                "tanh" => f64::tanh,
                _ => return wrong_type(),
            };
            approximation::<P>(d, mode, f)
        }
        _ => wrong_type(),
    }
}

fn approximation<P: Packed>(d: &mut Decoder, mode: Mode, f: fn(f64) -> f64) -> Decoded {
    // The `.approx.ftz.f64` forms read and write only the upper 32 bits.
    let kept = if P::Element::BITS == 64 && mode.flushes { u64::MAX << 32 } else { u64::MAX };
    let cut = move |value: P::Element| P::Element::from_raw(value.raw() & kept);
    slowly::<P, 1>(d, mode, move |[a], to| cut(Real::narrow(f(cut(a).widen()), to)))
}

fn quotient<P: Packed>(d: &mut Decoder, mode: Mode, is_approximate: bool) -> Decoded {
    d.flag("full");
    match d.instruction.opcode {
        // This form multiplies by the reciprocal, which is flushed to 0 for a divisor past 2^126.
        "div" if is_approximate => {
            slowly::<P, 2>(d, mode, |[a, b], to| match b.widen().abs() > 2_f64.powi(126) {
                true => a.mul(with_sign(Real::from_raw(0), b.raw()), to),
                false => a.div(b, to),
            })
        }
        "div" => arithmetic::<P, 2>(d, mode, |[a, b], to| a.div(b, to)),
        "rcp" if is_approximate => approximation::<P>(d, mode, f64::recip),
        "rcp" => slowly::<P, 1>(d, mode, |[a], to| P::Element::narrow(1.0, to).div(a, to)),
        _ => slowly::<P, 1>(d, mode, |[a], to| a.sqrt(to)),
    }
}

/// -0 is less than +0. A NaN loses, unless the instruction has `.NaN`.
fn extreme<P: Packed>(d: &mut Decoder, mode: Mode, is_max: bool) -> Decoded {
    let (keeps_nan, xors_signs, is_absolute) = (d.flag("NaN"), d.flag("xorsign"), d.flag("abs"));
    let pick = move |a: P::Element, b: P::Element| {
        let (x, y) = (a.widen(), b.widen());
        let is_less = x < y || x == y && a.raw() > b.raw();
        match (x.is_nan(), y.is_nan()) {
            (true, true) => Real::narrow(f64::NAN, Rounding::Nearest),
            (true, _) | (_, true) if keeps_nan => Real::narrow(f64::NAN, Rounding::Nearest),
            (true, _) => b,
            (_, true) => a,
            _ if is_less == is_max => b,
            _ => a,
        }
    };
    let size = move |value: P::Element| if is_absolute { with_sign(value, 0) } else { value };
    match d.operands.len() {
        4 => slowly::<P, 3>(d, mode, move |[a, b, c], _| pick(pick(size(a), size(b)), size(c))),
        _ if xors_signs => slowly::<P, 2>(d, mode, move |[a, b], _| match pick(size(a), size(b)) {
            nan if nan.widen().is_nan() => nan,
            larger => with_sign(larger, a.raw() ^ b.raw()),
        }),
        _ if is_absolute => unknown("`.abs` needs `.xorsign` here"),
        _ => arithmetic::<P, 2>(d, mode, move |[a, b], _| pick(a, b)),
    }
}

pub(super) fn test(d: &mut Decoder) -> Decoded {
    use std::num::FpCategory::*;
    let wanted: &[_] =
        match d.required(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
            "finite" => &[Zero, Subnormal, Normal],
            "infinite" => &[Infinite],
            "number" => &[Zero, Subnormal, Normal, Infinite],
            "notanumber" => &[Nan],
            "normal" => &[Zero, Normal],
            _ => &[Subnormal],
        };
    with_type!(d.take_type()?, T => d.map_active(move |value: T| wanted.contains(&value.classify())); F32: f32, F64: f64)
}
