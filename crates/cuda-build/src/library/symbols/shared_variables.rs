//! Finds the inline variables that libraries share on purpose, such as a registry in a header.
//!
//! Two libraries share one if both take it, and the types among its template's arguments, from the
//! same headers of the same packages, and it starts with the same value. A header with kernels shares
//! nothing, since its variables describe kernels, of which each library has its own.

use std::fs;
use std::path::Path;

use object::{File, Object, ObjectSection};

use super::Subject;
use super::definitions::{Definition, is_writable};
use super::fingerprints::Fingerprints;
use crate::base::digest::{Digest, Key};
use crate::base::package::Package;
use crate::base::sorted::{set_of, sort_by};
use crate::base::text::{has_word, is_in_word};

const KERNEL_WORDS: [&str; 4] = ["__global__", "<<<", "cudaLaunch", "cudaFuncSet"];

pub(super) struct SharedVariables<'a> {
    library: &'a Subject<'a>,
    package: &'a Package,
    files: &'a [File<'a>],
    definitions: &'a [Definition<'a>],
    /// The user's files, which are read for the first variable.
    texts: Option<Vec<Text<'a>>>,
}

struct Text<'a> {
    label: &'a str,
    text: String,
    is_header: bool,
}

impl<'a> SharedVariables<'a> {
    pub fn new(
        library: &'a Subject,
        package: &'a Package,
        files: &'a [File],
        definitions: &'a [Definition],
    ) -> Self {
        Self { library, package, files, definitions, texts: None }
    }

    /// What all libraries that share the variable agree on. `None` if it is this library's alone.
    pub fn owner(
        &mut self,
        definition: &Definition,
        fingerprints: &mut Fingerprints,
    ) -> Option<Digest> {
        // The guard of a variable's initialisation goes wherever the variable goes.
        let variable = match definition.symbol.strip_prefix("_ZGV") {
            Some(name) => {
                self.definitions.iter().find(|it| match it.symbol.strip_prefix("_Z") {
                    Some(mangled) => mangled == name,
                    None => it.symbol == name.trim_start_matches(|c: char| c.is_ascii_digit()),
                })?
            }
            None => definition,
        };
        // Such a template's argument is an address, and each library has its own inline functions.
        if variable.symbol.contains("L_Z") {
            return None;
        }
        let signature = cuda_fatbin::cpp_signature(variable.symbol);
        let (name, arguments) =
            split_off_arguments(signature.as_deref().unwrap_or(variable.symbol));
        let (library, package, path) = (self.library, self.package, words(&name));
        let texts = &*self.texts.get_or_insert_with(|| texts(library, package));
        let declaring = texts.iter().find(|it| it.is_header && declares(&it.text, &path))?;
        let defining = |name: &str| texts.iter().find(|it| defines_type(&it.text, name));
        let origins = words(&arguments).into_iter().filter_map(defining).chain([declaring]);
        let mut key = Key::new("shared variable");
        for Text { label, text, is_header } in origins {
            if !is_header || KERNEL_WORDS.iter().any(|word| text.contains(word)) {
                return None;
            }
            key.add(home(&package.locate(label))?).add(text);
        }
        let section = self.files[variable.object].section_by_index(variable.section).ok()?;
        match is_writable(&section) {
            true => key.add(section.data().ok()?),
            false => key.add(fingerprints.of(variable)?.as_bytes()),
        };
        key.add_all(macros_of_initialiser(&declaring.text, path.last()?, texts, library));
        Some(key.add_value(&(section.size(), library.variant)).finish())
    }
}

fn texts<'a>(library: &Subject<'a>, package: &Package) -> Vec<Text<'a>> {
    let read = |label: &'a String| {
        let text = String::from_utf8_lossy(&fs::read(package.locate(label)).ok()?).into_owned();
        let is_header = library.spec.sources.iter().all(|source| source.label != *label);
        Some(Text { label, text, is_header })
    };
    let mut texts = Vec::from_iter(library.dependencies.own.iter().filter_map(read));
    // Labels differ from package to package, and all must choose the same header.
    sort_by(&mut texts, |a, b| b.is_header.cmp(&a.is_header).then(a.text.cmp(&b.text)));
    texts
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()).collect()
}

/// Whether a file has the body of the class or enumeration `name`.
fn defines_type(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        let (before, after) = (&text[..at], text[at + name.len()..].trim_start());
        let has_body = after.starts_with(['{', ':']) && !after.starts_with("::");
        let head = || words(before.rsplit([';', '{', '}', ':', '>']).next().unwrap_or_default());
        (has_body || after.starts_with("final"))
            && !before.ends_with(is_in_word)
            && head().iter().any(|word| ["struct", "class", "union", "enum"].contains(word))
    })
}

/// The definitions of the macros that stand after the variable `name` in its declaration.
fn macros_of_initialiser(
    header: &str,
    name: &str,
    texts: &[Text],
    library: &Subject,
) -> Vec<String> {
    let declarations =
        header.split(';').map(|it| it.rsplit(['{', '}']).find(|it| is_declaration(it, name)));
    let used = Vec::from_iter(
        declarations
            .flatten()
            .flat_map(|it| words(it).into_iter().skip_while(|word| *word != name)),
    );
    let lines = texts
        .iter()
        .flat_map(|it| it.text.split("#define").skip(1))
        .filter_map(|it| it.lines().next());
    let all = lines
        .map(|line| line.trim().to_owned())
        .chain(library.spec.defines.iter().map(|(name, value)| format!("{name} {value}")));
    let is_used = |line: &String| words(line).first().is_some_and(|it| used.contains(it));
    Vec::from_iter(set_of(all.filter(is_used)))
}

/// Whether a statement declares the variable `name`, and does not only use it.
fn is_declaration(statement: &str, name: &str) -> bool {
    let head = statement.split('=').next().unwrap_or_default();
    has_word(head, name) && ["static", "inline", "template"].iter().any(|it| has_word(head, it))
}

/// Whether a header declares the variable with this path. A macro may spell a namespace, so only
/// the two innermost names are looked for.
fn declares(header: &str, path: &[&str]) -> bool {
    let Some((name, scopes)) = path.split_last() else { return false };
    header.contains(name)
        && scopes.last().is_none_or(|scope| has_word(header, scope))
        && header.split([';', '{', '}']).any(|statement| is_declaration(statement, name))
}

/// The manifest of the package that a header lies in, or else the header's true path.
fn home(header: &Path) -> Option<Vec<u8>> {
    let header = header.canonicalize().ok()?;
    let manifest = header.ancestors().find_map(|dir| fs::read(dir.join("Cargo.toml")).ok());
    manifest.or_else(|| Some(header.as_os_str().as_encoded_bytes().to_vec()))
}

/// `Pool<Item>::get(int) const::pool` becomes `Pool::get::pool` and `<Item>(int)`.
fn split_off_arguments(name: &str) -> (String, String) {
    let mut depth = 0;
    let (outside, inside): (String, String) = name.chars().partition(|c| {
        let was_outside = depth == 0;
        depth += i32::from(matches!(c, '<' | '(' | '[')) - i32::from(matches!(c, '>' | ')' | ']'));
        was_outside && depth == 0
    });
    (outside.replace(" const", ""), inside)
}
