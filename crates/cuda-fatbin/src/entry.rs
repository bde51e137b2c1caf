//! One piece of device code, as its header describes it.

use std::borrow::Cow;
use std::fmt;

use crate::span::Span;
use crate::{Arch, Target, Version};

/// What an [`Entry`] holds. Prints as `elf`, `ptx`, `lto`, `tileir` or `unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryKind {
    /// A cubin: machine code.
    Elf,
    /// PTX, which the driver compiles.
    Ptx,
    /// Input for link-time optimisation.
    Lto,
    /// Tile IR.
    TileIr,
    /// A kind that this crate does not know, with its number.
    Unknown(u16),
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Elf => "elf",
            Self::Ptx => "ptx",
            Self::Lto => "lto",
            Self::TileIr => "tileir",
            Self::Unknown(_) => "unknown",
        })
    }
}

/// How an [`Entry`] is stored. Prints as `none`, `lz4`, `zstd` or `unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// As it is.
    None,
    /// One lz4 block.
    Lz4,
    /// One zstd frame.
    Zstd,
    /// In a way that this crate cannot undo, as LTO IR is from CUDA 12.9.
    Unknown,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Unknown => "unknown",
        })
    }
}

/// Bytes as they lie in the input. The members of a group share theirs.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub stored: Span<'a>,
    pub compression: Compression,
    /// After decompression.
    pub size: u64,
}

/// One piece of device code for one target: an entry of a fatbin, or a bare cubin or PTX file.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(crate) kind: EntryKind,
    pub(crate) arch: Arch,
    pub(crate) offset: usize,
    pub(crate) version: Version,
    /// The major version of CUDA that wrote a cubin, where that shows.
    pub(crate) toolkit: Option<u16>,
    pub(crate) debug: bool,
    pub(crate) identifier: &'a [u8],
    pub(crate) payload: Payload<'a>,
    /// For a member of a group: its start and size in the decompressed payload.
    pub(crate) member: Option<(u64, u64)>,
}

impl<'a> Entry<'a> {
    pub(crate) fn bare(kind: EntryKind, arch: Arch, version: Version, stored: Span<'a>) -> Self {
        Self {
            kind,
            arch,
            offset: 0,
            version,
            toolkit: None,
            debug: false,
            identifier: &[],
            payload: Payload { stored, compression: Compression::None, size: stored.len() },
            member: None,
        }
    }

    /// What it holds.
    pub fn kind(&self) -> EntryKind {
        self.kind
    }

    /// A `compute_` target for PTX, and an `sm_` target for all else.
    pub fn target(&self) -> Target {
        match self.kind {
            EntryKind::Ptx => Target::compute(self.arch),
            _ => Target::sm(self.arch),
        }
    }

    /// Where its header is in the input.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The version of its format: for PTX that of the ISA, for a cubin 1 and its ELF ABI version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// How it, or its group, is stored.
    pub fn compression(&self) -> Compression {
        self.payload.compression
    }

    /// Whether `nvcc --concat` compressed it in one stream with others.
    pub fn is_grouped(&self) -> bool {
        self.member.is_some()
    }

    /// Whether it was built with `-G`.
    pub fn is_debug(&self) -> bool {
        self.debug
    }

    /// Its bytes once decompressed, with up to 8 of padding.
    pub fn size(&self) -> u64 {
        self.member.map_or(self.payload.size, |(_, size)| size)
    }

    /// Its bytes in the input. A member of a group is given a share in proportion to its size.
    pub fn stored_size(&self) -> u64 {
        let stored = self.payload.stored.len();
        match self.member {
            Some((_, size)) => stored.saturating_mul(size) / self.payload.size.max(1),
            None => stored,
        }
    }

    /// The source file's name under `-G` or `-lineinfo`, or the value of `fatbinary --ident`.
    /// This is text from the input: escape it before printing it, and never use it as a path.
    pub fn identifier(&self) -> Option<Cow<'a, str>> {
        (!self.identifier.is_empty()).then(|| String::from_utf8_lossy(self.identifier))
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entry({} {} at {:#x})", self.kind, self.target(), self.offset)
    }
}
