//! Compiles one source for many architectures.

use std::collections::{BTreeMap, BTreeSet};

use cuda_fatbin::{Arch, Target};

use super::preprocess::{Unit, Units};
use super::ptx::{self, KernelList};
use super::{Compilation, Mode, Purpose, Stage, simulated};
use crate::base::error::{Result, bail};
use crate::base::sorted::map_of;
use crate::exec::{Blob, Failure, Output, Step, try_join_all};

/// What the front end made of one source for one architecture.
#[derive(Clone)]
pub(crate) struct FrontEndOutput {
    /// PTX, or in [`Mode::Ir`] link-time IR.
    pub code: Blob,
    /// The C that registers and launches the kernels, for a library.
    pub stub: Option<Blob>,
}

/// One source, compiled for one architecture.
pub(crate) struct Assembled {
    pub front_end: FrontEndOutput,
    pub cubin: Blob,
    pub purpose: Purpose,
}

/// The finished parts of a module.
#[derive(Default)]
pub(super) struct Images {
    /// A fatbin for each target.
    pub packed: BTreeMap<Target, Blob>,
    /// For each built architecture, the kernels' symbols with their parameters' sizes.
    pub kernels: BTreeMap<Arch, BTreeSet<(String, Vec<u64>)>>,
    pub launches_kernels: bool,
}

impl Images {
    pub fn add_kernels(&mut self, arch: Arch, list: KernelList) {
        self.kernels.entry(arch).or_default().extend(list.kernels);
        self.launches_kernels |= list.launches_kernels;
    }

    /// All targets in one fatbin.
    pub fn fatbin(&self) -> Result<Vec<u8>> {
        let parts = self.packed.values().map(Blob::read).collect::<Result<Vec<_>>>()?;
        match cuda_fatbin::join(&Vec::from_iter(parts.iter().map(Vec::as_slice))) {
            Ok(fatbin) => Ok(fatbin),
            Err(error) => {
                bail!(Toolkit: "fatbinary wrote a file that cuda-build cannot read ({error}); update cuda-build")
            }
        }
    }

    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.packed.extend(part.packed);
            part.kernels
                .into_iter()
                .for_each(|(arch, kernels)| all.kernels.entry(arch).or_default().extend(kernels));
            all.launches_kernels |= part.launches_kernels;
        }
        all
    }
}

impl Compilation<'_> {
    /// The images of a module of one source that is not linked.
    pub(super) async fn unlinked_images(&self, units: &Units) -> Result<Images> {
        let mode = self.recipes.source_mode();
        let front_end =
            async |unit: &Unit, purpose: &Purpose| self.front_end(mode, unit, purpose).await;
        let finish = async |arch: Arch, Assembled { front_end, cubin, purpose }: Assembled| {
            let mut images = Images::default();
            images.add_kernels(arch, self.list_kernels(&front_end.code, &purpose).await?);
            self.ship(&mut images, mode, Target::sm(arch), &cubin, &purpose).await?;
            self.ship(&mut images, mode, Target::compute(arch), &front_end.code, &purpose).await?;
            Ok(images)
        };
        let archs = self.targets.built_archs();
        Ok(Images::joined(
            self.compile_source(units, 0, &archs, front_end, finish).await?.into_values(),
        ))
    }

    /// Runs `front_end` and ptxas on one source for each architecture, and `finish` on each result.
    /// Even PTX that ships alone is assembled, or its errors would wait for the program's user.
    pub async fn compile_source<T>(
        &self,
        units: &Units,
        source: usize,
        archs: &BTreeSet<Arch>,
        front_end: impl AsyncFn(&Unit, &Purpose) -> Result<FrontEndOutput>,
        finish: impl AsyncFn(Arch, Assembled) -> Result<T>,
    ) -> Result<BTreeMap<Arch, T>> {
        let mode = self.recipes.source_mode();
        let compile_group = async |group: Vec<Arch>| {
            let unit = &units[&(source, group[0])];
            let shared =
                front_end(unit, &self.front_end_purpose(unit, source, group.clone())).await?;
            let compile = async |arch: Arch| {
                let purpose = self.purpose(Some(source), vec![arch], Stage::Assemble, unit.weight);
                let mut front_end = shared.clone();
                if arch != group[0] {
                    front_end.code = self.retarget(&shared.code, arch, &purpose).await?;
                }
                let assembled = self.attempt_assembly(mode, &front_end.code, &purpose).await;
                let cubin = self.conclude(&purpose, assembled)?.first()?;
                Ok((arch, finish(arch, Assembled { front_end, cubin, purpose }).await?))
            };
            try_join_all(group.iter().map(|arch| compile(*arch))).await
        };
        let groups = self.front_end_groups(units, source, archs).await?;
        let compiled = try_join_all(groups.into_iter().map(compile_group)).await?;
        Ok(map_of(compiled.into_iter().flatten()))
    }

    pub fn front_end_purpose(&self, unit: &Unit, source: usize, archs: Vec<Arch>) -> Purpose {
        let lines = unit.exact.is_none().then(|| unit.lines.clone());
        Purpose { lines, ..self.purpose(Some(source), archs, Stage::FrontEnd, unit.weight) }
    }

    /// A module's front end, for the purpose's source and first architecture.
    pub(super) async fn front_end(
        &self,
        mode: Mode,
        unit: &Unit,
        purpose: &Purpose,
    ) -> Result<FrontEndOutput> {
        let command = self.front_end_command(mode, purpose.archs[0])?;
        let step = self.front_end_step(command, unit.source, unit.shipped())?;
        let code = self.run(step, purpose).await?.first()?;
        Ok(FrontEndOutput {
            code: self.with_portable_paths(mode, unit, code, purpose).await?,
            stub: None,
        })
    }

    /// Takes the step's folder out of PTX that has line information.
    pub async fn with_portable_paths(
        &self,
        mode: Mode,
        unit: &Unit,
        code: Blob,
        purpose: &Purpose,
    ) -> Result<Blob> {
        if mode == Mode::Ir || unit.exact.is_none() {
            return Ok(code);
        }
        self.run(ptx::without_step_dir_step(&code), &purpose.at(Stage::Bookkeeping)).await?.first()
    }

    pub(super) async fn retarget(&self, ptx: &Blob, arch: Arch, purpose: &Purpose) -> Result<Blob> {
        self.run(ptx::retarget_step(ptx, arch), &purpose.at(Stage::Bookkeeping)).await?.first()
    }

    pub(super) async fn list_kernels(&self, ptx: &Blob, purpose: &Purpose) -> Result<KernelList> {
        self.run(ptx::list_kernels_step(ptx), &purpose.at(Stage::Bookkeeping))
            .await?
            .first()?
            .parse()
    }

    /// Runs ptxas for the purpose's first architecture.
    pub(super) async fn attempt_assembly(
        &self,
        mode: Mode,
        ptx: &Blob,
        purpose: &Purpose,
    ) -> Result<Output, Failure> {
        let step: Step = self.assemble_step(mode, purpose.archs[0], ptx)?;
        let output = self.attempt(step, purpose).await?;
        // ptxas goes on without an undefined variable, and the kernel would fault.
        if output.log.contains("Unresolved extern variable") {
            return Err(Failure::Refused(output.log));
        }
        let cubin =
            self.with_ptx_if_simulated(output.first()?, std::slice::from_ref(ptx), purpose).await?;
        Ok(Output { files: vec![cubin], ..output })
    }

    /// Appends the PTX of `sources`, if the simulator runs the purpose's first architecture.
    pub async fn with_ptx_if_simulated(
        &self,
        cubin: Blob,
        sources: &[Blob],
        purpose: &Purpose,
    ) -> Result<Blob> {
        if self.targets.simulated != Some(purpose.archs[0]) {
            return Ok(cubin);
        }
        let step = simulated::attach_ptx_step(&cubin, sources);
        self.run(step, &purpose.at(Stage::Bookkeeping)).await?.first()
    }

    /// Packs `image` into `images`, if the module ships that target.
    pub(super) async fn ship(
        &self,
        images: &mut Images,
        mode: Mode,
        target: Target,
        image: &Blob,
        purpose: &Purpose,
    ) -> Result<()> {
        if self.targets.shipped.contains(&target) {
            self.keep_image(target, image)?;
            if !target.is_virtual() {
                self.measure(target.arch(), image)?;
            }
            let packed =
                self.run(self.pack_step(mode, target, image)?, &purpose.at(Stage::Pack)).await?;
            images.packed.insert(target, packed.first()?);
        }
        Ok(())
    }
}
