//! What a command looks at: one file, or the files of a package's last build.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::Kernel;
use cuda_fatbin::Binary;

use crate::Result;
use crate::builds::{self, LastBuild, Selection};
use crate::files::input::{Bytes, Input};
use crate::output::{self, escape};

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
    /// Empty for a file.
    builds: Vec<LastBuild>,
    /// A package's kernels by their symbols. They have names that a symbol lacks, such as `k<Op::Add>`.
    pub described: HashMap<String, Kernel>,
    files: Vec<File>,
}

struct File {
    input: Input,
    bytes: Box<Bytes>,
    /// The label of the build that made it.
    package: Option<String>,
}

impl SubjectOptions {
    /// `path` is a file, or a package's folder. Without it, the current package is meant.
    pub fn open(&self, path: Option<&Path>) -> Result<Subject> {
        let (mut paths, mut described, mut builds) = (Vec::new(), HashMap::new(), Vec::new());
        let name = if let Some(file) = path.filter(|path| !path.is_dir()) {
            paths.push((file.to_owned(), None));
            file.to_string_lossy().into_owned()
        } else {
            builds = self.selection.last_builds(path)?.1;
            for build in &builds {
                let manifest = build.manifest()?;
                build.failure().inspect(|failure| output::warning(failure));
                build.warn_if_stale();
                let files = build.binaries(&manifest)?.into_iter();
                paths.extend(files.map(|file| (file, Some(build.label.clone()))));
                let interfaces = manifest.modules.into_iter().flat_map(|module| module.interface);
                let kernels = interfaces.flat_map(|interface| interface.kernels);
                described.extend(kernels.map(|kernel| (kernel.symbol.clone(), kernel)));
            }
            builds::labels(&builds)
        };
        let open = |(file, package)| {
            let input = Input { file, search: self.search };
            input.open().map(|bytes| File { input, bytes, package })
        };
        let files = paths.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Subject { name: escape(&name).into_owned(), builds, described, files })
    }
}

impl Subject {
    /// Each file, with the label of the build that made it.
    pub fn parse(&self) -> Result<Vec<(&Input, Binary<'_>, Option<&str>)>> {
        let files = self.files.iter();
        files
            .map(|it| Ok((&it.input, it.input.parse(&*it.bytes)?, it.package.as_deref())))
            .collect()
    }

    /// The folder that paths in a package's line information count from.
    pub fn source_dir(&self, package: Option<&str>) -> Option<PathBuf> {
        let Some(package) = package else { return Some(".".into()) };
        let build = self.builds.iter().find(|build| build.label == package);
        build.map(|build| build.package_dir.clone()).or_else(|| builds::source_dir_of(package))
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
