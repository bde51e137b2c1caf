//! Finds the toolkit's data files, which every packaging puts somewhere else.

use std::path::{Path, PathBuf};

use super::Command;

impl Command {
    /// The toolkit's top folder as the commands spell it, and as GCC shortens it for `-isystem`.
    pub fn toolkit_spellings(&self) -> Vec<PathBuf> {
        let real = self.toolkit_root().and_then(|root| root.canonicalize().ok());
        self.toolkit_root().map(Path::to_owned).into_iter().chain(real).collect()
    }

    fn toolkit_root(&self) -> Option<&Path> {
        self.variable("TOP").or(self.variable("_HERE_")).map(Path::new)
    }

    pub fn libdevice(&self) -> Option<PathBuf> {
        let dir = Path::new(self.variable("NVVMIR_LIBRARY_DIR")?);
        Some(dir.join("libdevice.10.bc")).filter(|path| path.is_file())
    }

    /// The library behind dynamic parallelism.
    pub fn device_runtime(&self) -> Option<PathBuf> {
        self.library(&["libcudadevrt.a", "cudadevrt.lib"])
    }

    /// nvlink loads `lib64/libnvvm.so`, but the wheels have `lib/libnvvm.so.4`.
    pub fn libnvvm(&self) -> Option<PathBuf> {
        self.library(&["libnvvm.so", "libnvvm.so.4", "nvvm64_40_0.dll"])
    }

    fn library(&self, names: &[&str]) -> Option<PathBuf> {
        let root: &Path = self.toolkit_root()?;
        let layouts =
            ["nvvm/lib64", "lib64", "lib", "lib/x64", "nvvm/bin", "nvvm/bin/x64", "bin/x86_64"];
        let named = self.args.iter().filter_map(|arg| arg.strip_prefix("-L")).map(PathBuf::from);
        let debian = PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let dirs = layouts.iter().map(|dir| root.join(dir)).chain(named).chain([debian]);
        dirs.flat_map(|dir| names.iter().map(move |name| dir.join(name)))
            .find(|path| path.is_file())
    }
}
