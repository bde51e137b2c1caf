//! The kernels and variables of a cubin, read through the `object` crate.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use super::{Target, number};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const MACHINE_CUDA: usize = 190;
const RELOCATABLE: usize = 1;

// Bits of a symbol's `st_other`.
const MANAGED: u8 = 0x04;
const KERNEL: u8 = 0x10;

// Attributes in the `.nv.info` sections.
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const STACK: u8 = 0x12;
const PARAMETER: u8 = 0x17;
const REGISTERS: u8 = 0x2F;
const CLUSTER: u8 = 0x3D;
const NEEDS_CLUSTER: u8 = 0x3E;
const MAX_CLUSTER: u8 = 0x3F;
const LARGE_PARAMETER: u8 = 0x45;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5B;

/// The attribute in `.nv.compat` that marks an `a` target.
const SPECIFIC: u8 = 0x09;

pub struct Cubin {
    pub target: Target,
    /// The major version of the toolkit that wrote it.
    pub toolkit: u32,
    /// It still needs the linker.
    pub is_relocatable: bool,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Default)]
pub struct Kernel {
    pub name: String,
    pub parameter_sizes: Vec<usize>,
    pub registers: u32,
    pub stack_bytes: u32,
    pub static_shared_bytes: u32,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    pub needs_cluster: bool,
    pub max_cluster: Option<u32>,
    pub grid_counts_clusters: bool,
}

pub struct Variable {
    pub name: String,
    pub size: usize,
    pub is_managed: bool,
}

impl Cubin {
    /// `None` if it is damaged.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let elf = Elf::parse(bytes).ok()?;
        (number(bytes, 0x12, 2)? == MACHINE_CUDA).then_some(())?;
        let flags = number(bytes, 0x30, 4)? as u32;
        let (sm, is_specific) = match bytes[8] {
            7 => (flags & 0xFF, flags & 0x800 != 0),
            8 => {
                let compat = attributes(&elf, ".nv.compat")?;
                let is_marked = compat.iter().any(|(id, value)| *id == SPECIFIC && value[0] == 1);
                (flags >> 8 & 0xFF, flags & 0x8 != 0 || is_marked)
            }
            _ => return None,
        };
        let mut cubin = Self {
            target: Target {
                is_ptx: false,
                number: sm,
                suffix: if is_specific { "a" } else { "" },
            },
            // CUDA 13 brought this note.
            toolkit: if elf.section_by_name(".note.nv.cuinfo").is_some() { 13 } else { 12 },
            is_relocatable: number(bytes, 0x10, 2)? == RELOCATABLE,
            kernels: Vec::new(),
            variables: Vec::new(),
        };
        let of_file = attributes(&elf, ".nv.info")?;
        for symbol in elf.symbols() {
            let Some(section) = symbol.section_index() else { continue };
            let section = elf.section_by_index(section).ok()?.name().ok()?;
            let (name, other) = (symbol.name().ok()?, symbol.elf_symbol().st_other.0);
            if section.starts_with(".text.") && other & KERNEL != 0 {
                cubin.kernels.push(Kernel::read(&elf, &symbol, sm, &of_file)?);
            } else if [".nv.global", ".nv.global.init", ".nv.constant3"].contains(&section) {
                let (size, is_managed) = (symbol.size() as usize, other & MANAGED != 0);
                cubin.variables.push(Variable { name: name.to_owned(), size, is_managed });
            }
        }
        Some(cubin)
    }
}

impl Kernel {
    fn read(
        elf: &Elf<'_>,
        symbol: &ElfSymbol64<'_, '_, LittleEndian>,
        sm: u32,
        of_file: &[(u8, &[u8])],
    ) -> Option<Self> {
        let word = |data, index: usize| number(data, 4 * index, 4).map(|value| value as u32);
        let triple = |data| Some([word(data, 0)?, word(data, 1)?, word(data, 2)?]);
        let name = symbol.name().ok()?;
        // From sm_90 the section counts 1024 bytes that the driver leaves out.
        let reserved = if sm >= 90 { 1024 } else { 0 };
        let shared = elf.section_by_name(&format!(".nv.shared.{name}")).map_or(0, |it| it.size());
        let mut kernel = Self {
            name: name.to_owned(),
            static_shared_bytes: (shared as u32).saturating_sub(reserved),
            ..Self::default()
        };
        let is_own = |data| word(data, 0) == Some(symbol.index().0 as u32);
        for &(attribute, data) in of_file {
            match attribute {
                REGISTERS if is_own(data) => kernel.registers = word(data, 1)?,
                STACK if is_own(data) => kernel.stack_bytes = word(data, 1)?,
                _ => {}
            }
        }
        let mut sizes = BTreeMap::new();
        for (attribute, data) in attributes(elf, &format!(".nv.info.{name}"))? {
            match attribute {
                PARAMETER => _ = sizes.insert(number(data, 4, 2)?, number(data, 8, 4)? >> 18),
                LARGE_PARAMETER => _ = sizes.insert(number(data, 4, 2)?, number(data, 8, 2)?),
                MAX_THREADS => kernel.max_threads = Some(triple(data)?.iter().product()),
                REQUIRED_THREADS => kernel.required_block = Some(triple(data)?),
                CLUSTER => kernel.cluster = Some(triple(data)?),
                NEEDS_CLUSTER => kernel.needs_cluster = true,
                MAX_CLUSTER => kernel.max_cluster = Some(word(data, 0)?),
                BLOCKS_ARE_CLUSTERS => kernel.grid_counts_clusters = true,
                _ => {}
            }
        }
        kernel.parameter_sizes = sizes.into_values().collect();
        Some(kernel)
    }
}

/// Each attribute's number and data. A missing section has none.
fn attributes<'a>(elf: &Elf<'a>, section: &str) -> Option<Vec<(u8, &'a [u8])>> {
    const HAS_LENGTH: u8 = 4;
    let mut rest = elf.section_by_name(section).map_or(Some(&[][..]), |it| it.data().ok())?;
    let mut all = Vec::new();
    while let [format, attribute, ..] = *rest {
        let (data, after) = match format {
            HAS_LENGTH => rest.get(4..)?.split_at_checked(number(rest, 2, 2)?)?,
            _ => rest[2..].split_at_checked(2)?,
        };
        all.push((attribute, data));
        rest = after;
    }
    Some(all)
}
