//! The one error type.

use super::text::without_credentials;
use std::fmt;
use std::path::Path;

/// Why a build failed. Its text names the cause and the cure.
///
/// ```no_run
/// use cuda_build::{Build, Module};
///
/// let build = Build::new().module(Module::new("math").file("kernels/saxpy.cu"));
/// match build.try_compile() {
///     Ok(_) => println!("cargo::rustc-cfg=has_kernels"),
///     Err(error) => println!("cargo::warning=building without CUDA: {:?}", error.kind()),
/// }
/// ```
#[derive(Clone)]
pub struct Error {
    /// `None` until the phase that failed has said which it is.
    kind: Option<ErrorKind>,
    message: String,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The error says why the build failed.
    Cause,
    /// The error only says that the build was stopped, for a reason that another error gives.
    Consequence,
    /// One way to compile does not suit the sources, and the caller must take another.
    Fallback,
}

/// The broad cause of an [`Error`], for a build script that can go on without CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A call in the build script, or a variable, is wrong.
    Settings,
    /// There is no nvcc on this machine.
    NoToolkit,
    /// The toolkit or the host compiler is incomplete or does not work.
    Toolkit,
    /// Git could not fetch a [`Headers`](crate::Headers), or Cargo is offline.
    Fetch,
    /// A source does not compile or link.
    Compile,
    /// A file could not be read or written, or a tool was killed.
    Io,
    /// A fault in `cuda-build` itself.
    Internal,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self {
            kind: None,
            message: printable(&without_credentials(message.as_ref().trim_end())),
            role: Role::Cause,
        }
    }

    pub(crate) fn bug(what: &str) -> Self {
        Self::new(format!("cuda-build has a bug, so please report it: {what}"))
            .or_kind(ErrorKind::Internal)
    }

    pub(crate) fn stopped() -> Self {
        Self { role: Role::Consequence, ..Self::bug("the build stopped for no reason") }
    }

    pub(crate) fn is_consequence(&self) -> bool {
        self.role == Role::Consequence
    }

    pub(crate) fn fallback(why: String) -> Self {
        Self { role: Role::Fallback, ..Self::new(why) }
    }

    pub(crate) fn fallback_reason(&self) -> Option<&str> {
        (self.role == Role::Fallback).then_some(&self.message)
    }

    /// Sets the kind, unless a nearer cause has set it.
    pub(crate) fn or_kind(self, kind: ErrorKind) -> Self {
        Self { kind: self.kind.or(Some(kind)), ..self }
    }

    /// Puts `context` and a colon before the text.
    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{}: {}", printable(&context.to_string()), self.message), ..self }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind.unwrap_or(ErrorKind::Settings)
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

/// Returns an error, whose `ErrorKind` may stand before its text.
macro_rules! bail {
    ($kind:ident: $($format:tt)*) => {
        return Err($crate::base::error::Error::new(format!($($format)*))
            .or_kind($crate::base::error::ErrorKind::$kind))
    };
    ($($format:tt)*) => { return Err($crate::base::error::Error::new(format!($($format)*))) };
}

pub(crate) use bail;

/// Adds what was being done to a file error.
pub(crate) trait Cannot<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: fmt::Display> Cannot<T> for Result<T, E> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        let message = |error| format!("cannot {action} {}: {error}", path.display());
        self.map_err(|error| Error::new(message(error)).or_kind(ErrorKind::Io))
    }
}
