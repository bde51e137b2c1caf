//! Glob patterns over the package's files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::base::error::{Cannot, Error, Result, bail};
use crate::base::package::Package;
use crate::base::watch::{Watch, is_build_folder};

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];
const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    // Editors keep lock and backup files under such names.
    require_literal_leading_dot: true,
};

/// A pattern with `/` between its parts.
fn tidy(pattern: &str) -> String {
    pattern.trim().replace('\\', "/").trim_start_matches("./").to_owned()
}

fn parse(part: &str, pattern: &str) -> Result<Pattern> {
    Pattern::new(part)
        .map_err(|error| Error::new(format!("{pattern:?} is not a valid pattern: {}", error.msg)))
}

pub(super) fn files_matching(
    pattern: &str,
    package: &Package,
    watch: &mut Watch,
) -> Result<BTreeSet<PathBuf>> {
    // The package's own path may hold wildcard characters, and a label leaves it out.
    let label = package.label(Path::new(&tidy(pattern)));
    let literal = label.split(WILDCARDS).next().unwrap_or_default();
    let (base, rest) = label.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    let base = package.locate(base);
    watch.globbed(package, &package.label(&base), pattern);
    let parts = rest.split('/').map(|part| parse(part, pattern)).collect::<Result<Vec<_>>>()?;
    let mut found = BTreeSet::new();
    walk(&base, &parts, package, &mut found)?;
    if found.is_empty() {
        bail!("no file matches {pattern:?} (patterns are relative to {})", package.dir.display());
    }
    Ok(found)
}

/// The `glob` crate's own walk panics on a name that is not UTF-8, or skips it in silence.
fn walk(
    path: &Path,
    parts: &[Pattern],
    package: &Package,
    found: &mut BTreeSet<PathBuf>,
) -> Result<()> {
    let Some((part, rest)) = parts.split_first() else {
        found.extend(path.is_file().then(|| path.to_owned()));
        return Ok(());
    };
    if !part.as_str().contains(WILDCARDS) {
        return walk(&path.join(part.as_str()), rest, package, found);
    }
    if !path.is_dir() {
        return Ok(());
    }
    let is_recursive = part.as_str() == "**";
    if is_recursive {
        walk(path, rest, package, found)?;
    }
    for entry in fs::read_dir(path).cannot("search", path)? {
        let entry = entry.cannot("search", path)?;
        let child = entry.path();
        let is_skipped = child.is_dir() && (is_build_folder(&child, package) || leads_back(&child));
        if !is_skipped && part.matches_with(&entry.file_name().to_string_lossy(), MATCHING) {
            walk(&child, if is_recursive { parts } else { rest }, package, found)?;
        }
    }
    Ok(())
}

/// Whether `dir` is a link to a folder that the walk has come through.
fn leads_back(dir: &Path) -> bool {
    let real = |dir: &Path| dir.canonicalize().ok();
    dir.is_symlink() && dir.ancestors().skip(1).any(|above| real(above) == real(dir))
}

/// `labels` less those that match a pattern of `.exclude`.
pub(super) fn without(mut labels: Vec<String>, excludes: &[String]) -> Result<Vec<String>> {
    for text in excludes {
        let pattern = parse(tidy(text).trim_end_matches('/'), text)?;
        let excluded = |path: &Path| {
            let name = path.file_name().filter(|_| !pattern.as_str().contains('/'));
            pattern.matches_path_with(name.map_or(path, Path::new), MATCHING)
        };
        labels.retain(|label| !Path::new(label).ancestors().any(excluded));
    }
    Ok(labels)
}
