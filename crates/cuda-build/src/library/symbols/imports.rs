//! Gives a library the very template instance or kernel that it declares and another one defines.
//!
//! Any crate may have its own under that name, and the linker would take the first. So the name is
//! looked up in the package's libraries, and in those of its direct dependencies that have `links`.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::fs;

use super::conflict;
use crate::base::env;
use crate::base::error::{Cannot, Result};
use crate::base::package::Package;

/// Cargo passes this key of a build script on as `DEP_<LINKS>_<KEY>`.
const KEY: &str = "CUDA_EMBED_SYMBOLS";
const FILE: &str = "symbols.txt";

/// A definition that got a name of its library's own.
#[derive(Clone)]
pub(crate) struct Export {
    pub symbol: String,
    pub own_name: String,
    /// Two definitions that agree in this can stand in for each other.
    pub sameness: String,
    /// The source, the library and the crate.
    pub place: String,
}

/// Lets the crates that depend on this one find its definitions.
pub(crate) fn publish<'a>(
    exports: impl Iterator<Item = &'a Export>,
    package: &Package,
) -> Result<()> {
    if env::unwatched("CARGO_MANIFEST_LINKS").is_none() {
        return Ok(());
    }
    let (path, mut text) = (package.work_dir().join(FILE), String::new());
    for Export { symbol, own_name, sameness, place } in exports {
        _ = writeln!(text, "{symbol}\t{own_name}\t{sameness}\t{}", place.escape_debug());
    }
    fs::write(&path, text).cannot("write", &path)?;
    println!("cargo::metadata={KEY}={}", path.display());
    Ok(())
}

pub(crate) fn exports_of_dependencies() -> Result<Vec<Export>> {
    let is_ours = |name: &str| name.starts_with("DEP_") && name.ends_with(KEY);
    let mut exports = Vec::new();
    for (_, path) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours)) {
        let path = std::path::PathBuf::from(path);
        println!("cargo::rerun-if-changed={}", path.display());
        let text = fs::read_to_string(&path).cannot("read", &path)?;
        exports.extend(text.lines().filter_map(|line| {
            let mut fields = line.split('\t').map(str::to_owned);
            let (symbol, own_name) = (fields.next()?, fields.next()?);
            Some(Export { symbol, own_name, sameness: fields.next()?, place: fields.next()? })
        }));
    }
    Ok(exports)
}

/// The new name of each import that has one.
pub(crate) fn resolve<'a>(
    imports: &HashSet<String>,
    exports: impl Iterator<Item = &'a Export>,
) -> Result<HashMap<&'a str, &'a str>> {
    let mut chosen = HashMap::<&str, &Export>::new();
    for export in exports.filter(|export| imports.contains(&export.symbol)) {
        let first = *chosen.entry(&export.symbol).or_insert(export);
        if first.sameness != export.sameness {
            return Err(conflict(&export.symbol, [first, export].map(|it| it.place.clone())));
        }
    }
    Ok(chosen.into_iter().map(|(symbol, export)| (symbol, &*export.own_name)).collect())
}
