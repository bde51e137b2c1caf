//! How much a kernel spills.
//!
//! A cubin has no such figure, but it marks each instruction that spills or refills a register.
//! The widths of those instructions add up to what `ptxas -v` reports.

use std::collections::{HashMap, HashSet};

use super::symbols::Allowance;
use crate::Spills;
use crate::error::Result;
use crate::span::{Record, Span};

const SPILL_OR_REFILL: u32 = 1;
/// The first architecture whose instructions have the layout below.
pub(super) const FIRST_ARCH: u32 = 70;
const OPCODE_MASK: u16 = 0x1FF;
const STORE_LOCAL: u16 = 0x187;
const LOAD_LOCAL: u16 = 0x183;
/// Bytes, by the value of bits 73 to 75 of a load or store.
const WIDTHS: [u32; 8] = [1, 1, 2, 2, 4, 8, 16, 16];

/// Adds the instructions of `code` that one attribute of annotations marks.
pub(super) fn count(annotations: Span, code: Span, spills: &mut Spills) -> Result<()> {
    for annotation in annotations.bytes.as_chunks::<8>().0.iter().map(Record) {
        // Another kind may have another length, so nothing after it can be read.
        if annotation.u32::<0>() != SPILL_OR_REFILL {
            break;
        }
        let instruction = code.record::<16>(annotation.u32::<4>().into(), "a spill instruction")?;
        let bytes = WIDTHS[usize::from(instruction.u8::<9>() >> 1 & 7)];
        match instruction.u16::<0>() & OPCODE_MASK {
            STORE_LOCAL => spills.add(Spills { stores: bytes, loads: 0 }),
            LOAD_LOCAL => spills.add(Spills { stores: 0, loads: bytes }),
            _ => {}
        }
    }
    Ok(())
}

/// Who may call each function, by symbol index.
pub(super) struct Callers(HashMap<u32, Vec<u32>>);

impl Callers {
    /// `.nv.callgraph` holds lists of pairs, each headed by a pair that ends in a negative number.
    pub fn read(callgraph: Span) -> Self {
        const DIRECT_CALLS: i32 = -1;
        const ADDRESSES_TAKEN: i32 = -2;
        const INDIRECT_CALLS: i32 = -3;
        // The last two lists pair a function with a prototype, which gets an index of its own here.
        let (mut callers, mut list) = (HashMap::<u32, Vec<u32>>::new(), 0);
        for pair in callgraph.bytes.as_chunks::<8>().0.iter().map(Record) {
            let (function, other) = (pair.u32::<0>(), pair.u32::<4>());
            match list {
                _ if other.cast_signed() < 0 => list = other.cast_signed(),
                DIRECT_CALLS => callers.entry(other).or_default().push(function),
                ADDRESSES_TAKEN => callers.entry(function).or_default().push(!other),
                INDIRECT_CALLS => callers.entry(!other).or_default().push(function),
                _ => {}
            }
        }
        Self(callers)
    }

    /// `function` and all that reach it.
    pub fn of(&self, function: u32, allowance: &mut Allowance) -> Result<HashSet<u32>> {
        let (mut found, mut pending) = (HashSet::from([function]), vec![function]);
        while let Some(callee) = pending.pop() {
            let callers = self.0.get(&callee).map_or(&[][..], Vec::as_slice);
            allowance.spend(callers.len())?;
            pending.extend(callers.iter().filter(|&&caller| found.insert(caller)));
        }
        Ok(found)
    }
}
