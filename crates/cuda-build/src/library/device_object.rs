//! Writes the object that holds a source's device code. This needs no compiler.
//!
//! The host object registers a fatbin that it knows only as an undefined symbol. So an edit to a
//! kernel leaves it as it is, and it fits any choice of targets. This object defines that symbol.
//! It has data alone, and no relocations. `object` could write it, but every user would then compile
//! its writer and three more crates.

use object::{Architecture, BinaryFormat, File, Object};

use crate::base::error::{Error, Result};

/// The driver wants a fatbin to start at a multiple of this.
const ALIGNMENT: usize = 8;

/// The device code that one host object registers.
#[derive(Clone, Hash)]
pub(crate) struct DeviceCode {
    /// The number of the source, and so of its host object.
    pub source: usize,
    /// The host object's name for `fatbins`.
    pub symbol: String,
    /// One fatbin, or one for each shard, end to end.
    pub fatbins: Vec<u8>,
    /// The table of where each kernel and variable is. It is empty for one fatbin.
    pub places: Vec<u8>,
}

/// One section, and the symbol at its start.
struct Part<'a> {
    section: &'static str,
    symbol: String,
    bytes: &'a [u8],
}

pub(super) fn places_symbol(symbol: &str) -> String {
    format!("{symbol}_places")
}

impl DeviceCode {
    /// Its form in a record of the cache.
    pub(super) fn to_files(&self) -> [Vec<u8>; 4] {
        let Self { source, symbol, fatbins, places } = self.clone();
        [source.to_le_bytes().into(), symbol.into(), fatbins, places]
    }

    pub(super) fn from_files(files: &mut impl Iterator<Item = Vec<u8>>) -> Option<Self> {
        let source = usize::from_le_bytes(files.next()?.try_into().ok()?);
        let symbol = String::from_utf8(files.next()?).ok()?;
        Some(Self { source, symbol, fatbins: files.next()?, places: files.next()? })
    }

    /// The undefined symbols of the host object that stand for this code.
    pub fn symbols(&self) -> [String; 2] {
        [self.symbol.clone(), places_symbol(&self.symbol)]
    }

    /// An object for the platform of `host`, whose symbols have the names that `rename` gives them.
    pub fn object(&self, host: &File, rename: impl Fn(&str) -> String) -> Result<Vec<u8>> {
        let [fatbins, places] = self.symbols().map(|symbol| rename(&symbol));
        let constants = if host.format() == BinaryFormat::Elf { ".rodata" } else { ".rdata" };
        let parts = [
            Part { section: ".nv_fatbin", symbol: fatbins, bytes: &self.fatbins },
            Part { section: constants, symbol: places, bytes: &self.places },
        ];
        let parts = &parts[..if self.places.is_empty() { 1 } else { 2 }];
        let written = match host {
            File::Elf64(file) if host.is_little_endian() => Some(elf_object(file.data(), parts)),
            _ if host.format() == BinaryFormat::Coff => coff_object(host.architecture(), parts),
            _ => None,
        };
        written.ok_or_else(|| {
            Error::new(format!(
                "a library needs a 64-bit little-endian target with ELF or COFF objects, but the \
                 host compiler builds for {:?}",
                host.architecture()
            ))
        })
    }
}

/// Appends each value, little-endian, in as many bytes as stand beside it.
fn put(bytes: &mut Vec<u8>, fields: &[(usize, usize)]) {
    for &(value, size) in fields {
        bytes.extend_from_slice(&(value as u64).to_le_bytes()[..size]);
    }
}

/// Appends `data` at the next aligned offset, and returns that.
fn append(file: &mut Vec<u8>, data: &[u8]) -> usize {
    let start = file.len().next_multiple_of(ALIGNMENT);
    file.resize(start, 0);
    file.extend_from_slice(data);
    start
}

/// Adds a name to a table of strings, and returns its offset.
fn intern(strings: &mut Vec<u8>, name: &str) -> usize {
    strings.extend(name.bytes().chain([0]));
    strings.len() - name.len() - 1
}

/// The layouts are those of the System V ABI. The machine and its flags are those of `host`.
fn elf_object(host: &[u8], parts: &[Part]) -> Vec<u8> {
    const HEADER_SIZE: usize = 64;
    const SYMBOL_SIZE: usize = 24;
    const E_SHOFF: usize = 40;
    const E_SHNUM: usize = 60;
    const SHT_PROGBITS: usize = 1;
    const SHT_SYMTAB: usize = 2;
    const SHT_STRTAB: usize = 3;
    const SHF_ALLOC: usize = 2;
    const GLOBAL_OBJECT: usize = 0x11;
    const STV_HIDDEN: usize = 2;

    let (mut file, mut headers) = (host[..HEADER_SIZE].to_vec(), vec![0; HEADER_SIZE]);
    let (mut strings, mut symbols) = (vec![0], vec![0; SYMBOL_SIZE]);
    let strings_index = parts.len() + 3;
    let mut add_section = |name: usize, kind: usize, flags: usize, data: &[u8]| {
        let offset = append(&mut file, data);
        // Only the null symbol is local.
        let (link, info, entry_size) =
            if kind == SHT_SYMTAB { (strings_index, 1, SYMBOL_SIZE) } else { (0, 0, 0) };
        put(&mut headers, &[(name, 4), (kind, 4), (flags, 8), (0, 8), (offset, 8)]);
        put(
            &mut headers,
            &[(data.len(), 8), (link, 4), (info, 4), (ALIGNMENT, 8), (entry_size, 8)],
        );
    };
    for (index, Part { section, symbol, bytes }) in (1..).zip(parts) {
        add_section(intern(&mut strings, section), SHT_PROGBITS, SHF_ALLOC, bytes);
        put(&mut symbols, &[(intern(&mut strings, symbol), 4), (GLOBAL_OBJECT, 1)]);
        put(&mut symbols, &[(STV_HIDDEN, 1), (index, 2), (0, 8), (bytes.len(), 8)]);
    }
    // Without this section, the linker would make the program's stack executable.
    add_section(intern(&mut strings, ".note.GNU-stack"), SHT_PROGBITS, 0, &[]);
    add_section(intern(&mut strings, ".symtab"), SHT_SYMTAB, 0, &symbols);
    let name = intern(&mut strings, ".strtab");
    add_section(name, SHT_STRTAB, 0, &strings);
    let table = append(&mut file, &headers) as u64;
    file[E_SHOFF..][..8].copy_from_slice(&table.to_le_bytes());
    // The number of sections is followed by the index of the one with their names.
    file[E_SHNUM..][..4].copy_from_slice(&[strings_index as u8 + 1, 0, strings_index as u8, 0]);
    file
}

/// The layouts are those of Microsoft's PE format. `None` for a machine that CUDA lacks.
fn coff_object(architecture: Architecture, parts: &[Part]) -> Option<Vec<u8>> {
    const HEADER_SIZE: usize = 20;
    const SECTION_HEADER_SIZE: usize = 40;
    /// Initialised data that is aligned to 8 and can be read.
    const CHARACTERISTICS: usize = 0x4040_0040;
    const CLASS_EXTERNAL: usize = 2;

    let machine = match architecture {
        Architecture::X86_64 => 0x8664,
        Architecture::Aarch64 => 0xaa64,
        _ => return None,
    };
    let mut file = vec![0; HEADER_SIZE + SECTION_HEADER_SIZE * parts.len()];
    // The table of strings starts with its own size.
    let (mut sections, mut symbols, mut strings) = (Vec::new(), Vec::new(), vec![0; 4]);
    for (index, Part { section, symbol, bytes }) in (1..).zip(parts) {
        let name = match section.len() {
            ..=8 => section.to_string(),
            _ => format!("/{}", intern(&mut strings, section)),
        };
        sections.extend(format!("{name:\0<8}").bytes());
        put(&mut sections, &[(0, 8), (bytes.len(), 4), (append(&mut file, bytes), 4)]);
        put(&mut sections, &[(0, 8), (0, 4), (CHARACTERISTICS, 4)]);
        put(&mut symbols, &[(0, 4), (intern(&mut strings, symbol), 4), (0, 4), (index, 2)]);
        put(&mut symbols, &[(0, 2), (CLASS_EXTERNAL, 1), (0, 1)]);
    }
    let size = strings.len() as u32;
    strings[..4].copy_from_slice(&size.to_le_bytes());
    let table = append(&mut file, &[symbols, strings].concat());
    let mut headers = Vec::new();
    put(
        &mut headers,
        &[(machine, 2), (parts.len(), 2), (0, 4), (table, 4), (parts.len(), 4), (0, 4)],
    );
    headers.extend(sections);
    file[..headers.len()].copy_from_slice(&headers);
    Some(file)
}

#[cfg(test)]
mod tests {
    use object::{ObjectSection, ObjectSymbol};

    use super::*;

    #[test]
    fn a_reader_finds_each_symbol_at_the_start_of_its_aligned_section() {
        let parts = [
            Part { section: ".nv_fatbin", symbol: "the_fatbins".into(), bytes: b"odd" },
            Part { section: ".rdata", symbol: "the_places".into(), bytes: b"table" },
        ];
        let mut elf = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x01\0\x3e\0\x01".to_vec();
        elf.resize(64, 0);
        (elf[52], elf[58]) = (64, 64);
        for bytes in [elf_object(&elf, &parts), coff_object(Architecture::X86_64, &parts).unwrap()]
        {
            let file = File::parse(&*bytes).unwrap();
            assert_eq!(file.architecture(), Architecture::X86_64);
            for part in &parts {
                let symbol = file.symbol_by_name(&part.symbol).unwrap();
                let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
                assert!(symbol.is_global() && symbol.address() == 0);
                assert_eq!((section.name(), section.data()), (Ok(part.section), Ok(part.bytes)));
                assert_eq!(section.align(), 8);
            }
        }
    }
}
