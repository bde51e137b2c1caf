//! Finds the toolkit's data files and libraries, which every packaging puts somewhere else.

use std::path::{Path, PathBuf};

use crate::base::env;
use crate::base::text::split_words;
use crate::exec::Command;

/// Where the installer, conda, the wheels and Windows keep libraries, below the toolkit's top.
const LIBRARY_LAYOUTS: [&str; 3] = ["lib64", "lib", "lib/x64"];
const NVVM_LAYOUTS: [&str; 4] = ["nvvm/lib64", "nvvm/bin", "nvvm/bin/x64", "bin/x86_64"];

/// nvcc's commands carry the variables of its profile, which say where the toolkit is.
impl Command {
    /// The toolkit's top folder as the commands spell it, and as GCC shortens it for `-isystem`.
    pub fn toolkit_spellings(&self) -> Vec<PathBuf> {
        let real = self.toolkit_root().and_then(|root| dunce::canonicalize(root).ok());
        self.toolkit_root().map(Path::to_owned).into_iter().chain(real).collect()
    }

    fn toolkit_root(&self) -> Option<&Path> {
        self.variable("TOP").or(self.variable("_HERE_")).map(Path::new)
    }

    /// The folder that nvcc wants for the host compiler's platform, if the toolkit lacks it.
    pub(super) fn missing_platform(&self) -> Option<String> {
        let (here, platform) =
            (Path::new(self.variable("_HERE_")?), self.variable("_TARGET_DIR_")?.trim());
        let has_platforms = here.join("../targets").is_dir();
        (has_platforms && (platform.is_empty() || !here.join("..").join(platform).is_dir()))
            .then(|| format!("nothing in {} suits it", here.with_file_name("targets").display()))
    }

    pub fn libdevice(&self) -> Option<PathBuf> {
        let dir = Path::new(self.variable("NVVMIR_LIBRARY_DIR")?);
        Some(dir.join("libdevice.10.bc")).filter(|path| path.is_file())
    }

    /// The library behind dynamic parallelism.
    pub fn device_runtime(&self) -> Option<PathBuf> {
        first_file(self.library_search_path(), &["libcudadevrt.a", "cudadevrt.lib"])
    }

    /// nvlink loads `lib64/libnvvm.so`, but the wheels have `lib/libnvvm.so.4`.
    pub fn libnvvm(&self) -> Option<PathBuf> {
        let root = self.toolkit_root()?;
        let dirs = NVVM_LAYOUTS.iter().map(|dir| root.join(dir)).chain(self.library_search_path());
        first_file(dirs, &["libnvvm.so", "libnvvm.so.4", "nvvm64_40_0.dll"])
    }

    /// The toolkit's folders of libraries that exist, with that of the driver's stub last.
    pub fn toolkit_library_dirs(&self) -> Vec<PathBuf> {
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
        dirs.sort_by_key(|dir| dir.ends_with("stubs"));
        dirs
    }

    /// The toolkit's folders, then those of `LIBRARY_PATH`, then Debian's.
    pub fn library_search_path(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.args.iter().filter_map(|arg| arg.strip_prefix("-L")).map(PathBuf::from);
        // Read only if the search gets this far, so that Cargo does not watch it for nothing.
        let listed = std::iter::once_with(|| env::text("LIBRARY_PATH").unwrap_or_default());
        let listed = listed.flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
        let debian = PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let dirs =
            self.toolkit_library_dirs().into_iter().chain(named).chain(listed).chain([debian]);
        dirs.filter(|dir| dir.is_absolute())
    }
}

fn first_file(dirs: impl Iterator<Item = PathBuf>, names: &[&str]) -> Option<PathBuf> {
    dirs.flat_map(|dir| names.iter().map(move |name| dir.join(name))).find(|path| path.is_file())
}
