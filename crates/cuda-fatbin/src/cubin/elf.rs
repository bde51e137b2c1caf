//! The little of ELF that cubins need. They break enough of its rules to trip general readers.

use crate::error::{Error, ErrorKind, Result};
use crate::span::{Record, Span};

const SECTION_HEADER: usize = 64;
const PROGRAM_HEADER: usize = 56;
const RELA: u32 = 4;
const REL: u32 = 9;
const NO_BITS: u32 = 8;
/// The types of `.nv.global`, `.nv.local` and `.nv.shared` before linking: a size, but no bytes.
const UNLINKED_NO_BITS: std::ops::RangeInclusive<u32> = 0x7000_0009..=0x7000_000A;
const UNLINKED_GLOBAL: u32 = 0x7000_0007;
/// Marks the second set of tables that cubins have from sm_100.
const MERCURY: u64 = 0x1000_0000;

#[derive(Clone, Copy)]
pub(super) struct Section<'a> {
    /// Starts with its name, and goes on to the end of the table of names.
    name: &'a [u8],
    pub kind: u32,
    pub flags: u64,
    pub link: u32,
    info: u32,
    pub size: u64,
    pub data: Span<'a>,
}

impl<'a> Section<'a> {
    pub fn is_named(&self, name: &str) -> bool {
        matches!(self.name.strip_prefix(name.as_bytes()), Some([] | [0, ..]))
    }

    /// The rest of its name, if that starts with `prefix`.
    pub fn name_after(&self, prefix: &str) -> Option<&'a [u8]> {
        self.name.strip_prefix(prefix.as_bytes()).map(crate::span::until_nul)
    }
}

/// A place in a section that is to hold a symbol's address.
pub(super) struct Relocation {
    pub section: u32,
    pub offset: u64,
    pub symbol: u32,
    pub addend: u64,
}

#[derive(Clone)]
pub(super) struct Elf<'a> {
    pub header: Record<'a, 64>,
    /// Up to the end of the last table or section.
    pub span: Span<'a>,
    pub sections: Vec<Section<'a>>,
}

impl<'a> Elf<'a> {
    /// Checks that the tables and every section and segment lie inside `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let input = Span::new(bytes);
        let header = input.record::<64>(0, "the cubin's header")?;
        if (header.u8::<4>(), header.u8::<5>()) != (2, 1) {
            let message = "the cubin is not 64-bit little-endian code; rebuild it for 64 bits";
            return Err(Error::new(ErrorKind::Unsupported, 4, message));
        }
        let segments = u64::from(header.u16::<0x38>());
        if usize::from(header.u16::<0x3A>()) != SECTION_HEADER
            || (segments > 0 && usize::from(header.u16::<0x36>()) != PROGRAM_HEADER)
        {
            return Err(Error::corrupt(0x36, "the cubin's table rows have the wrong size"));
        }
        let mut end = 64;
        let mut claim = |start: u64, len: u64, what: &str| {
            let span = input.get(start, len, what)?;
            end = end.max(start + len);
            Ok::<_, Error>(span)
        };

        let table_start = header.u64::<0x28>();
        // Counts that do not fit the ELF header are kept in the first row.
        let first = input.record::<SECTION_HEADER>(table_start, "the cubin's section table")?;
        let count = match header.u16::<0x3C>() {
            0 => first.u64::<0x20>(),
            count => count.into(),
        };
        let names_index = match header.u16::<0x3E>() {
            0xFFFF => first.u32::<0x28>(),
            index => index.into(),
        };
        let table_size = count.saturating_mul(SECTION_HEADER as u64);
        let table = claim(table_start, table_size, "the cubin's section table")?;
        let names_row = u64::from(names_index) * SECTION_HEADER as u64;
        let names = table.record::<SECTION_HEADER>(names_row, "the row of the section names")?;
        let names = claim(names.u64::<0x18>(), names.u64::<0x20>(), "the table of section names")?;

        let mut sections = Vec::with_capacity(count as usize);
        for row in table.bytes.as_chunks::<SECTION_HEADER>().0.iter().map(Record) {
            let (kind, size) = (row.u32::<4>(), row.u64::<0x20>());
            let name = names.get(row.u32::<0>().into(), 1, "a section's name")?;
            let name = &names.bytes[name.offset - names.offset..];
            let no_bits =
                matches!(kind, 0 | NO_BITS | UNLINKED_GLOBAL) || UNLINKED_NO_BITS.contains(&kind);
            let data = match no_bits {
                true => Span::default(),
                false => match claim(row.u64::<0x18>(), size, "a section of the cubin") {
                    // That set has its own, undocumented, types of sections without bytes.
                    Err(_) if row.u64::<8>() & MERCURY != 0 => Span::default(),
                    data => data?,
                },
            };
            let (flags, link, info) = (row.u64::<8>(), row.u32::<0x28>(), row.u32::<0x2C>());
            sections.push(Section { name, kind, flags, link, info, size, data });
        }

        if segments > 0 {
            let size = segments * PROGRAM_HEADER as u64;
            let table = claim(header.u64::<0x20>(), size, "the cubin's segment table")?;
            for row in table.bytes.as_chunks::<PROGRAM_HEADER>().0.iter().map(Record) {
                if row.u64::<0x20>() > 0 {
                    claim(row.u64::<8>(), row.u64::<0x20>(), "a segment of the cubin")?;
                }
            }
        }
        Ok(Self { header, span: input.get(0, end, "the cubin")?, sections })
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.is_named(name))
    }

    /// At most as many as fit in the file, since damaged tables could share their bytes.
    pub fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let tables = self.sections.iter().filter(|section| matches!(section.kind, REL | RELA));
        let all = tables.flat_map(|table| {
            let rows = table.data.bytes.chunks_exact(if table.kind == RELA { 24 } else { 16 });
            rows.filter_map(|row| {
                let (head, addend) = row.split_first_chunk::<16>()?;
                Some(Relocation {
                    section: table.info,
                    offset: Record(head).u64::<0>(),
                    symbol: Record(head).u32::<12>(),
                    addend: addend.try_into().map_or(0, u64::from_le_bytes),
                })
            })
        });
        all.take(self.span.bytes.len() / 16)
    }
}

/// Calls `visit` with the number and the value of each record in `.nv.info` or `.nv.compat`.
pub(crate) fn attributes<'a>(
    mut rest: Span<'a>,
    mut visit: impl FnMut(u8, Span<'a>) -> Result<()>,
) -> Result<()> {
    while !rest.bytes.is_empty() {
        let record = rest.record::<4>(0, "an attribute")?;
        let (value, size) = match record.u8::<0>() {
            4 => {
                let len = u64::from(record.u16::<2>());
                (rest.get(4, len, "an attribute's value")?, 4 + len)
            }
            _ => (rest.get(2, 2, "an attribute's value")?, 4),
        };
        visit(record.u8::<1>(), value)?;
        rest = rest.skip(size);
    }
    Ok(())
}
