//! Gives each register a slot. Registers that are never live at the same time share one.
//!
//! A register is live from its first mention to its last. Unless it is born and dies within one
//! basic block, that range grows to cover every loop that it touches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::exec::{Class, Slots};
use crate::ptx::{Body, Instruction, Operand, Type};

/// Where a register is. One of 128 bits also has the slot after this.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub class: Class,
    pub index: usize,
}

#[derive(Clone, Copy)]
struct Range {
    first: usize,
    last: usize,
    /// The basic block that sets it before any use, while no other block mentions it.
    home: Option<usize>,
}

/// The slot of each register, and how many slots there are.
pub(super) fn assign(body: &Body) -> (Vec<Slot>, Slots) {
    let ranges = live_ranges(body);
    let mut order = Vec::from_iter(0..ranges.len());
    order.sort_by_key(|register| ranges[*register].first);
    let mut slots = vec![Slot { class: Class::Word, index: 0 }; ranges.len()];
    // For each class, the slots by the last instruction that needs them.
    let mut taken: [BinaryHeap<Reverse<(usize, usize)>>; 3] = Default::default();
    let mut counts = Slots::default();
    for register in order {
        let (Range { first, last, .. }, bits) = (ranges[register], body.registers[register].bits());
        let class = match body.registers[register] {
            Type::Pred => Class::Predicate,
            _ if bits <= 32 => Class::Word,
            _ => Class::Double,
        };
        let (taken, count) = (&mut taken[class as usize], &mut counts[class as usize]);
        let free = taken.peek().filter(|Reverse((end, _))| *end < first && bits <= 64).is_some();
        let index = free.then(|| taken.pop()).flatten().map_or(*count, |Reverse((_, index))| index);
        *count += if free { 0 } else { bits.div_ceil(64) as usize };
        taken.push(Reverse((last, index)));
        slots[register] = Slot { class, index };
    }
    (slots, counts)
}

/// For each instruction, whether a branch leads to it.
pub(super) fn jump_targets(body: &Body) -> Vec<bool> {
    let mut is_target = vec![false; body.instructions.len()];
    jumps(body).into_iter().for_each(|(target, _)| is_target[target] = true);
    is_target
}

/// The target and the instruction of each branch.
fn jumps(body: &Body) -> Vec<(usize, usize)> {
    let mut all = Vec::new();
    for (at, instruction) in body.instructions.iter().enumerate() {
        for_each_leaf(&instruction.operands, &mut |leaf| {
            if let Operand::Label(target) = *leaf {
                all.push((target, at));
            }
        });
    }
    all
}

/// The operands that an instruction surely sets, and the others.
pub(super) fn written_and_read<'a>(
    instruction: &'a Instruction<'a>,
) -> (&'a [Operand<'a>], &'a [Operand<'a>]) {
    let is_set =
        |first: &Operand| !matches!(first, Operand::Address(..)) && instruction.guard.is_none();
    instruction.operands.split_at(instruction.operands.first().is_some_and(is_set).into())
}

fn live_ranges(body: &Body) -> Vec<Range> {
    let (is_target, mut loops) = (jump_targets(body), jumps(body));
    loops.retain(|(target, at)| target <= at);
    let whole = Range { first: 0, last: body.instructions.len(), home: None };
    let mut ranges = vec![None; body.registers.len()];
    body.register_params.iter().for_each(|(_, register)| ranges[*register] = Some(whole));
    let mut block = 0;
    for (at, instruction) in body.instructions.iter().enumerate() {
        block += usize::from(is_target[at]);
        let (written, read) = written_and_read(instruction);
        for (operands, home) in
            [(instruction.guard.as_slice(), None), (read, None), (written, Some(block))]
        {
            for_each_leaf(operands, &mut |leaf| {
                if let Operand::Register(register) = *leaf {
                    let range = ranges[register].get_or_insert(Range { first: at, last: at, home });
                    range.last = range.last.max(at);
                    range.home = range.home.filter(|home| *home == block);
                }
            });
        }
    }
    let loops = merged(loops);
    let around = |at: usize| {
        let found = loops.get(loops.partition_point(|(_, end)| *end < at));
        found.copied().filter(|(start, _)| *start <= at).unwrap_or((at, at))
    };
    let widen = |range: Range| match range.home {
        Some(_) => range,
        None => Range { first: around(range.first).0, last: around(range.last).1, ..range },
    };
    ranges.into_iter().map(|range| widen(range.unwrap_or(whole))).collect()
}

/// Joins the ranges that overlap.
fn merged(mut ranges: Vec<(usize, usize)>) -> Vec<(usize, usize)> {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    ranges
}

pub(super) fn for_each_leaf(operands: &[Operand], visit: &mut impl FnMut(&Operand)) {
    for operand in operands {
        match operand.parts() {
            [] => visit(operand),
            parts => for_each_leaf(parts, visit),
        }
    }
}
