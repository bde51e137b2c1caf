//! A cubin's code and data in named parts, by which two builds are compared.

use std::collections::{BTreeMap, HashMap};

use super::Cubin;
use super::elf::{Relocation, Section};
use super::symbols::{Allowance, FUNCTION, IS_MANAGED, OBJECT, Symbol, UNLINKED_OBJECT};
use crate::error::Result;

/// A function or a variable, or what a section of data has besides its variables.
#[doc(hidden)]
#[derive(Default)]
pub struct Part<'a> {
    /// A symbol, or a section's name.
    pub name: &'a [u8],
    /// A function has its code and then its own constants. Zeroed data has none.
    pub bytes: Vec<&'a [u8]>,
    /// A variable's size and, in a constant bank, its offset, which the code depends on.
    pub extent: [u64; 2],
    /// Whether it is a `__managed__` variable.
    pub is_managed: bool,
    /// Each address that the driver fills in: its offset, its symbol, and what is added to that.
    pub addresses: Vec<(u64, &'a [u8], u64)>,
}

impl<'a> Cubin<'a> {
    /// All that its kernels can run or read.
    #[doc(hidden)]
    pub fn parts(&self) -> Result<Vec<Part<'a>>> {
        let symbols = self.symbols_with_undefined(|_, _| true)?;
        let names: HashMap<_, _> = symbols.iter().map(|it| (it.index, it.name)).collect();
        let mut allowance = Allowance::of(self);
        let mut relocations = BTreeMap::<u32, Vec<Relocation>>::new();
        for relocation in self.elf.relocations() {
            allowance.spend(16)?;
            relocations.entry(relocation.section).or_default().push(relocation);
        }
        let mut variables = BTreeMap::<u32, Vec<&Symbol>>::new();
        for symbol in symbols.iter().filter(|it| matches!(it.kind, OBJECT | UNLINKED_OBJECT)) {
            variables.entry(symbol.section).or_default().push(symbol);
        }

        let functions = symbols.iter().filter(|it| it.kind == FUNCTION && it.value == 0);
        let functions: HashMap<_, _> = functions.map(|it| (it.section, it.name)).collect();
        let (mut of_functions, mut of_data) = (BTreeMap::<_, Part>::new(), Vec::new());
        for (section, index) in self.elf.sections.iter().zip(0..).skip(1) {
            let relocations = relocations.remove(&index).unwrap_or_default().into_iter();
            let name = |symbol| names.get(&symbol).copied().unwrap_or_default();
            let mut addresses =
                Vec::from_iter(relocations.map(|it| (it.offset, name(it.symbol), it.addend)));
            addresses.sort_unstable();
            let owner = functions.get(&index).copied().or(section.name_after(".nv.constant2."));
            if let Some(name) = owner {
                allowance.spend(section.data.bytes.len())?;
                let part = of_functions.entry(name).or_insert(Part { name, ..Part::default() });
                part.bytes.push(section.data.bytes);
                part.addresses.extend(addresses);
            } else if is_data(section) {
                let variables = variables.remove(&index).unwrap_or_default();
                of_data.extend(data_parts(section, variables, &addresses, &mut allowance)?);
            }
        }
        Ok(of_functions.into_values().chain(of_data).collect())
    }
}

/// Bank 0 is not data: a launch fills it with the parameters.
fn is_data(section: &Section) -> bool {
    section.name_after(".nv.global").is_some()
        || section.name_after(".nv.constant").is_some_and(|bank| !bank.starts_with(b"0"))
}

/// `addresses` are sorted.
fn data_parts<'a>(
    section: &Section<'a>,
    mut variables: Vec<&Symbol<'a>>,
    addresses: &[(u64, &'a [u8], u64)],
    allowance: &mut Allowance,
) -> Result<Vec<Part<'a>>> {
    let is_bank = section.name_after(".nv.constant").is_some();
    let mut add = |part: &mut Part<'a>, start: u64, end: u64, origin: u64| {
        let bytes = section.data.bytes.get(start as usize..end as usize).unwrap_or_default();
        let first = addresses.partition_point(|it| it.0 < start);
        let inside = addresses[first..].iter().take_while(|it| it.0 < end);
        part.addresses.extend(inside.map(|(at, symbol, addend)| (at - origin, *symbol, *addend)));
        part.bytes.extend(Some(bytes).filter(|bytes| bytes.iter().any(|byte| *byte != 0)));
        allowance.spend(bytes.len())
    };
    let mut rest = Part { name: section.name_after("").unwrap_or_default(), ..Part::default() };
    let (mut parts, mut covered) = (Vec::new(), 0);
    variables.sort_by_key(|variable| variable.value);
    for &Symbol { name, value: start, size, other, .. } in variables {
        let is_managed = other & IS_MANAGED != 0;
        let extent = [size, if is_bank { start } else { 0 }];
        let (mut part, end) =
            (Part { name, extent, is_managed, ..Part::default() }, start.saturating_add(size));
        add(&mut rest, covered, start, 0)?;
        add(&mut part, start, end, start)?;
        covered = covered.max(end);
        parts.push(part);
    }
    add(&mut rest, covered, section.size, 0)?;
    parts.extend(Some(rest).filter(|rest| !rest.bytes.is_empty() || !rest.addresses.is_empty()));
    Ok(parts)
}
