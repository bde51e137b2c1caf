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
    pub(crate) prebuilt_url: Option<String>,
    pub(crate) is_optional: bool,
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

    /// Takes the modules and libraries from `dir`, with no toolkit, while they match the sources and
    /// settings and cover the GPUs that are asked for. `cargo cuda-embed prebuild` writes that folder.
    pub fn prebuilt(mut self, dir: impl AsRef<Path>) -> Self {
        self.prebuilt = Some(dir.as_ref().to_owned());
        self
    }

    /// Where the packs are that `cargo cuda-embed prebuild --packs` kept out of the prebuilt folder.
    /// A build downloads those that it needs, and checks them against the folder's hashes.
    /// This needs the feature `download`. `CUDA_EMBED_PACKS` replaces the address.
    pub fn prebuilt_url(mut self, url: impl AsRef<str>) -> Self {
        self.prebuilt_url = Some(url.as_ref().to_owned());
        self
    }

    /// Without a toolkit, leaves out what is not prebuilt, and does not fail. Cargo runs the script
    /// again once a toolkit is installed. `cfg(cuda_has = "name")` tells the crate which it is.
    pub fn optional(mut self, on: bool) -> Self {
        self.is_optional = on;
        self
    }

    /// [`Module::allow_host_launches`] for every module.
    pub fn allow_host_launches(mut self, on: bool) -> Self {
        self.options.allow_host_launches = Some(on);
        self
    }

    shared_options!();

    pub(crate) fn requests(&self) -> Requests<'_> {
        let Self { modules, libraries, per_file, options, .. } = self;
        Requests { modules, libraries, per_file, options }
    }
}
