//! Comparisons and selections.

use crate::exec::{Action, Compute, Source};
use crate::lower::decoder::{Decoded, Decoder, mapping, unknown, wrong_type};
use crate::lower::operands::sides;
use crate::number::Real;
use crate::ptx::{Operand, Type};

/// For which orders of its operands a comparison is true.
#[derive(Clone, Copy)]
struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    fn named(name: &str) -> Option<Self> {
        let (name, unordered) =
            name.strip_suffix('u').map_or((name, name == "nan"), |name| (name, true));
        let [less, equal, greater] = match name {
            "eq" => [false, true, false],
            "ne" => [true, false, true],
            "lt" | "lo" => [true, false, false],
            "le" | "ls" => [true, true, false],
            "gt" | "hi" => [false, false, true],
            "ge" | "hs" => [false, true, true],
            "num" => [true; 3],
            "nan" => [false; 3],
            _ => return None,
        };
        Some(Self { less, equal, greater, unordered })
    }

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & self.less
            | equal & self.equal
            | greater & self.greater
            | !(less | equal | greater) & self.unordered
    }
}

type Logic = fn(bool, bool) -> bool;

/// A comparison, with its operands taken.
struct Comparison<'a> {
    relation: Relation,
    flushes: bool,
    operands: [&'a Operand<'a>; 2],
    /// The logic, and the predicate, that it is combined with.
    combined: Option<(Logic, &'a Operand<'a>)>,
}

impl<'a> Comparison<'a> {
    fn take(d: &mut Decoder<'a, '_>) -> Decoded<Self> {
        let Some(relation) = d.take(Relation::named) else {
            return unknown("it names no comparison");
        };
        let logic = d.take::<fn(bool, bool) -> bool>(|name| match name {
            "and" => Some(|a, b| a & b),
            "or" => Some(|a, b| a | b),
            "xor" => Some(|a, b| a ^ b),
            _ => None,
        });
        let (flushes, operands) = (d.flag("ftz"), [d.operand()?, d.operand()?]);
        let combined = logic.map(|logic| Ok((logic, d.operand()?))).transpose()?;
        Ok(Self { relation, flushes, operands, combined })
    }

    /// Compares the values at the bit `shift` of the operands, into the predicate `target`.
    fn emit(&self, d: &mut Decoder, ty: Type, shift: u32, target: usize) -> Decoded {
        let Self { relation, flushes, operands: [a, b], .. } = *self;
        let compare: Decoded<Compute> = match ty {
            Type::F16 | Type::F16x2 | Type::Bf16 | Type::Bf16x2 => {
                let sources = (d.source_of::<u32>(a)?, d.source_of::<u32>(b)?);
                with_type!(ty, R => Ok(mapping(target, sources, move |(a, b): (u32, u32)| {
                    let value = |bits: u32| R::from_raw((bits >> shift).into()).flush(flushes).widen();
                    relation.holds(value(a), value(b))
                })); F16 | F16x2: crate::number::F16, Bf16 | Bf16x2: crate::number::Bf16)
            }
            Type::F32 | Type::F64 => with_type!(ty, R => {
                let sources = (d.source_of::<R>(a)?, d.source_of::<R>(b)?);
                Ok(mapping(target, sources, move |(a, b): (R, R)| relation.holds(a.flush(flushes), b.flush(flushes))))
            }; F32: f32, F64: f64),
            _ => with_integer!(ty, T => {
                let sources = (d.source_of::<T>(a)?, d.source_of::<T>(b)?);
                Ok(mapping(target, sources, move |(a, b): (T, T)| relation.holds(a, b)))
            }),
        };
        d.push(Action::Compute(compare?))
    }

    /// The slots of its two results: those of a pair's halves, or the result and its opposite.
    fn results(&self, d: &mut Decoder, ty: Type) -> Decoded<[usize; 2]> {
        let first = d.temporary::<bool>();
        self.emit(d, ty, 0, first)?;
        let second = match ty {
            Type::F16x2 | Type::Bf16x2 => {
                let second = d.temporary::<bool>();
                self.emit(d, ty, 16, second).map(|()| second)?
            }
            _ => d.derive(Source::Slot(first), |holds: bool| !holds),
        };
        let Some((logic, other)) = self.combined else { return Ok([first, second]) };
        let mut combine = |slot: usize| {
            let sources = (Source::Slot(slot), d.source_of::<bool>(other)?);
            Ok(d.derive(sources, move |(a, b): (bool, bool)| logic(a, b)))
        };
        Ok([combine(first)?, combine(second)?])
    }
}

pub(super) fn set_predicate(d: &mut Decoder) -> Decoded {
    let ((first, second), ty) = (sides(d.operand()?), d.take_type()?);
    let comparison = Comparison::take(d)?;
    if second.is_none() && comparison.combined.is_none() {
        let target = d.target_of::<bool>(first, false)?;
        return comparison.emit(d, ty, 0, target);
    }
    let results = comparison.results(d, ty)?;
    [first].into_iter().chain(second).zip(results).try_for_each(|(operand, result)| {
        let target = d.target_of::<bool>(operand, false)?;
        d.push(Action::Compute(mapping(target, Source::Slot(result), |holds: bool| holds)))
    })
}

pub(super) fn set(d: &mut Decoder) -> Decoded {
    let (target, result, ty) = (d.target::<u32>()?, d.take_type()?, d.take_type()?);
    let is_pair = matches!(ty, Type::F16x2 | Type::Bf16x2);
    let one: u32 = match result {
        Type::F32 => 1_f32.to_bits(),
        Type::F16 | Type::F16x2 => 0x3c00,
        Type::Bf16 | Type::Bf16x2 => 0x3f80,
        Type::U16 | Type::S16 => 0xffff,
        Type::U32 | Type::S32 => u32::MAX >> if is_pair { 16 } else { 0 },
        _ => return wrong_type(),
    };
    let high_one = if is_pair { one << 16 } else { 0 };
    let sources = Comparison::take(d)?.results(d, ty)?.map(Source::Slot);
    let value = move |[low, high]: [bool; 2]| (u32::from(low) * one) | (u32::from(high) * high_one);
    d.push(Action::Compute(mapping(target, sources, value)))
}

pub(super) fn select(d: &mut Decoder) -> Decoded {
    let (ty, flushes) = (d.take_type()?, d.flag("ftz"));
    let chooser = (d.instruction.opcode == "slct").then(|| d.take_type()).transpose()?;
    with_type!(ty, T => match chooser {
        None => d.map(|(a, b, is_first): (T, T, bool)| if is_first { a } else { b }),
        Some(Type::S32) => d.map_active(|(a, b, c): (T, T, i32)| if c >= 0 { a } else { b }),
        Some(Type::F32) => d.map_active(move |(a, b, c): (T, T, f32)| if c.flush(flushes) >= 0.0 { a } else { b }),
        Some(_) => wrong_type(),
    }; B16 | U16 | S16 | B32 | U32 | S32: u32, B64 | U64 | S64: u64, F32: f32, F64: f64)
}
