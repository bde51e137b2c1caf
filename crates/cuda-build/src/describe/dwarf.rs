//! The entries of DWARF's `.debug_info`, versions 2 to 4, with the few attributes that types need.
//!
//! Every user compiles this crate, and a general DWARF library would add seconds to that for the sake
//! of the loop below.

/// The `DW_TAG_` values in use.
pub(super) mod tag {
    pub const ARRAY: u64 = 0x01;
    pub const CLASS: u64 = 0x02;
    pub const ENUM: u64 = 0x04;
    pub const PARAMETER: u64 = 0x05;
    pub const MEMBER: u64 = 0x0d;
    pub const POINTER: u64 = 0x0f;
    pub const REFERENCE: u64 = 0x10;
    pub const STRUCT: u64 = 0x13;
    pub const FUNCTION: u64 = 0x15;
    pub const TYPEDEF: u64 = 0x16;
    pub const UNION: u64 = 0x17;
    pub const INHERITANCE: u64 = 0x1c;
    pub const SUBRANGE: u64 = 0x21;
    pub const BASE: u64 = 0x24;
    pub const CONST: u64 = 0x26;
    pub const ENUMERATOR: u64 = 0x28;
    pub const VOLATILE: u64 = 0x35;
    pub const RESTRICT: u64 = 0x37;
    pub const UNSPECIFIED: u64 = 0x3b;
}

#[derive(Default)]
pub(super) struct Entry<'a> {
    /// In the section. Entries refer to each other by it.
    pub offset: u64,
    depth: usize,
    pub tag: u64,
    pub name: Option<&'a str>,
    pub symbol: Option<&'a str>,
    pub ty: Option<u64>,
    pub size: u64,
    pub encoding: u64,
    /// A member's offset, an enumerator's value, or an array's length.
    pub number: u64,
    pub is_bit_field: bool,
    pub file: u32,
    pub line: u32,
}

/// The entries at the top level and their children. Deeper ones are functions' local variables.
pub(super) struct Dwarf<'a> {
    entries: Vec<Entry<'a>>,
}

struct Abbreviation {
    tag: u64,
    has_children: bool,
    /// Name and form.
    attributes: Vec<(u64, u64)>,
}

impl<'a> Dwarf<'a> {
    pub fn parse(abbrev: &[u8], info: &'a [u8]) -> Result<Self, String> {
        let mut entries = Vec::new();
        let mut reader = Reader { bytes: info, at: 0 };
        while reader.at < info.len() {
            unit(&mut reader, abbrev, &mut entries).ok_or_else(|| {
                format!(
                    "its debug information has an unknown form at byte {}; if this nvcc is new, \
                     update cuda-build",
                    reader.at
                )
            })?;
        }
        Ok(Self { entries })
    }

    pub fn top_level(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(|entry| entry.depth == 1)
    }

    pub fn at(&self, offset: u64) -> Option<&Entry<'a>> {
        Some(&self.entries[self.entries.binary_search_by_key(&offset, |entry| entry.offset).ok()?])
    }

    pub fn children(&self, parent: &Entry) -> impl Iterator<Item = &Entry<'a>> + use<'_, 'a> {
        let first = self.entries.partition_point(|entry| entry.offset <= parent.offset);
        let depth = parent.depth;
        self.entries[first..].iter().take_while(move |entry| entry.depth > depth)
    }
}

fn unit<'a>(reader: &mut Reader<'a>, abbrev: &[u8], entries: &mut Vec<Entry<'a>>) -> Option<()> {
    let start = reader.at as u64;
    let end = reader.fixed(4)? as usize + reader.at;
    let version = reader.fixed(2).filter(|version| (2..=4).contains(version))?;
    let abbreviations = abbreviations(abbrev.get(reader.fixed(4)? as usize..)?)?;
    reader.fixed(1).filter(|&address_size| address_size == 8)?;

    let mut depth = 0usize;
    while reader.at < end {
        let offset = reader.at as u64;
        let code = reader.leb128(false)? as usize;
        if code == 0 {
            depth = depth.saturating_sub(1);
            continue;
        }
        let abbreviation = abbreviations.get(code - 1)?;
        let mut entry = Entry { offset, depth, tag: abbreviation.tag, ..Entry::default() };
        let mut attributes = abbreviation.attributes.as_slice();
        while let [(name, form), rest @ ..] = attributes {
            attributes = rest;
            let (number, bytes) = reader.value(*form, version)?;
            match name {
                0x03 => entry.name = str::from_utf8(bytes).ok(),
                0x0b => entry.size = number,
                0x0d => entry.is_bit_field = true,
                0x1c | 0x37 => entry.number = number,
                0x2f => entry.number = number.wrapping_add(1),
                0x38 => {
                    const PLUS_CONSTANT: u8 = 0x23;
                    entry.number = match bytes {
                        [PLUS_CONSTANT, bytes @ ..] => Reader { bytes, at: 0 }.leb128(false)?,
                        _ => number,
                    }
                }
                0x3a => entry.file = number as u32,
                0x3b => entry.line = number as u32,
                0x3e => entry.encoding = number,
                0x49 => {
                    entry.ty =
                        Some(if *form == 0x10 { number } else { start.checked_add(number)? })
                }
                0x6e | 0x2007 => entry.symbol = str::from_utf8(bytes).ok(),
                _ => {}
            }
        }
        if depth <= 2 {
            entries.push(entry);
        }
        depth += abbreviation.has_children as usize;
    }
    Some(())
}

/// The table, which compilers number from 1 with no gaps.
fn abbreviations(bytes: &[u8]) -> Option<Vec<Abbreviation>> {
    let mut reader = Reader { bytes, at: 0 };
    let mut table = Vec::new();
    while reader.leb128(false) == Some(table.len() as u64 + 1) {
        let (tag, has_children) = (reader.leb128(false)?, reader.fixed(1)? != 0);
        let mut attributes = Vec::new();
        while let attribute @ (1.., _) = (reader.leb128(false)?, reader.leb128(false)?) {
            attributes.push(attribute);
        }
        table.push(Abbreviation { tag, has_children, attributes });
    }
    Some(table)
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    /// An attribute of the form `DW_FORM_` `form`: a number, or else a block's or string's bytes.
    fn value(&mut self, form: u64, version: u64) -> Option<(u64, &'a [u8])> {
        let number = match form {
            0x0b | 0x0c | 0x11 => self.fixed(1)?,
            0x05 | 0x12 => self.fixed(2)?,
            0x06 | 0x13 | 0x17 => self.fixed(4)?,
            0x01 | 0x07 | 0x14 => self.fixed(8)?,
            0x10 => self.fixed(if version == 2 { 8 } else { 4 })?,
            0x0d => self.leb128(true)?,
            0x0f | 0x15 => self.leb128(false)?,
            0x19 => 1,
            _ => {
                let len = match form {
                    0x08 => {
                        let text = std::ffi::CStr::from_bytes_until_nul(&self.bytes[self.at..]);
                        let text = text.ok()?.to_bytes();
                        self.at += text.len() + 1;
                        return Some((0, text));
                    }
                    0x0a => self.fixed(1)?,
                    0x03 => self.fixed(2)?,
                    0x04 => self.fixed(4)?,
                    0x09 | 0x18 => self.leb128(false)?,
                    _ => return None,
                };
                let block = self.bytes[self.at..].get(..len as usize)?;
                self.at += block.len();
                return Some((0, block));
            }
        };
        Some((number, &[]))
    }

    fn fixed(&mut self, width: usize) -> Option<u64> {
        if width > self.bytes.len() - self.at {
            return None;
        }
        let (mut value, mut i) = (0, 0);
        while i < width {
            value |= (self.bytes[self.at + i] as u64) << (8 * i);
            i += 1;
        }
        self.at += width;
        Some(value)
    }

    fn leb128(&mut self, signed: bool) -> Option<u64> {
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let byte = self.fixed(1)?;
            value |= (byte & 0x7f) << shift;
            shift += 7;
            if byte < 0x80 {
                let negative = signed && byte & 0x40 != 0 && shift < 64;
                return Some(if negative { value | u64::MAX << shift } else { value });
            }
        }
        None
    }
}
