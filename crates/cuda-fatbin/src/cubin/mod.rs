//! Cubins: ELF files of machine code for one GPU architecture.

mod elf;
mod frames;
mod parts;
mod recursion;
mod spills;
mod symbols;

use std::fmt;

use elf::Elf;
pub(crate) use elf::attributes;
pub use parts::Part;

use crate::error::{Error, ErrorKind, Result};
use crate::span::Span;
use crate::{Arch, Entry, EntryKind, Target, Variant, Version};

pub(crate) const ELF_MAGIC: &[u8] = b"\x7fELF";
/// An attribute of `.nv.compat`, which CUDA 13 added.
pub(crate) const IS_ARCH_SPECIFIC: u8 = 0x09;
const MACHINE_CUDA: [u8; 2] = [190, 0];
/// Where the padding of the ELF identification starts.
const FIRST_NUL: usize = 9;
/// `EI_OSABI` of the two layouts.
const OS_ABIS: [u8; 2] = [0x33, 0x41];

/// Machine code for one architecture.
///
/// ```
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/attrs-13.5-sm90.cubin");
/// let bytes = std::fs::read(path)?;
/// let cubin = cuda_fatbin::Cubin::parse(&bytes)?;
/// assert_eq!(cubin.target().to_string(), "sm_90");
/// for kernel in cubin.kernels()? {
///     println!("{} has {:?} registers", kernel.name(), kernel.registers());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Cubin<'a> {
    elf: Elf<'a>,
    arch: Arch,
}

impl<'a> Cubin<'a> {
    /// Reads the header and tables, and checks that every section lies inside `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !is_cubin(bytes) {
            let message = "not a cubin: it is not an ELF file for a CUDA GPU";
            return Err(Error::new(ErrorKind::Unrecognized, 0, message));
        }
        if is_string_copy(bytes) {
            return Err(Error::string_copy("cubin", FIRST_NUL));
        }
        let elf = Elf::parse(bytes)?;
        let arch = arch(&elf)?;
        Ok(Self { elf, arch })
    }

    /// The cubin, without any padding that followed it.
    pub fn bytes(&self) -> &'a [u8] {
        self.elf.span.bytes
    }

    /// Its target. This never ends in `f`: only a fatbin records that suffix.
    pub fn target(&self) -> Target {
        Target::sm(self.arch)
    }

    /// Whether it was built with `-rdc=true` and has not been through the device linker.
    pub fn is_relocatable(&self) -> bool {
        self.elf.header.u16::<0x10>() == 1
    }

    /// The version of CUDA that wrote it, where it says.
    pub fn toolkit(&self) -> Option<Version> {
        let word =
            |section, at| Some(note(&self.elf, section)?.record::<4>(at, "").ok()?.u32::<0>());
        let recorded = [
            Some(self.elf.header.u32::<0x14>()),
            word(".note.nv.cuinfo", 4),
            word(".note.nv.tkinfo", 0),
        ];
        recorded.into_iter().flatten().find_map(Version::from_toolkit)
    }

    pub(crate) fn entry(&self) -> Entry<'a> {
        let version = Version::new(1, self.elf.header.u8::<8>().into());
        Entry {
            toolkit: self.toolkit().map(Version::major),
            debug: self.elf.section(".debug_info").is_some(),
            ..Entry::bare(EntryKind::Elf, self.arch, version, self.elf.span)
        }
    }
}

impl fmt::Debug for Cubin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cubin({}, {} bytes)", self.target(), self.bytes().len())
    }
}

/// Also true of the start of one, so that it is reported as cut short.
pub(crate) fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(ELF_MAGIC)
        && match bytes.get(0x12..0x14) {
            Some(machine) if !is_string_copy(bytes) => machine == MACHINE_CUDA,
            _ => bytes.get(7).is_none_or(|abi| OS_ABIS.contains(abi)),
        }
}

/// `strcpy` leaves nothing after the first NUL, and `strncpy` leaves zeros.
fn is_string_copy(bytes: &[u8]) -> bool {
    bytes.get(FIRST_NUL..).is_some_and(|rest| rest.iter().take(64).all(|&byte| byte == 0))
}

fn arch(elf: &Elf) -> Result<Arch> {
    let flags = elf.header.u32::<0x30>();
    let (number, mut specific) = match elf.header.u8::<8>() {
        ..8 => (flags & 0xFF, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xFF, flags & 0x8 != 0),
    };
    if let Some(compat) = elf.section(".nv.compat") {
        attributes(compat.data, |attribute, value| {
            specific |= attribute == IS_ARCH_SPECIFIC && value.bytes.first() == Some(&1);
            Ok(())
        })?;
    }
    Ok(Arch::new(number, if specific { Variant::Specific } else { Variant::Plain }))
}

/// What follows the header and the owner's name in a note section.
fn note<'a>(elf: &Elf<'a>, section: &str) -> Option<Span<'a>> {
    let data = elf.section(section)?.data;
    let owner = u64::from(data.record::<4>(0, "").ok()?.u32::<0>());
    Some(data.skip(12 + owner.next_multiple_of(4)))
}
