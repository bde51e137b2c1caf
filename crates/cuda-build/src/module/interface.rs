//! Joins what a module's sources declare for each of its architectures.

use std::collections::{BTreeMap, BTreeSet};

use cuda_embed_manifest::Interface;
use cuda_fatbin::Arch;

use super::images::Images;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sorted::{map_of, set_of};
use crate::describe;
use crate::kernels::types::{Descriptions, describe_units};
use crate::product::{Log, Product};
use crate::sources::preprocess::Units;

/// Describes the built architectures that have kernels of their own, and joins all descriptions.
pub(super) async fn complete_interface(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    images: &Images,
    mut descriptions: Descriptions,
) -> Result<Interface> {
    while let Some(arch) = undescribed_arch(images, &descriptions) {
        descriptions.extend(describe_units(product, log, units, &BTreeSet::from([arch])).await?);
    }
    let mut archs: BTreeMap<String, BTreeSet<Arch>> = BTreeMap::new();
    let built = images
        .kernels
        .iter()
        .flat_map(|(arch, all)| all.iter().map(move |(symbol, _)| (symbol, arch)));
    let described = descriptions.iter().flat_map(|(arch, parts)| {
        parts.iter().flat_map(|part| &part.kernels).map(move |kernel| (&kernel.symbol, arch))
    });
    for (symbol, arch) in built.chain(described) {
        archs.entry(symbol.clone()).or_default().insert(*arch);
    }
    let mut interface = describe::merge(descriptions.into_values().flatten().collect())
        .map_err(|why| Error::new(why).within(product.spec.title()).or_kind(ErrorKind::Compile))?;
    for kernel in &mut interface.kernels {
        kernel.archs =
            archs.get(&kernel.symbol).into_iter().flatten().map(Arch::to_string).collect();
    }
    Ok(interface)
}

/// A built architecture with a kernel that the described ones lack, or have with other sizes.
fn undescribed_arch(images: &Images, descriptions: &Descriptions) -> Option<Arch> {
    let kernels = descriptions.values().flatten().flat_map(|interface| &interface.kernels);
    let symbols = set_of(kernels.map(|kernel| &*kernel.symbol));
    let (described, others): (Vec<_>, Vec<_>) =
        images.kernels.iter().partition(|(arch, _)| descriptions.contains_key(arch));
    let sizes =
        map_of(described.iter().flat_map(|(_, all)| *all).map(|(symbol, sizes)| (symbol, sizes)));
    let is_new = |(symbol, own): &(String, Vec<u64>)| {
        !symbols.contains(&**symbol) || sizes.get(symbol).is_some_and(|known| *known != own)
    };
    others.iter().rev().find(|(_, kernels)| kernels.iter().any(is_new)).map(|(arch, _)| **arch)
}
