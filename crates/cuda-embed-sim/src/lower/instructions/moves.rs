//! Copies, packs and unpacks registers, and converts addresses.

use super::bits::on_predicates;
use crate::exec::{Action, Bits, Source, Value};
use crate::lower::decoder::{Decoded, Decoder, mapping, unknown, wrong_type};
use crate::memory::address;
use crate::ptx::{Operand, Space, Type};

pub(super) fn copy(d: &mut Decoder) -> Decoded {
    match (d.take_type()?, d.operands) {
        (Type::Pred, _) => on_predicates(d, 1, |value, _| value),
        (Type::B128, _) => copy_halves(d),
        (ty, [Operand::Vector(parts), _]) => with_bits!(ty, T => unpack::<T>(d, parts, ty.bits())),
        (ty, [_, Operand::Vector(parts)]) => with_bits!(ty, T => pack::<T>(d, parts, ty.bits())),
        (Type::F32, _) => d.map(|value: f32| value),
        (Type::F64, _) => d.map(|value: f64| value),
        (Type::F16 | Type::Bf16 | Type::F16x2 | Type::Bf16x2, _) => d.map(|bits: u32| bits),
        (ty, _) => with_bits!(ty, T => d.map(|bits: T| bits)),
    }
}

fn unpack<T: Bits + Value<Bits = T>>(d: &mut Decoder, parts: &[Operand], bits: u32) -> Decoded {
    let (_, whole) = (d.operand()?, d.operand()?);
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| !matches!(part, Operand::Sink))
    {
        let (target, source) = (d.target_of::<u32>(part, false)?, d.source_of::<T>(whole)?);
        let shift = index * bits as usize / parts.len();
        d.push(Action::Compute(mapping(target, source, move |whole: T| {
            (whole.extend() >> shift) as u32
        })))?;
    }
    Ok(())
}

fn pack<T: Bits + Value<Bits = T>>(d: &mut Decoder, parts: &[Operand], bits: u32) -> Decoded {
    let (target, _) = (d.target::<T>()?, d.operand()?);
    let join = |width: u32| {
        move |[low, high]: [u32; 2]| u64::from(low) & ((1 << width) - 1) | u64::from(high) << width
    };
    let halves = match parts {
        [low, high] => [d.source_of::<u32>(low)?, d.source_of::<u32>(high)?],
        [a, b, c, e] => {
            let mut half = |low: &Operand, high: &Operand| {
                let (quarters, join) =
                    ([d.source_of::<u32>(low)?, d.source_of::<u32>(high)?], join(bits / 4));
                Ok(Source::Slot(
                    d.derive(quarters, move |quarters: [u32; 2]| join(quarters) as u32),
                ))
            };
            [half(a, b)?, half(c, e)?]
        }
        _ => return unknown("it packs neither two nor four values"),
    };
    let join = join(bits / 2);
    d.push(Action::Compute(mapping(target, halves, move |halves: [u32; 2]| {
        T::truncate(join(halves))
    })))
}

fn copy_halves(d: &mut Decoder) -> Decoded {
    let (to, from) = (d.operand()?, d.operand()?);
    for half in 0..2 {
        let target = match to {
            Operand::Vector(parts) if parts.len() == 2 => {
                d.target_of::<u64>(&parts[half], false)?
            }
            _ => d.halves_of(to)?[half],
        };
        let source = match from {
            Operand::Vector(parts) if parts.len() == 2 => d.source_of::<u64>(&parts[half])?,
            _ => Source::Slot(d.halves_of(from)?[half]),
        };
        d.push(Action::Compute(mapping(target, source, |bits: u64| bits)))?;
    }
    Ok(())
}

/// Only shared memory has addresses of its own. A local one is generic unless it has 32 bits.
pub(super) fn convert_address(d: &mut Decoder) -> Decoded {
    let (is_from_generic, space, ty) = (d.flag("to"), d.take(Space::named), d.take_type()?);
    let (base, kept) = match (space, is_from_generic) {
        _ if ty != Type::U64 => return wrong_type(),
        (Some(Space::Shared), true) => (0, u32::MAX.into()),
        (Some(Space::Shared), false) => (address::SHARED, u32::MAX.into()),
        (Some(Space::Local), false) => (address::LOCAL, u32::MAX.into()),
        _ => (0, u64::MAX),
    };
    d.map(move |address: u64| base | address & kept)
}

pub(super) fn test_address(d: &mut Decoder) -> Decoded {
    let (Some(wanted), target, source) =
        (d.take(Space::named), d.target::<bool>()?, d.source::<u64>()?)
    else {
        return unknown("it names no state space");
    };
    d.compute(move |machine, mask| {
        let is_in_space = |lane: usize| {
            let at = machine.warp.registers.lane(&source, lane);
            match wanted {
                Space::Shared => address::same_window(at, address::SHARED),
                Space::Local => address::same_window(at, address::LOCAL),
                Space::Param => address::same_window(at, address::PARAMS),
                Space::Constant => machine.grid.memory.is_constant(at),
                // The windows of parameters and constants lie within that of global memory.
                _ => {
                    !address::same_window(at, address::SHARED)
                        && !address::same_window(at, address::LOCAL)
                }
            }
        };
        let results = bool::collect(is_in_space);
        machine.warp.registers.write::<bool>(target, mask, &results);
        Ok(())
    })
}
