//! The builder that a build script starts with.

use std::path::{Path, PathBuf};

use crate::spec::Requests;
use crate::spec::builders::{Library, Module, Options, shared_options};

/// The modules and libraries of a package, and the options that they share.
///
/// ```no_run
/// use cuda_build::{Build, Module};
///
/// Build::new()
///     .std("c++17")
///     .module(Module::new("math").file("kernels/saxpy.cu"))
///     .module(Module::new("attention").glob("kernels/attention/*.cu").min_arch("80"))
///     .compile();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `compile`"]
pub struct Build {
    pub(crate) modules: Vec<Module>,
    pub(crate) libraries: Vec<Library>,
    pub(crate) per_file: Vec<Vec<PathBuf>>,
    pub(crate) prebuilt: Option<PathBuf>,
    pub(crate) options: Options,
}

impl Build {
    /// A build with no modules and the default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a module.
    pub fn module(mut self, module: Module) -> Self {
        self.modules.push(module);
        self
    }

    /// Adds a library.
    pub fn library(mut self, library: Library) -> Self {
        self.libraries.push(library);
        self
    }

    /// Adds one module for each file, named after its stem. A path may be a pattern, as in
    /// [`Module::glob`].
    pub fn module_per_file(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.per_file.push(paths.into_iter().map(|path| path.as_ref().to_owned()).collect());
        self
    }

    /// Takes the modules from `dir`, with no toolkit, while they match the sources and settings.
    /// `cargo cuda-embed prebuild` writes that folder. Libraries are always compiled.
    pub fn prebuilt(mut self, dir: impl AsRef<Path>) -> Self {
        self.prebuilt = Some(dir.as_ref().to_owned());
        self
    }

    /// [`Module::allow_host_launches`] for every module.
    pub fn allow_host_launches(mut self, on: bool) -> Self {
        self.options.allow_host_launches = Some(on);
        self
    }

    shared_options!();

    pub(crate) fn requests(&self) -> Requests<'_> {
        let Self { modules, libraries, per_file, prebuilt: _, options } = self;
        Requests { modules, libraries, per_file, options }
    }
}
