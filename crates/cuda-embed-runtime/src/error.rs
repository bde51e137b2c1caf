//! The one error type of this crate.

use std::fmt;

/// Why a context, a load or a launch failed. The message says what was found and the cure.
///
/// `Debug` prints the same message as `Display`, since `main` prints that.
///
/// ```no_run
/// use cuda_embed_runtime::ErrorKind::{NoDevice, NoDriver};
///
/// match cuda_embed_runtime::context(0) {
///     Ok(_) => println!("using the GPU"),
///     Err(error) if matches!(error.kind(), NoDriver | NoDevice) => println!("using the CPU"),
///     Err(error) => eprintln!("{error}"),
/// }
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    driver_code: Option<u32>,
    message: String,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No NVIDIA driver is installed, or the installed one cannot start.
    NoDriver,
    /// The library that was found is the toolkit's stub, which is only for linking.
    StubDriver,
    /// The driver is too old for this crate, or for a module's toolkit, PTX or compression.
    DriverTooOld,
    /// There is no such GPU, or `CUDA_VISIBLE_DEVICES` hides it.
    NoDevice,
    /// A module has no code that this GPU can run.
    NoImage,
    /// A module has code for this GPU, but that code lacks the kernel or variable.
    KernelNotBuilt,
    /// A module has no kernel of this name, or several.
    UnknownKernel,
    /// The program was built without device code, by `CUDA_EMBED_CHECK_ONLY` or `DOCS_RS`.
    CheckOnly,
    /// A block has more threads than the kernel or the GPU allows.
    TooManyThreads,
    /// A block needs more shared memory than the GPU has.
    TooMuchSharedMemory,
    /// A grid has more blocks than the GPU allows.
    GridTooLarge,
    /// A launch has an impossible shape, such as an empty block or a cluster that splits the grid
    /// unevenly.
    InvalidLaunch,
    /// The GPU lacks a feature that the launch needs.
    Unsupported,
    /// An argument does not fit its parameter, or a range does not fit its variable.
    Argument,
    /// A buffer belongs to another GPU or context than the stream.
    WrongDevice,
    /// The call cannot be part of a graph capture.
    Capture,
    /// A kernel launched before this call faulted, and its context is unusable.
    EarlierFault,
    /// The GPU or the host is out of memory.
    OutOfMemory,
    /// Bytes are not a whole cubin, fatbin or PTX text.
    InvalidImage,
    /// The driver could not compile or link PTX.
    Jit,
    /// A file could not be read.
    Io,
    /// Another error that the driver documents: see [`Error::driver_code`].
    Driver,
    /// The driver returned a code that is newer than this crate.
    UnknownCode,
    /// The program was built with `CUDA_EMBED_ONLY`, which left this kernel out.
    LeftOut,
    /// A variable is `const` in C++, so it cannot be written.
    ReadOnly,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner { kind, driver_code: None, message: message.into() }))
    }

    pub(crate) fn with_code(mut self, code: u32) -> Self {
        self.0.driver_code = Some(code);
        self
    }

    /// Puts what was being done in front of the message.
    #[cold]
    pub(crate) fn during(mut self, action: fmt::Arguments<'_>) -> Self {
        self.0.message = format!("{action}: {}", self.0.message);
        self
    }

    /// Appends the JIT's log, if it wrote one.
    pub(crate) fn with_log(mut self, log: &str) -> Self {
        if !log.is_empty() {
            self.0.message = format!("{} Its log:\n{log}", self.0.message);
        }
        self
    }

    /// The cause, for a program to act on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `CUresult` behind this error, if the driver reported it.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.driver_code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Writes `a`, `a and b`, or `a, b and c`.
pub(crate) fn list(items: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
