//! The one error type.

use std::fmt;
use std::path::Path;

/// Why a build failed. Its text names the cause and the cure.
pub struct Error {
    message: String,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { message: printable(message.as_ref().trim_end()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The same as `Display`, since a `main` that returns the error prints this.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Escapes the control characters that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if c.is_control() && c != '\n' && c != '\t' {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Joins items with commas, for messages.
pub(crate) fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<String>>().join(", ")
}

macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::base::error::Error::new(format!($($format)*))) };
}
pub(crate) use bail;

/// Adds what was being done to a file error.
pub(crate) trait Cannot<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: fmt::Display> Cannot<T> for Result<T, E> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::new(format!("cannot {action} {}: {error}", path.display())))
    }
}
