//! The registers that a function saves for its caller.
//!
//! ptxas counts them as spills but does not mark their instructions. `.debug_frame` lists them, in
//! DWARF's call frame instructions, even without debug information.

use std::collections::{BTreeMap, HashMap};

use super::elf::Elf;
use crate::Spills;
use crate::span::Span;

const REGISTER_BYTES: u32 = 4;
/// Where a description has its function's address, and then its instructions.
const ADDRESS: u64 = 20;
const INSTRUCTIONS: u64 = 36;

/// The spills that save registers, by the symbol of the function or of the kernel that holds it.
/// A symbol has `None` if its description cannot be read.
pub(super) fn saved_registers(elf: &Elf) -> BTreeMap<u32, Option<Spills>> {
    let mut saved = BTreeMap::new();
    let Some(index) = elf.sections.iter().position(|it| it.is_named(".debug_frame")) else {
        return saved;
    };
    let relocations = elf.relocations().filter(|it| it.section as usize == index);
    let owners: HashMap<_, _> = relocations.map(|it| (it.offset, it.symbol)).collect();
    let (frames, mut at) = (elf.sections[index].data, 0);
    // Each entry starts with four bytes of ones and a 64-bit length.
    while let Ok(head) = frames.record::<20>(at, "")
        && let Ok(entry) = frames.get(at, head.u64::<4>().saturating_add(12), "")
    {
        let is_common = head.u64::<12>() == u64::MAX;
        if let Some(symbol) = owners.get(&(at + ADDRESS)).filter(|_| !is_common) {
            let bytes = count_saves(entry.skip(INSTRUCTIONS)).map(|count| count * REGISTER_BYTES);
            let sum = saved.entry(*symbol).or_insert(Some(Spills::default()));
            match (sum.as_mut(), bytes) {
                (Some(sum), Some(bytes)) => sum.add(Spills { stores: bytes, loads: bytes }),
                _ => *sum = None,
            }
        }
        at += entry.len();
    }
    saved
}

fn count_saves(instructions: Span) -> Option<u32> {
    let (mut rest, mut count) = (instructions.bytes, 0u16);
    while let Some(&opcode) = rest.split_off_first() {
        let skipped = match opcode {
            // nop, remember_state and restore_state
            0x00 | 0x0A | 0x0B => 0,
            // advance_loc1, advance_loc2 and advance_loc4
            0x02..=0x04 => 1 << (opcode - 2),
            // restore_extended, undefined, same_value, def_cfa_register and def_cfa_offset
            0x06..=0x08 | 0x0D | 0x0E => number(&mut rest).map(|_| 0)?,
            // offset_extended, register and def_cfa
            0x05 | 0x09 | 0x0C => number(&mut rest).and(number(&mut rest)).map(|_| 0)?,
            // expression
            0x10 => number(&mut rest).and(number(&mut rest))?,
            _ => return None,
        };
        rest = rest.get(usize::try_from(skipped).ok()?..)?;
        // An `expression` only restates a saved register's place.
        count = count.checked_add((opcode == 0x05).into())?;
    }
    Some(count.into())
}

/// Takes a LEB128 number.
fn number(rest: &mut &[u8]) -> Option<u64> {
    let digits = rest.split_off(..=rest.iter().position(|byte| byte & 0x80 == 0)?)?;
    Some(digits.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & 0x7F)))
}
