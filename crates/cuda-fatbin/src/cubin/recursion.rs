//! Finds recursion among the functions that ptxas put in a kernel's own section.
//!
//! CUDA 12.9 and 13.0 leave such functions out of the kernel's stack size, and do not mark it unknown.

use std::collections::BTreeSet;

use crate::span::{Record, Span};

const INSTRUCTION: u64 = 16;
const OPCODE_MASK: u16 = 0xFFF;
const CALL_RELATIVE: u16 = 0x944;
const CALL_BY_REGISTER: u16 = 0x344;
/// From here on, a call has the low bits of its distance in another field.
const FIRST_WITH_SPLIT_DISTANCE: u32 = 90;

/// Whether one of the functions at the sorted offsets `starts` of `code` may call itself.
pub(super) fn has_recursion(code: Span, starts: &[u64], arch: u32) -> bool {
    // A call through a register may reach any function, its own too.
    let mut calls = BTreeSet::new();
    for (instruction, at) in code.bytes.as_chunks::<16>().0.iter().map(Record).zip(0..) {
        let at = at * INSTRUCTION;
        let opcode = instruction.u16::<0>() & OPCODE_MASK;
        let caller = || starts.partition_point(|start| *start <= at).checked_sub(1);
        match opcode {
            CALL_BY_REGISTER if caller().is_some() => return true,
            CALL_RELATIVE => {
                let target = (at + INSTRUCTION).wrapping_add_signed(distance(instruction, arch));
                // A call to the middle of a function is only a jump.
                calls.extend(caller().zip(starts.binary_search(&target).ok()));
            }
            _ => {}
        }
    }
    has_cycle(&calls, starts.len())
}

fn distance(call: Record<16>, arch: u32) -> i64 {
    let field = i64::from(call.u32::<4>().cast_signed() >> 2);
    4 * if arch < FIRST_WITH_SPLIT_DISTANCE {
        field
    } else {
        field << 8 | i64::from(call.u8::<2>())
    }
}

/// Takes away each function that nothing calls. What is left has a cycle.
fn has_cycle(calls: &BTreeSet<(usize, usize)>, functions: usize) -> bool {
    let mut callers = vec![0; functions];
    calls.iter().for_each(|(_, callee)| callers[*callee] += 1);
    let mut free = Vec::from_iter((0..functions).filter(|function| callers[*function] == 0));
    while let Some(function) = free.pop() {
        for (_, callee) in calls.range((function, 0)..(function + 1, 0)) {
            callers[*callee] -= 1;
            free.extend((callers[*callee] == 0).then_some(*callee));
        }
    }
    callers.iter().any(|count| *count > 0)
}
