//! The crates that a package depends on, from `Cargo.lock`. That file lists optional dependencies
//! too, and reading it downloads nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::Result;
use crate::output::shown;

#[derive(Deserialize)]
struct LockFile {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    /// Each is a name, then a version if the name is ambiguous, and perhaps a source.
    #[serde(default)]
    dependencies: Vec<String>,
}

impl Locked {
    fn is(&self, reference: &str) -> bool {
        let mut words = reference.split(' ');
        words.next() == Some(&self.name) && words.next().is_none_or(|it| it == self.version)
    }
}

/// The name and the version of every crate that `packages` depend on, directly or not.
pub fn of(packages: &[&str], workspace_root: &Path) -> Result<BTreeSet<(String, String)>> {
    let path = workspace_root.join("Cargo.lock");
    // Nothing has been built before Cargo writes that file.
    let Ok(text) = fs::read_to_string(&path) else { return Ok(BTreeSet::new()) };
    let all = toml::from_str::<LockFile>(&text)
        .map_err(|why| format!("cannot read {}: {}", shown(&path), why.message()))?
        .package;
    let mut pending = Vec::from_iter(all.iter().filter(|it| packages.contains(&&*it.name)));
    let mut found = BTreeSet::new();
    while let Some(package) = pending.pop() {
        let is_needed =
            |it: &&Locked| package.dependencies.iter().any(|reference| it.is(reference));
        for dependency in all.iter().filter(is_needed) {
            if found.insert((dependency.name.clone(), dependency.version.clone())) {
                pending.push(dependency);
            }
        }
    }
    found.retain(|(name, _)| !packages.contains(&&**name));
    Ok(found)
}
