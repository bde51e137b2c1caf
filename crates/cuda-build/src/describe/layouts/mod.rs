//! Holds the layouts in DWARF against those of the code that the compiler generates.
//!
//! The two can differ for a struct with a `[[no_unique_address]]` member. nvcc 13.0 gives
//! `struct { long a; [[no_unique_address]] Empty e; }` 8 bytes in DWARF and in `sizeof`, but 16 in
//! its code. A type may be private or have no name, so each such struct is written again from its
//! DWARF, and a small kernel measures that twin.

mod attributes;
mod twins;

use gimli::{Result, UnitOffset};

use self::twins::{Suspect, Twins};
use super::dwarf::{Entry, Measures, Offset, Unit};
use super::names;
use crate::base::sorted::set_of;

/// The kernel stores each measure as one constant, which is then found whatever instructions hold
/// it: this bit, the DWARF entry in the next 30, and the value in the low 32.
const TAG: u64 = 1 << 62;
const VALUE_BITS: u32 = 32;

const CURE: &str = "put each empty `[[no_unique_address]]` member at the start of its struct, with a type of its own";

/// Reads the PTX that [`Probe::source`] compiles to.
pub(super) fn read_measures(ptx: &str) -> Measures {
    let numbers = ptx.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok());
    let measure = |number: u64| {
        let entry = (number - TAG) >> VALUE_BITS;
        (UnitOffset(entry as usize), number & ((1 << VALUE_BITS) - 1))
    };
    numbers.filter(|number: &u64| (TAG..2 * TAG).contains(number)).map(measure).collect()
}

pub(super) struct Probe<'a> {
    definitions: String,
    suspects: Vec<Suspect<'a>>,
}

impl<'a> Probe<'a> {
    /// Measures those of `records` in which members may share a byte.
    pub fn new(unit: &Unit<'a>, records: &[Offset], source: &str) -> Result<Self> {
        let mut twins = Twins::new(unit, source);
        for record in records {
            twins.of(Some(*record), false)?;
        }
        Ok(Self { definitions: twins.definitions, suspects: twins.suspects })
    }

    /// Preprocessed CUDA but for `__global__`. Empty if there is nothing to measure.
    pub fn source(&self) -> String {
        if self.suspects.is_empty() {
            return String::new();
        }
        let store = |entry: &Entry, address: &str| {
            let tag = TAG + ((entry.offset.0 as u64) << VALUE_BITS);
            format!("*out = {tag}ULL + ((char*)({address}) - start); ")
        };
        let measure = |Suspect { entry, name, members, .. }: &Suspect| {
            let stores = members.iter().map(|(member, address)| store(member, address));
            let stores = store(entry, "p + 1") + &String::from_iter(stores);
            format!("if ({name}_agrees) {{ {name}* p = ({name}*)start; {stores}}}\n")
        };
        format!(
            "{}extern \"C\" __global__ void measure(char* start, volatile unsigned long long* out) {{\n{}}}\n",
            self.definitions,
            String::from_iter(self.suspects.iter().map(measure))
        )
    }

    /// What the user should know of the outcome.
    pub fn warnings(&self, measures: &Measures) -> Vec<String> {
        let warning = |Suspect { entry, members, is_guess, .. }: &Suspect| {
            let name = names::unqualified(entry.name).unwrap_or("a struct");
            let has_moved =
                |it: &Entry| measures.get(&it.offset).is_some_and(|at| *at != it.number);
            match measures.get(&entry.offset) {
                Some(size) if *size == entry.size && !members.iter().any(|it| has_moved(&it.0)) => {
                    None
                }
                Some(size) if !is_guess => Some(format!(
                    "this nvcc's code gives `{name}` {size} bytes, though its `sizeof` is {}. Rust is \
                     checked against the code, but C++ that uses `sizeof` is wrong: {CURE}",
                    entry.size
                )),
                _ => Some(format!(
                    "the layout of `{name}` could not be confirmed, and some releases of nvcc \
                     disagree with their own `sizeof` on such a struct: {CURE}"
                )),
            }
        };
        set_of(self.suspects.iter().filter_map(warning)).into_iter().collect()
    }
}
