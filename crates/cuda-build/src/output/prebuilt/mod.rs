//! Prebuilt folders: modules that a package ships compiled. Each stored format has one file here.

mod format_1;

use std::fs;
use std::path::Path;

use cuda_embed_manifest::Interface;

pub(crate) use self::format_1::Folder;
use crate::base::error::{Cannot, Result};

/// Set by `cargo cuda-embed prebuild` to the folder of the package whose modules to write.
pub const WRITE_VARIABLE: &str = "CUDA_EMBED_PREBUILD";

pub(crate) struct Prebuilt {
    pub fatbin: Vec<u8>,
    pub interface: Interface,
    /// What differs from the sources and settings of today.
    pub changes: Vec<String>,
    /// Nothing differs but that the environment asks for some of its targets.
    pub has_more_targets: bool,
}

/// Writes all the new files before it replaces any, so that a full disk leaves the old ones whole.
fn replace_files(files: &[(&Path, &[u8])]) -> Result<()> {
    let partial = |path: &Path| {
        path.with_file_name(format!("{}.partial", path.file_name().unwrap_or_default().display()))
    };
    let replace = || {
        for (path, bytes) in files {
            fs::write(partial(path), bytes).cannot("write", path)?;
        }
        files.iter().try_for_each(|(path, _)| fs::rename(partial(path), path).cannot("write", path))
    };
    replace().inspect_err(|_| files.iter().for_each(|(path, _)| _ = fs::remove_file(partial(path))))
}
