//! Which targets a module ships, and which its types are described for.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Target, Variant};

use crate::base::env;
use crate::base::error::{Error, Result, bail, list};
use crate::base::sorted::set_of;
use crate::base::warnings::warn;
use crate::spec::Spec;
use crate::spec::arch_list::{ArchList, Entry};
use crate::toolkit::{Toolkit, native};

pub(crate) const DEFAULT_ARCHS: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
/// Jetson Orin and Thor, which take no other GPU's machine code.
const DEFAULT_ON_ARM: [u32; 2] = [87, 110];

#[derive(Clone, Debug, Hash)]
pub(crate) struct Targets {
    pub shipped: BTreeSet<Target>,
    /// The ends of the author's list, so that what compiles does not depend on who builds it.
    pub described: BTreeSet<Arch>,
    /// In a simulated build, the architecture of the image that the simulated GPU would run.
    pub simulated: Option<Arch>,
}

impl Targets {
    /// An architecture for questions whose answer is the same for all. For a library it is the newest.
    pub fn any(&self) -> Arch {
        *self.described.first().expect("`select` refuses a module with no architecture")
    }

    pub fn built_archs(&self) -> BTreeSet<Arch> {
        set_of(self.shipped.iter().map(|target| target.arch()))
    }

    /// Whether an error for `arch` fails the build. Others are only described, and get a warning.
    pub fn must_compile(&self, arch: Arch) -> bool {
        self.shipped.is_empty() || self.shipped.iter().any(|target| target.arch() == arch)
    }

    pub fn all_archs(&self) -> BTreeSet<Arch> {
        &self.built_archs() | &self.described
    }
}

pub(super) fn select(spec: &Spec, toolkit: &Toolkit) -> Result<Targets> {
    let title = spec.title();
    let oldest: u32 = spec.min_arch.map_or(0, Arch::number);
    let new_enough = |mut targets: BTreeSet<Target>| {
        targets.retain(|target| target.arch().number() >= oldest);
        targets
    };
    let authors: Result<BTreeSet<Target>> = match &spec.author_archs {
        Some(list) => expand(list, toolkit).map(new_enough),
        None => Ok(default_targets(toolkit, oldest)),
    };
    let (mut shipped, mut authors) = match &spec.chosen_archs {
        Some(list) => {
            let shipped = new_enough(expand(list, toolkit)?);
            check_supported(&shipped, list.origin, toolkit)?;
            if shipped.is_empty() {
                warn(format!(
                    "{title} is built empty: {} has no target from sm_{oldest} on, \
                     so its kernels will fail to launch",
                    list.origin
                ));
            }
            // The author's `native` is no reason to fail when other targets are chosen.
            (shipped, authors.unwrap_or_default())
        }
        None => {
            let authors = authors?;
            check_supported(&authors, "`.archs`", toolkit)?;
            (authors.clone(), authors)
        }
    };
    if spec.chosen_archs.is_none() {
        let unused = |arch: &&Arch| !authors.iter().any(|target| target.arch() == **arch);
        for arch in spec.flags.archs().iter().filter(unused) {
            warn(format!("`.flag_for` names {arch}, which {title} does not build"));
        }
    }
    for target in authors.iter().filter(|target| !toolkit.archs.contains(&target.arch())) {
        warn(format!(
            "`.archs` names {target}, which nvcc {} does not have; only the environment's choice \
             of targets lets this build pass",
            toolkit.version
        ));
    }
    authors.retain(|target| toolkit.archs.contains(&target.arch()));
    let basis = if authors.is_empty() { &shipped } else { &authors };
    let archs = || basis.iter().map(|target| target.arch());
    let mut described = set_of(archs().min().into_iter().chain(archs().max()));
    if described.is_empty() {
        bail!(
            "{title} has no targets: `.min_arch` leaves out all that were named or that \
             nvcc {} has. Name a newer target with `.archs`, or lower `.min_arch`",
            toolkit.version
        );
    }
    if spec.library.is_some() {
        // Host code needs a device side to compile, and has no types that depend on the target.
        if shipped.is_empty() {
            shipped.extend(described.first().copied().map(Target::sm));
        }
        // nvlink must run once, to list the objects that the driver is to link.
        if spec.linked && shipped.iter().all(|target| target.is_virtual()) {
            shipped.extend(shipped.first().map(|target| Target::sm(target.arch())));
        }
        described = set_of(shipped.iter().map(|target| target.arch()).max());
    }
    let simulated = spec.simulated_gpu.and_then(|gpu| {
        let fitting = shipped.iter().filter(|target| target.runs_on(gpu));
        Some(fitting.max_by_key(|target| target.rank_on(gpu))?.arch())
    });
    Ok(Targets { shipped, described, simulated })
}

fn plain(number: u32) -> Arch {
    Arch::new(number, Variant::Plain)
}

fn default_targets(toolkit: &Toolkit, oldest: u32) -> BTreeSet<Target> {
    let on_arm = env::unwatched("CARGO_CFG_TARGET_ARCH").is_some_and(|arch| arch == "aarch64");
    let numbers = DEFAULT_ARCHS.into_iter().chain(DEFAULT_ON_ARM.into_iter().filter(|_| on_arm));
    let archs: BTreeSet<Arch> = set_of(
        numbers.map(plain).filter(|arch| arch.number() >= oldest && toolkit.archs.contains(arch)),
    );
    let ends = archs.first().into_iter().chain(archs.last());
    set_of(archs.iter().copied().map(Target::sm).chain(ends.copied().map(Target::compute)))
}

fn expand(list: &ArchList, toolkit: &Toolkit) -> Result<BTreeSet<Target>> {
    let known = || toolkit.archs.iter().copied().filter(|arch| arch.variant() == Variant::Plain);
    let majors = || known().filter(|arch| arch.number() % 10 == 0);
    let mut targets: BTreeSet<Target> = BTreeSet::new();
    for entry in &list.entries {
        match entry {
            Entry::Target(target) => _ = targets.insert(*target),
            Entry::NativeSm => targets.extend(native_archs(list, toolkit)?.map(Target::sm)),
            Entry::NativePtx => targets.extend(native_archs(list, toolkit)?.map(Target::compute)),
            Entry::All => targets.extend(known().map(Target::sm)),
            Entry::AllMajor => targets.extend(majors().chain(known().min()).map(Target::sm)),
        }
        if matches!(entry, Entry::All | Entry::AllMajor) {
            targets.extend(majors().max().map(Target::compute));
        }
    }
    Ok(targets)
}

fn native_archs(list: &ArchList, toolkit: &Toolkit) -> Result<impl Iterator<Item = Arch>> {
    let origin: &str = list.origin;
    let gpus = native::Driver::ask().and_then(|driver| driver.gpus).map_err(|why| {
        Error::new(format!(
            "{origin} asks for `native`, but {why}. Name the targets instead, such as \"86\""
        ))
    })?;
    if let Some(problem) = gpus.iter().find_map(|gpu| gpu.mismatch(toolkit)) {
        bail!("{origin} asks for `native`, but {problem}");
    }
    Ok(gpus.into_iter().map(|gpu| gpu.arch))
}

fn check_supported(targets: &BTreeSet<Target>, origin: &str, toolkit: &Toolkit) -> Result<()> {
    for target in targets {
        let arch: Arch = target.arch();
        if !toolkit.archs.contains(&arch) {
            bail!(
                "{origin} names {target}, which nvcc {} ({}) does not have.\nIt has: {}.\n\
                 Choose from those, or set CUDA_EMBED_NVCC to another toolkit's nvcc",
                toolkit.version,
                toolkit.nvcc.path.display(),
                list(toolkit.archs.iter().copied().map(Target::sm)),
            );
        }
        let twin = Target::sm(plain(arch.number()));
        if arch.variant() == Variant::Family && !target.is_virtual() && targets.contains(&twin) {
            bail!("{origin} names both {twin} and {target}, which serve the same GPUs; keep one");
        }
    }
    Ok(())
}
