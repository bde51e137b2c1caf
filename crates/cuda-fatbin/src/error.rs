//! What goes wrong in reading, and where.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not in a format that the function reads.
    Unrecognized,
    /// The input ends before something that it declares.
    Truncated,
    /// The input contradicts its format or itself.
    Corrupt,
    /// The input is well formed, but of a sort that this crate cannot decode.
    Unsupported,
    /// The input is past one of the [`limits`](crate::limits).
    TooLarge,
}

/// Input that cannot be read. The message holds no raw text from the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    offset: usize,
    pub(crate) message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, offset: usize, message: impl Into<String>) -> Self {
        Self { kind, offset, message: message.into() }
    }

    pub(crate) fn corrupt(offset: usize, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Corrupt, offset, message)
    }

    pub(crate) fn string_copy(what: &str, offset: usize) -> Self {
        let message = format!(
            "the {what} ends at its first NUL byte, so it was probably copied as a string; \
             copy it as bytes with a length"
        );
        Self::new(ErrorKind::Truncated, offset, message)
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Where in the input the fault was found. For a fault inside compressed data this is the
    /// entry's offset, and the message has the inner one.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.kind {
            ErrorKind::Unrecognized => return f.write_str(&self.message),
            ErrorKind::Truncated => "truncated",
            ErrorKind::Corrupt => "corrupt",
            ErrorKind::Unsupported => "unsupported",
            ErrorKind::TooLarge => "too large",
        };
        write!(f, "{fault} at offset {:#x}: {}", self.offset, self.message)
    }
}

impl std::error::Error for Error {}
