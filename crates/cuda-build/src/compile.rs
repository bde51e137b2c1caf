//! Compiles the modules that the cache does not hold whole: preprocess, plan, run, gather.

use std::collections::BTreeSet;

use cuda_fatbin::Arch;

use crate::base::error::{Result, bail};
use crate::compiled::Compiled;
use crate::gather::Gathered;
use crate::job::{Job, Session};
use crate::output::keep;
use crate::plan::{About, Outputs, Planner, Stage, Step, Tolerates, Units};
use crate::run::{self, Artifact, Outcome, Task};
use crate::{preprocess, report};

/// A plan, and what came of each of its steps.
pub(crate) struct Round {
    pub steps: Vec<Step>,
    pub outcomes: Vec<Outcome<Artifact>>,
    /// For each module.
    pub outputs: Vec<Outputs>,
}

struct Batch<'a> {
    session: &'a Session<'a>,
    jobs: &'a [&'a Job<'a>],
    units: Vec<Units>,
}

pub(crate) fn modules(session: &Session, jobs: &[&Job]) -> Result<Vec<Compiled>> {
    let mut batch = Batch { session, jobs, units: jobs.iter().map(|_| Units::new()).collect() };
    let mut gathered: Vec<Gathered> = jobs.iter().map(|job| Gathered::new(job)).collect();
    batch.preprocess(&mut gathered)?;
    batch.round(&mut gathered, |planner, _| {
        planner.code(planner.job.spec.lto)?;
        planner.descriptions(&planner.job.targets.described)
    })?;
    // The device runtime exists only as machine code, so LTO cannot take it in.
    batch.round(&mut gathered, |planner, module| match module.lacks_a_cubin() {
        true => planner.code(false),
        false => Ok(()),
    })?;
    while gathered.iter().any(|module| module.undescribed_arch().is_some()) {
        batch.round(&mut gathered, |planner, module| {
            planner.descriptions(&module.undescribed_arch().into_iter().collect())
        })?;
    }
    gathered.into_iter().map(Gathered::finish).collect()
}

impl Batch<'_> {
    fn task<'a>(&'a self, about: &'a About, needs: Vec<usize>) -> Task<'a> {
        let spec = self.jobs[about.module].spec;
        Task {
            about,
            needs,
            subject: about.source.map_or(&spec.name, |at| &spec.sources[at].label),
        }
    }

    fn preprocess(&mut self, gathered: &mut [Gathered]) -> Result<()> {
        let mut abouts: Vec<About> = Vec::new();
        for (module, job) in self.jobs.iter().enumerate() {
            let built: BTreeSet<Arch> = job.targets.built_archs();
            for source in (0..job.inputs.len()).map(Some) {
                abouts.extend(job.targets.all_archs().into_iter().map(|arch| {
                    let is_needed: bool = built.is_empty() || built.contains(&arch);
                    let tolerates =
                        if is_needed { Tolerates::Nothing } else { Tolerates::SourceErrors };
                    About {
                        module,
                        source,
                        archs: vec![arch],
                        stage: Stage::Preprocess,
                        weight: 0,
                        tolerates,
                    }
                }));
            }
        }
        let place = |about: &About| (about.source.unwrap_or_default(), about.archs[0]);
        let tasks: Vec<Task> = abouts.iter().map(|about| self.task(about, Vec::new())).collect();
        let outcomes = self.session.pool.run(&tasks, |id, _, cancel| {
            preprocess::run(self.session, self.jobs[abouts[id].module], place(&abouts[id]), cancel)
        });
        report::explain(&Vec::from_iter(abouts.iter().zip(&outcomes)), self.jobs, &self.units)?;
        for (about, outcome) in abouts.iter().zip(outcomes) {
            let (module, units) = (&mut gathered[about.module], &mut self.units[about.module]);
            match outcome {
                Outcome::Done(mut unit) => {
                    module.add_unit(about, &mut unit, units);
                    units.insert(place(about), unit);
                }
                Outcome::Tolerated(log) => module.add_undescribable(about, &log, units),
                Outcome::Failed(_) | Outcome::NotRun => {}
            }
        }
        for (job, units) in self.jobs.iter().zip(&self.units) {
            let is_placed = |instance| units.values().any(|unit| unit.instances.contains(instance));
            if let Some(instance) = job.spec.instances.iter().find(|instance| !is_placed(instance))
            {
                bail!(
                    "no source of module `{}` names the template of {instance:?}; check its spelling, or add the source that defines it",
                    job.spec.name
                );
            }
        }
        Ok(())
    }

    fn round(
        &self,
        gathered: &mut [Gathered],
        plan: impl Fn(&mut Planner, &Gathered) -> Result<()>,
    ) -> Result<()> {
        let mut steps: Vec<Step> = Vec::new();
        let mut outputs: Vec<Outputs> = self.jobs.iter().map(|_| Outputs::default()).collect();
        for (module, outputs) in outputs.iter_mut().enumerate() {
            let (job, units) = (self.jobs[module], &self.units[module]);
            plan(
                &mut Planner { steps: &mut steps, job, units, module, outputs },
                &gathered[module],
            )?;
        }
        let tasks: Vec<Task> =
            steps.iter().map(|step| self.task(&step.about, step.needs())).collect();
        let outcomes = self.session.pool.run(&tasks, |id, results, cancel| {
            run::perform(&steps[id], results, self.session, cancel)
        });
        let round = Round { steps, outcomes, outputs };
        if let Some(dir) = &self.session.keep {
            keep::copy(dir, &round, self.jobs, &self.units)?;
        }
        let results = round.steps.iter().map(|step| &step.about).zip(&round.outcomes);
        report::explain(&Vec::from_iter(results), self.jobs, &self.units)?;
        for (step, outcome) in round.steps.iter().zip(&round.outcomes) {
            gathered[step.about.module].add_messages(
                &step.about,
                outcome,
                &self.units[step.about.module],
            );
        }
        let mut modules = gathered.iter_mut().zip(&round.outputs).zip(&self.units);
        modules.try_for_each(|((module, outputs), units)| {
            module.add_outputs(outputs, &round.outcomes, units)
        })
    }
}
