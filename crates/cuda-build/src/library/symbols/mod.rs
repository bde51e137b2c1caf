//! Keeps each library's code its own in a program that has several.
//!
//! A linker keeps one definition of each name. So kernels, templates, inline functions and their
//! variables get names that no other library has. Each also keeps its old name as a weak alias,
//! through which other crates can still call it. Ordinary functions and variables keep their names,
//! and the library claims each with a fingerprint, so that only equal definitions can meet.

mod definitions;
mod elf;
mod fingerprints;
mod shared_variables;

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSymbol};

use self::definitions::{Definition, Scope, definitions, has_initialiser};
use self::fingerprints::Fingerprints;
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
    let Plan { mut names, claims, strong } =
        plan(library, package, identity, &files, &definitions)?;
    let device_symbols = Vec::from_iter(compiled.device_code.iter().flat_map(DeviceCode::symbols));
    names.extend(device_symbols.iter().map(|symbol| (&**symbol, private_name(symbol, identity))));
    let (mut objects, mut anchors) = (Vec::new(), Vec::new());
    let claims_symbol = private_name("cuda_embed_claims", identity);
    for (number, (file, bytes)) in files.iter().zip(&compiled.objects).enumerate() {
        if file.format() != object::BinaryFormat::Elf {
            objects.push(bytes.clone());
            continue;
        }
        // The device link's object also serves archives that are linked after this one.
        let is_always_linked =
            has_initialiser(file) || (number == spec.sources.len() && library.links_archives);
        let anchor = is_always_linked
            .then(|| private_name(&format!("cuda_embed_object_{number}"), identity));
        let rename = |symbol: &str| {
            let yields = strong.get(symbol).is_some_and(|it| it.object != number);
            Some(elf::Renaming { name: names.get(symbol)?, yields })
        };
        let renamed = elf::rename_symbols(
            bytes,
            rename,
            |group| private_name(group, identity),
            anchor.as_deref(),
            &claims_symbol,
        );
        objects.push(renamed.ok_or_else(|| {
            Error::bug(&format!("an object of {} is not 64-bit little-endian ELF", spec.title()))
        })?);
        anchors.extend(anchor);
    }
    for code in &compiled.device_code {
        let host = &files[code.source];
        let is_renamed = host.format() == object::BinaryFormat::Elf;
        objects.push(code.object(host, |it| if is_renamed { &names[it] } else { it }.to_owned())?);
    }
    let exports = HashSet::from_iter(definitions.iter().map(|it| it.symbol.to_owned()));
    let undefined =
        files.iter().flat_map(|file| file.symbols()).filter(|symbol| symbol.is_undefined());
    let imports =
        undefined.filter_map(|symbol| symbol.name().ok()).filter(|name| !exports.contains(*name));
    let imports = imports.map(str::to_owned).collect();
    let replaceable = definitions.iter().filter(|it| it.scope == Scope::Program);
    let replaceable = replaceable.map(|it| it.symbol.to_owned()).collect();
    Ok(Isolated { objects, claims, anchors, claims_symbol, exports, replaceable, imports })
}

/// What becomes of a library's definitions.
struct Plan<'a> {
    /// The new name of each symbol that gets one.
    names: HashMap<&'a str, String>,
    claims: Vec<Claim>,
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
    let (mut claims, mut names) = (Vec::new(), HashMap::new());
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
                fingerprint.filter(|_| !library.replaceable.contains(symbol)).map(|_| identity)
            }
        };
        names.extend(owner.map(|owner| (symbol, private_name(symbol, owner))));
    }
    Ok(Plan { names, claims, strong })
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
