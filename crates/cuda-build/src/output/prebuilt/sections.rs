//! Replaces the contents of sections in a relocatable ELF file. The layouts are those of the System
//! V ABI. Every section keeps its number, so no symbol or relocation changes.

use object::elf::{SHF_COMPRESSED, SHT_NOBITS, SectionFlags};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, bytes_of};

const HEADER_SIZE: usize = 64;
/// The offset of `e_shoff` in the file's header.
const E_SHOFF: usize = 40;
/// A section's place in the file need not have its alignment in memory, but readers like this much.
const ALIGNMENT: usize = 8;

/// The object with new contents for each section whose name `contents` knows. `None` if it is not
/// 64-bit little-endian ELF.
pub(super) fn with_sections<'a>(
    object: &[u8],
    contents: impl Fn(&str) -> Option<&'a [u8]>,
) -> Option<Vec<u8>> {
    let (file, endian) = (ElfFile64::<LittleEndian>::parse(object).ok()?, LittleEndian);
    let (mut new, mut table) = (object[..HEADER_SIZE].to_vec(), Vec::new());
    for (index, old) in file.elf_section_table().iter().enumerate() {
        let mut header = *old;
        if index > 0 {
            new.resize(new.len().next_multiple_of(ALIGNMENT), 0);
            header.sh_offset.set(endian, new.len() as u64);
        }
        if index > 0 && old.sh_type(endian) != SHT_NOBITS {
            let name = file.elf_section_table().section_name(endian, old).ok()?;
            let replacement = str::from_utf8(name).ok().and_then(&contents);
            if replacement.is_some() {
                header
                    .sh_flags
                    .set(endian, SectionFlags(old.sh_flags(endian).0 & !SHF_COMPRESSED.0));
            }
            let data = replacement.or(old.data(endian, object).ok())?;
            header.sh_size.set(endian, data.len() as u64);
            new.extend_from_slice(data);
        }
        table.extend_from_slice(bytes_of(&header));
    }
    new.resize(new.len().next_multiple_of(ALIGNMENT), 0);
    let offset = new.len() as u64;
    new[E_SHOFF..][..8].copy_from_slice(&offset.to_le_bytes());
    new.extend(table);
    Some(new)
}
