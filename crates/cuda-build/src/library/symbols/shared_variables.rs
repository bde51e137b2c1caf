//! Finds the inline variables that libraries share on purpose, such as a registry in a header.
//!
//! Two libraries share one if both take it from the same header of the same package, and it starts
//! with the same value. A header with kernels shares nothing, since its variables describe kernels,
//! of which each library has its own.

use std::fs;
use std::path::Path;

use object::{File, Object, ObjectSection};

use super::Subject;
use super::definitions::Definition;
use crate::base::digest::{Digest, Key};
use crate::base::package::Package;
use crate::base::sorted::sort_by;
use crate::base::text::{has_word, is_in_word};

const KERNEL_WORDS: [&str; 4] = ["__global__", "<<<", "cudaLaunch", "cudaFuncSet"];

pub(super) struct SharedVariables<'a> {
    library: &'a Subject<'a>,
    package: &'a Package,
    files: &'a [File<'a>],
    definitions: &'a [Definition<'a>],
    /// The labels and texts of the user's headers, which are read for the first variable.
    headers: Option<Vec<(&'a str, String)>>,
}

impl<'a> SharedVariables<'a> {
    pub fn new(
        library: &'a Subject,
        package: &'a Package,
        files: &'a [File],
        definitions: &'a [Definition],
    ) -> Self {
        Self { library, package, files, definitions, headers: None }
    }

    /// What all libraries that share the variable agree on. `None` if it is this library's alone.
    pub fn owner(&mut self, definition: &Definition) -> Option<Digest> {
        // The guard of a variable's initialisation goes wherever the variable goes.
        let variable = match definition.symbol.strip_prefix("_ZGV") {
            Some(name) => {
                self.definitions.iter().find(|it| it.symbol.strip_prefix("_Z") == Some(name))?
            }
            None => definition,
        };
        let name = without_arguments(&cuda_fatbin::cpp_signature(variable.symbol)?);
        let words = Vec::from_iter(name.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()));
        let (library, package) = (self.library, self.package);
        let headers = self.headers.get_or_insert_with(|| headers(library, package));
        let (label, text) = headers.iter().find(|(_, text)| declares(text, &words))?;
        if KERNEL_WORDS.iter().any(|word| text.contains(word)) {
            return None;
        }
        let section = self.files[variable.object].section_by_index(variable.section).ok()?;
        let mut key = Key::new("shared variable");
        key.add(home(&package.locate(label))?).add(text).add(section.data().ok()?);
        Some(key.add_value(&(section.size(), library.variant)).finish())
    }
}

fn headers<'a>(library: &Subject<'a>, package: &Package) -> Vec<(&'a str, String)> {
    let is_source =
        |label: &&String| library.spec.sources.iter().any(|source| source.label == **label);
    let read = |label: &'a String| {
        Some((
            label.as_str(),
            String::from_utf8_lossy(&fs::read(package.locate(label)).ok()?).into_owned(),
        ))
    };
    let mut headers = Vec::from_iter(
        library.dependencies.own.iter().filter(|it| !is_source(it)).filter_map(read),
    );
    // Labels differ from package to package, and all must choose the same header.
    sort_by(&mut headers, |a, b| a.1.cmp(&b.1));
    headers
}

/// Whether a header declares the variable with this path, and does not only use it. A macro may
/// spell a namespace, so only the two innermost names are looked for.
fn declares(header: &str, path: &[&str]) -> bool {
    let Some((name, scopes)) = path.split_last() else { return false };
    let is_declaration = |statement: &str| {
        let head = statement.split('=').next().unwrap_or_default();
        has_word(head, name) && ["static", "inline", "template"].iter().any(|it| has_word(head, it))
    };
    header.contains(name)
        && scopes.last().is_none_or(|scope| has_word(header, scope))
        && header.split([';', '{', '}']).any(is_declaration)
}

/// The manifest of the package that a header lies in, or else the header's true path.
fn home(header: &Path) -> Option<Vec<u8>> {
    let header = header.canonicalize().ok()?;
    let manifest = header.ancestors().find_map(|dir| fs::read(dir.join("Cargo.toml")).ok());
    manifest.or_else(|| Some(header.as_os_str().as_encoded_bytes().to_vec()))
}

/// `Pool<int>::get(int) const::pool` becomes `Pool::get::pool`.
fn without_arguments(name: &str) -> String {
    let mut depth = 0;
    let outside = name.chars().filter(|c| {
        let was_outside = depth == 0;
        depth += i32::from(matches!(c, '<' | '(' | '[')) - i32::from(matches!(c, '>' | ')' | ']'));
        was_outside && depth == 0
    });
    String::from_iter(outside).replace(" const", "")
}
