//! What a build script learns from a finished build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_fatbin::Target;

/// What a build used: enough to compile host code with the same toolkit and targets.
///
/// ```no_run
/// use cuda_build::{Build, Module};
///
/// let built = Build::new().module(Module::new("math").file("kernels/saxpy.cu")).compile();
/// if built.targets().any(|target| target.arch().number() >= 90) {
///     println!("cargo::rustc-cfg=has_clusters");
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Built {
    pub(crate) nvcc: Option<(PathBuf, String)>,
    pub(crate) library_dirs: Vec<PathBuf>,
    pub(crate) targets: BTreeSet<Target>,
    pub(crate) with_code: Vec<String>,
}

impl Built {
    /// Whether the module or library of this name has device code in this build. The crate's Rust
    /// asks the same with `cfg(cuda_has = "name")`.
    pub fn has(&self, name: &str) -> bool {
        self.with_code.iter().any(|known| known == name)
    }

    /// The compiler. `None` if none was needed: all was prebuilt, left out or only checked.
    pub fn nvcc(&self) -> Option<&Path> {
        self.nvcc.as_ref().map(|(path, _)| path.as_path())
    }

    /// The compiler's version, such as `13.0.88`.
    pub fn nvcc_version(&self) -> Option<&str> {
        self.nvcc.as_ref().map(|(_, version)| version.as_str())
    }

    /// The toolkit's folders of libraries, for `cargo::rustc-link-search`. The folder with the
    /// driver's stub comes last. Empty if no compiler was needed.
    pub fn library_dirs(&self) -> impl Iterator<Item = &Path> {
        self.library_dirs.iter().map(PathBuf::as_path)
    }

    /// The targets of all modules and libraries: machine code from old to new, then PTX.
    pub fn targets(&self) -> impl Iterator<Item = Target> + '_ {
        self.targets.iter().copied()
    }

    /// One nvcc argument for each target, such as `-gencode=arch=compute_80,code=sm_80`.
    pub fn gencode_flags(&self) -> Vec<String> {
        self.targets().map(crate::toolkit::gencode).collect()
    }
}
