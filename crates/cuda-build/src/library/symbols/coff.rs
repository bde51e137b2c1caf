//! Renames the symbols of a COFF object. The layouts are those of Microsoft's PE format.
//!
//! The new tables go to the end of the file, and every symbol keeps its index. No old name stays as
//! an alias, since Microsoft's linker refuses two aliases of one name.

use super::number;

/// An object of `/bigobj` starts so. Its symbols have 32 bits for the number of their section.
const BIG_OBJECT_MAGIC: &[u8] = b"\0\0\xff\xff";
const CLASS_EXTERNAL: u8 = 2;
const CLASS_WEAK_EXTERNAL: u8 = 105;
/// The offset of the section's number in a symbol, after its name and its value.
const SECTION_NUMBER: usize = 12;

/// The object with its external symbols as `rename` says. `anchor` is one more to define, at the
/// start of the section with that number. Returns `None` for a damaged file.
pub(super) fn rename_symbols<'a>(
    object: &[u8],
    rename: impl Fn(&str) -> Option<&'a str>,
    anchor: Option<(&str, usize)>,
) -> Option<Vec<u8>> {
    // The header has the offset of the symbols, and then their count.
    let (field, size) = if object.starts_with(BIG_OBJECT_MAGIC) { (48, 20) } else { (8, 18) };
    let (start, count) = (number(object, field, 4)?, number(object, field + 4, 4)?);
    let (old_symbols, rest) = object.get(start..)?.split_at_checked(count * size)?;
    let old_strings = rest.get(..number(rest, 0, 4)?.max(4))?;
    let (mut symbols, mut strings) = (old_symbols.to_vec(), old_strings.to_vec());
    let mut set_name = |symbol: &mut [u8], name: &str| {
        symbol[..8].copy_from_slice(&((strings.len() as u64) << 32).to_le_bytes());
        strings.extend(name.bytes().chain([0]));
    };

    let mut records = symbols.chunks_exact_mut(size);
    while let Some(symbol) = records.next() {
        let (class, auxiliary_records) = (symbol[size - 2], symbol[size - 1]);
        records.by_ref().take(auxiliary_records.into()).for_each(drop);
        if class != CLASS_EXTERNAL && class != CLASS_WEAK_EXTERNAL {
            continue;
        }
        let name = match number(symbol, 0, 4)? {
            0 => old_strings.get(number(symbol, 4, 4)?..)?,
            _ => &symbol[..8],
        };
        let name = name.split(|byte| *byte == 0).next()?;
        if let Some(new_name) = str::from_utf8(name).ok().and_then(&rename) {
            set_name(symbol, new_name);
        }
    }
    if let Some((name, section)) = anchor {
        let mut symbol = vec![0; size];
        set_name(&mut symbol, name);
        symbol[SECTION_NUMBER..size - 4]
            .copy_from_slice(&section.to_le_bytes()[..size - 4 - SECTION_NUMBER]);
        symbol[size - 2] = CLASS_EXTERNAL;
        symbols.extend(symbol);
    }

    // The table of strings starts with its own size.
    let strings_size = u32::try_from(strings.len()).ok()?;
    strings[..4].copy_from_slice(&strings_size.to_le_bytes());
    let place = [u32::try_from(object.len()).ok()?, u32::try_from(symbols.len() / size).ok()?];
    let mut renamed = [object, &symbols, &strings].concat();
    renamed[field..field + 8].copy_from_slice(place.map(u32::to_le_bytes).as_flattened());
    Some(renamed)
}
