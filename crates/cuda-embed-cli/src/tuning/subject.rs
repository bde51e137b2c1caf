//! What a command looks at: one file, or the files of a package's last build.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::Kernel;
use cuda_fatbin::Binary;

use crate::Result;
use crate::files::input::{Bytes, Input};
use crate::output::escape;
use crate::package::Selection;

#[derive(clap::Args)]
pub struct SubjectOptions {
    #[command(flatten)]
    selection: Selection,
    /// Search ordinary data for embedded images even if nvcc built the file
    #[arg(long)]
    search: bool,
}

pub struct Subject {
    /// The file's path or the packages' names, safe to print.
    pub name: String,
    /// The folders that paths in line information may count from.
    pub source_dirs: Vec<PathBuf>,
    /// A package's kernels by their symbols. They have names that a symbol lacks, such as `k<Op::Add>`.
    pub described: HashMap<String, Kernel>,
    files: Vec<(Input, Box<Bytes>)>,
}

impl SubjectOptions {
    /// `path` is a file, or a package's folder. Without it, the current package is meant.
    pub fn open(&self, path: Option<&Path>) -> Result<Subject> {
        let mut source_dirs = Vec::new();
        let (mut paths, mut described) = (Vec::new(), HashMap::new());
        let name = if let Some(file) = path.filter(|path| !path.is_dir()) {
            paths.push(file.to_owned());
            file.to_string_lossy().into_owned()
        } else {
            let (_, builds) = self.selection.last_builds(path)?;
            for build in &builds {
                build.warn_if_stale();
                let manifest = build.manifest()?;
                paths.extend(build.binaries(&manifest)?);
                let interfaces = manifest.modules.into_iter().flat_map(|module| module.interface);
                let kernels = interfaces.flat_map(|interface| interface.kernels);
                described.extend(kernels.map(|kernel| (kernel.symbol.clone(), kernel)));
                source_dirs.extend(build.package_dir.clone());
            }
            Vec::from_iter(builds.iter().map(|build| &*build.package)).join(", ")
        };
        source_dirs.push(".".into());
        let open = |file| {
            let input = Input { file, search: self.search };
            input.open().map(|bytes| (input, bytes))
        };
        let files = paths.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Subject { name: escape(&name).into_owned(), source_dirs, described, files })
    }
}

impl Subject {
    pub fn parse(&self) -> Result<Vec<(&Input, Binary<'_>)>> {
        self.files.iter().map(|(input, bytes)| Ok((input, input.parse(&**bytes)?))).collect()
    }
}

/// Tells a pattern from a file, since either may come first or be left out.
pub fn pattern_and_file(
    first: Option<OsString>,
    second: Option<OsString>,
) -> (Option<String>, Option<PathBuf>) {
    // No C++ name has a dot or a slash.
    let is_path = |word: &OsString| {
        word.to_string_lossy().contains(['.', '/', '\\']) || Path::new(word).is_file()
    };
    let (pattern, file) = match (first, second) {
        (Some(first), second) if is_path(&first) && !second.as_ref().is_some_and(is_path) => {
            (second, Some(first))
        }
        in_order => in_order,
    };
    (pattern.map(|pattern| pattern.to_string_lossy().into_owned()), file.map(PathBuf::from))
}
