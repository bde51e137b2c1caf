//! Compiles a module through link-time IR, shard by shard.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use cuda_fatbin::{Arch, Target};

use super::grouping::{self, Shard};
use super::layout::Layout;
use super::lowered::Kind;
use super::outline::Outline;
use super::program::Program;
use super::steps::{Request, canonical_step};
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::device::code::Images;
use crate::device::preprocess::Units;
use crate::device::{Compilation, Mode, Purpose, Stage};
use crate::exec::{Blob, Failure, Output, Step, Workspace, try_join_all};

/// The module's IR for architectures that share a front end.
struct Ir {
    archs: Vec<Arch>,
    /// For each source.
    packed: Vec<Blob>,
    program: Arc<Program>,
}

/// One try at building a module this way.
struct Attempt<'a> {
    module: &'a Compilation<'a>,
    units: &'a Units,
    /// Why the default build must take over. That one also explains any fault in the sources.
    refusals: RefCell<BTreeSet<String>>,
}

impl Compilation<'_> {
    /// `None` if the module is to be built in the default way.
    pub(in crate::device) async fn sharded_images(
        &self,
        units: &Units,
    ) -> Result<Option<(Images, Layout)>> {
        if !self.spec.selection.uses_lto() || self.targets.shipped.is_empty() {
            return Ok(None);
        }
        let attempt = Attempt { module: self, units, refusals: RefCell::default() };
        match (attempt.run().await, attempt.refusals.take().first()) {
            (Err(error), Some(why)) if error.is_consequence() => {
                self.warn(format!(
                    "{} is compiled whole and without LTO, since {why}",
                    self.spec.title()
                ));
                Ok(None)
            }
            (result, _) => result.map(Some),
        }
    }
}

impl Attempt<'_> {
    async fn run(&self) -> Result<(Images, Layout)> {
        let (module, selection) = (self.module, &self.module.spec.selection);
        if module.spec.device_debug || module.spec.relocatable {
            return Err(self.refuse("it is relocatable or has `device_debug`".to_owned()));
        }
        let is_empty = module.wants_nothing(self.units).await?;
        let archs = module.targets.built_archs();
        let groups = match module.spec.linked {
            true => archs.iter().map(|arch| vec![*arch]).collect(),
            false => module.front_end_groups(self.units, 0, &archs).await?,
        };
        let irs = try_join_all(groups.into_iter().map(|archs| self.compile_to_ir(archs, is_empty)))
            .await?;

        let programs = Vec::from_iter(irs.iter().map(|ir| &*ir.program));
        let obstacle = programs.iter().find_map(|program| program.obstacle.as_ref());
        if let Some(why) = obstacle.filter(|_| selection.incremental) {
            module.warn(format!(
                "{} is compiled whole after every edit, since {why}",
                module.spec.title()
            ));
        }
        let is_split = selection.incremental && obstacle.is_none();
        let shards =
            if is_split { grouping::shards(&programs) } else { vec![Shard::whole(&programs)] };
        let wanted = self.wanted_kernels(&irs).await?;
        let is_wanted =
            |kernel: &String| wanted.as_ref().is_none_or(|wanted| wanted.contains(kernel));
        let mut needed =
            Vec::from_iter(shards.iter().filter(|shard| {
                !shard.variables.is_empty() || shard.kernels.iter().any(is_wanted)
            }));
        // Even an empty module has an image, which tells its targets and its marks.
        needed.extend(shards.first().filter(|_| needed.is_empty()));

        let build = async |index: usize, shard: &Shard| {
            let for_each_ir = irs.iter().map(|ir| {
                let kernels = shard
                    .kernels
                    .iter()
                    .filter(|kernel| is_wanted(kernel) && ir.program.has(kernel));
                let request = Request {
                    kernels: kernels.map(String::as_str).collect(),
                    variables: shard.variables.iter().map(String::as_str).collect(),
                    fingerprint: is_split.then(|| ir.program.fingerprint(shard.symbols())),
                };
                self.build_shard(ir, request, index, shard.cost)
            });
            Ok(Images::joined(try_join_all(for_each_ir).await?))
        };
        let built =
            try_join_all(needed.iter().enumerate().map(|(index, shard)| build(index, shard)))
                .await?;
        let layout = Layout::of(needed.into_iter().zip(&built))?;
        Ok((
            Images::joined(built.into_iter().chain([listed(&irs, |kernel| !is_wanted(kernel))])),
            layout,
        ))
    }

    /// `None` stands for all.
    async fn wanted_kernels(&self, irs: &[Ir]) -> Result<Option<BTreeSet<String>>> {
        if !self.module.spec.selection.is_restricted() {
            return Ok(None);
        }
        let interface = self.module.wanted_interface(self.units, &listed(irs, |_| true)).await?;
        Ok(Some(set_of(interface.kernels.into_iter().map(|kernel| kernel.symbol))))
    }

    async fn compile_to_ir(&self, archs: Vec<Arch>, is_empty: bool) -> Result<Ir> {
        let (module, arch) = (self.module, archs[0]);
        let compile = async |source: usize| {
            let unit = &self.units[&(source, arch)];
            let text = if is_empty {
                module.session.workspace().scratch.store(b"\n")?
            } else {
                unit.shipped().clone()
            };
            let purpose = module.front_end_purpose(unit, source, archs.clone());
            let output = self.run_or_refuse(module.ir_step(source, arch, &text)?, &purpose).await?;
            let packed = self
                .run_or_refuse(
                    module.pack_ir_step(arch, &output.first()?)?,
                    &purpose.at(Stage::Pack),
                )
                .await?;
            Ok((packed.first()?, (unit.clone(), text, output.files[1].clone())))
        };
        let sources = try_join_all((0..module.spec.sources.len()).map(compile)).await?;
        let (packed, texts): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        let read = move |_: &Workspace| {
            let mut sources = Vec::new();
            for (unit, text, lowered) in texts {
                sources.push((
                    lowered.read()?,
                    Outline::of(&text.read()?, &unit.own_files, unit.exact.is_some()),
                ));
            }
            Ok(Program::read(&sources).map(Arc::new))
        };
        let purpose = self.purpose(&archs, Stage::Bookkeeping, 0);
        let program = module.keep_books(&purpose, read).await?.map_err(|why| self.refuse(why))?;
        if module.spec.linked {
            // Two sources can clash over a function that no shard's fingerprint covers.
            let nothing = Request { kernels: Vec::new(), variables: Vec::new(), fingerprint: None };
            self.run_or_refuse(
                module.optimise_step(arch, &packed, &nothing)?,
                &purpose.at(Stage::Link),
            )
            .await?;
        }
        Ok(Ir { archs, packed, program })
    }

    async fn build_shard(
        &self,
        ir: &Ir,
        request: Request<'_>,
        index: usize,
        cost: u64,
    ) -> Result<Images> {
        let (module, purpose) = (self.module, self.purpose(&ir.archs, Stage::Link, cost));
        let optimised = self
            .run_or_refuse(module.optimise_step(ir.archs[0], &ir.packed, &request)?, &purpose)
            .await?;
        let canonical = module
            .run(canonical_step(&optimised.first()?, &request), &purpose.at(Stage::Bookkeeping))
            .await?;
        let canonical = canonical.first().map_err(|_| {
            self.refuse("nvlink's PTX lacks a kernel or has an unknown shape".to_owned())
        })?;
        let kernels = module.list_kernels(&canonical, &purpose).await?;
        let assemble = async |arch: Arch| {
            let purpose = self.purpose(&[arch], Stage::Assemble, cost);
            // Before CUDA 13.5, LTO loses the `a` of sm_90a, so even the first needs this.
            let ptx = module.retarget(&canonical, arch, &purpose).await?;
            let cubin = self
                .or_refuse(&purpose, module.attempt_assembly(Mode::Whole, &ptx, &purpose).await)?
                .first()?;
            if module.targets.shipped.contains(&Target::sm(arch)) {
                module.measure(arch, &cubin)?;
            }
            let mut images = Images::default();
            images.add_kernels(arch, kernels.clone());
            for (target, image, extension) in
                [(Target::sm(arch), &cubin, "cubin"), (Target::compute(arch), &ptx, "ptx")]
            {
                if module.targets.shipped.contains(&target) {
                    module.keep_file(
                        &format!("{}.{index}.{target}.{extension}", module.spec.file_stem()),
                        image,
                    )?;
                    let step = module.marked_pack_step(
                        Mode::Whole,
                        target,
                        image,
                        module.shard_marks(),
                    )?;
                    images
                        .packed
                        .insert(target, module.run(step, &purpose.at(Stage::Pack)).await?.first()?);
                }
            }
            Ok(images)
        };
        Ok(Images::joined(try_join_all(ir.archs.iter().map(|arch| assemble(*arch))).await?))
    }

    fn purpose(&self, archs: &[Arch], stage: Stage, weight: u64) -> Purpose {
        self.module.purpose((!self.module.spec.linked).then_some(0), archs.to_vec(), stage, weight)
    }

    async fn run_or_refuse(&self, step: Step, purpose: &Purpose) -> Result<Output> {
        self.or_refuse(purpose, self.module.attempt(step, purpose).await)
    }

    fn or_refuse(&self, purpose: &Purpose, result: Result<Output, Failure>) -> Result<Output> {
        match result {
            Err(Failure::Refused(log)) => {
                Err(self
                    .refuse(format!("LTO fails on it: {}", log.lines().next().unwrap_or_default())))
            }
            result => self.module.conclude(purpose, result),
        }
    }

    /// The error only unwinds this attempt.
    fn refuse(&self, why: String) -> Error {
        self.refusals.borrow_mut().insert(why);
        Error::stopped()
    }
}

/// Says which architectures have each kernel, for kernels whose code is not at hand.
fn listed(irs: &[Ir], is_listed: impl Fn(&String) -> bool) -> Images {
    let mut images = Images::default();
    for ir in irs {
        let kernels = ir.program.symbols(Kind::Kernel).filter(|kernel| is_listed(kernel));
        let kernels = set_of(kernels.map(|kernel| (kernel.clone(), Vec::new())));
        images.kernels.extend(ir.archs.iter().map(|arch| (*arch, kernels.clone())));
    }
    images
}
