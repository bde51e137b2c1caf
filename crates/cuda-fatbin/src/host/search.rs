//! Images that a program keeps among its ordinary data.

use memchr::memmem;

use super::{Finder, Origin};
use crate::cubin::{ELF_MAGIC, is_cubin};
use crate::error::{Error, ErrorKind, Result};
use crate::span::Span;
use crate::{Fatbin, Image, ptx};

/// The magic number, version 1 and a header of 16 bytes.
const FATBIN_START: &[u8] = b"\x50\xED\x55\xBA\x01\x00\x10\x00";

/// Each can cost a pass over the data. Real programs have a handful.
const MAX_FALSE_LEADS: usize = 1000;

#[derive(Clone, Copy)]
enum Lead {
    Fatbin,
    Cubin,
    Ptx,
}

impl<'a> Finder<'a> {
    /// Adds whatever in `data` reads as a whole image. What only starts like one is other data.
    pub(super) fn search(&mut self, data: Span<'a>) -> Result<()> {
        let find =
            |needle: &[u8], from: usize| Some(from + memmem::find(&data.bytes[from..], needle)?);
        let mut leads =
            [(Lead::Fatbin, FATBIN_START), (Lead::Cubin, ELF_MAGIC), (Lead::Ptx, b".version")]
                .map(|(lead, needle)| (lead, needle, find(needle, 0)));
        while let Some((lead, at)) =
            leads.iter().filter_map(|&(lead, _, at)| Some((lead, at?))).min_by_key(|&(_, at)| at)
        {
            let mut next = at + 1;
            if let Some(image) = self.follow(lead, data.skip(at as u64))? {
                next = at + image.bytes().len();
                self.add(image, Origin::Data)?;
            }
            for (_, needle, at) in &mut leads {
                if at.is_some_and(|at| at < next) {
                    *at = find(needle, next);
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, lead: Lead, rest: Span<'a>) -> Result<Option<Image<'a>>> {
        let image = match lead {
            Lead::Fatbin => {
                let mut budget = self.budget.clone();
                let fatbin = Fatbin::read(rest, &mut budget).ok();
                // An empty one may be a constant of a program that writes fatbins.
                let fatbin = fatbin.filter(|fatbin| !fatbin.entries().is_empty());
                fatbin.inspect(|_| self.budget = budget).map(Image::from)
            }
            Lead::Cubin if is_cubin(rest.bytes) => Image::parse_at(rest).ok(),
            Lead::Ptx if ptx::starts_here(rest.bytes) => ptx::extent(rest.bytes)
                .and_then(|len| Image::parse_at(rest.get(0, len as u64, "PTX").ok()?).ok()),
            _ => return Ok(None),
        };
        self.false_leads += usize::from(image.is_none());
        if self.false_leads > MAX_FALSE_LEADS {
            let message =
                format!("over {MAX_FALSE_LEADS} places start like device code but are not");
            return Err(Error::new(ErrorKind::TooLarge, rest.offset, message));
        }
        Ok(image)
    }
}
