//! The kernels and variables of a cubin.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::elf::{Section, attributes};
use super::spills::{self, Callers};
use super::{Cubin, frames, recursion};
use crate::error::{Error, Result};
use crate::kernel::Place;
use crate::span::{Record, Span, until_nul};
use crate::{Kernel, Param, Space, Spills, Variable, Version};

const SYMBOL_TABLE: u32 = 2;
const EXTENDED_INDICES: u32 = 18;

pub(super) const OBJECT: u8 = 1;
pub(super) const FUNCTION: u8 = 2;
pub(super) const UNLINKED_OBJECT: u8 = 13;
pub(super) const IS_MANAGED: u8 = 0x04;
const IS_KERNEL: u8 = 0x10;

const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const FRAME: u8 = 0x11;
const STACK: u8 = 0x12;
const PARAM: u8 = 0x17;
const REGISTERS: u8 = 0x2F;
const CLUSTER: u8 = 0x3D;
const NEEDS_CLUSTER: u8 = 0x3E;
const MAX_CLUSTER: u8 = 0x3F;
const LARGE_PARAM: u8 = 0x45;
const BARRIERS: u8 = 0x4C;
const ANNOTATIONS: u8 = 0x55;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5B;

const RESERVED_SHARED_BYTES: u64 = 1024;
const FIRST_TO_MARK_SPILLS: Version = Version::new(12, 9);

pub(super) struct Symbol<'a> {
    pub index: u32,
    pub name: &'a [u8],
    pub kind: u8,
    pub other: u8,
    pub section: u32,
    /// Its offset in its section.
    pub value: u64,
    pub size: u64,
}

/// Bounds the work that a file can ask for by pointing many names or sections at the same bytes.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn of(cubin: &Cubin) -> Self {
        Self(cubin.bytes().len().saturating_mul(8))
    }

    pub fn spend(&mut self, work: usize) -> Result<()> {
        let left = self.0.checked_sub(work);
        self.0 = left.ok_or_else(|| Error::corrupt(0, "the cubin's names or sections overlap"))?;
        Ok(())
    }
}

impl<'a> Cubin<'a> {
    /// The kernels that it defines, in the order of its symbol table.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        // Other functions are read as kernels are, since their spills count for their callers.
        let symbols = self.symbols(|kind, _| kind == FUNCTION)?;
        let mut functions: Vec<_> = symbols.iter().map(|symbol| self.function(symbol)).collect();
        let mut allowance = Allowance::of(self);
        self.read_own_sections(&symbols, &mut functions, &mut allowance)?;

        let position = |index| symbols.binary_search_by_key(&index, |symbol| symbol.index).ok();
        let data = |name| self.elf.section(name).map(|section| section.data).unwrap_or_default();
        let mut has_callee_with_frame = false;
        attributes(data(".nv.info"), |attribute, value| {
            if matches!(attribute, REGISTERS | FRAME | STACK) {
                let pair = value.record::<8>(0, "a function's attribute")?;
                let value = Some(pair.u32::<4>()).filter(|&value| value != u32::MAX);
                match position(pair.u32::<0>()) {
                    Some(i) if attribute == FRAME => {
                        has_callee_with_frame |=
                            symbols[i].other & IS_KERNEL == 0 && value != Some(0);
                    }
                    Some(i) if attribute == REGISTERS => functions[i].registers = value,
                    Some(i) => functions[i].stack_bytes = value,
                    None => {}
                }
            }
            Ok(())
        })?;

        let marked = symbols.iter().zip(&mut functions);
        let mut own_spills =
            Vec::from_iter(marked.filter_map(|(it, f)| Some((it.index, Some(f.spills.take()?)))));
        if has_callee_with_frame && self.arch.number() >= spills::FIRST_ARCH {
            let saves = frames::saved_registers(&self.elf).into_iter();
            own_spills.extend(saves.filter(|(_, spills)| *spills != Some(Spills::default())));
            self.forget_recursive_stacks(&symbols, &mut functions, &mut allowance)?;
        }
        let (mut callers, mut unknown) = (None, HashSet::new());
        for (function, spills) in own_spills {
            let callers = callers.get_or_insert_with(|| Callers::read(data(".nv.callgraph")));
            let reaching = callers.of(function, &mut allowance)?;
            let Some(spills) = spills else {
                unknown.extend(reaching);
                continue;
            };
            for i in reaching.into_iter().filter_map(position) {
                functions[i].spills.get_or_insert_default().add(spills);
            }
        }
        let marks_spills = self.arch.number() >= spills::FIRST_ARCH
            && self.toolkit().is_some_and(|toolkit| toolkit >= FIRST_TO_MARK_SPILLS);
        let finish = |(symbol, kernel): (&Symbol, Kernel)| {
            let is_known =
                marks_spills && !unknown.contains(&symbol.index) || kernel.stack_bytes == Some(0);
            let spills = is_known.then(|| kernel.spills.unwrap_or_default());
            Kernel { name: String::from_utf8_lossy(symbol.name).into_owned(), spills, ..kernel }
        };
        let functions = symbols.iter().zip(functions);
        Ok(functions.filter(|(symbol, _)| symbol.other & IS_KERNEL != 0).map(finish).collect())
    }

    /// A kernel's stack has no known size if a function in its own section is recursive.
    fn forget_recursive_stacks(
        &self,
        symbols: &[Symbol],
        functions: &mut [Kernel],
        allowance: &mut Allowance,
    ) -> Result<()> {
        let mut callees = BTreeMap::<u32, Vec<u64>>::new();
        for symbol in symbols.iter().filter(|symbol| symbol.value > 0) {
            callees.entry(symbol.section).or_default().push(symbol.value);
        }
        for (symbol, kernel) in symbols.iter().zip(functions).filter(|it| it.0.value == 0) {
            let Some(mut starts) = callees.remove(&symbol.section) else { continue };
            let Some(text) = self.elf.sections.get(symbol.section as usize) else { continue };
            allowance.spend(text.data.bytes.len())?;
            starts.sort_unstable();
            if recursion::has_recursion(text.data, &starts, self.arch.number()) {
                kernel.stack_bytes = None;
            }
        }
        Ok(())
    }

    /// What a function's symbol and the section of its code say.
    fn function(&self, symbol: &Symbol) -> Kernel {
        let text = self.elf.sections.get(symbol.section as usize);
        let code = text.map(|text| text.data).unwrap_or_default();
        Kernel {
            shared_bytes: Some(0),
            constant_bytes: Some(0),
            // Older cubins keep the count here, and newer ones in an attribute.
            barriers: text.map(|text| (text.flags >> 20 & 0x1F) as u32),
            code_bytes: Some(code.len()),
            place: Place {
                code: code.offset..code.offset + code.bytes.len(),
                symbol_index: symbol.index,
            },
            ..Kernel::default()
        }
    }

    /// Reads the sections that are named after a function.
    fn read_own_sections(
        &self,
        symbols: &[Symbol],
        functions: &mut [Kernel],
        allowance: &mut Allowance,
    ) -> Result<()> {
        let by_name: HashMap<_, _> = symbols.iter().zip(0..).map(|(s, i)| (s.name, i)).collect();
        let is_reserved_included = self.arch.number() >= 90 && !self.is_relocatable();
        for section in &self.elf.sections {
            let mut owner = |prefix| match section.name_after(prefix) {
                Some(name) => allowance.spend(name.len()).map(|()| by_name.get(name).copied()),
                None => Ok(None::<usize>),
            };
            if let Some(i) = owner(".nv.shared.")? {
                functions[i].shared_bytes = Some(section.size);
                if is_reserved_included {
                    functions[i].reserved_shared_bytes = RESERVED_SHARED_BYTES;
                }
            } else if let Some(i) = owner(".nv.constant0.")? {
                functions[i].constant_bytes = Some(section.size);
            } else if let Some(i) = owner(".nv.info.")? {
                allowance.spend(section.data.bytes.len())?;
                let text = self.elf.sections.get(symbols[i].section as usize);
                let readable = text.filter(|_| self.arch.number() >= spills::FIRST_ARCH);
                read_own_attributes(section.data, readable.map(|it| it.data), &mut functions[i])?;
            }
        }
        Ok(())
    }

    /// The `__device__`, `__constant__` and `__managed__` variables that it defines.
    pub fn variables(&self) -> Result<Vec<Variable>> {
        let symbols = self.symbols(|kind, _| matches!(kind, OBJECT | UNLINKED_OBJECT))?;
        let variable = |symbol: Symbol| {
            let section = self.elf.sections.get(symbol.section as usize)?;
            let global = section.is_named(".nv.global") || section.is_named(".nv.global.init");
            let space = match global {
                true if symbol.other & IS_MANAGED != 0 => Space::Managed,
                true => Space::Global,
                false if section.is_named(".nv.constant3") => Space::Constant,
                false => return None,
            };
            let name = String::from_utf8_lossy(symbol.name).into_owned();
            Some(Variable { name, space, size: symbol.size, align: None })
        };
        Ok(symbols.into_iter().filter_map(variable).collect())
    }

    /// The defined symbols that `wanted` accepts by their type and `st_other`.
    fn symbols(&self, wanted: impl Fn(u8, u8) -> bool) -> Result<Vec<Symbol<'a>>> {
        let mut symbols = self.symbols_with_undefined(wanted)?;
        symbols.retain(|symbol| symbol.section != 0);
        Ok(symbols)
    }

    pub(super) fn symbols_with_undefined(
        &self,
        wanted: impl Fn(u8, u8) -> bool,
    ) -> Result<Vec<Symbol<'a>>> {
        let of_kind = |kind| self.elf.sections.iter().find(|s: &&Section| s.kind == kind);
        let Some(table) = of_kind(SYMBOL_TABLE) else { return Ok(Vec::new()) };
        let Some(names) = self.elf.sections.get(table.link as usize) else {
            return Err(Error::corrupt(table.data.offset, "the symbol table has no names"));
        };
        let extended = of_kind(EXTENDED_INDICES).map(|section| section.data).unwrap_or_default();

        let mut allowance = Allowance::of(self);
        let mut symbols = Vec::new();
        for (row, index) in table.data.bytes.as_chunks::<24>().0.iter().map(Record).zip(0..) {
            let (kind, other) = (row.u8::<4>() & 0xF, row.u8::<5>());
            if !wanted(kind, other) {
                continue;
            }
            let section = match row.u16::<6>() {
                0xFFFF => extended.record::<4>(u64::from(index) * 4, "a section index")?.u32::<0>(),
                section => section.into(),
            };
            let start = row.u32::<0>().into();
            names.data.get(start, 1, "a symbol's name")?;
            let name = until_nul(names.data.skip(start).bytes);
            allowance.spend(name.len())?;
            let (value, size) = (row.u64::<8>(), row.u64::<16>());
            symbols.push(Symbol { index, name, kind, other, section, value, size });
        }
        Ok(symbols)
    }
}

/// `code` is the function's machine code, if we can decode its spill instructions.
fn read_own_attributes(data: Span, code: Option<Span>, kernel: &mut Kernel) -> Result<()> {
    let triple = |value: Span| {
        let record = value.record::<12>(0, "a kernel's dimensions")?;
        Ok::<_, Error>(Some([record.u32::<0>(), record.u32::<4>(), record.u32::<8>()]))
    };
    let mut params = Vec::new();
    attributes(data, |attribute, value| {
        match attribute {
            PARAM | LARGE_PARAM => {
                let record = value.record::<12>(0, "a kernel's parameter")?;
                let word = record.u32::<8>();
                let size = if attribute == PARAM { word >> 18 } else { word & 0xFFFF };
                let offset = Some(record.u16::<6>().into());
                params.push((record.u16::<4>(), Param { size, align: None, offset }));
            }
            MAX_THREADS | REQUIRED_THREADS => {
                kernel.max_threads = triple(value)?;
                kernel.is_block_required = attribute == REQUIRED_THREADS;
            }
            NEEDS_CLUSTER => kernel.needs_cluster = true,
            MAX_CLUSTER => {
                kernel.max_cluster = Some(value.record::<4>(0, "a cluster's size")?.u32::<0>())
            }
            CLUSTER => kernel.cluster = triple(value)?,
            BARRIERS => kernel.barriers = value.bytes.first().map(|&count| count.into()),
            ANNOTATIONS => {
                if let Some(code) = code {
                    spills::count(value, code, kernel.spills.get_or_insert_default())?;
                }
            }
            BLOCKS_ARE_CLUSTERS => kernel.blocks_are_clusters = true,
            _ => {}
        }
        Ok(())
    })?;
    // ptxas writes them last to first, and nvlink first to last.
    params.sort_unstable_by_key(|&(ordinal, _)| ordinal);
    kernel.params = params.into_iter().map(|(_, param)| param).collect();
    Ok(())
}
