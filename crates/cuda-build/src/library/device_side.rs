//! Compiles the device code of a library's source, and packs it.

use std::collections::{BTreeMap, BTreeSet};

use cuda_embed_manifest::Marks;
use cuda_fatbin::{Arch, Target};

use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::exec::{Blob, try_join, try_join_all};
use crate::kernels::choosing::{marks_of_part, wanted_symbols};
use crate::kernels::compile::{
    Assembled, FrontEndOutput, compile_source, front_end_purpose, run_front_end,
};
use crate::kernels::shards::{Part, Plans, compile_planned};
use crate::kernels::ship::{Image, Shipment, ship};
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{Unit, Units};

/// The images of one fatbin, and its symbols if it is one of several.
pub(super) struct Unpacked {
    symbols: BTreeSet<String>,
    images: Vec<Image>,
    marks: Marks,
}

/// The source's fatbins, by its plan if that can be followed.
pub(super) async fn planned_images(
    product: &Product<'_>,
    log: &Log,
    (units, source): (&Units, usize),
    plans: &Plans,
    are_apart: bool,
) -> Result<Vec<Unpacked>> {
    let wanted = wanted_symbols(&product.spec, plans.values().flat_map(|plan| plan.kernels.keys()));
    let Some(parts) =
        compile_planned(product, log, (units, source), plans, wanted, are_apart).await?
    else {
        return Ok(vec![whole_images(product, log, units, source).await?.0]);
    };
    let unpacked = |Part { symbols, code }| {
        let images = product.targets.shipped.iter().map(|target| image(product, *target, &code));
        Unpacked { symbols, images: images.collect(), marks: marks_of_part(product) }
    };
    Ok(parts.into_iter().map(unpacked).collect())
}

fn image(product: &Product, target: Target, code: &BTreeMap<Arch, Assembled>) -> Image {
    let Assembled { ptx, cubin, .. } = &code[&target.arch()];
    let contents = if target.is_virtual() { ptx } else { cubin }.clone();
    Image { mode: product.recipes.source_mode(), target, contents }
}

/// The source's one fatbin, compiled as nvcc does, and its stub.
pub(super) async fn whole_images(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
) -> Result<(Unpacked, Blob)> {
    // Under LTO the machine code comes from the link, and only PTX from this compile.
    let is_optimised_at_link = |target: &&Target| product.spec.lto && !target.is_virtual();
    let (as_ir, as_code): (Vec<&Target>, Vec<_>) =
        product.targets.shipped.iter().partition(is_optimised_at_link);
    let front_end = async |unit: &Unit, purpose: &Purpose| {
        run_front_end(product, log, product.recipes.source_mode(), unit, purpose).await
    };
    let keep = async |_: Arch, assembled: Assembled| Ok(assembled);
    let archs = set_of(as_code.iter().map(|target| target.arch()));
    let to_ir = async |arch: Arch| {
        let unit = &units[&(source, arch)];
        let purpose = front_end_purpose(product, unit, source, vec![arch]);
        run_front_end(product, log, Mode::Ir, unit, &purpose).await
    };
    let (assembled, irs) = try_join(
        compile_source(product, log, units, source, &archs, front_end, keep),
        try_join_all(as_ir.iter().map(|target| to_ir(target.arch()))),
    )
    .await?;

    let (mut images, mut stubs) = (Vec::new(), BTreeMap::new());
    for (&target, FrontEndOutput { code, stub }) in as_ir.into_iter().zip(irs) {
        images.push(Image { mode: Mode::Ir, target, contents: code });
        stubs.insert(target.arch(), stub);
    }
    images.extend(as_code.into_iter().map(|target| image(product, *target, &assembled)));
    stubs.extend(assembled.into_iter().map(|(arch, code)| (arch, code.stub)));
    // As under nvcc, the host code uses the stub of the newest architecture.
    let stub = stubs.remove(&product.targets.any()).flatten();
    let stub = stub.ok_or_else(|| Error::bug("the front end wrote no stub"))?;
    Ok((Unpacked { symbols: BTreeSet::new(), images, marks: product.marks() }, stub))
}

/// What fatbinary writes for each part, after the part's symbols.
pub(super) async fn pack(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    parts: Vec<Unpacked>,
) -> Result<Vec<(BTreeSet<String>, Blob)>> {
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Pack, 0);
    let (label, are_several) = (&product.spec.sources[source].label, parts.len() > 1);
    let pack = async |(index, Unpacked { symbols, images, marks }): (usize, Unpacked)| {
        let name = &if are_several {
            format!("{label}.shipped.{index}")
        } else {
            format!("{label}.shipped")
        };
        let shipment =
            Shipment { mode: product.recipes.source_mode(), images: &images, name, marks };
        Ok((symbols, ship(product, log, shipment, &purpose).await?.1))
    };
    try_join_all(parts.into_iter().enumerate().map(pack)).await
}
