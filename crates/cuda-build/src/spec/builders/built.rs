use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_fatbin::Target;

/// What a build used: enough to compile host code with the same toolkit and targets.
#[derive(Clone, Debug)]
pub struct Built {
    pub(crate) nvcc: Option<(PathBuf, String)>,
    pub(crate) targets: BTreeSet<Target>,
}

impl Built {
    /// The compiler. `None` if none was needed: the modules were prebuilt, or only checked.
    pub fn nvcc(&self) -> Option<&Path> {
        self.nvcc.as_ref().map(|(path, _)| path.as_path())
    }

    /// The compiler's version, such as `13.0.88`.
    pub fn nvcc_version(&self) -> Option<&str> {
        self.nvcc.as_ref().map(|(_, version)| version.as_str())
    }

    /// The targets of all modules: machine code from old to new, then PTX.
    pub fn targets(&self) -> impl Iterator<Item = Target> + '_ {
        self.targets.iter().copied()
    }

    /// One nvcc argument for each target, such as `-gencode=arch=compute_80,code=sm_80`.
    pub fn gencode_flags(&self) -> Vec<String> {
        self.targets().map(crate::toolkit::gencode).collect()
    }
}
