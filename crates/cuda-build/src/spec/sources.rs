//! Finds the sources of a module or library.

use std::fs;
use std::path::{Path, PathBuf};

use super::builders::{Module, SourceRequest};
use super::inline::{self, InlineKernel};
use super::patterns::{self, WILDCARDS, without};
use super::request::Request;
use crate::base::error::{Cannot, Result, bail};
use crate::base::package::Package;
use crate::base::sorted::sort_by;
use crate::base::warnings::warn;
use crate::base::watch::Watch;

#[derive(Clone, Debug, Hash)]
pub(crate) struct Source {
    pub label: String,
    pub kind: SourceKind,
}

#[derive(Clone, Debug, Hash)]
pub(crate) enum SourceKind {
    Cuda,
    /// Only a library has these two.
    Cpp,
    C,
    Inline(Vec<InlineKernel>),
}

/// The absolute path of one that may have been typed with Windows's separator.
pub(super) fn as_typed(path: &Path, package: &Package) -> PathBuf {
    let exact: PathBuf = package.dir.join(path);
    if exact.exists() { exact } else { package.dir.join(path.to_string_lossy().replace('\\', "/")) }
}

pub(super) fn find(
    request: Request,
    excludes: &[String],
    package: &Package,
    watch: &mut Watch,
) -> Result<Vec<Source>> {
    let is_library = request.is_library();
    if request.sources().is_empty() {
        let inline = if is_library { " or `.glob`" } else { ", `.glob` or `.inline`" };
        bail!("it has no sources; add some with `.file`{inline}");
    }
    let mut sources: Vec<Source> = Vec::new();
    let name = request.name();
    for request in request.sources() {
        let labels: Vec<String> = match request {
            SourceRequest::Glob(pattern) => matches(pattern, package, watch)?,
            SourceRequest::File(path) | SourceRequest::Inline(path) => {
                vec![existing(path, package, watch)?]
            }
        };
        for label in without(labels, excludes)? {
            if sources.iter().any(|source| source.label == label) {
                continue;
            }
            let kind = match request {
                SourceRequest::Inline(_) => inline_kernels(&label, name, package)?,
                _ if is_library => kind_in_library(&label),
                _ if label.ends_with(".rs") => bail!("{label} is Rust; add it with `.inline`"),
                _ => SourceKind::Cuda,
            };
            sources.push(Source { label, kind });
        }
    }
    if sources.is_empty() {
        bail!("`.exclude` leaves it no sources");
    }
    Ok(sources)
}

/// Takes the static libraries out of a library's files, and returns their labels.
pub(super) fn take_archives(sources: &mut Vec<Source>) -> Result<Vec<String>> {
    let has_extension = |source: &Source, list: &[&str]| {
        Path::new(&source.label)
            .extension()
            .is_some_and(|own| list.iter().any(|it| own.eq_ignore_ascii_case(it)))
    };
    if let Some(Source { label, .. }) =
        sources.iter().find(|it| has_extension(it, &["o", "obj", "so", "dll"]))
    {
        bail!(
            "{label} is already compiled. Put an object in a static library and add that, or name a shared library with `.link`"
        );
    }
    let archives = sources.extract_if(.., |source| has_extension(source, &["a", "lib"]));
    let archives = Vec::from_iter(archives.map(|source| source.label));
    if sources.is_empty() {
        bail!("it has only static libraries; add a source, even an empty one");
    }
    Ok(archives)
}

/// Goes by the extension, as nvcc does. An unknown one is taken for CUDA, as in a module.
fn kind_in_library(label: &str) -> SourceKind {
    match Path::new(label).extension().unwrap_or_default().to_string_lossy().as_ref() {
        "c" => SourceKind::C,
        // gcc takes a capital C for C++.
        "C" => SourceKind::Cpp,
        other if ["cpp", "cc", "cxx", "c++"].contains(&&*other.to_ascii_lowercase()) => {
            SourceKind::Cpp
        }
        _ => SourceKind::Cuda,
    }
}

pub(super) fn module_per_file(
    paths: &[PathBuf],
    excludes: &[String],
    package: &Package,
    watch: &mut Watch,
) -> Result<Vec<Module>> {
    let mut labels: Vec<String> = Vec::new();
    for path in paths {
        let text = path.to_string_lossy();
        if text.contains(WILDCARDS) && !package.dir.join(path).exists() {
            labels.extend(matches(&text, package, watch)?);
        } else {
            labels.push(existing(path, package, watch)?);
        }
    }
    let labels = without(labels, excludes)?;
    if labels.is_empty() {
        bail!("`.module_per_file` has an empty list of files; give it at least one");
    }
    let module = |label: &String| {
        let stem = Path::new(label).file_stem().unwrap_or_default().to_string_lossy();
        Module::new(stem).file(package.locate(label))
    };
    Ok(labels.iter().map(module).collect())
}

fn existing(path: &Path, package: &Package, watch: &mut Watch) -> Result<String> {
    let absolute: PathBuf = as_typed(path, package);
    let label: String = package.label(&absolute);
    if absolute.is_dir() {
        bail!("{label} is a folder; give \"{label}/*.cu\" to `.glob` or `.module_per_file`");
    }
    watch.file(package, &label);
    if !absolute.exists() {
        let (path, dir) = (path.display(), package.dir.display());
        bail!("the source {path} does not exist (paths are relative to {dir})");
    }
    if absolute.to_str().is_none_or(|text| text.contains(char::is_control)) {
        bail!("Cargo cannot watch {absolute:?}; rename it with printable UTF-8 characters");
    }
    Ok(label)
}

fn inline_kernels(label: &str, module: &str, package: &Package) -> Result<SourceKind> {
    let path: PathBuf = package.locate(label);
    let text: String = fs::read_to_string(&path).cannot("read", &path)?;
    match inline::kernels(&text, module) {
        Ok(kernels) => Ok(SourceKind::Inline(kernels)),
        Err((_, message)) if inline::is_unbalanced(&text) => {
            warn(format!("{label}: {message}"));
            Ok(SourceKind::Inline(Vec::new()))
        }
        Err((line, message)) => bail!("{label}:{line}: {message}"),
    }
}

fn matches(pattern: &str, package: &Package, watch: &mut Watch) -> Result<Vec<String>> {
    let paths = patterns::files_matching(pattern, package, watch)?;
    let labels = paths.iter().map(|path| existing(path, package, watch));
    let mut labels = labels.collect::<Result<Vec<_>>>()?;
    sort_by(&mut labels, Ord::cmp);
    Ok(labels)
}
