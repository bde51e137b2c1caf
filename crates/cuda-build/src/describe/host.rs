//! The functions that an object file of host code exports.
//!
//! The symbol table says which functions exist. DWARF adds their types.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use cuda_embed_manifest::{Convention, Function, HostInterface, Location, Record};
use object::elf::STT_GNU_IFUNC;
use object::{
    Architecture, BinaryFormat, Object, ObjectSection, ObjectSymbol, RelocationKind,
    RelocationTarget, SymbolFlags, SymbolKind,
};

use super::dwarf::{Entry, Sections, Unit};
use super::names;
use super::signatures::Signatures;
use crate::base::sorted::sort_by;

/// What gcc and clang need for [`read_host`]. They go after the user's flags, which could otherwise
/// leave the types out, compress them or move them to another file. None changes the code.
pub(crate) fn host_debug_flags(is_clang: bool) -> [&'static str; 5] {
    // clang would leave some classes to other files. gcc would spend time on where variables live.
    let own = if is_clang { "-fstandalone-debug" } else { "-fno-var-tracking" };
    ["-g2", "-gz=none", "-gno-split-dwarf", "-fno-debug-types-section", own]
}

/// nvcc launches the kernel `_Z1kPf` through a host function called `__device_stub__Z1kPf`.
const STUB_PREFIX: &str = "__device_stub_";

/// The variable in the body that nvcc gives a `__device__` function on the host, where it only exits.
const DEVICE_ONLY_MARK: &str = "___";

/// The section that holds a source's [`call_notes`](crate::cxx::call_notes). The linker drops it.
const NOTES_SECTION: &str = ".cuda_embed_notes";

/// What to append to a preprocessed source, so that its object tells [`read_host`] what DWARF does not.
pub(crate) fn notes_assembly(notes: &BTreeSet<String>) -> String {
    let strings = String::from_iter(notes.iter().map(|note| format!(".asciz \"{note}\"; ")));
    format!(
        "\n__asm__({:?});\n",
        format!(".pushsection {NOTES_SECTION}, \"e\"; {strings}.popsection")
    )
}

/// Describes a relocatable ELF or COFF object.
pub(crate) fn read_host(object: &[u8]) -> Result<HostInterface, String> {
    let unreadable = |why: String| format!("cannot read the host functions' types: {why}");
    let file = object::File::parse(object).map_err(|error| {
        unreadable(format!("the compiler's output is no object file ({error}); remove `-flto`"))
    })?;
    let mut functions = exported(&file);
    let sections = sections(&file).map_err(|error| unreadable(error.to_string()))?;
    let records = Unit::parse(&sections).and_then(|unit| {
        unit.map_or(Ok(BTreeMap::new()), |unit| add_types(&mut functions, &file, &unit))
    });
    let records =
        records.map_err(|error| unreadable(format!("its DWARF has a fault ({error})")))?;
    Ok(HostInterface {
        functions: functions.into_values().collect(),
        records,
        ..Default::default()
    })
}

fn exported<'a>(file: &object::File<'a>) -> BTreeMap<&'a str, Function> {
    let (mut functions, mut stubs, mut mangled) = (BTreeMap::new(), Vec::new(), HashSet::new());
    for symbol in file.symbols() {
        if symbol.kind() != SymbolKind::Text || symbol.is_undefined() {
            continue;
        }
        let Ok(text) = symbol.name() else { continue };
        let name = names::of_host_symbol(text);
        let is_extern_c = !text.starts_with("_Z") && !text.starts_with('?');
        if let Some(kernel) = name.strip_prefix(STUB_PREFIX) {
            // The stub of a `static` kernel or of a template's instance is not exported.
            stubs.extend(symbol.is_global().then(|| kernel.to_owned()));
            continue;
        }
        // MSVC's symbol for a kernel differs from the one in its stub's name.
        mangled.extend(
            (!is_extern_c)
                .then(|| if text.starts_with('?') { name.clone() } else { text.to_owned() }),
        );
        // Weak mangled symbols are the inline functions and templates of every header.
        if symbol.is_global() && (is_extern_c || !symbol.is_weak()) {
            let symbol = text.to_owned();
            let function = Function { symbol, name, is_extern_c, location: None, signature: None };
            functions.insert(text, function);
        }
    }
    for kernel in stubs {
        // A stub's name has the mangled name even of an `extern "C"` kernel, whose symbol is plain.
        let name = names::qualified(&kernel, None);
        let is_mangled = mangled.contains(&kernel) || mangled.contains(&name);
        functions.remove(if is_mangled {
            kernel.as_str()
        } else {
            name.rsplit(':').next().unwrap_or(&name)
        });
    }
    functions
}

fn sections(file: &object::File) -> object::Result<Sections> {
    Ok(Sections {
        abbrev: relocated(file, ".debug_abbrev")?,
        info: relocated(file, ".debug_info")?,
        line: relocated(file, ".debug_line")?,
        line_str: relocated(file, ".debug_line_str")?,
        str: relocated(file, ".debug_str")?,
        str_offsets: relocated(file, ".debug_str_offsets")?,
    })
}

/// A section with its offsets into other sections filled in, as a linker would.
fn relocated(file: &object::File, name: &str) -> object::Result<Vec<u8>> {
    let Some(section) = file.section_by_name(name) else { return Ok(Vec::new()) };
    let mut bytes = section.uncompressed_data()?.into_owned();
    for (offset, relocation) in section.relocations() {
        // Offsets have 32 bits. The rest are addresses, which types do not need.
        if let (RelocationKind::Absolute, 32) = (relocation.kind(), relocation.size())
            && let RelocationTarget::Symbol(target) = relocation.target()
            && let Some(place) = bytes.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut)
        {
            let value = file.symbol_by_index(target)?.address();
            *place = (value.wrapping_add_signed(relocation.addend()) as u32).to_le_bytes();
        }
    }
    Ok(bytes)
}

/// The defined functions by symbol, those with internal linkage included.
fn definitions<'a>(unit: &Unit<'a>) -> gimli::Result<HashMap<&'a str, Entry<'a>>> {
    let mut definitions = HashMap::new();
    for mut entry in unit.outermost(&[gimli::DW_TAG_subprogram])? {
        if entry.is_declaration {
            continue;
        }
        // gcc declares a function in its namespace, and defines it at the top level.
        if let Some(declared) = entry.specification.map(|offset| unit.at(offset)).transpose()? {
            entry.symbol = entry.symbol.or(declared.symbol).or(declared.name);
            entry.name = entry.name.or(declared.name);
            entry.ty = entry.ty.or(declared.ty);
            entry.file = entry.file.or(declared.file);
            entry.line = if entry.line == 0 { declared.line } else { entry.line };
            entry.is_external |= declared.is_external;
        }
        let Some(symbol) = entry.symbol.or(entry.name) else { continue };
        // gcc records no symbol for a `static` function, whose name an exported one may have.
        if entry.is_external || !definitions.contains_key(symbol) {
            definitions.insert(symbol, entry);
        }
    }
    Ok(definitions)
}

/// The other names of the code that `symbol` is an `alias` of.
fn namesakes<'a>(file: &object::File<'a>, symbol: &str) -> Vec<&'a str> {
    // The code of an `ifunc` only chooses the function.
    let is_chosen = |it: &object::Symbol| matches!(it.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == STT_GNU_IFUNC);
    let place = |it: &object::Symbol| (it.section_index(), it.address(), it.size());
    let Some(alias) = file.symbol_by_name(symbol).filter(|it| !is_chosen(it)) else {
        return Vec::new();
    };
    let same =
        file.symbols().filter(|it| it.kind() == SymbolKind::Text && place(it) == place(&alias));
    same.filter_map(|it| it.name().ok()).collect()
}

fn add_types(
    functions: &mut BTreeMap<&str, Function>,
    file: &object::File,
    unit: &Unit,
) -> gimli::Result<BTreeMap<String, Record>> {
    let notes = file.section_by_name(NOTES_SECTION).and_then(|section| section.data().ok());
    let notes: BTreeSet<_> =
        String::from_utf8_lossy(notes.unwrap_or_default()).split('\0').map(str::to_owned).collect();
    let (definitions, mut signatures) =
        (definitions(unit)?, Signatures::new(unit, convention(file), &notes)?);
    let mut defined = Vec::new();
    for (&symbol, function) in functions.iter() {
        let own = definitions.get(symbol).filter(|entry| entry.is_external);
        let aliased = || {
            let names = if function.is_extern_c { namesakes(file, symbol) } else { Vec::new() };
            names.into_iter().filter(|name| *name != symbol).find_map(|name| definitions.get(name))
        };
        defined.extend(own.or_else(aliased).map(|entry| (symbol, entry)));
    }
    // Of two records with one name, the first in the source keeps it.
    sort_by(&mut defined, |a, b| a.1.offset.cmp(&b.1.offset));
    for (symbol, entry) in defined {
        let children = unit.children(entry, |_| true)?;
        if children.iter().any(|child| child.name == Some(DEVICE_ONLY_MARK)) {
            functions.remove(symbol);
        } else if let Some(function) = functions.get_mut(symbol) {
            let file = entry.file.and_then(|number| unit.file(number));
            function.location = file.map(|file| Location { file, line: entry.line });
            // The entry of a constructor's symbol leaves its types to another entry.
            let is_untyped =
                |it: &Entry| it.tag == gimli::DW_TAG_formal_parameter && it.ty.is_none();
            if !children.iter().any(is_untyped) {
                function.signature = Some(signatures.of(entry, &children, function.is_extern_c)?);
            }
        }
    }
    signatures.into_records()
}

/// The calling convention of an object's functions, unless they ask for another.
pub(crate) fn convention_of(object: &[u8]) -> Convention {
    object::File::parse(object).map_or(Convention::Unknown, |file| convention(&file))
}

fn convention(file: &object::File) -> Convention {
    match (file.architecture(), file.format()) {
        (Architecture::X86_64, BinaryFormat::Elf) => Convention::SystemV,
        (Architecture::X86_64, BinaryFormat::Coff) => Convention::Windows,
        (Architecture::Aarch64, _) => Convention::Aarch64,
        _ => Convention::Unknown,
    }
}
