//! Finds the inline variables that libraries share on purpose, such as a registry in a header.
//!
//! Two libraries share one if both take it, and the types among its template's arguments, from the
//! same headers of the same packages, and it starts with the same value. A header with kernels shares
//! nothing, since its variables describe kernels, of which each library has its own.

use std::fs;
use std::path::Path;

use object::{BinaryFormat, File, Object, ObjectSection};

use super::definitions::{Definition, is_writable};
use super::fingerprints::Fingerprints;
use super::{Subject, msvc_names};
use crate::base::digest::{Digest, Key};
use crate::base::package::Package;
use crate::base::sorted::{set_of, sort_by};
use crate::cxx::declarations::{
    declares, defines_type, macro_definitions, words, words_of_initialiser,
};

const KERNEL_WORDS: [&str; 4] = ["__global__", "<<<", "cudaLaunch", "cudaFuncSet"];

pub(super) struct SharedVariables<'a> {
    library: &'a Subject<'a>,
    package: &'a Package,
    files: &'a [File<'a>],
    definitions: &'a [Definition<'a>],
    /// The user's files, which are read for the first variable.
    texts: Option<Vec<Text<'a>>>,
}

/// What a variable's symbol says of it.
pub(super) struct VariableName {
    /// The names of its scopes, from the outermost, and then its own.
    pub path: Vec<String>,
    /// The words of its templates' arguments, any of which may name a type.
    pub types: Vec<String>,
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
        definition: &'a Definition<'a>,
        fingerprints: &mut Fingerprints,
    ) -> Option<Digest> {
        let is_coff = self.files[definition.object].format() == BinaryFormat::Coff;
        let (variable, name) = match is_coff {
            true => {
                let variables = self.definitions.iter().filter(|it| !it.is_function);
                (
                    definition,
                    msvc_names::variable_name(definition.symbol, variables.map(|it| it.symbol))?,
                )
            }
            false => {
                let variable = guarded_variable(definition, self.definitions)?;
                (variable, itanium_name(variable.symbol)?)
            }
        };
        let (library, package) = (self.library, self.package);
        let path = Vec::from_iter(name.path.iter().map(String::as_str));
        let texts = &*self.texts.get_or_insert_with(|| texts(library, package));
        let declaring = texts.iter().find(|it| it.is_header && declares(&it.text, &path))?;
        let defining = |name: &String| texts.iter().find(|it| defines_type(&it.text, name));
        let origins = name.types.iter().filter_map(defining).chain([declaring]);
        let mut key = Key::new("shared variable");
        for Text { label, text, is_header } in origins {
            if !is_header || KERNEL_WORDS.iter().any(|word| text.contains(word)) {
                return None;
            }
            key.add(home(&package.locate(label))?).add(text);
        }
        let section = self.files[variable.object].section_by_index(variable.section).ok()?;
        let data = section.data().ok()?;
        match is_writable(&section) {
            // MSVC's guard must get the key of its variable, and shares only the zeros with it.
            true if is_coff && data.iter().all(|byte| *byte == 0) => &mut key,
            true => key.add(data).add_value(&section.size()),
            false => key.add(fingerprints.of(variable)?.as_bytes()),
        };
        key.add_all(macros_of_initialiser(&declaring.text, path.last()?, texts, library));
        Some(key.add_value(&library.variant).finish())
    }
}

/// The guard of a variable's initialisation goes wherever the variable goes.
fn guarded_variable<'a>(
    definition: &'a Definition<'a>,
    all: &'a [Definition<'a>],
) -> Option<&'a Definition<'a>> {
    let Some(name) = definition.symbol.strip_prefix("_ZGV") else { return Some(definition) };
    all.iter().find(|it| match it.symbol.strip_prefix("_Z") {
        Some(mangled) => mangled == name,
        None => it.symbol == name.trim_start_matches(|c: char| c.is_ascii_digit()),
    })
}

/// `None` where a template's argument is an address, since each library has its own inline functions.
fn itanium_name(symbol: &str) -> Option<VariableName> {
    let signature = cuda_fatbin::cpp_signature(symbol);
    let (name, arguments) = split_off_arguments(signature.as_deref().unwrap_or(symbol));
    let [path, types] =
        [name, arguments].map(|it| words(&it).into_iter().map(str::to_owned).collect());
    (!symbol.contains("L_Z")).then_some(VariableName { path, types })
}

/// The definitions of the macros that stand after the variable `name` in its declaration.
fn macros_of_initialiser(
    header: &str,
    name: &str,
    texts: &[Text],
    library: &Subject,
) -> Vec<String> {
    let used = words_of_initialiser(header, name);
    let in_files = texts.iter().flat_map(|it| macro_definitions(&it.text)).map(str::to_owned);
    let in_script = library.spec.defines.iter().map(|(name, value)| format!("{name} {value}"));
    let is_used = |line: &String| words(line).first().is_some_and(|it| used.contains(it));
    Vec::from_iter(set_of(in_files.chain(in_script).filter(is_used)))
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
