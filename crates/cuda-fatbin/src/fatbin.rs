//! The fatbin container. `docs/internals/formats.md` in the repository has the layout.

use std::fmt;

use crate::cubin::{IS_ARCH_SPECIFIC, attributes};
use crate::entry::Payload;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_ENTRIES, MAX_ENTRY_BYTES, MAX_TOTAL_BYTES};
use crate::span::{Record, Span, until_nul};
use crate::{Arch, Compression, Entry, EntryKind, Variant, Version};

pub(crate) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

const VERSION: u16 = 1;
const ENTRY_HEADER: usize = 64;
const GROUP: u16 = 0x100;

const DEBUG: u64 = 0x2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const UNKNOWN_ENCODING: u64 = 0x1000 | 0x4000 | 0x1_0000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

type Header<'a> = Record<'a, ENTRY_HEADER>;

/// A container of device code for several targets.
///
/// ```
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/tiny-13.0-default.fatbin");
/// let bytes = std::fs::read(path)?;
/// for entry in cuda_fatbin::Fatbin::parse(&bytes)?.entries() {
///     println!("{:?} for {}", entry.kind(), entry.target());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Fatbin<'a> {
    pub(crate) span: Span<'a>,
    pub(crate) entries: Vec<Entry<'a>>,
}

impl<'a> Fatbin<'a> {
    /// How many bytes [`Fatbin::declared_size`] needs.
    pub const HEADER_SIZE: usize = 16;

    /// Reads the headers of the fatbin that `bytes` starts with, and checks that everything they
    /// point to lies inside it. Nothing is decompressed.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::read(Span::new(bytes), &mut Budget::default())
    }

    /// The length of a whole fatbin, from its first [`Fatbin::HEADER_SIZE`] bytes.
    pub fn declared_size(header: &[u8]) -> Result<usize> {
        let (_, size) = sizes(Span::new(header))?;
        usize::try_from(size).map_err(|_| Error::corrupt(8, "the fatbin's size is impossible"))
    }

    /// The fatbin, without whatever followed it in the input.
    pub fn bytes(&self) -> &'a [u8] {
        self.span.bytes
    }

    /// Its entries in file order. A `--concat` group is replaced by its members.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    pub(crate) fn read(input: Span<'a>, budget: &mut Budget) -> Result<Self> {
        let (header_size, size) = sizes(input)?;
        let span = input.get(0, size, "the fatbin")?;
        let mut entries = Vec::new();
        let mut rest = span.skip(header_size);
        while !rest.bytes.is_empty() {
            let header: Header = rest.record(0, "an entry's header")?;
            let (header_size, stored_size) = (u64::from(header.u32::<4>()), header.u64::<8>());
            if header_size < ENTRY_HEADER as u64 {
                let message =
                    format!("an entry's header claims {header_size} bytes; the least is 64");
                return Err(Error::corrupt(rest.offset + 4, message));
            }
            let strings = rest.get(0, header_size, "an entry's header")?;
            let payload = payload(header, rest.get(header_size, stored_size, "an entry's data")?)?;
            budget.add_entry(rest.offset)?;
            budget.add_bytes(payload, rest.offset)?;
            if header.u16::<0>() == GROUP {
                read_group(
                    strings.skip(header.u32::<0x14>().into()),
                    payload,
                    budget,
                    &mut entries,
                )?;
            } else {
                entries.push(entry(header, strings, payload)?.0);
            }
            rest = rest.skip(header_size + stored_size);
        }
        infer_toolkit(&mut entries);
        Ok(Self { span, entries })
    }
}

impl fmt::Debug for Fatbin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fatbin").field(&self.entries).finish()
    }
}

/// Puts the entries of several fatbins, in order, under one header.
///
/// Each part must be exactly one fatbin. An error's offset counts from the start of its part.
#[doc(hidden)]
pub fn join(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut joined = [&MAGIC[..], &VERSION.to_le_bytes(), &16_u16.to_le_bytes(), &[0; 8]].concat();
    let mut budget = Budget::default();
    for part in parts {
        let fatbin = Fatbin::read(Span::new(part), &mut budget)?;
        if fatbin.bytes().len() < part.len() {
            return Err(Error::corrupt(fatbin.bytes().len(), "other data follows the fatbin"));
        }
        let (header_size, _) = sizes(fatbin.span)?;
        joined.extend_from_slice(fatbin.span.skip(header_size).bytes);
    }
    let entry_bytes = (joined.len() - Fatbin::HEADER_SIZE) as u64;
    joined[8..Fatbin::HEADER_SIZE].copy_from_slice(&entry_bytes.to_le_bytes());
    Ok(joined)
}

/// The size of a fatbin's header, and of the whole.
fn sizes(input: Span) -> Result<(u64, u64)> {
    if !MAGIC.starts_with(&input.bytes[..input.bytes.len().min(4)]) {
        let message = "not a fatbin: it does not start with the bytes 50 ED 55 BA";
        return Err(Error::new(ErrorKind::Unrecognized, input.offset, message));
    }
    if matches!(input.bytes, [_, _, _, _, 1] | [_, _, _, _, 1, 0]) {
        return Err(Error::string_copy("fatbin", input.offset + 5));
    }
    let header = input.record::<{ Fatbin::HEADER_SIZE }>(0, "the fatbin's header")?;
    let (version, header_size) = (header.u16::<4>(), u64::from(header.u16::<6>()));
    if version != VERSION {
        let message = format!("the fatbin has version {version}; only version 1 is known");
        return Err(Error::new(ErrorKind::Unsupported, input.offset + 4, message));
    }
    match header_size.checked_add(header.u64::<8>()) {
        Some(size) if header_size >= 16 && size <= i64::MAX as u64 => Ok((header_size, size)),
        _ => Err(Error::corrupt(input.offset + 6, "the fatbin's size is impossible")),
    }
}

fn payload<'a>(header: Header, padded: Span<'a>) -> Result<Payload<'a>> {
    let compression = match header.u64::<0x28>() & (LZ4 | ZSTD | UNKNOWN_ENCODING) {
        0 => {
            return Ok(Payload {
                stored: padded,
                compression: Compression::None,
                size: padded.len(),
            });
        }
        LZ4 => Compression::Lz4,
        ZSTD => Compression::Zstd,
        _ => Compression::Unknown,
    };
    let stored = padded.get(0, header.u32::<0x10>().into(), "an entry's compressed data")?;
    Ok(Payload { stored, compression, size: header.u64::<0x38>() })
}

/// The entry whose header starts `strings`, and where the last of its strings ends.
fn entry<'a>(header: Header, strings: Span<'a>, payload: Payload<'a>) -> Result<(Entry<'a>, u64)> {
    let mut end = ENTRY_HEADER as u64;
    let mut string = |start: u32, len: u32, what: &str| {
        if start == 0 {
            return Ok(Span::default());
        }
        end = end.max(u64::from(start) + (u64::from(len) + 1).next_multiple_of(8));
        strings.get(start.into(), len.into(), what)
    };
    let identifier = string(header.u32::<0x20>(), header.u32::<0x24>(), "an entry's identifier")?;
    let kind = match header.u16::<0>() {
        0x01 => EntryKind::Ptx,
        0x02 => EntryKind::Elf,
        0x08 => EntryKind::Lto,
        0x80 => EntryKind::TileIr,
        other => EntryKind::Unknown(other),
    };
    let mut toolkit = None;
    if header.u32::<0x14>() != 0 && !matches!(kind, EntryKind::Unknown(_)) {
        let options = strings.record::<8>(header.u32::<0x14>().into(), "an entry's options")?;
        let options = string(options.u32::<0>(), options.u32::<4>(), "an entry's options")?;
        if kind == EntryKind::Elf && is_from_cuda_13(options) {
            toolkit = Some(13);
        }
    }
    let flags = header.u64::<0x28>();
    let variant = match (flags & ARCH_SPECIFIC, flags & FAMILY_SPECIFIC) {
        (0, 0) => Variant::Plain,
        (0, _) => Variant::Family,
        _ => Variant::Specific,
    };
    let entry = Entry {
        kind,
        arch: Arch::new(header.u32::<0x1C>(), variant),
        offset: strings.offset,
        version: Version::new(header.u16::<0x1A>(), header.u16::<0x18>()),
        toolkit,
        debug: flags & DEBUG != 0,
        identifier: until_nul(identifier.bytes),
        payload,
        member: None,
    };
    Ok((entry, end))
}

/// From sm_100, a cubin's options are a zero and then a copy of its `.nv.compat` section.
fn is_from_cuda_13(options: Span) -> bool {
    let mut found = false;
    // The copy is a hint, and its last byte lies outside `options`: a fault in it is no error.
    let _ = attributes(options.skip(1), |attribute, _| {
        found |= attribute == IS_ARCH_SPECIFIC;
        Ok(())
    });
    found
}

fn read_group<'a>(
    table: Span<'a>,
    payload: Payload<'a>,
    budget: &mut Budget,
    entries: &mut Vec<Entry<'a>>,
) -> Result<()> {
    let counts = table.record::<8>(0, "a group's table")?;
    let mut rest = table.get(0, counts.u32::<4>().into(), "a group's table")?.skip(8);
    let mut unclaimed = payload.size;
    for _ in 0..counts.u32::<0>() {
        budget.add_entry(rest.offset)?;
        let header: Header = rest.record(0, "the header of a group's member")?;
        let (start, size) = (u64::from(header.u32::<4>()), header.u64::<8>());
        if header.u16::<0>() == GROUP {
            return Err(Error::corrupt(rest.offset, "a group holds another group"));
        }
        // Members that overlapped could multiply the work past the limits.
        if size > unclaimed || start + size > payload.size {
            return Err(Error::corrupt(rest.offset + 4, "a member does not fit its group's data"));
        }
        unclaimed -= size;
        let (entry, header_size) = entry(header, rest, payload)?;
        entries.push(Entry { member: Some((start, size)), ..entry });
        rest = rest.skip(header_size);
    }
    Ok(())
}

/// A compressed cubin's header does not name its toolkit, but one nvcc writes a whole fatbin, and
/// the other entries often give it away.
fn infer_toolkit(entries: &mut [Entry]) {
    let evidence = entries.iter().filter_map(|entry| match entry.kind {
        EntryKind::Ptx => Some(entry.version.cuda_for_ptx().major()),
        EntryKind::Elf if entry.version.minor() >= 8 && entry.arch.number() < 100 => Some(13),
        EntryKind::Elf => entry.toolkit.or_else(|| recorded_toolkit(entry)),
        _ => None,
    });
    let toolkit = evidence.max();
    for entry in entries {
        entry.toolkit = toolkit;
    }
}

/// A cubin of the older layout has its toolkit in `e_version`.
fn recorded_toolkit(entry: &Entry) -> Option<u16> {
    let plain = Some(entry.payload).filter(|p| p.compression == Compression::None)?.stored;
    Version::from_toolkit(plain.record::<4>(0x14, "").ok()?.u32::<0>()).map(Version::major)
}

/// Counts one input against the limits.
#[derive(Clone, Default)]
pub(crate) struct Budget {
    entries: usize,
    bytes: u64,
}

impl Budget {
    pub fn add_entry(&mut self, offset: usize) -> Result<()> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            let message = format!(
                "there are more than {MAX_ENTRIES} entries and modules, which is the limit"
            );
            return Err(Error::new(ErrorKind::TooLarge, offset, message));
        }
        Ok(())
    }

    fn add_bytes(&mut self, payload: Payload, offset: usize) -> Result<()> {
        let size = payload.size;
        self.bytes = self.bytes.saturating_add(size);
        let message = if size > MAX_ENTRY_BYTES && payload.compression != Compression::None {
            format!("an entry decompresses to {size} bytes; the limit is {MAX_ENTRY_BYTES}")
        } else if self.bytes > MAX_TOTAL_BYTES {
            format!(
                "the entries decompress to more than {MAX_TOTAL_BYTES} bytes, which is the limit"
            )
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::TooLarge, offset, message))
    }
}
