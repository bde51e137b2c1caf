//! The sections of ELF, PE and COFF files.

use object::{Object, ObjectSection, SectionKind};

use super::{Finder, Format, Origin};
use crate::error::{Error, Result};
use crate::span::Span;

impl<'a> Finder<'a> {
    pub(super) fn object(&mut self, file: Span<'a>, format: Format) -> Result<()> {
        let object =
            object::File::parse(file.bytes).map_err(|why| unreadable(file, format, why))?;
        let (mut ready, mut relocatable, mut data) = (Vec::new(), Vec::new(), Vec::new());
        let mut built_by_nvcc = false;
        let mut unclaimed = file.len();
        for section in object.sections() {
            let Some((start, len)) = section.file_range() else { continue };
            // A linker for Windows cuts names to eight bytes.
            let list = match section.name_bytes().map_err(|why| unreadable(file, format, why))? {
                b".nv_fatbin" | b".nv_fatb" => &mut ready,
                b"__nv_relfatbin" | b"__nv_rel" => &mut relocatable,
                b".nvFatBinSegment" | b".nvFatBi" => {
                    built_by_nvcc = true;
                    continue;
                }
                _ if holds_data(section.kind()) => &mut data,
                _ => continue,
            };
            if len == 0 {
                continue;
            }
            let span = file.get(start, len, "a section")?;
            // Sections that overlapped could multiply the work without limit.
            let left = unclaimed.checked_sub(len);
            unclaimed = left.ok_or_else(|| Error::corrupt(span.offset, "sections overlap"))?;
            list.push(span);
        }
        if object.sections().next().is_none() {
            data.push(file);
        }

        let all_in_sections = built_by_nvcc && !(ready.is_empty() && relocatable.is_empty());
        ready.into_iter().try_for_each(|span| self.fatbins(span, Origin::Section))?;
        relocatable.into_iter().try_for_each(|span| self.fatbins(span, Origin::Relocatable))?;
        if self.always_search || !all_in_sections {
            data.into_iter().try_for_each(|span| self.search(span))?;
        }
        Ok(())
    }
}

fn holds_data(kind: SectionKind) -> bool {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyDataWithRel, ReadOnlyString};
    matches!(kind, Data | ReadOnlyData | ReadOnlyDataWithRel | ReadOnlyString)
}

/// `object` gives no offsets. The usual fault is a file cut short, so look for that.
fn unreadable(file: Span, format: Format, why: object::Error) -> Error {
    let section_table = || match format {
        Format::Elf => {
            let header = file.record::<64>(0, "the ELF header")?;
            if (header.u8::<4>(), header.u8::<5>()) != (2, 1) {
                return Ok(file);
            }
            let size = u64::from(header.u16::<0x3C>()) * 64;
            file.get(header.u64::<0x28>(), size, "the section table")
        }
        Format::Pe => {
            let start = u64::from(file.record::<64>(0, "the DOS header")?.u32::<0x3C>());
            let header = file.record::<24>(start, "the PE header")?;
            let start = start + 24 + u64::from(header.u16::<20>());
            file.get(start, u64::from(header.u16::<6>()) * 40, "the section table")
        }
        _ => Ok(file),
    };
    match section_table() {
        Ok(_) => Error::corrupt(file.offset, format!("cannot read this {format} file: {why}")),
        Err(truncated) => truncated,
    }
}
