//! Getting at what an entry holds.

use std::ffi::CStr;
use std::fmt;

use crate::entry::Payload;
use crate::error::{Error, ErrorKind, Result};
use crate::span::{Span, until_nul};
use crate::zstd::Zstd;
use crate::{Compression, Cubin, Entry, EntryKind, Kernel, Ptx, Variable};

/// A cubin's header is followed by the names of its sections and then by those of its symbols.
/// Both tables start with this.
const TABLE_START: &[u8] = b"\0.shstrtab\0";
const CUBIN_HEADER_BYTES: usize = 64;

/// Decompresses entries, one at a time, into one buffer.
///
/// Keep one for a whole input: the members of a `--concat` group then cost one decompression.
///
/// ```
/// use cuda_fatbin::{Decoder, Image};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/tiny-13.0-speed-all.fatbin");
/// let bytes = std::fs::read(path)?;
/// let mut decoder = Decoder::new();
/// for entry in Image::parse(&bytes)?.entries() {
///     let code = decoder.decode(entry)?;
///     println!("{}: {} bytes", entry.target(), code.len());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Decoder<'a> {
    buffer: Vec<u8>,
    /// What `buffer` was decompressed from.
    source: Option<&'a [u8]>,
    zstd: Zstd,
}

impl<'a> Decoder<'a> {
    /// A decoder that has allocated nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The entry as a file of its own: a cubin without its padding, PTX without its NUL, and any
    /// other kind as it was stored.
    pub fn decode(&mut self, entry: &Entry<'a>) -> Result<&[u8]> {
        let bytes = self.padded(entry)?;
        match entry.kind {
            EntryKind::Elf => Ok(Cubin::parse(bytes).map_err(|e| inside(entry, e))?.bytes()),
            EntryKind::Ptx => Ok(until_nul(bytes)),
            _ => Ok(bytes),
        }
    }

    /// The PTX that a simulated build put after the entry's cubin.
    #[doc(hidden)]
    pub fn attached_ptx(&mut self, entry: &Entry<'a>) -> Result<Vec<&[u8]>> {
        self.padded(entry).map(crate::attached_ptx)
    }

    /// The kernels that the entry defines. `None` for kinds other than cubins and PTX.
    pub fn kernels(&mut self, entry: &Entry<'a>) -> Result<Option<Vec<Kernel>>> {
        self.read(entry, |cubin| cubin.kernels(), |ptx| ptx.kernels)
    }

    /// The variables that the entry defines. `None` for kinds other than cubins and PTX.
    pub fn variables(&mut self, entry: &Entry<'a>) -> Result<Option<Vec<Variable>>> {
        self.read(entry, |cubin| cubin.variables(), |ptx| ptx.variables)
    }

    /// The names of a compressed cubin's functions, from the first few percent of its data.
    /// `None` where there is no such short cut, or the data is damaged: decode the entry then.
    #[doc(hidden)]
    pub fn function_names(&mut self, entry: &Entry<'a>) -> Option<Vec<&[u8]>> {
        let is_own_frame = entry.compression() == Compression::Zstd && !entry.is_grouped();
        if entry.kind != EntryKind::Elf || !is_own_frame {
            return None;
        }
        let buffer = &mut self.buffer;
        self.source = None;
        buffer.clear();
        let (mut names, mut next, mut is_whole) = (Vec::new(), CUBIN_HEADER_BYTES + 1, false);
        self.zstd.stream(entry.payload.stored.bytes, |piece| {
            buffer.extend_from_slice(piece);
            if !buffer.get(CUBIN_HEADER_BYTES..).is_some_and(|it| it.starts_with(TABLE_START)) {
                return false;
            }
            while let Ok(name) = CStr::from_bytes_until_nul(&buffer[next..]) {
                let name = name.to_bytes();
                if name.starts_with(b".text.") {
                    names.push(next + ".text.".len()..next + name.len());
                } else if name == b".shstrtab" && next > CUBIN_HEADER_BYTES + 1 {
                    is_whole = true;
                    return false;
                }
                next += name.len() + 1;
            }
            // The second test keeps a name without an end from being searched again and again.
            (buffer.len() as u64) < entry.size() && buffer.len() - next < 1 << 20
        });
        is_whole.then(|| names.into_iter().map(|name| &self.buffer[name]).collect())
    }

    fn read<T>(
        &mut self,
        entry: &Entry<'a>,
        from_cubin: fn(Cubin) -> Result<T>,
        from_ptx: fn(Ptx) -> T,
    ) -> Result<Option<T>> {
        let read = match entry.kind {
            EntryKind::Elf => Cubin::parse(self.padded(entry)?).and_then(from_cubin),
            EntryKind::Ptx => Ptx::parse(self.padded(entry)?).map(from_ptx),
            _ => return Ok(None),
        };
        read.map(Some).map_err(|error| inside(entry, error))
    }

    fn padded(&mut self, entry: &Entry<'a>) -> Result<&[u8]> {
        let payload = entry.payload;
        let whole = if payload.compression == Compression::None {
            payload.stored.bytes
        } else {
            if !self.source.is_some_and(|source| std::ptr::eq(source, payload.stored.bytes)) {
                self.source = None;
                self.decompress(payload)?;
                self.source = Some(payload.stored.bytes);
            }
            &self.buffer
        };
        match entry.member {
            Some((start, size)) => Ok(Span::new(whole).get(start, size, "a member")?.bytes),
            None => Ok(whole),
        }
    }

    fn decompress(&mut self, Payload { stored, compression, size }: Payload) -> Result<()> {
        let fail = |kind, why: &dyn fmt::Display| {
            Error::new(kind, stored.offset, format!("cannot decompress {size} bytes: {why}"))
        };
        // The best that each format can do. A header that claims more gets no memory.
        let best_ratio = match compression {
            Compression::Lz4 => 255,
            Compression::Zstd => 32_768,
            _ => {
                return Err(fail(ErrorKind::Unsupported, &"NVIDIA does not publish this encoding"));
            }
        };
        if size > stored.len() * best_ratio {
            return Err(fail(ErrorKind::Corrupt, &"the compressed data is too short to hold them"));
        }
        self.buffer.clear();
        if self.buffer.capacity() < size as usize {
            // Growing would copy the old bytes, and hold both buffers meanwhile.
            self.buffer = Vec::new();
            let reserved = self.buffer.try_reserve_exact(size as usize);
            reserved.map_err(|why| fail(ErrorKind::TooLarge, &why))?;
        }
        let written = if compression == Compression::Lz4 {
            self.buffer.resize(size as usize, 0);
            lz4_flex::block::decompress_into(stored.bytes, &mut self.buffer)
                .map_err(|why| fail(ErrorKind::Corrupt, &format_args!("lz4: {why}")))?
        } else {
            let frame = self.zstd.decompress(stored.bytes, &mut self.buffer);
            frame.map_err(|why| fail(ErrorKind::Corrupt, &format_args!("zstd: {why}")))?;
            self.buffer.len()
        };
        if written as u64 != size {
            return Err(fail(ErrorKind::Corrupt, &format_args!("the data holds {written}")));
        }
        Ok(())
    }
}

impl fmt::Debug for Decoder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").finish_non_exhaustive()
    }
}

impl Entry<'_> {
    /// The kernels that it defines, as [`Decoder::kernels`] gives them.
    pub fn kernels(&self) -> Result<Option<Vec<Kernel>>> {
        Decoder::new().kernels(self)
    }
}

/// Turns an error about an entry's content into one about the input.
fn inside(entry: &Entry, error: Error) -> Error {
    let kind = match error.kind() {
        ErrorKind::Unrecognized => ErrorKind::Corrupt,
        kind => kind,
    };
    if entry.compression() == Compression::None && !entry.is_grouped() {
        return Error::new(kind, entry.payload.stored.offset + error.offset(), error.message);
    }
    let (target, inner) = (entry.target(), error.offset());
    let message =
        format!("{inner:#x} bytes into the decompressed {target} entry: {}", error.message);
    Error::new(kind, entry.offset, message)
}
