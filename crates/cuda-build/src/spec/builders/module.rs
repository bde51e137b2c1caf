use std::path::Path;

use super::options::{Options, shared_options};
use super::sources::{SourceRequest, source_methods};

/// The sources of one fatbin. Several are device-linked, so they can call each other.
///
/// Paths are relative to the package's folder. Options set here add to those of the
/// [`Build`](crate::Build) if they are lists, and otherwise replace them.
///
/// ```no_run
/// use cuda_build::{Build, Module};
///
/// let gemm = Module::new("gemm").glob("kernels/gemm/*.cu").define("TILE", "64").min_arch("80");
/// Build::new().module(gemm).compile();
/// ```
#[derive(Clone, Debug)]
#[must_use = "pass the module to `Build::module`"]
pub struct Module {
    pub(crate) name: String,
    pub(crate) sources: Vec<SourceRequest>,
    pub(crate) instances: Vec<String>,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) relocatable: bool,
    pub(crate) options: Options,
}

impl Module {
    /// A module that `embed!` will name in capitals: `"math"` gives `cuda_modules::MATH`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self {
            name: name.as_ref().to_owned(),
            sources: Vec::new(),
            instances: Vec::new(),
            only: None,
            relocatable: false,
            options: Options::default(),
        }
    }

    source_methods!();

    /// Adds the `#[cuda_kernel]` functions of a Rust file whose bodies are CUDA code.
    pub fn inline(mut self, rust_file: impl AsRef<Path>) -> Self {
        self.sources.push(SourceRequest::Inline(rust_file.as_ref().to_owned()));
        self
    }

    /// Compiles an instance of a template kernel, such as `"img::fill<float, 4>"`.
    pub fn instantiate(mut self, instance: impl AsRef<str>) -> Self {
        self.instances.push(instance.as_ref().to_owned());
        self
    }

    /// Compiles only the kernels that match these patterns, such as `"mul_mat_q4*"`.
    /// The others do not exist for Rust. A pattern that matches nothing is an error.
    pub fn only(mut self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let patterns = patterns.into_iter().map(|pattern| pattern.as_ref().to_owned());
        self.only.get_or_insert_default().extend(patterns);
        self
    }

    /// Leaves the module unlinked, with its `__device__` functions, for the runtime's `Linker`.
    /// Such a module has one source, and cannot be loaded by itself.
    pub fn relocatable(mut self, on: bool) -> Self {
        self.relocatable = on;
        self
    }

    /// Silences the warning that a source launches kernels with `<<<>>>`. A module leaves such
    /// host code out, and a library compiles it.
    pub fn allow_host_launches(mut self, on: bool) -> Self {
        self.options.allow_host_launches = Some(on);
        self
    }

    shared_options!();
}
