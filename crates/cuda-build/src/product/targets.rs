//! Which targets a module ships, and which its types are described for.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Target, Variant};

use super::matching::{asked_targets, best_for, gpu_of, resolve_native};
use crate::base::env;
use crate::base::error::{Result, bail, list};
use crate::base::sorted::set_of;
use crate::base::warnings::warn;
use crate::spec::Spec;
use crate::spec::arch_list::{ArchList, Entry};
use crate::toolkit::Toolkit;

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

pub(crate) fn select(spec: &Spec, toolkit: &Toolkit) -> Result<Targets> {
    let (mut shipped, authors) = match &spec.supports {
        _ if spec.types_only => (BTreeSet::new(), targets_for_types(spec, toolkit)),
        Some(supported) => matched_targets(spec, supported, toolkit)?,
        None => listed_targets(spec, toolkit)?,
    };
    let basis = if authors.is_empty() { &shipped } else { &authors };
    let archs = || basis.iter().map(|target| target.arch());
    let mut described = set_of(archs().min().into_iter().chain(archs().max()));
    if described.is_empty() || (shipped.is_empty() && !spec.types_only) {
        bail!(
            "{} has no targets: `.min_arch` leaves out all that were named or that \
             nvcc {} has. Name a newer target with `.archs`, or lower `.min_arch`",
            spec.title(),
            toolkit.version
        );
    }
    if spec.library.is_some() {
        // nvlink must run once, to list the objects that the driver is to link.
        if spec.linked && shipped.iter().all(|target| target.is_virtual()) {
            shipped.extend(shipped.first().map(|target| Target::sm(target.arch())));
        }
        // Host code has no types that depend on the target.
        let newest = shipped.iter().map(|target| target.arch()).max();
        described = set_of(newest.or(described.last().copied()));
    }
    let simulated = spec.simulated_gpu.and_then(|gpu| {
        let fitting = shipped.iter().filter(|target| target.runs_on(gpu));
        Some(fitting.max_by_key(|target| target.rank_on(gpu))?.arch())
    });
    Ok(Targets { shipped, described, simulated })
}

/// The targets that are asked of a whole build, before any product narrows them.
pub(crate) fn of_build(list: Option<&ArchList>, toolkit: &Toolkit) -> Result<BTreeSet<Target>> {
    list.map_or_else(|| Ok(default_targets(toolkit, None)), |list| expand(list, toolkit))
}

/// Why a product is left out although nobody names a target, if that is so.
pub(crate) fn why_toolkit_cannot_build(spec: &Spec, toolkit: &Toolkit) -> Option<String> {
    let supported = spec.supports.as_ref().filter(|_| matches!(asked_targets(spec), Ok(None)))?;
    let cause = format!("it supports {}, and nvcc {} has none", list(supported), toolkit.version);
    usable(spec, supported.clone(), toolkit).is_empty().then_some(cause)
}

fn new_enough(spec: &Spec, mut targets: BTreeSet<Target>) -> BTreeSet<Target> {
    targets.retain(|target| spec.is_new_enough(*target));
    targets
}

fn usable(spec: &Spec, mut targets: BTreeSet<Target>, toolkit: &Toolkit) -> BTreeSet<Target> {
    targets.retain(|target| toolkit.archs.contains(&target.arch()));
    new_enough(spec, targets)
}

fn authors_targets(spec: &Spec, toolkit: &Toolkit) -> Result<BTreeSet<Target>> {
    match &spec.author_archs {
        Some(list) => Ok(new_enough(spec, expand(list, toolkit)?)),
        None => Ok(default_targets(toolkit, spec.min_arch)),
    }
}

/// The author's `native` is no reason to fail when no code is made.
fn targets_for_types(spec: &Spec, toolkit: &Toolkit) -> BTreeSet<Target> {
    let named = spec.supports.clone().or_else(|| authors_targets(spec, toolkit).ok());
    usable(spec, named.unwrap_or_else(|| default_targets(toolkit, spec.min_arch)), toolkit)
}

/// The targets to ship under `.supports`, and the author's.
fn matched_targets(
    spec: &Spec,
    supported: &BTreeSet<Target>,
    toolkit: &Toolkit,
) -> Result<(BTreeSet<Target>, BTreeSet<Target>)> {
    let usable = usable(spec, supported.clone(), toolkit);
    // A match that this nvcc lacks is taken last, and then refused.
    let best = |wanted: Target| {
        let best = best_for(wanted, &usable);
        if best.is_empty() { best_for(wanted, supported) } else { best }
    };
    let shipped = match asked_targets(spec)? {
        Some(asked) => set_of(new_enough(spec, asked).into_iter().flat_map(best)),
        None => usable.clone(),
    };
    check_supported(&shipped, "`.supports`", toolkit)?;
    Ok((shipped, usable))
}

/// The targets to ship without `.supports`, and the author's.
fn listed_targets(spec: &Spec, toolkit: &Toolkit) -> Result<(BTreeSet<Target>, BTreeSet<Target>)> {
    let Some(list) = &spec.chosen_archs else {
        let authors = authors_targets(spec, toolkit)?;
        check_supported(&authors, "`.archs`", toolkit)?;
        let unused = |arch: &&Arch| !authors.iter().any(|target| target.arch() == **arch);
        for arch in spec.flags.archs().iter().filter(unused) {
            warn(format!("`.flag_for` names {arch}, which {} does not build", spec.title()));
        }
        return Ok((authors.clone(), authors));
    };
    // The author's `native` is no reason to fail when other targets are chosen.
    let authors = authors_targets(spec, toolkit).unwrap_or_default();
    let chosen = new_enough(spec, expand(list, toolkit)?);
    let shipped = set_of(chosen.into_iter().map(|target| with_authors_suffix(target, &authors)));
    check_supported(&shipped, list.origin, toolkit)?;
    for target in authors.iter().filter(|target| !toolkit.archs.contains(&target.arch())) {
        warn(format!(
            "`.archs` names {target}, which nvcc {} does not have; only the environment's choice \
             of targets lets this build pass",
            toolkit.version
        ));
    }
    Ok((shipped, usable(spec, authors, toolkit)))
}

/// `90` becomes `90a` if the author names that GPU only so, since the code may need its instructions.
fn with_authors_suffix(target: Target, authors: &BTreeSet<Target>) -> Target {
    let of_gpu = authors.iter().filter(|it| !it.is_virtual() && gpu_of(**it) == gpu_of(target));
    let is_bare = !target.is_virtual() && target.arch().variant() == Variant::Plain;
    of_gpu.min().filter(|_| is_bare).copied().unwrap_or(target)
}

fn plain(number: u32) -> Arch {
    Arch::new(number, Variant::Plain)
}

fn default_targets(toolkit: &Toolkit, min_arch: Option<Arch>) -> BTreeSet<Target> {
    let on_arm = env::unwatched("CARGO_CFG_TARGET_ARCH").is_some_and(|arch| arch == "aarch64");
    let numbers = DEFAULT_ARCHS.into_iter().chain(DEFAULT_ON_ARM.into_iter().filter(|_| on_arm));
    // The GPU that `.min_arch` names gets code, even if the default would have none for it.
    let (oldest, numbers) =
        (min_arch.map_or(0, Arch::number), numbers.chain(min_arch.map(Arch::number)));
    let archs: BTreeSet<Arch> = set_of(
        numbers.map(plain).filter(|arch| arch.number() >= oldest && toolkit.archs.contains(arch)),
    );
    let ends = archs.first().into_iter().chain(archs.last());
    set_of(archs.iter().copied().map(Target::sm).chain(ends.copied().map(Target::compute)))
}

fn expand(list: &ArchList, toolkit: &Toolkit) -> Result<BTreeSet<Target>> {
    let known = || toolkit.archs.iter().copied().filter(|arch| arch.variant() == Variant::Plain);
    let majors = || known().filter(|arch| arch.number() % 10 == 0);
    let (list, gpus) = resolve_native(list)?;
    if let Some(problem) = gpus.iter().find_map(|gpu| gpu.mismatch(toolkit)) {
        bail!("{} asks for `native`, but {problem}", list.origin);
    }
    let mut targets: BTreeSet<Target> = BTreeSet::new();
    for entry in &list.entries {
        match entry {
            Entry::Target(target) => _ = targets.insert(*target),
            Entry::NativeSm | Entry::NativePtx => {}
            Entry::All => targets.extend(known().map(Target::sm)),
            Entry::AllMajor => targets.extend(majors().chain(known().min()).map(Target::sm)),
        }
        if matches!(entry, Entry::All | Entry::AllMajor) {
            targets.extend(majors().max().map(Target::compute));
        }
    }
    Ok(targets)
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
