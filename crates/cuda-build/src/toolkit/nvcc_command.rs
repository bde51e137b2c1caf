//! Reads one of nvcc's commands: its files, and the toolkit's libraries, which every packaging puts
//! somewhere else.

use std::path::{Path, PathBuf};

use crate::base::env;
use crate::base::error::{Error, Result};
use crate::base::sorted::sort_by;
use crate::base::text::split_words;
use crate::exec::Command;

/// Where the installer, conda, the wheels and Windows keep libraries, below the toolkit's top.
const LIBRARY_LAYOUTS: [&str; 5] = ["lib64", "lib", "lib/x64", "lib64/stubs", "lib/stubs"];
const NVVM_LAYOUTS: [&str; 4] = ["nvvm/lib64", "nvvm/bin", "nvvm/bin/x64", "bin/x86_64"];

/// What a command of nvcc's plan tells. It carries the variables of nvcc's profile, which say where
/// the toolkit is.
pub(crate) trait NvccCommand {
    /// The toolkit's top folder as the commands spell it, and as GCC shortens it for `-isystem`.
    fn toolkit_spellings(&self) -> Vec<PathBuf>;
    fn toolkit_root(&self) -> Option<&Path>;
    /// The folder that nvcc wants for the host compiler's platform, if the toolkit lacks it.
    fn missing_platform(&self) -> Option<String>;
    fn libdevice(&self) -> Option<PathBuf>;
    /// The library behind dynamic parallelism.
    fn device_runtime(&self) -> Option<PathBuf>;
    /// nvlink loads `lib64/libnvvm.so`, but the wheels have `lib/libnvvm.so.4`.
    fn libnvvm(&self) -> Option<PathBuf>;
    /// The toolkit's folders of libraries that exist, with that of the driver's stub last.
    fn toolkit_library_dirs(&self) -> Vec<PathBuf>;
    /// The toolkit's folders, then those of `LIBRARY_PATH`, then Debian's.
    fn library_search_path(&self) -> impl Iterator<Item = PathBuf>;
    /// The preprocessed file that cicc or cudafe++ reads.
    fn preprocessed_input(&self) -> Result<String>;
    fn expect_value(&self, flag: &str) -> Result<String>;
    /// A part of the command that we rely on, or an error that shows the command.
    fn expect(&self, what: &str, found: Option<&str>) -> Result<String>;
}

impl NvccCommand for Command {
    fn toolkit_spellings(&self) -> Vec<PathBuf> {
        let real = self.toolkit_root().and_then(|root| dunce::canonicalize(root).ok());
        self.toolkit_root().map(Path::to_owned).into_iter().chain(real).collect()
    }

    fn toolkit_root(&self) -> Option<&Path> {
        self.variable("TOP").or(self.variable("_HERE_")).map(Path::new)
    }

    fn missing_platform(&self) -> Option<String> {
        let (here, platform) =
            (Path::new(self.variable("_HERE_")?), self.variable("_TARGET_DIR_")?.trim());
        let has_platforms = here.join("../targets").is_dir();
        (has_platforms && (platform.is_empty() || !here.join("..").join(platform).is_dir()))
            .then(|| format!("nothing in {} suits it", here.with_file_name("targets").display()))
    }

    fn libdevice(&self) -> Option<PathBuf> {
        let dir = Path::new(self.variable("NVVMIR_LIBRARY_DIR")?);
        Some(dir.join("libdevice.10.bc")).filter(|path| path.is_file())
    }

    fn device_runtime(&self) -> Option<PathBuf> {
        first_file(self.library_search_path(), &["libcudadevrt.a", "cudadevrt.lib"])
    }

    fn libnvvm(&self) -> Option<PathBuf> {
        let root = self.toolkit_root()?;
        let dirs = NVVM_LAYOUTS.iter().map(|dir| root.join(dir)).chain(self.library_search_path());
        first_file(dirs, &["libnvvm.so", "libnvvm.so.4", "nvvm64_40_0.dll"])
    }

    fn toolkit_library_dirs(&self) -> Vec<PathBuf> {
        let words = split_words(self.variable("LIBRARIES").unwrap_or_default()).unwrap_or_default();
        let named = words
            .iter()
            .filter_map(|word| word.strip_prefix("-L").or(word.strip_prefix("/LIBPATH:")));
        let usual = self
            .toolkit_root()
            .into_iter()
            .flat_map(|root| LIBRARY_LAYOUTS.map(|dir| root.join(dir)));
        let mut dirs = Vec::new();
        for dir in named.map(PathBuf::from).chain(usual).flat_map(dunce::canonicalize) {
            if !dirs.contains(&dir) {
                dirs.push(dir);
            }
        }
        sort_by(&mut dirs, |a, b| a.ends_with("stubs").cmp(&b.ends_with("stubs")));
        dirs
    }

    fn library_search_path(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.args.iter().filter_map(|arg| arg.strip_prefix("-L")).map(PathBuf::from);
        // Read only if the search gets this far, so that Cargo does not watch it for nothing.
        let listed = std::iter::once_with(|| env::text("LIBRARY_PATH").unwrap_or_default());
        let listed = listed.flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
        let debian = PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let dirs =
            self.toolkit_library_dirs().into_iter().chain(named).chain(listed).chain([debian]);
        dirs.filter(|dir| dir.is_absolute())
    }

    fn preprocessed_input(&self) -> Result<String> {
        self.expect("input", self.args.iter().map(String::as_str).find(|arg| arg.ends_with(".ii")))
    }

    fn expect_value(&self, flag: &str) -> Result<String> {
        self.expect(flag, self.value(flag))
    }

    fn expect(&self, what: &str, found: Option<&str>) -> Result<String> {
        found.map(str::to_owned).ok_or_else(|| {
            Error::new(format!(
                "cuda-build finds no {what} in this command of nvcc's:\n  {self}\nRemove the flag that changes it, or update cuda-build"
            ))
        })
    }
}

fn first_file(dirs: impl Iterator<Item = PathBuf>, names: &[&str]) -> Option<PathBuf> {
    dirs.flat_map(|dir| names.iter().map(move |name| dir.join(name))).find(|path| path.is_file())
}
