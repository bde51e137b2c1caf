//! What happens after a load: whether its values are used, and whether a compare-and-swap follows.

use super::slots::{for_each_leaf, written_and_read};
use crate::ptx::{Body, Instruction, Operand};

/// For each register, whether anything reads it.
pub(super) fn used_registers(body: &Body) -> Vec<bool> {
    let mut is_used = vec![false; body.registers.len()];
    body.register_params.iter().for_each(|(_, register)| is_used[*register] = true);
    for instruction in &body.instructions {
        // Only a load is sure not to read its first operand.
        let read = match instruction.opcode {
            "ld" => written_and_read(instruction).1,
            _ => &instruction.operands,
        };
        for_each_leaf(read, &mut |leaf| {
            if let Operand::Register(register) = *leaf {
                is_used[register] = true;
            }
        });
    }
    is_used
}

/// For each instruction, whether it is a plain load that a compare-and-swap can follow with no
/// write or barrier between. Such a load is a guess, which the compare-and-swap then checks.
pub(super) fn guesses(body: &Body) -> Vec<bool> {
    let all = &body.instructions;
    let mut predecessors = vec![Vec::new(); all.len() + 1];
    for (at, instruction) in all.iter().enumerate().filter(|(_, it)| !is_write_or_barrier(it)) {
        if instruction.guard.is_some() || !["bra", "ret", "exit"].contains(&instruction.opcode) {
            predecessors[at + 1].push(at);
        }
        if let ("bra", [Operand::Label(target)]) = (instruction.opcode, &instruction.operands[..]) {
            predecessors[*target].push(at);
        }
    }
    let mut pending =
        Vec::from_iter((0..all.len()).filter(|at| all[*at].modifiers.contains(&"cas")));
    let mut leads_there = vec![false; all.len()];
    while let Some(at) = pending.pop() {
        let is_new = |earlier: &&usize| !std::mem::replace(&mut leads_there[**earlier], true);
        pending.extend(predecessors[at].iter().filter(is_new));
    }
    let others = ["global", "param", "const", "local", "volatile", "relaxed", "acquire"];
    let is_plain_load = |it: &Instruction| {
        it.opcode == "ld" && !it.modifiers.iter().any(|modifier| others.contains(modifier))
    };
    all.iter().zip(leads_there).map(|(it, leads)| leads && is_plain_load(it)).collect()
}

fn is_write_or_barrier(instruction: &Instruction) -> bool {
    ["st", "atom", "red", "bar", "barrier", "call"].contains(&instruction.opcode)
}
