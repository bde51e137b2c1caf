//! Asks nvcc how it would preprocess a source, for `cargo cuda-embed compile-commands`.

use std::path::{Path, PathBuf};

use cuda_fatbin::{Arch, Target};

use super::{HostChoice, NvccCommand, Platform, Tool, Toolkit, find, gencode};
use crate::base::error::{Error, Result};

/// The toolkit that a package's build would use.
pub struct EditorToolkit(Toolkit);

/// What nvcc gives the preprocessor of device code.
pub struct Preprocessing {
    /// The toolkit's top folder.
    pub toolkit: PathBuf,
    /// They hold the toolkit's folders and macros, and all that the flags add.
    pub args: Vec<String>,
}

impl EditorToolkit {
    /// Relative settings count from `package_dir`, and nvcc is asked its questions in `temp_dir`.
    pub fn find(package_dir: &Path, temp_dir: &Path) -> Result<Self> {
        Toolkit::open(find::search(package_dir)?, temp_dir).map(Self)
    }

    /// Whether nvcc can compile for `arch`.
    pub fn has(&self, arch: Arch) -> bool {
        self.0.archs.contains(&arch)
    }

    /// For nvcc's `flags`, as a build recorded them.
    pub fn preprocessing(&self, arch: Arch, flags: &[String]) -> Result<Preprocessing> {
        let start = ["-c".to_owned(), gencode(Target::sm(arch)), "unit.cu".to_owned()];
        let host = match cfg!(windows) {
            true => self.0.choose_host(None, Platform::BuildMachine, Path::new("."))?,
            false => HostChoice::default(),
        };
        let plan = self.0.plan(&[&start, flags].concat(), &host, "a source")?;
        let command = plan.command(Tool::DevicePreprocessor)?;
        let toolkit = command.toolkit_spellings().pop();
        let toolkit =
            toolkit.ok_or_else(|| Error::new("nvcc does not say where its toolkit is"))?;
        Ok(Preprocessing { toolkit, args: command.args })
    }
}
