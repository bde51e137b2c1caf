//! Links the sources of a module.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Target};

use super::code::{Assembled, Images};
use super::preprocess::{Unit, Units};
use super::{Compilation, Mode, Purpose, Stage, ptx, report};
use crate::base::error::Result;
use crate::base::sorted::set_of;
use crate::exec::{Blob, Failure, join, try_join_all};

impl Compilation<'_> {
    pub(super) async fn linked_images(&self, units: &Units) -> Result<Images> {
        let shipped = |is_virtual: bool| -> BTreeSet<Arch> {
            let targets =
                self.targets.shipped.iter().filter(|target| target.is_virtual() == is_virtual);
            set_of(targets.map(|target| target.arch()))
        };
        let (real, lto) = (shipped(false), self.spec.lto);
        let merged_archs = if lto { self.targets.built_archs() } else { shipped(true) };
        let irs = try_join_all(merged_archs.iter().map(|arch| self.packed_irs(units, *arch)));
        let cubins = async {
            if lto { Ok(Images::default()) } else { self.linked_cubins(units, &real).await }
        };
        // A plain link goes first, since its errors name files better than those of LTO do.
        let (cubins, irs) = join(cubins, irs).await;
        let (cubins, irs) = (cubins?, irs?);
        let merges =
            merged_archs.iter().zip(&irs).map(|(arch, irs)| self.merged_images(units, *arch, irs));
        let images = Images::joined(try_join_all(merges).await?.into_iter().chain([cubins]));
        if real.iter().all(|arch| images.packed.contains_key(&Target::sm(*arch))) {
            return Ok(images);
        }
        // The device runtime exists only as machine code, so LTO cannot take it in.
        Ok(Images::joined([images, self.linked_cubins(units, &real).await?]))
    }

    fn link_purpose(&self, units: &Units, arch: Arch) -> Purpose {
        let of_arch = units.iter().filter(|((_, each), _)| *each == arch);
        self.purpose(None, vec![arch], Stage::Link, of_arch.map(|(_, unit)| unit.weight).sum())
    }

    /// Compiles each source to relocatable machine code, and links those for each architecture.
    async fn linked_cubins(&self, units: &Units, archs: &BTreeSet<Arch>) -> Result<Images> {
        let front_end = async |unit: &Unit, purpose: &Purpose| {
            self.front_end(Mode::Relocatable, unit, purpose).await
        };
        let finish = async |_: Arch, Assembled { front_end, cubin, purpose }: Assembled| {
            Ok((cubin, self.list_kernels(&front_end.code, &purpose).await?))
        };
        let sources = 0..self.spec.sources.len();
        let sources =
            sources.map(|source| self.compile_source(units, source, archs, &front_end, &finish));
        let sources = try_join_all(sources).await?;
        let link = async |arch: Arch| {
            let mut images = Images::default();
            sources.iter().for_each(|source| images.add_kernels(arch, source[&arch].1.clone()));
            let cubins = Vec::from_iter(sources.iter().map(|source| source[&arch].0.clone()));
            let step = self.link_step(self.link_command(arch)?, arch, &cubins, "cubin")?;
            let purpose = self.link_purpose(units, arch);
            let linked = self.run(step, &purpose).await?.first()?;
            let linked = self.with_ptx_if_simulated(linked, &cubins, &purpose).await?;
            self.ship(&mut images, Mode::Whole, Target::sm(arch), &linked, &purpose).await?;
            Ok(images)
        };
        Ok(Images::joined(try_join_all(archs.iter().map(|arch| link(*arch))).await?))
    }

    /// Each source as link-time IR.
    async fn packed_irs(&self, units: &Units, arch: Arch) -> Result<Vec<Blob>> {
        let compile = async |source: usize| {
            let unit = &units[&(source, arch)];
            let purpose = self.front_end_purpose(unit, source, vec![arch]);
            let ir = self.front_end(Mode::Ir, unit, &purpose).await?.code;
            self.run(self.pack_ir_step(arch, &ir)?, &purpose.at(Stage::Pack)).await?.first()
        };
        try_join_all((0..self.spec.sources.len()).map(compile)).await
    }

    /// One PTX for all sources, and under LTO its cubin. With dynamic parallelism there is neither.
    async fn merged_images(&self, units: &Units, arch: Arch, irs: &[Blob]) -> Result<Images> {
        let purpose = self.link_purpose(units, arch);
        let merged = self
            .run(self.merge_step(self.link_command(arch)?, arch, irs, "fatbin")?, &purpose)
            .await?
            .first()?;
        let merged = self
            .run(ptx::without_step_dir_step(&merged), &purpose.at(Stage::Bookkeeping))
            .await?
            .first()?;
        // Before CUDA 13.5, LTO loses the `a` of sm_90a.
        let ptx = self.retarget(&merged, arch, &purpose).await?;
        let mut images = Images::default();
        if self.spec.lto || !self.targets.shipped.contains(&Target::sm(arch)) {
            images.add_kernels(arch, self.list_kernels(&ptx, &purpose).await?);
        }
        // nvlink emits PTX with undefined symbols and no complaint, and ptxas finds them.
        let purpose = purpose.at(Stage::Assemble);
        let cubin = match self.attempt_assembly(Mode::Whole, &ptx, &purpose).await {
            Err(Failure::Refused(log)) if report::needs_device_runtime(&log) => return Ok(images),
            // This cubin is only a check, so ptxas's report would describe code that is not shipped.
            Ok(output) if !self.spec.lto && self.targets.shipped.contains(&Target::sm(arch)) => {
                self.session.engine.conclude(&purpose, Ok(output))?.first()?
            }
            result => self.conclude(&purpose, result)?.first()?,
        };
        self.ship(&mut images, Mode::Whole, Target::compute(arch), &ptx, &purpose).await?;
        if self.spec.lto {
            self.ship(&mut images, Mode::Whole, Target::sm(arch), &cubin, &purpose).await?;
        }
        Ok(images)
    }
}
