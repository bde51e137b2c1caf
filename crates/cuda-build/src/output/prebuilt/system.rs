//! What prebuilt objects need of the system that links them: its C and C++ libraries, and a CUDA
//! runtime of their own major version.
//!
//! Symbols are compared one by one. The linker would let a missing one pass if no code refers to it,
//! and one such symbol is all that says that `std::cerr` will not be constructed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use cuda_fatbin::Version;
use object::read::elf::{ElfFile64, Sym};
use object::{File, LittleEndian, Object, ObjectSymbol};

use super::{Pack, Record};
use crate::base::error::{Error, ErrorKind, Result, list};
use crate::base::sorted::{map_of, set_of};
use crate::library::linkage::{HostRuntimes, NeededLibrary, Search, shared_objects};
use crate::toolkit::{Platform, release_of};

/// The libraries that rustc links for every Linux program. Old systems keep them apart.
const C_LIBRARIES: [&str; 6] = ["c", "m", "pthread", "dl", "rt", "gcc_s"];
const STANDARD_STREAMS: [&str; 8] = [
    "_ZSt3cin",
    "_ZSt4cout",
    "_ZSt4cerr",
    "_ZSt4clog",
    "_ZSt4wcin",
    "_ZSt5wcout",
    "_ZSt5wcerr",
    "_ZSt5wclog",
];
/// Up to GCC 12, each object constructs the standard streams through this.
const STREAMS_CONSTRUCTOR: &str = "_ZNSt8ios_base4InitC1Ev";
/// A library that has this symbol constructs them itself. GCC 13.1 counts on that without naming it.
const SELF_CONSTRUCTING: (&str, &str) = ("_ZSt21ios_base_library_initv", "GLIBCXX_3.4.32");
/// Red Hat's newer compilers take from this archive what the system's libstdc++ lacks.
const NEWER_PARTS: &str = "libstdc++_nonshared.a";

/// How a shared library defines one name.
#[derive(Default)]
struct Definition {
    oldest_version: String,
    /// False if it is kept only for programs that were linked long ago.
    can_be_linked: bool,
}

/// The parts of a version such as `GLIBC_2.2.5`, in an order in which they compare.
fn split_version(version: &str) -> (&str, Vec<u32>) {
    let (family, numbers) = version.rsplit_once('_').unwrap_or_default();
    (family, numbers.split('.').flat_map(str::parse).collect())
}

/// Adds those of `wanted` that a shared library defines. `None` if it is no library for `cpu`.
fn read_definitions<'a>(
    bytes: &[u8],
    cpu: object::Architecture,
    wanted: &BTreeSet<&'a str>,
    found: &mut HashMap<&'a str, Definition>,
) -> Option<()> {
    let file =
        ElfFile64::<LittleEndian>::parse(bytes).ok().filter(|it| it.architecture() == cpu)?;
    let (symbols, endian) = (file.elf_dynamic_symbol_table(), LittleEndian);
    let versions = file.elf_section_table().versions(endian, bytes).ok()?.unwrap_or_default();
    for (index, symbol) in symbols.enumerate().filter(|(_, it)| !it.is_undefined(endian)) {
        let name = str::from_utf8(symbols.symbol_name(endian, symbol).ok()?).unwrap_or_default();
        let Some(&name) = wanted.get(name) else { continue };
        let index = versions.version_index(endian, index);
        let version =
            versions.version(index.index()).ok()?.map(|it| String::from_utf8_lossy(it.name()));
        let (known, version) = (found.entry(name).or_default(), version.unwrap_or_default());
        known.can_be_linked |= !index.is_hidden();
        if known.oldest_version.is_empty()
            || split_version(&version) < split_version(&known.oldest_version)
        {
            known.oldest_version = version.into_owned();
        }
    }
    Some(())
}

/// Those of `wanted` that the libraries in `dirs` define. The error names a library that is not there.
fn definitions<'a>(
    wanted: &BTreeSet<&'a str>,
    cpu: object::Architecture,
    runtimes: &[String],
    dirs: &[PathBuf],
) -> Result<HashMap<&'a str, Definition>, String> {
    let mut found = HashMap::new();
    for name in C_LIBRARIES.into_iter().chain(runtimes.iter().map(String::as_str)) {
        let mut files = shared_objects(dirs, name).flat_map(fs::read);
        let is_there =
            files.any(|bytes| read_definitions(&bytes, cpu, wanted, &mut found).is_some());
        if !is_there && !C_LIBRARIES[1..].contains(&name) {
            return Err(format!("lib{name}.so"));
        }
    }
    Ok(found)
}

/// The names that the objects leave to others, less those that they can do without.
pub(super) fn undefined_symbols<'a>(files: &[File<'a>]) -> BTreeSet<&'a str> {
    let names = |is_undefined: bool| {
        let symbols = files.iter().flat_map(|file| file.symbols()).filter(|it| it.is_global());
        let symbols = symbols
            .filter(|it| it.is_undefined() == is_undefined && !(is_undefined && it.is_weak()));
        set_of(symbols.flat_map(|symbol| symbol.name()))
    };
    &names(true) - &names(false)
}

/// What the objects take from the author's C and C++ libraries, each with its oldest version.
pub(super) fn imports(files: &[File], runtimes: &HostRuntimes) -> Result<BTreeMap<String, String>> {
    let Some(cpu) = files.first().map(File::architecture) else { return Ok(BTreeMap::new()) };
    let wanted = undefined_symbols(files);
    let found = definitions(&wanted, cpu, &runtimes.names, &runtimes.dirs).map_err(|library| {
        let message = format!(
            "the host compiler has no {library}, so what its objects need of a user's system cannot \
             be told. Prebuild with a compiler that has shared libraries, and with no flag that \
             needs a static one, such as `--coverage`"
        );
        Error::new(message).or_kind(ErrorKind::Toolkit)
    })?;
    let mut imports =
        map_of(found.into_iter().map(|(name, it)| (name.to_owned(), it.oldest_version)));
    if let Some(archive) = runtimes.dirs.iter().find_map(|dir| fs::read(dir.join(NEWER_PARTS)).ok())
    {
        let text = String::from_utf8_lossy(&archive);
        for name in wanted
            .iter()
            .filter(|name| name.starts_with("_Z") && text.contains(&format!("{name}\0")))
        {
            imports.entry(name.to_string()).or_default();
        }
    }
    let counts_on_library = |file: &File| {
        let has = |name: &str| file.symbol_by_name(name).is_some();
        STANDARD_STREAMS.into_iter().any(has) && !has(STREAMS_CONSTRUCTOR)
    };
    if files.iter().any(counts_on_library) {
        imports.insert(SELF_CONSTRUCTING.0.to_owned(), SELF_CONSTRUCTING.1.to_owned());
    }
    Ok(imports)
}

/// The newest version of each family, such as `glibc 2.14, libstdc++ GLIBCXX_3.4.21`.
fn newest_versions<'a>(versions: impl Iterator<Item = &'a String>) -> String {
    let versions =
        set_of(versions.map(|it| (split_version(it), it)).filter(|it| !it.0.1.is_empty()));
    let newest = map_of(versions.into_iter().map(|((family, _), version)| (family, version)));
    list(newest.into_iter().map(|(family, version)| match family {
        "GLIBC" => version.replace("GLIBC_", "glibc "),
        "GLIBCXX" | "CXXABI" => format!("libstdc++ {version}"),
        "GCC" => format!("libgcc {version}"),
        _ => version.clone(),
    }))
}

/// The oldest system that can link a library's record, in words.
pub(crate) fn requirements(record: &Record) -> Option<String> {
    let versions = newest_versions(record.host.as_ref()?.imports.values());
    let cuda = format!(
        "the runtime of CUDA {} or a later {}.x",
        release_of(&record.nvcc),
        release_of(&record.nvcc).major()
    );
    Some(list([versions, cuda].into_iter().filter(|part| !part.is_empty())))
}

/// The error says what the libraries of rustc's linker lack. `objects` are the record's, end to end.
pub(crate) fn check_libraries(
    record: &Record,
    objects: &[u8],
    search: &Search,
) -> Result<(), String> {
    let (Some(host), Ok(first)) = (&record.host, File::parse(objects)) else { return Ok(()) };
    let wanted = set_of(host.imports.keys().map(String::as_str));
    let found = definitions(&wanted, first.architecture(), &host.runtimes, &search.linker_dirs);
    let found = found.map_err(|library| {
        let triple = Platform::CargoTarget.triple();
        format!(
            "it needs {library}, and rustc's linker names no folder that has one for {triple}. \
             Install it, or name its folder with LIBRARY_PATH"
        )
    })?;
    let can_link = |name: &str| found.get(name).is_some_and(|it| it.can_be_linked);
    let missing = Vec::from_iter(host.imports.iter().filter(|(name, _)| !can_link(name)));
    let readable = |name: &String| cuda_fatbin::cpp_signature(name).unwrap_or(name.clone());
    let names = list(missing.iter().take(3).map(|(name, _)| format!("`{}`", readable(name))));
    match newest_versions(missing.iter().map(|(_, version)| *version)) {
        _ if missing.is_empty() => Ok(()),
        versions if versions.is_empty() => Err(format!("this system's libraries lack {names}")),
        versions => Err(format!("it needs {versions}, and this system's libraries lack {names}")),
    }
}

/// Where the CUDA runtime of a prebuilt library comes from.
pub(crate) enum Cudart<'a> {
    Installed(NeededLibrary),
    Published(&'a Pack),
}

/// `toolkit` is the release of the user's nvcc. The error says why no runtime fits.
pub(crate) fn choose_cudart<'a>(
    record: &'a Record,
    toolkit: Option<Version>,
    search: &Search,
) -> Result<Cudart<'a>, String> {
    let (built, settings) = (release_of(&record.nvcc), search.spec.library.as_ref());
    let installed = search.cudart().ok();
    if let Some(simulators) = installed.clone().filter(|_| search.spec.simulated_gpu.is_some()) {
        return Ok(Cudart::Installed(simulators));
    }
    let release = installed.as_ref().and_then(|it| search.release_of_cudart(it)).or(toolkit);
    // The user's other CUDA code, and their driver, go with their toolkit.
    let links_more = settings.is_some_and(|it| !it.links.is_empty());
    let foreign =
        toolkit.or(release.filter(|_| links_more)).filter(|it| it.major() != built.major());
    if let Some(own) = foreign {
        return Err(format!(
            "it is for CUDA {}, and this machine's toolkit is CUDA {own}",
            built.major()
        ));
    }
    let is_static = settings.is_some_and(|it| !it.shared_cudart);
    let published =
        record.host.as_ref().and_then(|host| host.cudart.as_ref()).filter(|_| is_static);
    let fits = release.is_some_and(|own| own.major() == built.major() && own >= built);
    let needs = format!("it needs the runtime of CUDA {built} or a later {}.x", built.major());
    match (installed, published, release) {
        (Some(library), ..) if fits => Ok(Cudart::Installed(library)),
        (_, Some(pack), _) => Ok(Cudart::Published(pack)),
        (Some(_), _, Some(own)) => Err(format!("{needs}, and this machine's is {own}")),
        (Some(_), _, None) => Err(format!(
            "{needs}, and this machine's has no cuda_runtime_api.h to tell its version"
        )),
        (None, ..) => Err(format!(
            "{needs}, and this machine has none. Name its folder with LIBRARY_PATH, or ask the \
             crate's author for `prebuild --with-runtime`"
        )),
    }
}
