//! Puts one module together from the results of its steps.

use std::collections::{BTreeMap, BTreeSet};

use cuda_embed_manifest::{Interface, json};
use cuda_fatbin::{Arch, Fatbin, Target};

use crate::base::error::{Cannot, Error, Result, bail, list};
use crate::compiled::{Compiled, Facts};
use crate::describe;
use crate::job::Job;
use crate::plan::{About, Outputs, Stage, Tolerates, Units};
use crate::preprocess::{Reach, Unit};
use crate::report::{self, Warnings};
use crate::run::{Artifact, Blob, KernelList, Outcome};

/// A fatbin's magic number, version and header size. The size of its entries follows.
const FATBIN_START: [u8; 8] = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];
const FATBIN_HEADER_LEN: usize = 16;

pub(crate) struct Gathered<'a> {
    job: &'a Job<'a>,
    reach: Reach,
    warnings: Warnings,
    packed: BTreeMap<Target, Blob>,
    /// Of each built architecture: symbols, with their parameters' sizes.
    kernels: BTreeMap<Arch, BTreeSet<(String, Vec<u64>)>>,
    interfaces: BTreeMap<Arch, Vec<Interface>>,
    sources_with_chevrons: BTreeSet<usize>,
    launches_kernels: bool,
}

impl<'a> Gathered<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self {
            job,
            reach: Reach::default(),
            warnings: Warnings::default(),
            packed: BTreeMap::new(),
            kernels: BTreeMap::new(),
            interfaces: BTreeMap::new(),
            sources_with_chevrons: BTreeSet::new(),
            launches_kernels: false,
        }
    }

    pub fn add_unit(&mut self, about: &About, unit: &mut Unit, units: &Units) {
        self.reach.absorb(std::mem::take(&mut unit.reach));
        self.sources_with_chevrons.extend(about.source.filter(|_| unit.has_chevrons));
        self.warnings.extend(report::readable(&unit.log, about, self.job, units));
    }

    /// An architecture of the author's list that this build does not ship does not compile.
    pub fn add_undescribable(&mut self, about: &About, log: &str, units: &Units) {
        let messages: Vec<String> = report::readable(log, about, self.job, units);
        let error = messages.iter().find(|message| message.contains("error"));
        self.reach.is_incomplete |= about.stage == Stage::Preprocess;
        self.warnings.extend([format!(
            "module `{}` would not compile for sm_{}, which is among its targets though this build \
             leaves it out; if it is too old, say so with `.min_arch`\n{}",
            self.job.spec.name,
            about.archs[0],
            error.and_then(|error| error.lines().next()).unwrap_or_default()
        )]);
    }

    pub fn add_messages(&mut self, about: &About, outcome: &Outcome<Artifact>, units: &Units) {
        match outcome {
            Outcome::Done(Artifact { log, .. }) if about.stage < Stage::Types => {
                self.warnings.extend(report::readable(log, about, self.job, units));
            }
            Outcome::Tolerated(log) if about.tolerates == Tolerates::SourceErrors => {
                self.add_undescribable(about, log, units);
            }
            _ => {}
        }
    }

    pub fn add_outputs(
        &mut self,
        outputs: &Outputs,
        outcomes: &[Outcome<Artifact>],
        units: &Units,
    ) -> Result<()> {
        let blob = |step: &usize| outcomes[*step].done().map(|artifact| &artifact.blob);
        for (target, (_, packed)) in &outputs.images {
            self.packed.extend(blob(packed).map(|blob| (*target, blob.clone())));
        }
        for (arch, step) in &outputs.kernel_lists {
            if let Some(list) = blob(step).map(read_json::<KernelList>).transpose()? {
                self.kernels.entry(*arch).or_default().extend(list.kernels);
                self.launches_kernels |= list.launches_kernels;
            }
        }
        for (place @ (_, arch), step) in &outputs.descriptions {
            let described: &mut Vec<Interface> = self.interfaces.entry(*arch).or_default();
            if let Some(mut interface) = blob(step).map(read_json::<Interface>).transpose()? {
                for location in interface.locations_mut() {
                    *location =
                        units[place].lines.locate(location.line).unwrap_or(location.clone());
                }
                described.push(interface);
            }
        }
        Ok(())
    }

    pub fn lacks_a_cubin(&self) -> bool {
        let mut cubins = self.job.targets.shipped.iter().filter(|target| !target.is_virtual());
        cubins.any(|target| !self.packed.contains_key(target))
    }

    /// A built architecture with a kernel that the described ones lack, or have with other sizes.
    pub fn undescribed_arch(&self) -> Option<Arch> {
        let interfaces = self.interfaces.values().flatten();
        let kernels = interfaces.flat_map(|interface| &interface.kernels);
        let symbols: BTreeSet<&str> = kernels.map(|kernel| &*kernel.symbol).collect();
        let mut sizes: BTreeMap<&str, &[u64]> = BTreeMap::new();
        let (described, others): (Vec<_>, Vec<_>) =
            self.kernels.iter().partition(|(arch, _)| self.interfaces.contains_key(arch));
        sizes.extend(described.iter().flat_map(|(_, all)| *all).map(|(name, of)| (&**name, &**of)));
        let is_new = |(symbol, own): &(String, Vec<u64>)| {
            !symbols.contains(&**symbol) || sizes.get(&**symbol).is_some_and(|known| known != own)
        };
        others.iter().rev().find(|(_, kernels)| kernels.iter().any(is_new)).map(|(arch, _)| **arch)
    }

    pub fn finish(mut self) -> Result<Compiled> {
        let name: &str = &self.job.spec.name;
        let dropped =
            self.job.targets.shipped.iter().filter(|target| !self.packed.contains_key(target));
        let dropped: Vec<&Target> = dropped.collect();
        if !dropped.is_empty() {
            let why = format!(
                "module `{name}` has no PTX fallback ({}): it uses the device runtime (dynamic \
                 parallelism), which exists only as machine code. It runs only on the GPUs named \
                 in `.archs`",
                list(dropped)
            );
            if self.packed.is_empty() {
                bail!("{why}, so name some, such as \"80 90\"");
            }
            self.warnings.extend([why]);
        }
        if self.job.spec.lto && self.launches_kernels {
            self.warnings.extend([format!(
                "module `{name}` is linked without LTO, since it uses dynamic parallelism"
            )]);
        }
        for source in self.sources_with_chevrons.iter().filter(|_| !self.launches_kernels) {
            self.warnings.extend([format!(
                "{} launches kernels with <<<>>>, but cuda-build compiles only device code. Launch \
                 them through `#[cuda_kernel]`, or build the host code with `cc` and `Built::gencode_flags`",
                self.job.spec.sources[*source].label
            )]);
        }
        let (fatbin, interface) = (self.fatbin()?, self.interface()?);
        Ok(Compiled {
            fatbin,
            facts: Facts { interface, warnings: self.warnings.0, reach: self.reach },
        })
    }

    /// A fatbin is a header and then its entries, so those of several can be joined.
    fn fatbin(&self) -> Result<Vec<u8>> {
        let mut entries: Vec<u8> = Vec::new();
        for (target, blob) in &self.packed {
            let bytes: Vec<u8> = blob.read()?;
            if Fatbin::parse(&bytes).is_err() || !bytes.starts_with(&FATBIN_START) {
                bail!(
                    "fatbinary wrote a file for {target} that cuda-build cannot read; update cuda-build"
                );
            }
            entries.extend_from_slice(&bytes[FATBIN_HEADER_LEN..]);
        }
        Ok([&FATBIN_START[..], &(entries.len() as u64).to_le_bytes(), &entries].concat())
    }

    fn interface(&mut self) -> Result<Interface> {
        let mut archs: BTreeMap<String, BTreeSet<Arch>> = BTreeMap::new();
        for (arch, kernels) in &self.kernels {
            kernels
                .iter()
                .for_each(|(symbol, _)| _ = archs.entry(symbol.clone()).or_default().insert(*arch));
        }
        let mut parts: Vec<Interface> = Vec::new();
        for (arch, interfaces) in std::mem::take(&mut self.interfaces) {
            for kernel in interfaces.iter().flat_map(|interface| &interface.kernels) {
                archs.entry(kernel.symbol.clone()).or_default().insert(arch);
            }
            parts.extend(interfaces);
        }
        let mut interface: Interface = describe::merge(parts)
            .map_err(|error| Error::new(format!("module `{}`: {error}", self.job.spec.name)))?;
        for kernel in &mut interface.kernels {
            kernel.archs =
                archs.get(&kernel.symbol).into_iter().flatten().map(Arch::to_string).collect();
        }
        Ok(interface)
    }
}

fn read_json<T: json::FromJson>(blob: &Blob) -> Result<T> {
    json::parse(&String::from_utf8_lossy(&blob.read()?)).cannot("read", &blob.path)
}
