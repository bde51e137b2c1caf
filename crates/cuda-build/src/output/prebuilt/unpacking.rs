//! Restores a compiled product from its record and the packs of the chosen targets.

use std::collections::BTreeSet;

use cuda_fatbin::Target;

use super::format_2::HostCode;
use super::inputs::Inputs;
use super::sections::with_sections;
use super::{Packs, Record, pack};
use crate::base::error::{Error, Result};
use crate::base::package::Package;
use crate::base::sorted::set_of;
use crate::library::CompiledLibrary;
use crate::library::device_object::DeviceCode;
use crate::module::CompiledModule;
use crate::product::Dependencies;
use crate::spec::Spec;

fn damaged() -> Error {
    Error::new(
        "its prebuilt record does not fit its packs. `cargo cuda-embed prebuild` writes it anew",
    )
}

/// The `count` fatbins of a product, each with the entries of all `targets`.
fn fatbins(
    record: &Record,
    targets: &BTreeSet<Target>,
    packs: &Packs,
    count: usize,
) -> Result<Vec<Vec<u8>>> {
    let mut parts = vec![Vec::new(); count];
    for (target, pack) in record.device_packs().into_iter().filter(|it| targets.contains(&it.0)) {
        let fatbins = pack::fatbins(&packs[&pack.hash])?;
        if fatbins.len() != count {
            return Err(damaged());
        }
        for (parts, fatbin) in parts.iter_mut().zip(fatbins) {
            parts.push(pack::entries_for(target, fatbin)?);
        }
    }
    parts.iter().map(|parts| pack::join(parts)).collect()
}

pub(crate) fn module(
    record: &Record,
    targets: &BTreeSet<Target>,
    packs: &Packs,
) -> Result<CompiledModule> {
    let fatbin = fatbins(record, targets, packs, 1)?.remove(0);
    Ok(CompiledModule {
        fatbin,
        places: None,
        interface: record.interface.clone().ok_or_else(damaged)?,
    })
}

pub(crate) fn library(
    record: &Record,
    targets: &BTreeSet<Target>,
    packs: &Packs,
) -> Result<CompiledLibrary> {
    let HostCode { objects: stored, pack, .. } = record.host.as_ref().ok_or_else(damaged)?;
    let count = stored.iter().filter(|it| it.symbol.is_some() || it.section.is_some()).count();
    let mut fatbins = fatbins(record, targets, packs, count)?.into_iter();
    let (mut rest, mut objects, mut device_code) = (&*packs[&pack.hash], Vec::new(), Vec::new());
    for (source, stored) in stored.iter().enumerate() {
        let (object, after) = rest.split_at_checked(stored.size as usize).ok_or_else(damaged)?;
        rest = after;
        let mut object = object.to_vec();
        if let Some(symbol) = stored.symbol.clone() {
            let fatbins = fatbins.next().ok_or_else(damaged)?;
            device_code.push(DeviceCode { source, symbol, fatbins, places: Vec::new() });
        } else if let Some(section) = &stored.section {
            let fatbin = fatbins.next().ok_or_else(damaged)?;
            let contents = |name: &str| (name == section).then_some(&*fatbin);
            object = with_sections(&object, contents).ok_or_else(damaged)?;
        }
        objects.push(object);
    }
    let interface = record.host_interface.clone().ok_or_else(damaged)?;
    Ok(CompiledLibrary { objects, device_code, kernels: BTreeSet::new(), interface })
}

/// The package's files that the library was made from.
pub(crate) fn dependencies(record: &Record, spec: &Spec, package: &Package) -> Dependencies {
    let (inputs, read) = (Inputs { spec, package }, record.host.iter().flat_map(|host| &host.read));
    Dependencies { own: set_of(read.map(|name| inputs.label(name))), ..Dependencies::default() }
}
