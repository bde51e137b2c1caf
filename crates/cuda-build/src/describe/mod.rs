//! Reads the types of kernels and variables out of a debug compile's PTX.
//!
//! The PTX itself says which kernels exist and how large their parameters are. Its DWARF adds the
//! names and types: `sections` turns the directives back into bytes, `dwarf` reads the entries, and
//! `types` interprets them.

mod dwarf;
mod instances;
mod merge;
mod names;
mod sections;
#[cfg(test)]
mod tests;
mod types;

use std::collections::HashMap;

use cuda_embed_manifest::{Global, Interface, Kernel, Location, Param, Type};
use cuda_fatbin::Ptx;

pub(crate) use instances::instantiation;
pub(crate) use merge::merge;

use dwarf::{Dwarf, Entry, tag};
use types::Types;

/// Describes one source on one target, from what `nvcc -G -ptx` wrote.
pub(crate) fn read(debug_ptx: &str) -> Result<Interface, String> {
    let unreadable = |why: String| format!("cannot read the kernels' types from nvcc's PTX: {why}");
    let ptx = Ptx::parse(debug_ptx).map_err(|error| unreadable(error.to_string()))?;
    let sections = sections::read(debug_ptx).map_err(unreadable)?;
    let dwarf = Dwarf::parse(&sections.abbrev, &sections.info).map_err(unreadable)?;
    let defined: HashMap<_, _> = dwarf.top_level().filter_map(|e| Some((e.symbol?, e))).collect();
    let location = |entry: &Entry| {
        Some(Location { file: sections.files.get(&entry.file)?.clone(), line: entry.line })
    };
    let instances = instances::read(&ptx, debug_ptx);
    let mut types = Types::new(&dwarf);

    let mut kernels = Vec::new();
    for kernel in ptx.kernels() {
        let symbol = kernel.name();
        let entry = defined.get(symbol).copied();
        let mut names = instances.get(symbol).cloned().unwrap_or_default();
        let own_name = names::qualified(symbol, entry.and_then(|entry| entry.name));
        for name in names::without_typedefs(symbol, &own_name).into_iter().chain([own_name]) {
            if name != symbol && !names.contains(&name) {
                names.push(name);
            }
        }
        let declared = entry.into_iter().flat_map(|entry| dwarf.children(entry));
        let declared = declared.filter(|child| child.tag == tag::PARAMETER);
        kernels.push(Kernel {
            symbol: symbol.to_owned(),
            names,
            location: entry.and_then(location),
            archs: Vec::new(),
            params: params(kernel.params(), declared, &mut types),
        });
    }

    let mut globals = Vec::new();
    for variable in ptx.variables() {
        let symbol = variable.name();
        // The compiler's own variables, such as string literals, have no entry.
        let Some(&entry) = defined.get(symbol) else { continue };
        if names::is_local(symbol) || symbol.starts_with(instances::MARKER) {
            continue;
        }
        let (ty, size) = types.describe(entry.ty, "Unnamed");
        globals.push(Global {
            symbol: symbol.to_owned(),
            name: names::qualified(symbol, entry.name.filter(|name| !name.starts_with("_Z"))),
            location: location(entry),
            ty: if size == variable.size() { ty } else { Type::Bytes(variable.size()) },
            cpp: types.spell(entry.ty),
        });
    }

    kernels.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    globals.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    Ok(Interface { kernels, globals, records: types.into_records() })
}

/// Gives each compiled parameter its declared type. DWARF leaves out a `__grid_constant__` parameter
/// that is never used, so the two lists are paired by size, from each end; where the two pairings
/// disagree, a parameter keeps only its size.
fn params<'a>(
    compiled: &[cuda_fatbin::Param],
    declared: impl Iterator<Item = &'a Entry<'a>>,
    types: &mut Types,
) -> Vec<Param> {
    let declared: Vec<_> = declared.map(|e| (e, types.describe(e.ty, "Unnamed"))).collect();
    let sizes: Vec<_> = compiled.iter().map(|param| u64::from(param.size())).collect();
    let wanted = || declared.iter().map(|(_, (_, size))| *size);
    let places: Vec<_> = if declared.len() == sizes.len() {
        wanted().enumerate().map(|(i, size)| (size == sizes[i]).then_some(i)).collect()
    } else {
        let (mut forward, mut backward) = (0..sizes.len(), (0..sizes.len()).rev());
        let latest: Vec<_> =
            wanted().rev().map(|size| backward.find(|&i| sizes[i] == size)).collect();
        let earliest = wanted().map(|size| forward.find(|&i| sizes[i] == size));
        earliest.zip(latest.into_iter().rev()).map(|(a, b)| a.filter(|_| a == b)).collect()
    };

    let by_size =
        |&size| Param { name: String::new(), ty: Type::Bytes(size), cpp: None, align: None };
    let mut params: Vec<_> = sizes.iter().map(by_size).collect();
    for ((entry, (ty, _)), place) in declared.into_iter().zip(places) {
        let Some(i) = place else { continue };
        params[i] = Param {
            name: entry.name.unwrap_or_default().to_owned(),
            cpp: Some(types.spell(entry.ty)),
            align: compiled[i].align().filter(|_| matches!(ty, Type::Record(_))),
            ty,
        };
    }
    params
}
