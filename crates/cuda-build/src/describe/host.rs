//! The functions that an object file of host code exports.
//!
//! The symbol table says which functions exist. DWARF, which MSVC does not write, adds their types.

use std::collections::{BTreeMap, HashSet};

use cuda_embed_manifest::{Function, HostInterface, Location, Param, Signature, Type};
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SymbolKind};

use super::dwarf::{Entry, Sections, Unit};
use super::names;
use super::types::Types;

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

/// Describes a relocatable ELF or COFF object.
pub(crate) fn read_host(object: &[u8]) -> Result<HostInterface, String> {
    let unreadable = |why: String| format!("cannot read the host functions' types: {why}");
    let file = object::File::parse(object).map_err(|error| {
        unreadable(format!("the compiler's output is no object file ({error}); remove `-flto`"))
    })?;
    let mut functions = exported(&file);
    let sections = sections(&file).map_err(|error| unreadable(error.to_string()))?;
    let records = Unit::parse(&sections).and_then(|unit| {
        let Some(unit) = unit else { return Ok(BTreeMap::new()) };
        let mut types = Types::new(&unit);
        add_types(&mut functions, &unit, &mut types)?;
        Ok(types.into_records())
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
    let (mut functions, mut kernels) = (BTreeMap::new(), HashSet::new());
    for symbol in file.symbols() {
        if symbol.kind() != SymbolKind::Text || symbol.is_undefined() {
            continue;
        }
        let Ok(text) = symbol.name() else { continue };
        let name = names::of_host_symbol(text);
        let is_extern_c = !text.starts_with("_Z") && !text.starts_with('?');
        if let Some(kernel) = name.strip_prefix(STUB_PREFIX) {
            // The stub's name has the kernel's mangled name even if the kernel is `extern "C"`.
            let plain = names::qualified(kernel, None);
            kernels.extend([kernel, plain.rsplit(':').next().unwrap_or(kernel)].map(str::to_owned));
        // Weak mangled symbols are the inline functions and templates of every header.
        } else if symbol.is_global() && (is_extern_c || !symbol.is_weak()) {
            let symbol = text.to_owned();
            let function = Function { symbol, name, is_extern_c, location: None, signature: None };
            functions.insert(text, function);
        }
    }
    functions.retain(|symbol, _| !kernels.contains(*symbol));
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

fn add_types(
    functions: &mut BTreeMap<&str, Function>,
    unit: &Unit,
    types: &mut Types,
) -> gimli::Result<()> {
    for mut entry in unit.outermost(&[gimli::DW_TAG_subprogram])? {
        if entry.is_declaration {
            continue;
        }
        // gcc declares a function in its namespace, and defines it at the top level.
        if let Some(declared) = entry.specification.map(|offset| unit.at(offset)).transpose()? {
            entry.symbol = entry.symbol.or(declared.symbol).or(declared.name);
            entry.ty = entry.ty.or(declared.ty);
            entry.file = entry.file.or(declared.file);
            entry.line = if entry.line == 0 { declared.line } else { entry.line };
            entry.is_external |= declared.is_external;
        }
        let Some(symbol) = entry.symbol.or(entry.name).filter(|_| entry.is_external) else {
            continue;
        };
        let Some(function) = functions.get_mut(symbol) else { continue };
        let children = unit.children(&entry, |_| true)?;
        if children.iter().any(|child| child.name == Some(DEVICE_ONLY_MARK)) {
            functions.remove(symbol);
            continue;
        }
        let file = entry.file.and_then(|number| unit.file(number));
        function.location = file.map(|file| Location { file, line: entry.line });
        if function.is_extern_c {
            function.signature = Some(signature(&entry, &children, types)?);
        }
    }
    Ok(())
}

fn signature(function: &Entry, children: &[Entry], types: &mut Types) -> gimli::Result<Signature> {
    let mut params = Vec::new();
    for entry in children.iter().filter(|child| child.tag == gimli::DW_TAG_formal_parameter) {
        let mut param = described(entry.name.unwrap_or_default(), entry, types)?;
        // gcc only declares a class whose virtual functions another file defines.
        if param.ty == Type::Void || types.is_passed_by_address(entry.ty)? {
            param.ty = Type::Pointer { to: Box::new(param.ty), writable: true };
        }
        params.push(param);
    }
    Ok(Signature {
        params,
        result: described("", function, types)?,
        is_variadic: children.iter().any(|it| it.tag == gimli::DW_TAG_unspecified_parameters),
    })
}

fn described(name: &str, entry: &Entry, types: &mut Types) -> gimli::Result<Param> {
    let (ty, _) = types.describe(entry.ty, "Unnamed")?;
    Ok(Param { name: name.to_owned(), ty, cpp: Some(types.spell(entry.ty)?), align: None })
}
