//! What a build script can learn and pass on before it compiles.

use std::path::{Path, PathBuf};

use cuda_fatbin::Target;

use super::Build;
use crate::base::error::{Error, Result, bail};
use crate::base::package::Package;
use crate::base::watch::Watch;
use crate::base::{env, sorted};
use crate::output::{self, reruns};
use crate::product::{matching, targets};
use crate::spec::arch_list::ArchList;
use crate::spec::headers::PinnedHeaders;
use crate::spec::{self, includes};
use crate::toolkit::dirs::{self, ToolkitDirs};
use crate::toolkit::{self, Platform, find};

/// The CUDA toolkit that a build would use.
///
/// ```no_run
/// use cuda_build::{Build, Library, Toolkit};
///
/// let mut library = Library::new("ops").glob("kernels/*.cu");
/// if Toolkit::find().is_ok_and(|toolkit| toolkit.release() >= (12, 8)) {
///     library = library.define_flag("HAS_FP4");
/// }
/// Build::new().library(library).compile();
/// ```
#[derive(Clone, Debug)]
pub struct Toolkit {
    nvcc: PathBuf,
    version: String,
    dirs: ToolkitDirs,
}

/// Runs `work`, and then has Cargo watch all that it looked at.
fn watched<T>(work: impl FnOnce(&Package, &mut Watch) -> Result<T>) -> Result<T> {
    let (package, mut watch) = (Package::from_cargo()?, Watch::default());
    let result = work(&package, &mut watch);
    output::print_warnings();
    reruns::tell_cargo(&watch, &package);
    result
}

fn ask_toolkit<T>(
    package: &Package,
    watch: &mut Watch,
    question: impl FnOnce(&toolkit::Toolkit) -> Result<T>,
) -> Result<T> {
    dirs::ask(find::search_and_watch(package, watch)?, package, |toolkit| {
        let answer = question(toolkit);
        toolkit
            .files_consulted()
            .iter()
            .for_each(|file| watch.system_file(package, &package.label(file)));
        answer
    })
}

impl Toolkit {
    /// Looks where [`Build::compile`] does. If there is none, the error is
    /// [`NoToolkit`](crate::ErrorKind::NoToolkit), and Cargo runs the script again once there is.
    pub fn find() -> Result<Self, Error> {
        watched(|package, watch| {
            ask_toolkit(package, watch, |toolkit| {
                let dirs = toolkit.dirs(Platform::CargoTarget, &package.dir)?;
                Ok(Self { nvcc: toolkit.nvcc.path.clone(), version: toolkit.version.clone(), dirs })
            })
        })
    }

    /// The compiler.
    pub fn nvcc(&self) -> &Path {
        &self.nvcc
    }

    /// The compiler's version, such as `13.0.88`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The major and the minor version, such as `(13, 0)`.
    pub fn release(&self) -> (u32, u32) {
        let release = toolkit::release_of(&self.version);
        (release.major().into(), release.minor().into())
    }

    /// The top folder.
    pub fn root(&self) -> &Path {
        &self.dirs.root
    }

    /// The folders of its headers, for `cc` or bindgen.
    pub fn include_dirs(&self) -> impl Iterator<Item = &Path> {
        self.dirs.includes.iter().map(PathBuf::as_path)
    }

    /// The folders of its libraries. That of the driver's stub comes last.
    pub fn library_dirs(&self) -> impl Iterator<Item = &Path> {
        self.dirs.libraries.iter().map(PathBuf::as_path)
    }
}

impl Build {
    /// The targets that this build is asked for, before a product's own settings narrow them: machine
    /// code from old to new, then PTX. Only the default list and `all` need a toolkit.
    pub fn targets(&self) -> Result<Vec<Target>, Error> {
        watched(|package, watch| {
            let own = self.options.archs.as_ref().map(|list| ArchList::parse(list, "`.archs`"));
            let list = spec::environment_archs(own.is_some())?.or(own.transpose()?);
            let named = list.as_ref().map(matching::resolve_native).transpose()?;
            let targets = match named.and_then(|(list, _)| list.literal()) {
                Some(targets) => targets,
                None => ask_toolkit(package, watch, |it| targets::of_build(list.as_ref(), it))?,
            };
            Ok(Vec::from_iter(targets))
        })
    }

    /// Hands the folders of this `Build`'s own `.include` and `.headers` to the crates that depend on
    /// this one, and returns them. Headers from another repository are fetched now.
    ///
    /// The package needs `links = "name"` in its Cargo.toml. A dependent's build script then calls
    /// `.includes(std::env::split_paths(&std::env::var("DEP_NAME_INCLUDE")?))`.
    pub fn export_headers(&self) -> Result<Vec<PathBuf>, Error> {
        watched(|package, watch| {
            if env::unwatched("CARGO_MANIFEST_LINKS").is_none() {
                bail!(
                    "Cargo passes headers on only from a package with `links = \"name\"` in its [package]; add that"
                );
            }
            let mut labels =
                Vec::from_iter(self.options.includes.iter().map(|dir| package.label(dir)));
            labels.iter().try_for_each(|dir| includes::check_exists(package, dir))?;
            // docs.rs has no network, and compiles no dependent's kernels.
            let is_docs_rs = super::origins::check_only_variable()? == Some("DOCS_RS");
            for headers in
                PinnedHeaders::all(&self.options.headers, package)?.iter().filter(|_| !is_docs_rs)
            {
                headers.fetch(package)?;
                labels.extend(headers.include_dirs());
            }
            sorted::set_of(&labels).into_iter().for_each(|dir| _ = watch.tree(package, dir));
            let dirs = Vec::from_iter(labels.iter().map(|label| package.locate(label)));
            let joined = std::env::join_paths(&dirs).ok().and_then(|list| list.into_string().ok());
            let Some(joined) = joined.filter(|list| !list.contains('\n')) else {
                bail!(
                    "an include folder's path has a character that a list of paths cannot hold; rename it"
                );
            };
            println!("cargo::metadata=include={joined}");
            Ok(dirs)
        })
    }
}
