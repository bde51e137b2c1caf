//! Sorts the global symbols that a library defines by who may share them.

use std::collections::HashSet;

use cuda_embed_manifest::HostInterface;
use object::{
    ComdatKind, File, Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, Section,
    SectionIndex, SectionKind, SymbolKind,
};

use super::msvc_names;

/// How the variables of namespace `std` start, at its top level and inside its functions.
const STANDARD_PREFIXES: [&str; 7] = ["St", "NSt", "NSs", "ZSt", "ZNSt", "ZNKSt", "ZNSs"];
/// This function of nvcc's names every `__device__` and `__constant__` variable of relocatable code.
const REGISTRATION: &str = "cudaEntityRegisterCallback";
/// This starts the name of a pointer by which an exception table finds a type.
const TYPE_POINTER: &str = "DW.ref.";
/// Under MSVC, nvcc lists its registration of the kernels in this section.
const MSVC_REGISTRATION_LIST: &str = ".CRT$XCT";
/// All that the initialiser of `<iostream>` names, besides its own variable.
const IOSTREAM_NAMES: [&str; 4] =
    ["_ZNSt8ios_base4InitC1Ev", "_ZNSt8ios_base4InitD1Ev", "__dso_handle", "__cxa_atexit"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// A kernel, a template, an inline function or a member of an unnamed namespace.
    Library,
    /// A variable of an inline function or a template, which libraries with one header may share.
    Header,
    /// An ordinary function or variable.
    Claimed,
    /// A definition that is meant to be replaced, or that belongs to the C++ runtime.
    Program,
}

pub(super) struct Definition<'a> {
    pub symbol: &'a str,
    /// The number of the object that has it.
    pub object: usize,
    pub section: SectionIndex,
    pub offset: u64,
    pub scope: Scope,
    pub is_function: bool,
    /// The linker would refuse a second definition.
    pub is_strong: bool,
}

pub(super) fn definitions<'a>(
    files: &[File<'a>],
    interface: &HostInterface,
) -> Vec<Definition<'a>> {
    let host_functions =
        HashSet::<&str>::from_iter(interface.functions.iter().map(|it| &*it.symbol));
    let mut all = Vec::new();
    for (object, file) in files.iter().enumerate() {
        let is_elf = file.format() == object::BinaryFormat::Elf;
        let mergeable = HashSet::<SectionIndex>::from_iter(
            file.comdats()
                .filter(|it| it.kind() != ComdatKind::NoDuplicates)
                .flat_map(|it| it.sections()),
        );
        let registrations =
            file.sections().filter(|it| it.name().is_ok_and(|name| name.contains(REGISTRATION)));
        let registered = HashSet::<&str>::from_iter(
            registrations.flat_map(|it| targets(file, &it)).map(|(name, _)| name),
        );
        for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
            let (Ok(name), Some(section)) = (symbol.name(), symbol.section_index()) else {
                continue;
            };
            let is_function = symbol.kind() == SymbolKind::Text;
            // gcc puts an ordinary function with `target_clones` in its resolver's section group.
            let is_ordinary = is_elf && is_function && !symbol.is_weak() && !name.starts_with("__");
            let is_mergeable = mergeable.contains(&section) && !is_ordinary;
            let is_variable = || file.section_by_index(section).is_ok_and(|it| is_writable(&it));
            let is_private = || {
                name.contains("_GLOBAL__N_")
                    || registered.contains(name)
                    // The interface leaves out kernels, their stubs and `__device__` functions.
                    || (is_function && (!host_functions.contains(name) || is_template(name)))
            };
            let scope = match () {
                _ if !is_elf && is_mergeable => {
                    msvc_names::scope_of_mergeable(name, is_function, is_variable())
                }
                // nvcc names these after the file, and other archives may look for them.
                _ if !is_elf && name.starts_with("__") => Scope::Program,
                // libc++ compares types by the addresses of their names.
                _ if name.starts_with("_ZTS") || (is_mergeable && name.starts_with("__")) => {
                    Scope::Program
                }
                _ if is_mergeable && is_standard(name) && is_variable() => Scope::Program,
                // The tables of a class and the C++ runtime's constants are no user's variables.
                _ if is_mergeable && (name.starts_with("_ZT") || is_standard(name)) => {
                    Scope::Library
                }
                _ if is_mergeable && name.starts_with(TYPE_POINTER) => Scope::Library,
                _ if is_mergeable && !is_function && !is_private() => Scope::Header,
                // The initialiser of a `thread_local` variable is weak without being mergeable.
                _ if is_mergeable || name.starts_with("_ZTH") => Scope::Library,
                _ if symbol.is_weak() => Scope::Program,
                _ if is_private() => Scope::Library,
                _ => Scope::Claimed,
            };
            let is_strong = !is_mergeable && !symbol.is_weak();
            all.push(Definition {
                symbol: name,
                object,
                section,
                offset: symbol.address(),
                scope,
                is_function,
                is_strong,
            });
        }
    }
    all
}

fn is_template(symbol: &str) -> bool {
    let has_arguments = |name: String| name.ends_with('>') && name.contains('<');
    msvc_names::is_template(symbol)
        || (symbol.contains('I') && cuda_fatbin::cpp_name(symbol).is_some_and(has_arguments))
}

/// Whether the C++ runtime may define it too, so that a library that imports it means that one.
pub(super) fn is_of_cpp_runtime(symbol: &str) -> bool {
    let class = ["_ZTV", "_ZTI", "_ZTT"].iter().find_map(|table| symbol.strip_prefix(table));
    let name = class.or(symbol.strip_prefix("_Z")).unwrap_or_default();
    let name = name.trim_start_matches(['N', 'K']);
    name.starts_with('S') || name.starts_with("9__gnu_cxx") || msvc_names::is_standard(symbol)
}

pub(super) fn is_standard(symbol: &str) -> bool {
    let name = symbol.strip_prefix("_ZGV").or(symbol.strip_prefix("_Z"));
    name.is_some_and(|name| STANDARD_PREFIXES.iter().any(|start| name.starts_with(start)))
}

/// Whether the program can change the section. The loader alone writes `.data.rel.ro`.
pub(super) fn is_writable(section: &Section) -> bool {
    let is_constant = matches!(
        section.kind(),
        SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
    );
    let is_loaders = |name: &str| name.starts_with(".data.rel.ro") || name.contains(TYPE_POINTER);
    !is_constant && !section.name().is_ok_and(is_loaders)
}

/// The name and the section of each symbol that a section refers to.
fn targets<'a, 'f>(
    file: &'f File<'a>,
    section: &Section,
) -> Vec<(&'a str, Option<Section<'a, 'f>>)> {
    let symbols = section.relocations().filter_map(|(_, relocation)| match relocation.target() {
        RelocationTarget::Symbol(index) => file.symbol_by_index(index).ok(),
        _ => None,
    });
    Vec::from_iter(symbols.map(|symbol| {
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        (symbol.name().unwrap_or_default(), section)
    }))
}

/// The table of `catch` clauses for each section of code that has any. Only `.eh_frame` connects the
/// two, where an entry names the code and then its table.
pub(super) fn exception_tables(file: &File) -> Vec<(SectionIndex, SectionIndex)> {
    let Some(frames) = file.section_by_name(".eh_frame") else { return Vec::new() };
    let named = Vec::from_iter(targets(file, &frames).into_iter().filter_map(|(_, it)| it));
    let is_table = |it: &Section| it.name().is_ok_and(|name| name.starts_with(".gcc_except_table"));
    let pairs = named.windows(2).filter(|pair| is_table(&pair[1]));
    pairs.map(|pair| (pair[0].index(), pair[1].index())).collect()
}

/// Whether the object runs the user's code before or after `main`. nvcc's registration of the
/// kernels and the set-up of `<iostream>` do not count, since they serve only the object itself.
pub(super) fn has_initialiser(file: &File) -> bool {
    let is_in = |section: &Option<Section>, word: &str| {
        section.as_ref().is_some_and(|it| it.name().is_ok_and(|name| name.contains(word)))
    };
    let is_iostreams = |function: &Section| {
        let used = targets(file, function);
        !used.is_empty()
            && used
                .iter()
                .all(|(name, section)| IOSTREAM_NAMES.contains(name) || is_in(section, "__ioinit"))
    };
    let is_list = |name: &str| {
        [".init_array", ".fini_array", ".ctors", ".dtors"].iter().any(|it| name.starts_with(it))
    };
    let lists = file.sections().filter(|section| section.name().is_ok_and(is_list));
    lists.flat_map(|list| targets(file, &list)).any(|(_, function)| {
        !is_in(&function, "__cudaRegisterAll") && !function.as_ref().is_some_and(is_iostreams)
    })
}

/// If a COFF object runs the user's code before or after `main`, a section that the linker keeps.
pub(super) fn msvc_anchor_section(file: &File) -> Option<SectionIndex> {
    let is_users = |name: &str| name.starts_with(".CRT$X") && name != MSVC_REGISTRATION_LIST;
    let mergeable = HashSet::<SectionIndex>::from_iter(file.comdats().flat_map(|it| it.sections()));
    let lists = file.sections().filter(|section| section.name().is_ok_and(is_users));
    let kept = || file.sections().filter(|it| it.kind() == SectionKind::Text).map(|it| it.index());
    lists
        .map(|list| list.index())
        .flat_map(|list| [list].into_iter().chain(kept()))
        .find(|index| !mergeable.contains(index))
}
