//! Keeps each library's code its own in a program that has several.
//!
//! A linker keeps one definition of each name. So kernels, templates, inline functions and their
//! variables get names that no other library has. `imports` leads its callers there, and in ELF
//! the old name stays as a weak alias. Ordinary functions and variables keep their names,
//! and the library claims each with a fingerprint, so that only equal definitions can meet.

mod coff;
mod definitions;
mod elf;
mod fingerprints;
pub(crate) mod imports;
mod msvc_names;
mod shared_variables;
pub(crate) mod versions;

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSymbol};

use self::definitions::{
    Definition, Scope, definitions, has_initialiser, is_of_cpp_runtime, msvc_anchor_section,
};
use self::fingerprints::Fingerprints;
use self::imports::Export;
use self::shared_variables::SharedVariables;
use super::CompiledLibrary;
use super::device_object::DeviceCode;
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::package::Package;
use crate::product::Dependencies;
use crate::spec::Spec;

/// An ordinary function or variable, of which a program may have only one definition.
#[derive(Clone)]
pub(crate) struct Claim {
    pub symbol: String,
    pub is_function: bool,
    /// Two definitions with one fingerprint can stand in for each other.
    pub fingerprint: Digest,
    /// The source, and the line if it is known.
    pub place: String,
}

/// A library's objects as they are linked.
pub(crate) struct Isolated {
    /// Those of [`CompiledLibrary`], and then one for each of its `device_code`.
    pub objects: Vec<Vec<u8>>,
    pub claims: Vec<Claim>,
    /// One symbol of each object that must be linked even if nothing calls it.
    pub anchors: Vec<String>,
    /// The symbol by which each object pulls in the claims, where another linker finishes the link.
    pub claims_symbol: String,
    /// Every name by which other code can reach it.
    pub exports: HashSet<String>,
    /// Those that stand for a name of its own.
    pub renamed: Vec<Export>,
    /// Those that another library may replace.
    pub replaceable: Vec<String>,
    /// The names that it leaves to other libraries.
    pub imports: HashSet<String>,
}

/// What [`isolate`] works on.
pub(crate) struct Subject<'a> {
    pub spec: &'a Spec,
    pub compiled: &'a CompiledLibrary,
    pub dependencies: &'a Dependencies,
    /// How many of the package's earlier libraries were built from one of the same sources.
    pub variant: usize,
    /// The weak definitions of the package's earlier libraries.
    pub replaceable: HashSet<&'a str>,
    /// Its device link takes in the code of other archives.
    pub links_archives: bool,
}

pub(crate) fn isolate(library: &Subject, package: &Package) -> Result<Isolated> {
    let Subject { spec, compiled, .. } = library;
    let unreadable =
        |error| Error::bug(&format!("an object of {} cannot be read: {error}", spec.title()));
    let files =
        compiled.objects.iter().map(|bytes| object::File::parse(&**bytes).map_err(unreadable));
    let files = files.collect::<Result<Vec<_>>>()?;
    let identity = Key::new("library")
        .add_value(&(&package.name, &package.version, &spec.name))
        .add_all(&compiled.objects)
        .add_value(&compiled.device_code)
        .finish();
    let definitions = definitions(&files, &compiled.interface);
    let Plan { mut names, claims, strong, renamed } =
        plan(library, package, identity, &files, &definitions)?;
    let device_symbols = Vec::from_iter(compiled.device_code.iter().flat_map(DeviceCode::symbols));
    names.extend(device_symbols.iter().map(|symbol| (&**symbol, private_name(symbol, identity))));
    let aliases = files.iter().flat_map(|file| file.symbols()).filter(|it| it.is_weak());
    let aliases =
        aliases.filter_map(|it| it.name().ok()).filter(|it| msvc_names::is_array_destructor(it));
    names.extend(aliases.map(|symbol| (symbol, private_name(symbol, identity))));
    let (mut objects, mut anchors) = (Vec::new(), Vec::new());
    let claims_symbol = private_name("cuda_embed_claims", identity);
    for (number, (file, bytes)) in files.iter().zip(&compiled.objects).enumerate() {
        let anchor = private_name(&format!("cuda_embed_object_{number}"), identity);
        let (renamed, is_always_linked) = if file.format() == object::BinaryFormat::Coff {
            let anchor = msvc_anchor_section(file).map(|section| (&*anchor, section.0));
            let rename = |symbol: &str| names.get(symbol).map(String::as_str);
            (coff::rename_symbols(bytes, rename, anchor), anchor.is_some())
        } else {
            // The device link's object also serves archives that are linked after this one.
            let is_always_linked =
                has_initialiser(file) || (number == spec.sources.len() && library.links_archives);
            let rename = |symbol: &str| {
                let yields = strong.get(symbol).is_some_and(|it| it.object != number);
                Some(elf::Renaming { name: names.get(symbol)?, yields, has_alias: true })
            };
            let (group, anchor) =
                (|group: &str| private_name(group, identity), is_always_linked.then_some(&*anchor));
            (
                elf::rename_symbols(bytes, rename, group, anchor, Some(&claims_symbol)),
                is_always_linked,
            )
        };
        objects.push(renamed.ok_or_else(unknown_format)?);
        anchors.extend(is_always_linked.then_some(anchor));
    }
    for code in &compiled.device_code {
        objects.push(code.object(&files[code.source], |symbol| names[symbol].clone())?);
    }
    let exports = HashSet::from_iter(definitions.iter().map(|it| it.symbol.to_owned()));
    let undefined =
        files.iter().flat_map(|file| file.symbols()).filter(|symbol| symbol.is_undefined());
    let imports =
        undefined.filter_map(|symbol| symbol.name().ok()).filter(|name| !exports.contains(*name));
    let imports = imports.map(str::to_owned).collect();
    let replaceable = definitions.iter().filter(|it| it.scope == Scope::Program);
    let replaceable = replaceable.map(|it| it.symbol.to_owned()).collect();
    Ok(Isolated { objects, claims, anchors, claims_symbol, exports, renamed, replaceable, imports })
}

/// Makes the objects call the definitions that [`imports::resolve`] chose.
pub(crate) fn bind_imports(objects: &mut [Vec<u8>], names: &HashMap<&str, &str>) -> Result<()> {
    for bytes in objects.iter_mut().filter(|_| !names.is_empty()) {
        let rename = |symbol: &str| names.get(symbol).copied();
        let bound = if bytes.starts_with(&object::elf::ELFMAG) {
            let rename = |symbol: &str| {
                rename(symbol).map(|name| elf::Renaming { name, yields: false, has_alias: true })
            };
            elf::rename_symbols(bytes, rename, str::to_owned, None, None)
        } else {
            coff::rename_symbols(bytes, rename, None)
        };
        *bytes = bound.ok_or_else(unknown_format)?;
    }
    Ok(())
}

fn unknown_format() -> Error {
    Error::bug("an object of a library is neither COFF nor 64-bit little-endian ELF")
}

/// The little-endian number of `size` bytes at an offset.
fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let mut value = [0; 8];
    value[..size].copy_from_slice(bytes.get(at..at.checked_add(size)?)?);
    u64::from_le_bytes(value).try_into().ok()
}

/// What becomes of a library's definitions.
struct Plan<'a> {
    /// The new name of each symbol that gets one.
    names: HashMap<&'a str, String>,
    claims: Vec<Claim>,
    renamed: Vec<Export>,
    /// The first strong definition of each symbol that has one.
    strong: HashMap<&'a str, &'a Definition<'a>>,
}

/// `identity` differs between any two libraries that are not the same.
fn plan<'a>(
    library: &'a Subject,
    package: &'a Package,
    identity: Digest,
    files: &'a [object::File],
    definitions: &'a [Definition],
) -> Result<Plan<'a>> {
    let mut fingerprints = Fingerprints::new(files, definitions);
    let mut shared = SharedVariables::new(library, package, files, definitions);
    let (mut claims, mut names, mut renamed) = (Vec::new(), HashMap::new(), Vec::new());
    let mut strong = HashMap::<&str, &Definition>::new();
    for definition in definitions {
        let symbol = definition.symbol;
        let first = definition.is_strong.then(|| *strong.entry(symbol).or_insert(definition));
        // A kernel clashes together with its stub, and has the name that the user knows.
        if let Some(first) =
            first.filter(|it| it.object != definition.object && !symbol.contains("__device_stub_"))
            && fingerprints.of(first).is_none_or(|it| Some(it) != fingerprints.of(definition))
        {
            return Err(conflict(symbol, [first, definition].map(|it| place(library, it)))
                .within(library.spec.title()));
        }
        let owner = match definition.scope {
            Scope::Library => Some(identity),
            Scope::Header => Some(shared.owner(definition, &mut fingerprints).unwrap_or(identity)),
            Scope::Program => None,
            Scope::Claimed => {
                let fingerprint = fingerprints.of(definition);
                let (is_function, place) = (definition.is_function, place(library, definition));
                let claim = Claim {
                    symbol: symbol.to_owned(),
                    is_function,
                    fingerprint: fingerprint.unwrap_or(identity),
                    place,
                };
                claims.extend(
                    first.is_some_and(|it| it.object == definition.object).then_some(claim),
                );
                // A weak alias lets an equal definition link beside it, but could replace no weak one.
                let has_alias = files[definition.object].format() == object::BinaryFormat::Elf
                    && !library.replaceable.contains(symbol);
                fingerprint.filter(|_| has_alias).map(|_| identity)
            }
        };
        let Some(owner) = owner else { continue };
        let own_name = private_name(symbol, owner);
        let is_new = names.insert(symbol, own_name.clone()).is_none();
        if is_new && definition.scope != Scope::Claimed && !is_of_cpp_runtime(symbol) {
            let sameness = fingerprints.of(definition).unwrap_or(owner).to_hex().to_string();
            let (source, title) = (place(library, definition), library.spec.title());
            let place = format!("{source} ({title} of {})", package.name);
            renamed.push(Export { symbol: symbol.to_owned(), own_name, sameness, place });
        }
    }
    Ok(Plan { names, claims, renamed, strong })
}

/// The error for two definitions of one name, given where each is.
pub(crate) fn conflict(symbol: &str, [first, second]: [String; 2]) -> Error {
    let name = cuda_fatbin::cpp_signature(symbol).unwrap_or(symbol.to_owned());
    Error::new(format!(
        "`{name}` is defined twice:\n  {first}\n  {second}\nThe two differ, or each has variables or \
         kernels of its own, and the linker would take either one. Rename one, make it `static`, or \
         leave its source out"
    ))
    .or_kind(ErrorKind::Compile)
}

/// Debuggers and demanglers read this suffix as that of a compiler's clone.
fn private_name(symbol: &str, owner: Digest) -> String {
    let number = owner.as_bytes().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    format!("{symbol}.own.{}", number >> 16)
}

fn place(Subject { spec, compiled, .. }: &Subject, definition: &Definition) -> String {
    let label = spec.sources.get(definition.object).map_or("the device link", |it| &it.label);
    let functions = &compiled.interface.functions;
    let found = functions.binary_search_by(|it| it.symbol.as_str().cmp(definition.symbol));
    match found.ok().and_then(|at| functions[at].location.as_ref()) {
        Some(location) if location.file == label => format!("{label}:{}", location.line),
        _ => label.to_owned(),
    }
}
