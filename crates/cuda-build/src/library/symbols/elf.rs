//! Renames the symbols of a relocatable ELF file. The layouts are those of the System V ABI.
//!
//! The new tables go to the end of the file, and new symbols to the end of their table. So every
//! index stays as it is, and no relocation changes.

use super::number;

const MAGIC_64_BIT_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
const SECTION_HEADER_SIZE: usize = 64;
const SYMBOL_SIZE: usize = 24;
// Offsets in the file's header.
const E_SHOFF: usize = 40;
const E_SHNUM: usize = 60;
// Offsets in a section's header.
const SH_TYPE: usize = 4;
const SH_OFFSET: usize = 24;
const SH_SIZE: usize = 32;
const SH_LINK: usize = 40;
const SH_INFO: usize = 44;
// Offsets in a symbol, which starts with the offset of its name.
const ST_INFO: usize = 4;
const ST_SHNDX: usize = 6;

const SHT_SYMTAB: usize = 2;
const SHT_GROUP: usize = 17;
/// The sections' numbers for a file that has more than a symbol's 16 bits can hold.
const SHT_SYMTAB_SHNDX: usize = 18;
const SHN_UNDEF: u16 = 0;
const SHN_ABS: u16 = 0xfff1;
const STB_LOCAL: u8 = 0;
const STB_GLOBAL: u8 = 1;
const STB_WEAK: u8 = 2;

/// What becomes of one global symbol in one object.
pub(super) struct Renaming<'a> {
    pub name: &'a str,
    /// Another object of the library has a strong definition, which this object's gives way to.
    pub yields: bool,
    /// A definition keeps its old name too.
    pub has_alias: bool,
}

/// The object with its global symbols as `rename` says, and a weak alias under each old name.
/// `rename_group` names the section groups that have a local name, as those of constructors do.
/// `anchor` is one more global symbol to define, and `needed` one to leave undefined.
/// Returns `None` for any other kind of file.
pub(super) fn rename_symbols<'a>(
    object: &[u8],
    rename: impl Fn(&str) -> Option<Renaming<'a>>,
    rename_group: impl Fn(&str) -> String,
    anchor: Option<&str>,
    needed: Option<&str>,
) -> Option<Vec<u8>> {
    let table =
        number(object, E_SHOFF, 8).filter(|_| object.starts_with(MAGIC_64_BIT_LITTLE_ENDIAN))?;
    let count = number(object, E_SHNUM, 2).filter(|count| *count > 0).or(number(
        object,
        table + SH_SIZE,
        8,
    ))?;
    let header = |index: usize| table + index * SECTION_HEADER_SIZE;
    let of_type = |kind: usize| {
        (0..count).map(header).filter(move |at| number(object, at + SH_TYPE, 4) == Some(kind))
    };
    let contents = |header: usize| {
        object
            .get(number(object, header + SH_OFFSET, 8)?..)?
            .get(..number(object, header + SH_SIZE, 8)?)
    };
    let Some(symbols_header) = of_type(SHT_SYMTAB).next() else { return Some(object.to_vec()) };
    let strings_header = header(number(object, symbols_header + SH_LINK, 4)?);
    let extension_header = of_type(SHT_SYMTAB_SHNDX).next();
    let (old_symbols, old_strings) = (contents(symbols_header)?, contents(strings_header)?);
    let (mut symbols, mut strings) = (old_symbols.to_vec(), old_strings.to_vec());
    let mut extension = extension_header.map_or(Some(&[][..]), contents)?.to_vec();
    let mut add_name = |name: &str| {
        let offset = u32::try_from(strings.len()).ok()?;
        strings.extend_from_slice(name.as_bytes());
        strings.push(0);
        Some(offset.to_le_bytes())
    };
    let mut is_group = vec![false; old_symbols.len() / SYMBOL_SIZE];
    for group in of_type(SHT_GROUP) {
        *is_group.get_mut(number(object, group + SH_INFO, 4)?)? = true;
    }

    for (index, symbol) in old_symbols.chunks_exact(SYMBOL_SIZE).enumerate() {
        let is_local = symbol[ST_INFO] >> 4 == STB_LOCAL;
        if is_local && !is_group[index] {
            continue;
        }
        let name =
            std::ffi::CStr::from_bytes_until_nul(old_strings.get(number(symbol, 0, 4)?..)?).ok()?;
        let name = name.to_str().unwrap_or_default();
        let at = index * SYMBOL_SIZE;
        let Some(renaming) = rename(name) else {
            if is_local && name.starts_with("_Z") {
                symbols[at..at + 4].copy_from_slice(&add_name(&rename_group(name))?);
            }
            continue;
        };
        symbols[at..at + 4].copy_from_slice(&add_name(renaming.name)?);
        let is_definition = !is_local && number(symbol, ST_SHNDX, 2)? != 0;
        let weak = (STB_WEAK << 4) | (symbol[ST_INFO] & 0xf);
        if is_definition && renaming.yields {
            symbols[at + ST_INFO] = weak;
        } else if is_definition && renaming.has_alias {
            let alias = symbols.len();
            symbols.extend_from_slice(symbol);
            symbols[alias + ST_INFO] = weak;
            if extension_header.is_some() {
                extension.extend(extension.get(index * 4..index * 4 + 4)?.to_vec());
            }
        }
    }
    for (name, section) in
        anchor.map(|it| (it, SHN_ABS)).into_iter().chain(needed.map(|it| (it, SHN_UNDEF)))
    {
        let mut symbol = [0; SYMBOL_SIZE];
        symbol[..4].copy_from_slice(&add_name(name)?);
        symbol[ST_INFO] = STB_GLOBAL << 4;
        symbol[ST_SHNDX..ST_SHNDX + 2].copy_from_slice(&section.to_le_bytes());
        symbols.extend_from_slice(&symbol);
        extension.extend([0; 4]);
    }

    let mut renamed = object.to_vec();
    let tables = [(symbols_header, symbols), (strings_header, strings)];
    for (header, contents) in tables.into_iter().chain(extension_header.map(|it| (it, extension))) {
        renamed.resize(renamed.len().next_multiple_of(8), 0);
        let place = [renamed.len(), contents.len()].map(|value| (value as u64).to_le_bytes());
        renamed[header + SH_OFFSET..header + SH_SIZE + 8].copy_from_slice(place.as_flattened());
        renamed.extend_from_slice(&contents);
    }
    Some(renamed)
}
