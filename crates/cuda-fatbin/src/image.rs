//! Anything that the driver loads as one module.

use std::fmt;

use crate::cubin::{ELF_MAGIC, is_cubin};
use crate::error::{Error, ErrorKind, Result};
use crate::span::Span;
use crate::{Cubin, Entry, Fatbin, fatbin, ptx};

/// The format of an [`Image`]. Prints as `fatbin`, `cubin` or `ptx`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageKind {
    /// A fatbin.
    Fatbin,
    /// A bare cubin.
    Cubin,
    /// Bare PTX.
    Ptx,
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fatbin => "fatbin",
            Self::Cubin => "cubin",
            Self::Ptx => "ptx",
        })
    }
}

/// A fatbin, a cubin or PTX, told apart by content.
///
/// ```
/// use cuda_fatbin::{Image, ImageKind};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/tiny-13.0-sm90a.cubin");
/// let bytes = std::fs::read(path)?;
/// assert_eq!(Image::parse(&bytes)?.kind(), ImageKind::Cubin);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Image<'a> {
    kind: ImageKind,
    pub(crate) span: Span<'a>,
    pub(crate) entries: Vec<Entry<'a>>,
}

impl<'a> Image<'a> {
    /// Reads the headers, and checks that all that they point to lies inside `bytes`: the driver
    /// takes no length. Of PTX only `.version` and `.target` are read.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.starts_with(&fatbin::MAGIC) {
            return Fatbin::parse(bytes).map(Self::from);
        }
        let (kind, entry) = if is_cubin(bytes) {
            (ImageKind::Cubin, Cubin::parse(bytes)?.entry())
        } else {
            match ptx::entry(bytes) {
                Err(error) if error.kind() == ErrorKind::Unrecognized => {
                    return Err(not_an_image(bytes));
                }
                entry => (ImageKind::Ptx, entry?),
            }
        };
        Ok(Self { kind, span: entry.payload.stored, entries: vec![entry] })
    }

    /// A cubin or PTX that is part of a larger input.
    #[cfg(feature = "host")]
    pub(crate) fn parse_at(span: Span<'a>) -> Result<Self> {
        let moved =
            |error: Error| Error::new(error.kind(), span.offset + error.offset(), error.message);
        let mut image = Self::parse(span.bytes).map_err(moved)?;
        image.span.offset += span.offset;
        for entry in &mut image.entries {
            entry.offset += span.offset;
            entry.payload.stored.offset += span.offset;
        }
        Ok(image)
    }

    /// Its format.
    pub fn kind(&self) -> ImageKind {
        self.kind
    }

    /// What to give the driver. PTX comes without a byte order mark and without a NUL: add one.
    pub fn bytes(&self) -> &'a [u8] {
        self.span.bytes
    }

    /// A fatbin's entries, or the one entry that stands for a bare cubin or PTX.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }
}

impl<'a> From<Fatbin<'a>> for Image<'a> {
    fn from(fatbin: Fatbin<'a>) -> Self {
        Self { kind: ImageKind::Fatbin, span: fatbin.span, entries: fatbin.entries }
    }
}

impl fmt::Debug for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image").field(&self.kind).field(&self.entries).finish()
    }
}

/// Names the things that are most often taken for an image.
fn not_an_image(bytes: &[u8]) -> Error {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let after_word = text.strip_prefix(b"architecture").map(<[u8]>::trim_ascii_start);
    if after_word.is_some_and(|rest| rest.starts_with(b"{")) {
        let message = "this is a text cubin from before CUDA 3.0, which no current driver loads; \
                       rebuild it from source with a current nvcc";
        return Error::new(ErrorKind::Unsupported, 0, message);
    }
    let message = match bytes {
        [] => "no device code: it is empty".to_owned(),
        [0xB1, 0x43, 0x62, 0x46, ..] => {
            "this is the wrapper that points to a fatbin, not the fatbin itself".to_owned()
        }
        _ if bytes.starts_with(ELF_MAGIC) || bytes.starts_with(b"MZ") => {
            "this is a program or library for a CPU, not a fatbin, cubin or PTX; \
             `cargo cuda-embed extract` takes the device code out of one"
                .to_owned()
        }
        _ => format!(
            "no device code: it is not a fatbin, a cubin, or PTX in ASCII or UTF-8 (it starts with \"{}\")",
            bytes[..bytes.len().min(16)].escape_ascii()
        ),
    };
    Error::new(ErrorKind::Unrecognized, 0, message)
}
