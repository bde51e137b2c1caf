//! The plan: a graph of steps, made from settings, the toolkit's answers and the hashes of the
//! preprocessed texts. Nothing here compiles or touches a user's file.

mod step;
mod tools;

use std::collections::{BTreeMap, BTreeSet};

use cuda_fatbin::{Arch, Target};

pub(crate) use self::step::{About, Action, Input, Stage, Step, StepId, Tolerates};
pub(crate) use self::tools::part_name;
use crate::base::error::Result;
use crate::job::Job;
use crate::preprocess::Unit;
use crate::toolkit::{Command, Mode, front_ends};

/// A module's preprocessed sources, by source and architecture.
pub(crate) type Units = BTreeMap<(usize, Arch), Unit>;

/// The steps whose results make up a module.
#[derive(Default)]
pub(crate) struct Outputs {
    /// Each target's cubin or PTX, and the same in a fatbin.
    pub images: BTreeMap<Target, (StepId, StepId)>,
    pub kernel_lists: Vec<(Arch, StepId)>,
    pub descriptions: Vec<((usize, Arch), StepId)>,
    pub listings: Vec<((usize, Arch), StepId)>,
}

pub(crate) struct Planner<'a> {
    pub steps: &'a mut Vec<Step>,
    pub job: &'a Job<'a>,
    pub units: &'a Units,
    pub module: usize,
    pub outputs: &'a mut Outputs,
}

impl Planner<'_> {
    fn sources(&self) -> std::ops::Range<usize> {
        0..self.job.spec.sources.len()
    }

    fn about(&self, source: Option<usize>, arch: Arch, stage: Stage) -> About {
        let counted = self.sources().filter(|each| source.is_none_or(|only| only == *each));
        let weight: u64 = counted.map(|each| self.units[&(each, arch)].weight).sum();
        let tolerates = Tolerates::Nothing;
        About { module: self.module, source, archs: vec![arch], stage, weight, tolerates }
    }

    fn ships(&self, target: Target) -> bool {
        self.job.targets.shipped.contains(&target)
    }

    fn ship(&mut self, target: Target, image: StepId, after: StepId) -> Result<()> {
        if self.ships(target) {
            let packed: StepId = self.pack(target, image, after)?;
            self.outputs.images.insert(target, (image, packed));
        }
        Ok(())
    }

    /// The shipped code.
    pub fn code(&mut self, lto: bool) -> Result<()> {
        let built: BTreeSet<Arch> = self.job.targets.built_archs();
        let linked: bool = self.job.spec.linked;
        let mut first_link: Option<StepId> = None;
        if !linked {
            for (arch, ptx) in self.front_ends(0, &built, Mode::Whole)? {
                // Even PTX that ships alone is assembled, or its errors would wait for the user.
                let about: About = self.about(Some(0), arch, Stage::Assemble);
                let cubin: StepId = self.assemble(Mode::Whole, ptx, about)?;
                self.ship(Target::sm(arch), cubin, cubin)?;
                self.ship(Target::compute(arch), ptx, cubin)?;
            }
        } else if !lto {
            first_link = self.linked_cubins()?;
        }
        for arch in built.iter().copied().filter(|_| linked) {
            if lto || self.ships(Target::compute(arch)) {
                self.merged(arch, lto, first_link)?;
            }
        }
        let mode = Mode::Listing;
        for (&(source, arch), unit) in
            self.units.iter().filter(|((_, arch), _)| built.contains(arch))
        {
            if let Some(text) = &unit.quotable {
                let step =
                    self.front_end(mode, text, self.about(Some(source), arch, Stage::Listing))?;
                self.outputs.listings.push(((source, arch), step));
            }
        }
        Ok(())
    }

    /// One source's PTX for each architecture.
    fn front_ends(
        &mut self,
        source: usize,
        archs: &BTreeSet<Arch>,
        mode: Mode,
    ) -> Result<BTreeMap<Arch, StepId>> {
        let mut ptx: BTreeMap<Arch, StepId> = BTreeMap::new();
        let mut compiled: Vec<(Arch, StepId, StepId)> = Vec::new();
        for &arch in archs {
            let mut shareable = compiled.iter().copied();
            let (step, kernels) =
                match shareable.find(|(other, ..)| self.same_ptx(source, *other, arch)) {
                    Some((_, step, kernels)) => {
                        self.steps[step].about.archs.push(arch);
                        (self.internal(Action::Retarget(arch), step), kernels)
                    }
                    None => {
                        let about: About = self.about(Some(source), arch, Stage::FrontEnd);
                        let step =
                            self.front_end(mode, self.units[&(source, arch)].shipped(), about)?;
                        let kernels: StepId = self.internal(Action::ListKernels, step);
                        compiled.push((arch, step, kernels));
                        (step, kernels)
                    }
                };
            self.outputs.kernel_lists.push((arch, kernels));
            ptx.insert(arch, step);
        }
        Ok(ptx)
    }

    fn same_ptx(&self, source: usize, a: Arch, b: Arch) -> bool {
        let flags = |arch: Arch| {
            let mut command: Command = self.job.recipes.sources(arch).ok()?.command("cicc").ok()?;
            command.remove_value("-arch");
            Some(command.args)
        };
        let (first, second) = (&self.units[&(source, a)], &self.units[&(source, b)]);
        front_ends::are_alike(&self.job.recipes.toolkit.version, [a, b])
            && first.shipped().digest == second.shipped().digest
            && !first.asks_the_compiler
            && flags(a) == flags(b)
    }

    /// Returns the first link, whose errors name files better than those of LTO do.
    fn linked_cubins(&mut self) -> Result<Option<StepId>> {
        let real = self.job.targets.shipped.iter().filter(|target| !target.is_virtual());
        let archs: BTreeSet<Arch> = real.map(|target| target.arch()).collect();
        let mut objects: BTreeMap<Arch, Vec<StepId>> = BTreeMap::new();
        for source in self.sources() {
            for (arch, ptx) in self.front_ends(source, &archs, Mode::Relocatable)? {
                let about: About = self.about(Some(source), arch, Stage::Assemble);
                objects.entry(arch).or_default().push(self.assemble(
                    Mode::Relocatable,
                    ptx,
                    about,
                )?);
            }
        }
        let mut first: Option<StepId> = None;
        for (arch, cubins) in objects {
            let linked: StepId = self.link(&cubins, self.about(None, arch, Stage::Link))?;
            self.ship(Target::sm(arch), linked, linked)?;
            first.get_or_insert(linked);
        }
        Ok(first)
    }

    /// One PTX for a linked module, and under LTO its cubin.
    fn merged(&mut self, arch: Arch, lto: bool, after: Option<StepId>) -> Result<()> {
        let mut irs: Vec<StepId> = Vec::new();
        for source in self.sources() {
            let about: About = self.about(Some(source), arch, Stage::FrontEnd);
            irs.push(self.ir(self.units[&(source, arch)].shipped(), about)?);
        }
        let ptx: StepId = self.merge(&irs, after, self.about(None, arch, Stage::Link))?;
        // nvlink emits PTX with undefined symbols and no complaint; ptxas finds them.
        let about: About = self.about(None, arch, Stage::Assemble);
        let cubin = self.assemble(
            Mode::Whole,
            ptx,
            About { tolerates: Tolerates::DeviceRuntime, ..about },
        )?;
        self.ship(Target::compute(arch), ptx, cubin)?;
        if lto {
            self.ship(Target::sm(arch), cubin, cubin)?;
        }
        if lto || !self.ships(Target::sm(arch)) {
            let kernels: StepId = self.internal(Action::ListKernels, ptx);
            self.outputs.kernel_lists.push((arch, kernels));
        }
        Ok(())
    }

    /// The types of each source for these architectures.
    pub fn descriptions(&mut self, archs: &BTreeSet<Arch>) -> Result<()> {
        let built: BTreeSet<Arch> = self.job.targets.built_archs();
        let mut planned: Vec<(usize, &Unit, StepId)> = Vec::new();
        for (&(source, arch), unit) in
            self.units.iter().filter(|((_, arch), _)| archs.contains(arch))
        {
            let has_same_text = |(other_source, other, _): &&(usize, &Unit, StepId)| {
                *other_source == source && other.described.digest == unit.described.digest
            };
            let step: StepId = match planned.iter().find(has_same_text) {
                Some((.., step)) => *step,
                None => {
                    let mut about: About = self.about(Some(source), arch, Stage::Types);
                    if !built.is_empty() && !built.contains(&arch) {
                        about.tolerates = Tolerates::SourceErrors;
                    }
                    let debug_ptx: StepId = self.front_end(Mode::Types, &unit.described, about)?;
                    self.internal(Action::Describe, debug_ptx)
                }
            };
            planned.push((source, unit, step));
            self.outputs.descriptions.push(((source, arch), step));
        }
        Ok(())
    }
}
