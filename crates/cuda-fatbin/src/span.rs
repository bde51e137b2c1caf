//! The checked reads that every binary parser here goes through.

use crate::error::{Error, ErrorKind, Result};

/// Some of the input, which knows its place in the whole.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span<'a> {
    pub bytes: &'a [u8],
    pub offset: usize,
}

impl<'a> Span<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0 }
    }

    pub fn len(self) -> u64 {
        self.bytes.len() as u64
    }

    /// `len` bytes from `start`. `what` names them in the error.
    pub fn get(self, start: u64, len: u64, what: &str) -> Result<Self> {
        match start.checked_add(len) {
            Some(end) if end <= self.len() => Ok(Self {
                bytes: &self.bytes[start as usize..end as usize],
                offset: self.offset + start as usize,
            }),
            _ => Err(self.too_short(start, len, what)),
        }
    }

    #[cold]
    fn too_short(self, start: u64, len: u64, what: &str) -> Error {
        let left = self.len().saturating_sub(start);
        let offset = self.offset + start.min(self.len()) as usize;
        let message = format!("{what} needs {len} bytes, but only {left} are left");
        Error::new(ErrorKind::Truncated, offset, message)
    }

    /// Everything from `start`, which is nothing if that is past the end.
    pub fn skip(self, start: u64) -> Self {
        let start = start.min(self.len()) as usize;
        Self { bytes: &self.bytes[start..], offset: self.offset + start }
    }

    /// A structure of fixed size at `start`.
    pub fn record<const N: usize>(self, start: u64, what: &str) -> Result<Record<'a, N>> {
        match self.skip(start).bytes.first_chunk() {
            Some(bytes) => Ok(Record(bytes)),
            None => Err(self.too_short(start, N as u64, what)),
        }
    }
}

/// `N` bytes of little-endian fields. A field outside them does not compile.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a, const N: usize>(pub &'a [u8; N]);

impl<const N: usize> Record<'_, N> {
    pub fn u8<const AT: usize>(self) -> u8 {
        const { assert!(AT < N) };
        self.0[AT]
    }

    pub fn u16<const AT: usize>(self) -> u16 {
        const { assert!(AT + 2 <= N) };
        u16::from_le_bytes([self.0[AT], self.0[AT + 1]])
    }

    pub fn u32<const AT: usize>(self) -> u32 {
        const { assert!(AT + 4 <= N) };
        let b = self.0;
        u32::from_le_bytes([b[AT], b[AT + 1], b[AT + 2], b[AT + 3]])
    }

    pub fn u64<const AT: usize>(self) -> u64 {
        const { assert!(AT + 8 <= N) };
        let mut field = [0; 8];
        field.copy_from_slice(&self.0[AT..AT + 8]);
        u64::from_le_bytes(field)
    }
}

/// The bytes before the first NUL, or all of them.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, |text| text.to_bytes())
}
