//! Gets the types of a module's kernels and variables from debug compiles.

use std::collections::{BTreeMap, BTreeSet};

use cuda_embed_manifest::{Interface, json};
use cuda_fatbin::Arch;

use super::code::Images;
use super::preprocess::{Unit, Units};
use super::{Compilation, Mode, Purpose, Stage, ptx, report};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sorted::{map_of, set_of};
use crate::describe::{self, Description, Subject};
use crate::exec::{Blob, Failure, FunctionInput, Step, try_join_all};

/// What each source declares, for each architecture that was described.
pub(super) type Descriptions = BTreeMap<Arch, Vec<Interface>>;

impl Compilation<'_> {
    pub(super) async fn describe(
        &self,
        units: &Units,
        archs: &BTreeSet<Arch>,
    ) -> Result<Descriptions> {
        let wanted = Vec::from_iter(
            units.values().map(|unit| &**unit).filter(|unit| archs.contains(&unit.arch)),
        );
        let describe = async |unit: &Unit| {
            // Equal text has equal types, and the engine runs equal steps once.
            let is_alike = |other: &&Unit| {
                (other.source, other.described.digest) == (unit.source, unit.described.digest)
            };
            let first = wanted.iter().copied().find(is_alike).unwrap_or(unit);
            let mut interface = self.describe_unit(first).await?;
            for location in interface.iter_mut().flat_map(Interface::locations_mut) {
                *location = unit.lines.locate(location.line).unwrap_or(location.clone());
            }
            Ok((unit.arch, interface))
        };
        let mut descriptions = map_of(archs.iter().map(|arch| (*arch, Vec::new())));
        for (arch, interface) in try_join_all(wanted.iter().map(|unit| describe(unit))).await? {
            descriptions.entry(arch).or_default().extend(interface);
        }
        Ok(descriptions)
    }

    /// `None` if the source does not compile for an architecture that this build does not ship.
    async fn describe_unit(&self, unit: &Unit) -> Result<Option<Interface>> {
        let purpose = self.purpose(Some(unit.source), vec![unit.arch], Stage::Types, unit.weight);
        let purpose = Purpose { lines: Some(unit.lines.clone()), ..purpose };
        let command = self.front_end_command(Mode::Types, unit.arch)?;
        let step = self.front_end_step(command, unit.source, &unit.described)?;
        let debug_ptx = match self.attempt(step, &purpose).await {
            Err(Failure::Refused(log)) if !self.targets.must_compile(unit.arch) => {
                self.warn_undescribable(&purpose, &log);
                return Ok(None);
            }
            result => self.conclude(&purpose, result)?.first()?,
        };
        self.read_types(Subject::Declarations, [unit.described.clone(), debug_ptx], &purpose)
            .await
            .map(Some)
    }

    /// Reads a debug compile. Layouts that are in doubt are measured in code, and it is read again.
    pub(super) async fn read_types(
        &self,
        subject: Subject,
        source_and_ptx: [Blob; 2],
        purpose: &Purpose,
    ) -> Result<Interface> {
        let read = async |probe_ptx: Option<Blob>| {
            let step = read_step(subject, source_and_ptx.clone().into_iter().chain(probe_ptx));
            self.run(step, &purpose.at(Stage::Bookkeeping)).await?.first()?.parse::<Description>()
        };
        let mut description = read(None).await?;
        if !description.probe.is_empty() {
            description = read(self.compile_probe(&description.probe, purpose).await?).await?;
        }
        description.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(description.interface)
    }

    /// `None` if it does not compile, which leaves the layouts unconfirmed.
    async fn compile_probe(&self, probe: &str, purpose: &Purpose) -> Result<Option<Blob>> {
        let mut command = self.front_end_command(Mode::Types, purpose.archs[0])?;
        // The optimiser turns each measure into one number.
        command.args.retain(|arg| !["--debug_mode", "-g", "-O0"].contains(&arg.as_str()));
        let text = probe.replace("__global__", &self.host.attribute("global"));
        let text = self.session.workspace().scratch.store(text.as_bytes())?;
        let step = self.front_end_step(command, purpose.source.unwrap_or_default(), &text)?;
        let purpose = Purpose { weight: 0, lines: None, ..purpose.clone() };
        match self.attempt(step, &purpose).await {
            Err(Failure::Refused(_)) => Ok(None),
            result => self.conclude(&purpose, result)?.first().map(Some),
        }
    }

    pub(super) fn warn_undescribable(&self, purpose: &Purpose, log: &str) {
        let messages = report::readable(log, purpose);
        let error = messages.iter().find(|message| message.contains("error"));
        self.warn(format!(
            "{} would not compile for sm_{}, which is among its targets though this build leaves it \
             out; if it is too old, say so with `.min_arch`\n{}",
            self.spec.title(),
            purpose.archs[0],
            error.and_then(|error| error.lines().next()).unwrap_or_default()
        ));
    }

    /// Describes the built architectures that have kernels of their own, and joins all descriptions.
    pub(super) async fn interface(
        &self,
        units: &Units,
        images: &Images,
        mut descriptions: Descriptions,
    ) -> Result<Interface> {
        while let Some(arch) = undescribed_arch(images, &descriptions) {
            descriptions.extend(self.describe(units, &BTreeSet::from([arch])).await?);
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
            .map_err(|why| Error::new(why).within(self.spec.title()).or_kind(ErrorKind::Compile))?;
        for kernel in &mut interface.kernels {
            kernel.archs =
                archs.get(&kernel.symbol).into_iter().flatten().map(Arch::to_string).collect();
        }
        Ok(interface)
    }
}

/// Its inputs are the source, its debug PTX and then, if there is one, the probe's PTX.
fn read_step(subject: Subject, inputs: impl IntoIterator<Item = Blob>) -> Step {
    fn read(subject: Subject, input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
        let probe_ptx = if input.files.len() > 2 { input.text(2) } else { "".into() };
        let read = describe::read(
            subject,
            &input.text(0),
            &ptx::without_step_dir(&input.text(1)),
            &probe_ptx,
        );
        Ok(vec![json::compact(&read.map_err(Error::new)?).into()])
    }
    match subject {
        Subject::Declarations => {
            Step::function("describe", |it| read(Subject::Declarations, it), inputs, Vec::new())
        }
        Subject::Answers => {
            Step::function("read answers", |it| read(Subject::Answers, it), inputs, Vec::new())
        }
    }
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
