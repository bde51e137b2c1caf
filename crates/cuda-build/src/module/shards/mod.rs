//! Compiles some kernels of a module and not others: `only`, and incremental builds.
//!
//! The front end makes link-time IR of a whole file quickly, and nvlink then optimises the kernels
//! that it is asked for. `grouping` deals the kernels into shards, each of which becomes a fatbin.
//! A shard's run of nvlink is cached by the fingerprint of all that the shard reaches, in place of
//! the IR's bytes.

pub(crate) mod choosing;
mod grouping;
pub(super) mod layout;
mod shard_ptx;
mod steps;

use std::collections::BTreeSet;
use std::sync::Arc;

use cuda_fatbin::{Arch, Target};

use self::choosing::{wanted_interface, wants_nothing};
use self::grouping::Shard;
use self::layout::Layout;
use self::steps::{Request, canonical_step, ir_step, optimise_step};
use super::images::{Images, add_image};
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::cxx::outline::Outline;
use crate::cxx::program::Program;
use crate::exec::{Blob, Failure, Output, Step, Workspace, try_join_all};
use crate::kernels::compile::{attempt_assembly, front_end_purpose, launches_kernels, retarget};
use crate::kernels::sharing::front_end_groups;
use crate::kernels::ship::Image;
use crate::product::steps::pack_ir_step;
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::Units;

/// The module's IR for architectures that share a front end.
struct Ir {
    archs: Vec<Arch>,
    /// For each source.
    packed: Vec<Blob>,
    program: Arc<Program>,
}

/// One try at building a module this way.
struct Attempt<'a> {
    module: &'a Product<'a>,
    units: &'a Units,
    log: &'a Log,
}

/// `None` if the module is to be built in the default way.
pub(super) async fn sharded_images(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Option<(Images, Layout)>> {
    if !product.spec.selection.uses_lto() || product.targets.shipped.is_empty() {
        return Ok(None);
    }
    let result = Attempt { module: product, log, units }.run().await;
    // The default build also explains any fault in the sources.
    match result.as_ref().err().and_then(Error::fallback_reason) {
        Some(why) => {
            log.warn(format!(
                "{} is compiled whole and without LTO, since {why}",
                product.spec.title()
            ));
            Ok(None)
        }
        None => result.map(Some),
    }
}

impl Attempt<'_> {
    async fn run(&self) -> Result<(Images, Layout)> {
        let (module, selection) = (self.module, &self.module.spec.selection);
        if module.spec.device_debug || module.spec.relocatable {
            return Err(Error::fallback("it is relocatable or has `device_debug`".to_owned()));
        }
        let is_empty = wants_nothing(module, self.log, self.units).await?;
        let archs = module.targets.built_archs();
        let groups = match module.spec.linked {
            true => archs.iter().map(|arch| vec![*arch]).collect(),
            false => front_end_groups(module, self.log, self.units, 0, &archs).await?,
        };
        let irs = try_join_all(groups.into_iter().map(|archs| self.compile_to_ir(archs, is_empty)))
            .await?;

        let programs = Vec::from_iter(irs.iter().map(|ir| &*ir.program));
        let obstacle = programs.iter().find_map(|program| program.obstacle.as_ref());
        if let Some(why) = obstacle.filter(|_| selection.incremental) {
            self.log.warn(format!(
                "{} is compiled whole after every edit, since {why}",
                module.spec.title()
            ));
        }
        let is_split = selection.incremental && obstacle.is_none();
        let shards =
            if is_split { grouping::shards(&programs) } else { vec![Shard::whole(&programs)] };
        let wanted = self.wanted_kernels().await?;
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
        Ok((Images::joined(built), layout))
    }

    /// `None` stands for all.
    async fn wanted_kernels(&self) -> Result<Option<BTreeSet<String>>> {
        if !self.module.spec.selection.is_restricted() {
            return Ok(None);
        }
        let interface = wanted_interface(self.module, self.log, self.units).await?;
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
            let purpose = front_end_purpose(module, unit, source, archs.clone());
            let output =
                self.run_or_fall_back(ir_step(module, source, arch, &text)?, &purpose).await?;
            let packed = self
                .run_or_fall_back(
                    pack_ir_step(module, arch, &output.first()?)?,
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
        let program = module.run_on_worker(&purpose, read).await?.map_err(Error::fallback)?;
        if module.spec.linked {
            // Two sources can clash over a function that no shard's fingerprint covers.
            let nothing = Request { kernels: Vec::new(), variables: Vec::new(), fingerprint: None };
            self.run_or_fall_back(
                optimise_step(module, arch, &packed, &nothing)?,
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
            .run_or_fall_back(optimise_step(module, ir.archs[0], &ir.packed, &request)?, &purpose)
            .await?;
        let canonical = module
            .run(
                self.log,
                canonical_step(&optimised.first()?, &request),
                &purpose.at(Stage::Bookkeeping),
            )
            .await?;
        let canonical = canonical.first().map_err(|_| {
            Error::fallback("nvlink's PTX lacks a kernel or has an unknown shape".to_owned())
        })?;
        let launches_kernels = launches_kernels(module, self.log, &canonical, &purpose).await?;
        let assemble = async |arch: Arch| {
            let purpose = self.purpose(&[arch], Stage::Assemble, cost);
            // Before CUDA 13.5, LTO loses the `a` of sm_90a, so even the first needs this.
            let ptx = retarget(module, self.log, &canonical, arch, &purpose).await?;
            let cubin = self
                .or_fall_back(
                    &purpose,
                    attempt_assembly(module, self.log, Mode::Whole, &ptx, &purpose).await,
                )?
                .first()?;

            let mut images = Images { launches_kernels, ..Images::default() };
            for (target, contents) in [(Target::sm(arch), cubin), (Target::compute(arch), ptx)] {
                let image = Image { mode: Mode::Whole, target, contents };
                add_image(module, self.log, &mut images, image, Some(index), &purpose).await?;
            }
            Ok(images)
        };
        Ok(Images::joined(try_join_all(ir.archs.iter().map(|arch| assemble(*arch))).await?))
    }

    fn purpose(&self, archs: &[Arch], stage: Stage, weight: u64) -> Purpose {
        self.module.purpose((!self.module.spec.linked).then_some(0), archs.to_vec(), stage, weight)
    }

    async fn run_or_fall_back(&self, step: Step, purpose: &Purpose) -> Result<Output> {
        self.or_fall_back(purpose, self.module.attempt(step, purpose).await)
    }

    fn or_fall_back(&self, purpose: &Purpose, result: Result<Output, Failure>) -> Result<Output> {
        match result {
            Err(Failure::Refused(said)) => Err(Error::fallback(format!(
                "LTO fails on it: {}",
                said.lines().next().unwrap_or_default()
            ))),
            result => self.module.conclude(self.log, purpose, result),
        }
    }
}
