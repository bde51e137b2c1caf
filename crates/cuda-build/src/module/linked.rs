//! Links the sources of a module.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Target};

use super::images::{Images, add_image};
use crate::base::error::Result;
use crate::base::sorted::set_of;
use crate::exec::{Blob, Failure, join, try_join_all};
use crate::kernels::compile::{
    Assembled, attempt_assembly, compile_source, front_end_purpose, launches_kernels, retarget,
    run_front_end, with_ptx_if_simulated,
};
use crate::kernels::ptx;
use crate::kernels::ship::Image;
use crate::product::steps::{link_command, link_step, merge_step, pack_ir_step};
use crate::product::{Log, Mode, Product, Purpose, Stage, report};
use crate::sources::preprocess::{Unit, Units};

pub(super) async fn linked_images(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Images> {
    let shipped = |is_virtual: bool| -> BTreeSet<Arch> {
        let targets =
            product.targets.shipped.iter().filter(|target| target.is_virtual() == is_virtual);
        set_of(targets.map(|target| target.arch()))
    };
    let (real, lto) = (shipped(false), product.spec.lto);
    let merged_archs = if lto { product.targets.built_archs() } else { shipped(true) };
    let irs = try_join_all(merged_archs.iter().map(|arch| packed_irs(product, log, units, *arch)));
    let cubins = async {
        if lto { Ok(Images::default()) } else { linked_cubins(product, log, units, &real).await }
    };
    // A plain link goes first, since its errors name files better than those of LTO do.
    let (cubins, irs) = join(cubins, irs).await;
    let (cubins, irs) = (cubins?, irs?);
    let merges = merged_archs
        .iter()
        .zip(&irs)
        .map(|(arch, irs)| merged_images(product, log, units, *arch, irs));
    let images = Images::joined(try_join_all(merges).await?.into_iter().chain([cubins]));
    if real.iter().all(|arch| images.packed.contains_key(&Target::sm(*arch))) {
        return Ok(images);
    }
    // The device runtime exists only as machine code, so LTO cannot take it in.
    Ok(Images::joined([images, linked_cubins(product, log, units, &real).await?]))
}

fn link_purpose(product: &Product, units: &Units, arch: Arch) -> Purpose {
    let of_arch = units.iter().filter(|((_, each), _)| *each == arch);
    product.purpose(None, vec![arch], Stage::Link, of_arch.map(|(_, unit)| unit.weight).sum())
}

/// Compiles each source to relocatable machine code, and links those for each architecture.
async fn linked_cubins(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    archs: &BTreeSet<Arch>,
) -> Result<Images> {
    let front_end = async |unit: &Unit, purpose: &Purpose| {
        run_front_end(product, log, Mode::Relocatable, unit, purpose).await
    };
    let finish = async |_: Arch, Assembled { ptx, cubin, purpose, .. }: Assembled| {
        Ok((cubin, launches_kernels(product, log, &ptx, &purpose).await?))
    };
    let sources = 0..product.spec.sources.len();
    let sources = sources
        .map(|source| compile_source(product, log, units, source, archs, &front_end, &finish));
    let sources = try_join_all(sources).await?;
    let link = async |arch: Arch| {
        let launches_kernels = sources.iter().any(|source| source[&arch].1);
        let mut images = Images { launches_kernels, ..Images::default() };
        let cubins = Vec::from_iter(sources.iter().map(|source| source[&arch].0.clone()));
        let step = link_step(product, link_command(product, arch)?, arch, &cubins, "cubin")?;
        let purpose = link_purpose(product, units, arch);
        let linked = product.run(log, step, &purpose).await?.first()?;
        let linked = with_ptx_if_simulated(product, log, linked, &cubins, &purpose).await?;
        let image = Image { mode: Mode::Whole, target: Target::sm(arch), contents: linked };
        add_image(product, log, &mut images, image, (None, product.marks()), &purpose).await?;
        Ok(images)
    };
    Ok(Images::joined(try_join_all(archs.iter().map(|arch| link(*arch))).await?))
}

/// Each source as link-time IR.
async fn packed_irs(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    arch: Arch,
) -> Result<Vec<Blob>> {
    let compile = async |source: usize| {
        let unit = &units[&(source, arch)];
        let purpose = front_end_purpose(product, unit, source, vec![arch]);
        let ir = run_front_end(product, log, Mode::Ir, unit, &purpose).await?.code;
        product.run(log, pack_ir_step(product, arch, &ir)?, &purpose.at(Stage::Pack)).await?.first()
    };
    try_join_all((0..product.spec.sources.len()).map(compile)).await
}

/// One PTX for all sources, and under LTO its cubin. With dynamic parallelism there is neither.
async fn merged_images(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    arch: Arch,
    irs: &[Blob],
) -> Result<Images> {
    let purpose = link_purpose(product, units, arch);
    let merged = product
        .run(log, merge_step(product, link_command(product, arch)?, arch, irs, "fatbin")?, &purpose)
        .await?
        .first()?;
    let merged = product
        .run(log, ptx::without_step_dir_step(&merged), &purpose.at(Stage::Bookkeeping))
        .await?
        .first()?;
    // Before CUDA 13.5, LTO loses the `a` of sm_90a.
    let ptx = retarget(product, log, &merged, arch, &purpose).await?;
    let mut images = Images::default();
    if product.spec.lto || !product.targets.shipped.contains(&Target::sm(arch)) {
        images.launches_kernels = launches_kernels(product, log, &ptx, &purpose).await?;
    }
    // nvlink emits PTX with undefined symbols and no complaint, and ptxas finds them.
    let purpose = purpose.at(Stage::Assemble);
    let cubin = match attempt_assembly(product, log, Mode::Whole, &ptx, &purpose).await {
        Err(Failure::Refused(said)) if report::needs_device_runtime(&said) => return Ok(images),
        // This cubin is only a check, so ptxas's report would describe code that is not shipped.
        Ok(output) if !product.spec.lto && product.targets.shipped.contains(&Target::sm(arch)) => {
            product.session.engine.conclude(&purpose, Ok(output))?.first()?
        }
        result => product.conclude(log, &purpose, result)?.first()?,
    };
    let image = Image { mode: Mode::Whole, target: Target::compute(arch), contents: ptx };
    add_image(product, log, &mut images, image, (None, product.marks()), &purpose).await?;
    if product.spec.lto {
        let image = Image { mode: Mode::Whole, target: Target::sm(arch), contents: cubin };
        add_image(product, log, &mut images, image, (None, product.marks()), &purpose).await?;
    }
    Ok(images)
}
