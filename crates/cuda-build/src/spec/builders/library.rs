use super::options::{Options, shared_options};
use super::sources::{SourceRequest, source_methods};

/// Which CUDA runtime a [`Library`] links.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cudart {
    /// It becomes part of the program, which then starts on a machine with no CUDA.
    #[default]
    Static,
    /// The program needs `libcudart.so` to start.
    Shared,
}

/// A static library of host and device code, which Cargo links into the crate.
///
/// Its sources are CUDA files that launch their kernels with `<<<>>>`, and C and C++ files. Rust
/// calls their `extern "C"` functions, through `bind!` or a block marked `#[cuda_extern]`.
///
/// ```no_run
/// use cuda_build::{Build, Library};
///
/// Build::new().library(Library::new("ops").glob("kernels/*.cu").link("cublas")).compile();
/// ```
#[derive(Clone, Debug)]
#[must_use = "pass the library to `Build::library`"]
pub struct Library {
    pub(crate) name: String,
    pub(crate) sources: Vec<SourceRequest>,
    pub(crate) host_flags: Vec<String>,
    pub(crate) links: Vec<String>,
    pub(crate) cudart: Option<Cudart>,
    pub(crate) versioned: bool,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) options: Options,
}

impl Library {
    /// A library that `bind!` and `#[cuda_extern]` know by this name.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self {
            name: name.as_ref().to_owned(),
            sources: Vec::new(),
            host_flags: Vec::new(),
            links: Vec::new(),
            cudart: None,
            versioned: false,
            only: None,
            options: Options::default(),
        }
    }

    source_methods!();

    /// Adds a flag for the host compiler, such as `"-fopenmp"`.
    pub fn host_flag(mut self, flag: impl AsRef<str>) -> Self {
        self.host_flags.push(flag.as_ref().to_owned());
        self
    }

    /// Also links a library of the toolkit or the system, such as `"cublas"`. The shared form is
    /// preferred, and `"static=name"` asks for the other.
    pub fn link(mut self, library: impl AsRef<str>) -> Self {
        self.links.push(library.as_ref().to_owned());
        self
    }

    /// Compiles only the kernels that match these patterns, such as `"mul_mat_q4*"`. Launching
    /// another fails an assertion that says so. A pattern that matches nothing is an error.
    pub fn only(mut self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let patterns = patterns.into_iter().map(|pattern| pattern.as_ref().to_owned());
        self.only.get_or_insert_default().extend(patterns);
        self
    }

    /// Chooses the CUDA runtime. The default is the static one.
    pub fn cudart(mut self, cudart: Cudart) -> Self {
        self.cudart = Some(cudart);
        self
    }

    /// Puts the package's name and version into every symbol, so that two versions of the crate can
    /// share a program. `#[cuda_extern]` and `bind!` follow; a plain `extern` block does not link.
    pub fn versioned(mut self, on: bool) -> Self {
        self.versioned = on;
        self
    }

    shared_options!();
}
