//! Barriers, fences, and the instructions by which a warp's threads exchange values.

use crate::check::{Mask, lanes};
use crate::exec::{Action, Barrier, Bits, Compute, Machine, Meet, Source};
use crate::lower::decoder::{Decoded, Decoder, producing, wrong_type};
use crate::lower::operands::sides;
use crate::memory::UNSET_BYTE;
use crate::ptx::{Operand, Type};

pub(super) fn barrier(d: &mut Decoder) -> Decoded {
    if d.flag("warp") {
        return meet(d, None, None);
    }
    let (_, form) = (d.flag("cta"), d.required(&["sync", "arrive", "red"])?);
    let is_aligned = d.flag("aligned") || d.instruction.opcode == "bar";
    let result: Option<Compute> = match (form == "red")
        .then(|| d.required(&["popc", "and", "or"]))
        .transpose()?
    {
        None => None,
        Some("popc") => Some(producing(d.target::<u32>()?, |machine, _| machine.warp.votes.0)),
        Some("or") => Some(producing(d.target::<bool>()?, |machine, _| machine.warp.votes.0 > 0)),
        Some(_) => Some(producing(d.target::<bool>()?, |machine, _| {
            machine.warp.votes.0 == machine.warp.votes.1
        })),
    };
    let (_, id) = (d.one_of(&["u32", "pred"]), d.source::<u32>()?);
    let has_count = d.operands.len() > usize::from(result.is_some());
    let threads = has_count.then(|| d.source::<u32>()).transpose()?;
    let vote = result.as_ref().map(|_| d.source::<bool>()).transpose()?;
    d.push(Action::Barrier(Box::new(Barrier {
        id,
        threads,
        waits: form != "arrive",
        is_aligned,
        vote,
    })))?;
    result.into_iter().try_for_each(|result| d.push(Action::Compute(result)))
}

/// Every access is seen at once here, so a fence matters only to the race detector.
pub(super) fn fence(d: &mut Decoder) -> Decoded {
    d.modifiers.clear();
    d.compute(|machine, mask| {
        machine.publish(mask);
        Ok(())
    })
}

/// `nanosleep` lets others run. Launches never overlap, so `griddepcontrol` has nothing to wait for.
pub(super) fn pause(d: &mut Decoder) -> Decoded {
    (d.modifiers, d.operands) = (Vec::new(), &[]);
    d.compute(|machine, _| {
        machine.warp.has_polled = true;
        Ok(())
    })
}

pub(super) fn active_mask(d: &mut Decoder) -> Decoded {
    let (_, target) = (d.required(&["b32"])?, d.target::<u32>()?);
    d.compute(move |machine, mask| {
        machine.warp.registers.write::<u32>(target, mask, &u32::collect(|_| mask));
        Ok(())
    })
}

/// Takes `.sync` and the mask of members, which is the last operand.
fn meet(d: &mut Decoder, offer: Option<Compute>, finish: Option<Compute>) -> Decoded {
    let (_, members) = (d.required(&["sync"])?, d.source::<u32>()?);
    let mut modifiers = d.instruction.modifiers.clone();
    modifiers.sort_by_key(|modifier| match *modifier {
        "warp" => 0,
        "sync" => 1,
        _ => 2,
    });
    let name = format!("{}.{}", d.instruction.opcode, modifiers.join("."));
    d.push(Action::Meet(Box::new(Meet { name, members, offer, finish })))
}

fn offering<B: Bits>(source: Source<B>) -> Option<Compute> {
    Some(Box::new(move |machine, mask| {
        let (row, old) = (machine.warp.registers.read(&source), machine.warp.offers);
        let offer = |lane: usize| {
            if mask >> lane & 1 == 1 { B::lane(row, lane).extend() } else { old[lane] }
        };
        machine.warp.offers = u64::collect(offer).0;
        Ok(())
    }))
}

/// The threads that `lane` has met.
#[inline(always)]
fn partners(machine: &Machine, lane: usize) -> Mask {
    machine.warp.members[lane] & machine.warp.live
}

/// Takes `d|p`.
fn two_targets(d: &mut Decoder) -> Decoded<(usize, usize)> {
    let (value, predicate) = sides(d.operand()?);
    Ok((
        d.target_of::<u32>(value, false)?,
        d.target_of::<bool>(predicate.unwrap_or(&Operand::Sink), false)?,
    ))
}

/// A value from a thread that takes no part is undefined, and gets the pattern of unset memory.
pub(super) fn shuffle(d: &mut Decoder) -> Decoded {
    let (mode, _) = (d.required(&["up", "down", "bfly", "idx"])?, d.required(&["b32"])?);
    let (is_up, is_down, is_butterfly) = (mode == "up", mode == "down", mode == "bfly");
    let ((target, valid_target), value) = (two_targets(d)?, d.source::<u32>()?);
    let (amounts, limits) = (d.source::<u32>()?, d.source::<u32>()?);
    let finish = move |machine: &mut Machine, mask: Mask| {
        let (amounts, limits) =
            (machine.warp.registers.read(&amounts).0, machine.warp.registers.read(&limits).0);
        let from = u32::collect(|lane| {
            let (own, amount, segment) =
                (lane as i32, amounts[lane] as i32 & 31, limits[lane] as i32 >> 8 & 31);
            let bound = own & segment | limits[lane] as i32 & 31 & !segment;
            let from = match () {
                () if is_up => own - amount,
                () if is_down => own + amount,
                () if is_butterfly => own ^ amount,
                () => own & segment | amount & !segment,
            };
            let is_valid = if is_up { from >= bound } else { from <= bound };
            // The sixth bit marks a lane that keeps its own value.
            (if is_valid { from } else { own | 32 }) as u32
        })
        .0;
        let values = u32::collect(|lane| match partners(machine, lane) >> (from[lane] % 32) & 1 {
            1 => machine.warp.offers[from[lane] as usize % 32] as u32,
            _ => u32::from_ne_bytes([UNSET_BYTE; 4]),
        });
        machine.warp.registers.write::<u32>(target, mask, &values);
        machine.warp.registers.write::<bool>(
            valid_target,
            mask,
            &bool::collect(|lane| from[lane] < 32),
        );
        Ok(())
    };
    meet(d, offering(value), Some(Box::new(finish)))
}

pub(super) fn vote(d: &mut Decoder) -> Decoded {
    let (mode, _) = (d.required(&["all", "any", "uni", "ballot"])?, d.required(&["pred", "b32"])?);
    let ballot = |machine: &Machine| bool::collect(|lane| machine.warp.offers[lane] != 0);
    let finish: Compute = if mode == "ballot" {
        let target = d.target::<u32>()?;
        Box::new(move |machine, mask| {
            let ballot = ballot(machine);
            let results = u32::collect(|lane| ballot & partners(machine, lane));
            machine.warp.registers.write::<u32>(target, mask, &results);
            Ok(())
        })
    } else {
        let (target, if_none, if_some) = (d.target::<bool>()?, mode == "uni", mode == "any");
        Box::new(move |machine, mask| {
            let ballot = ballot(machine);
            let results = bool::collect(|lane| match partners(machine, lane) {
                all if ballot & all == all => true,
                all if ballot & all == 0 => if_none,
                _ => if_some,
            });
            machine.warp.registers.write::<bool>(target, mask, &results);
            Ok(())
        })
    };
    let vote = d.source::<bool>()?;
    meet(d, offering(vote), Some(finish))
}

pub(super) fn find_matches(d: &mut Decoder) -> Decoded {
    let (needs_all, _) = (d.required(&["any", "all"])? == "all", d.required(&["b32", "b64"])?);
    let ((target, all_target), value) = (two_targets(d)?, d.source::<u64>()?);
    let finish = move |machine: &mut Machine, mask: Mask| {
        let offers = machine.warp.offers;
        let equal = u32::collect(|lane| {
            partners(machine, lane) & bool::collect(|other| offers[other] == offers[lane])
        })
        .0;
        let are_all_equal = bool::collect(|lane| equal[lane] == partners(machine, lane));
        let results =
            u32::collect(
                |lane| if needs_all && are_all_equal >> lane & 1 == 0 { 0 } else { equal[lane] },
            );
        machine.warp.registers.write::<u32>(target, mask, &results);
        machine.warp.registers.write::<bool>(all_target, mask, &are_all_equal);
        Ok(())
    };
    meet(d, offering(value), Some(Box::new(finish)))
}

pub(super) fn reduce(d: &mut Decoder) -> Decoded {
    let f: fn(u32, u32) -> u32 =
        match (d.required(&["add", "min", "max", "and", "or", "xor"])?, d.take_type()?) {
            ("add", Type::U32 | Type::S32) => u32::wrapping_add,
            ("min", Type::U32) => u32::min,
            ("max", Type::U32) => u32::max,
            ("min", Type::S32) => |a, b| (a as i32).min(b as i32) as u32,
            ("max", Type::S32) => |a, b| (a as i32).max(b as i32) as u32,
            ("and", Type::B32) => |a, b| a & b,
            ("or", Type::B32) => |a, b| a | b,
            ("xor", Type::B32) => |a, b| a ^ b,
            _ => return wrong_type(),
        };
    let (target, value) = (d.target::<u32>()?, d.source::<u32>()?);
    let finish = move |machine: &mut Machine, mask: Mask| {
        let mut last = (0, 0);
        let results = u32::collect(|lane| {
            let group = partners(machine, lane);
            if group != last.0 {
                last = (
                    group,
                    lanes(group)
                        .map(|other| machine.warp.offers[other] as u32)
                        .reduce(f)
                        .unwrap_or(0),
                );
            }
            last.1
        });
        machine.warp.registers.write::<u32>(target, mask, &results);
        Ok(())
    };
    meet(d, offering(value), Some(Box::new(finish)))
}
