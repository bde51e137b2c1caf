//! Finds the instructions that work on values from two paths which have just joined.
//!
//! The compiler folds the last stores of two branches into one such store, under one of their lines.

use super::slots::{for_each_leaf, jump_targets, written_and_read};
use crate::ptx::{Body, Operand};

/// For each instruction, whether it reads a register that is set in several places, directly or
/// through others of its basic block.
pub(super) fn uses_joined_values(body: &Body) -> Vec<bool> {
    let registers = |operands: &[Operand]| {
        let mut all = Vec::new();
        for_each_leaf(operands, &mut |leaf| {
            all.extend(if let Operand::Register(it) = *leaf { Some(it) } else { None })
        });
        all
    };
    let mut definitions = vec![0_usize; body.registers.len()];
    for instruction in &body.instructions {
        registers(written_and_read(instruction).0)
            .into_iter()
            .for_each(|register| definitions[register] += 1);
    }
    let (mut block, mut derived_in) = (1, vec![0; body.registers.len()]);
    let uses = |(instruction, is_target): (_, bool)| {
        block += usize::from(is_target);
        let (written, read) = written_and_read(instruction);
        let is_joined =
            registers(read).into_iter().any(|it| definitions[it] > 1 || derived_in[it] == block);
        registers(written)
            .into_iter()
            .filter(|_| is_joined)
            .for_each(|register| derived_in[register] = block);
        is_joined
    };
    body.instructions.iter().zip(jump_targets(body)).map(uses).collect()
}
