//! The kernels and variables in a debug compile's PTX.
//!
//! The PTX itself says which kernels exist and how large their parameters are. Its DWARF adds the
//! names and types.

use std::collections::HashMap;

use cuda_embed_manifest::{Global, Interface, Kernel, Location, Param, Type, json_object};
use cuda_fatbin::{Ptx, Space};

use super::dwarf::{Entry, Unit};
use super::types::Types;
use super::{defaults, instances, layouts, names, questions, sections};
use crate::base::sorted::sort_by;

/// What a debug compile is read for.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    /// Kernels and variables.
    Declarations,
    /// What [`questions::ask`] added.
    Answers,
}

#[derive(Default)]
pub(crate) struct Description {
    pub interface: Interface,
    /// The structs of `interface` that some releases of nvcc lay out in two ways, as a message names them.
    pub doubtful_layouts: Vec<String>,
}

json_object!(Description: interface, doubtful_layouts);

/// Describes one preprocessed source on one target, from what `nvcc -G -ptx` wrote.
pub(crate) fn read(subject: Subject, source: &str, debug_ptx: &str) -> Result<Description, String> {
    let unreadable = |why: String| format!("cannot read the kernels' types from nvcc's PTX: {why}");
    let ptx = Ptx::parse(debug_ptx).map_err(|error| unreadable(error.to_string()))?;
    let (sections, files) = sections::read(debug_ptx).map_err(unreadable)?;
    let describe = |unit: &Unit| {
        let mut types = Types::new(unit);
        let mut interface = match subject {
            Subject::Declarations => {
                with_types(by_size(&ptx, debug_ptx), &ptx, unit, &files, &mut types)?
            }
            Subject::Answers => questions::read(debug_ptx, &ptx, unit, &mut types)?,
        };
        let doubtful_layouts = layouts::ending_in_overlay(unit, &types.record_entries, source)?;
        interface.records = types.into_records();
        Ok(Description { interface, doubtful_layouts })
    };
    let described = Unit::parse(&sections).and_then(|unit| match unit {
        Some(unit) => describe(&unit),
        None => Ok(Description { interface: by_size(&ptx, debug_ptx), ..Default::default() }),
    });
    let mut description = described.map_err(|error| {
        unreadable(format!(
            "its DWARF has a fault ({error}); if this nvcc is new, update cuda-build"
        ))
    })?;
    let Interface { kernels, globals, .. } = &mut description.interface;
    for kernel in kernels.iter_mut().filter(|kernel| kernel.location.is_none()) {
        add_names(kernel, None);
    }
    defaults::add_short_names(kernels, source);
    sort_by(kernels, |a, b| a.symbol.cmp(&b.symbol));
    sort_by(globals, |a, b| a.symbol.cmp(&b.symbol));
    Ok(description)
}

/// The kernels in the order of `ptx`, with what is known of them without DWARF.
fn by_size(ptx: &Ptx, text: &str) -> Interface {
    let mut instances = instances::read(ptx, text);
    let param = |compiled: &cuda_fatbin::Param| {
        let ty = Type::Bytes(compiled.size().into());
        Param { name: String::new(), ty, cpp: None, align: None }
    };
    let kernels = ptx.kernels().iter().map(|kernel| Kernel {
        symbol: kernel.name().to_owned(),
        names: instances.remove(kernel.name()).unwrap_or_default(),
        block_size: kernel.block_size(),
        params: kernel.params().iter().map(param).collect(),
        ..Kernel::default()
    });
    Interface { kernels: kernels.collect(), ..Interface::default() }
}

fn with_types(
    mut interface: Interface,
    ptx: &Ptx,
    unit: &Unit,
    files: &HashMap<u64, String>,
    types: &mut Types,
) -> gimli::Result<Interface> {
    let entries = unit.outermost(&[gimli::DW_TAG_subprogram, gimli::DW_TAG_variable])?;
    let defined: HashMap<_, _> = entries.iter().filter_map(|it| Some((it.symbol?, it))).collect();
    let location =
        |entry: &Entry| Some(Location { file: files.get(&entry.file?)?.clone(), line: entry.line });

    for (kernel, compiled) in interface.kernels.iter_mut().zip(ptx.kernels()) {
        let Some(entry) = defined.get(compiled.name()) else { continue };
        kernel.location = location(entry);
        add_names(kernel, entry.name);
        let declared = unit.children(entry, |tag| tag == gimli::DW_TAG_formal_parameter)?;
        add_param_types(&mut kernel.params, compiled.params(), &declared, types)?;
    }

    for variable in ptx.variables() {
        let symbol = variable.name();
        // The compiler's own variables, such as string literals, have no entry.
        let Some(entry) = defined.get(symbol) else { continue };
        if names::is_local(symbol) || symbol.starts_with(instances::MARKER) {
            continue;
        }
        let (ty, size) = types.describe(entry.ty, "Unnamed")?;
        interface.globals.push(Global {
            symbol: symbol.to_owned(),
            name: names::qualified(symbol, entry.name.filter(|name| !name.starts_with("_Z"))),
            location: location(entry),
            ty: if size == variable.size() { ty } else { Type::Bytes(variable.size()) },
            cpp: types.spell(entry.ty)?,
            is_read_only: types.is_const(entry.ty)?,
            is_managed: variable.space() == Space::Managed,
        });
    }
    Ok(interface)
}

/// `own` is the kernel's name in DWARF.
fn add_names(kernel: &mut Kernel, own: Option<&str>) {
    let own = names::qualified(&kernel.symbol, own);
    for name in names::of_instance(&kernel.symbol, &own) {
        if name != kernel.symbol && !kernel.names.contains(&name) {
            kernel.names.push(name);
        }
    }
}

/// Gives each compiled parameter its declared type.
///
/// DWARF leaves out a `__grid_constant__` parameter that is never used. The two lists are then paired
/// by size, once from each end, and a parameter on which the pairings disagree keeps only its size.
fn add_param_types(
    params: &mut [Param],
    compiled: &[cuda_fatbin::Param],
    declared: &[Entry],
    types: &mut Types,
) -> gimli::Result<()> {
    let described = declared.iter().map(|entry| types.describe(entry.ty, "Unnamed"));
    let described = described.collect::<gimli::Result<Vec<_>>>()?;
    let sizes: Vec<_> = compiled.iter().map(|param| u64::from(param.size())).collect();
    let wanted = || described.iter().map(|(_, size)| *size);
    let places: Vec<_> = if declared.len() == sizes.len() {
        wanted().enumerate().map(|(i, size)| (size == sizes[i]).then_some(i)).collect()
    } else {
        let (mut forward, mut backward) = (0..sizes.len(), (0..sizes.len()).rev());
        let latest: Vec<_> =
            wanted().rev().map(|size| backward.find(|&i| sizes[i] == size)).collect();
        let earliest = wanted().map(|size| forward.find(|&i| sizes[i] == size));
        earliest.zip(latest.into_iter().rev()).map(|(a, b)| a.filter(|_| a == b)).collect()
    };

    for ((entry, (ty, _)), place) in declared.iter().zip(described).zip(places) {
        let Some(i) = place else { continue };
        params[i] = Param {
            name: entry.name.unwrap_or_default().to_owned(),
            cpp: Some(types.spell(entry.ty)?),
            align: compiled[i].align().filter(|_| matches!(ty, Type::Record(_))),
            ty,
        };
    }
    Ok(())
}
