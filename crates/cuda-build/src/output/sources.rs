//! The record of how each source is compiled, for `cargo cuda-embed compile-commands`. It needs no
//! toolkit, so a prebuilt or check-only build has it too.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Mutex;

use cuda_embed_manifest::{ArchFlags, SOURCES_FILE, SourceGroup, Sources, WARNINGS_FILE, json};
use cuda_fatbin::{Arch, Variant};

use crate::base::env::lock;
use crate::base::error::{Cannot, Result};
use crate::base::package::{Package, slashed};
use crate::base::sorted::set_of;
use crate::product::targets::DEFAULT_ARCHS;
use crate::spec::{SourceKind, Spec};

/// The groups of all this script's `compile` calls.
static GROUPS: Mutex<Vec<SourceGroup>> = Mutex::new(Vec::new());

pub(crate) fn publish(package: &Package, specs: &[Spec]) -> Result<()> {
    let mut groups = lock(&GROUPS);
    if groups.is_empty() {
        let _ = fs::remove_file(package.work_dir().join(WARNINGS_FILE));
    }
    groups.extend(specs.iter().map(|spec| group(package, spec)));
    let sources = Sources {
        package_dir: slashed(&package.dir),
        version: package.version.clone(),
        groups: groups.clone(),
    };
    let path = package.work_dir().join(SOURCES_FILE);
    fs::write(&path, json::compact(&sources)).cannot("write", &path)
}

fn group(package: &Package, spec: &Spec) -> SourceGroup {
    let absolute = |label: &String| slashed(&package.locate(label));
    // A forced header that is not in the package is found through the include folders.
    let header = |label: &String| match package.locate(label).exists() {
        true => absolute(label),
        false => label.clone(),
    };
    let fetched = spec.headers.iter().flat_map(|headers| headers.include_dirs());
    let files = spec.sources.iter().filter(|it| !matches!(it.kind, SourceKind::Inline(_)));
    // Flags that nvcc would refuse fail the build with a better message than an editor could give.
    let with_flags = |arch: Arch| {
        let rdc = spec.is_separately_compiled().then_some("-rdc=true");
        let flags = rdc.into_iter().chain(spec.flags.for_arch(arch).unwrap_or_default());
        ArchFlags { arch: arch.to_string(), flags: flags.map(str::to_owned).collect() }
    };
    SourceGroup {
        name: spec.name.clone(),
        stem: spec.file_stem(),
        is_library: spec.library.is_some(),
        files: files.clone().map(|source| absolute(&source.label)).collect(),
        host_files: files
            .filter(|it| !matches!(it.kind, SourceKind::Cuda))
            .map(|it| absolute(&it.label))
            .collect(),
        includes: spec.includes.iter().cloned().chain(fetched).map(|dir| absolute(&dir)).collect(),
        force_includes: spec.force_includes.iter().map(header).collect(),
        defines: spec.defines.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        host_flags: spec.library.iter().flat_map(|library| library.host_flags.clone()).collect(),
        archs: archs(spec).into_iter().map(with_flags).collect(),
    }
}

/// The first list that names its architectures outright and has one that is new enough.
fn archs(spec: &Spec) -> BTreeSet<Arch> {
    let named = [&spec.chosen_archs, &spec.author_archs].into_iter().flatten();
    let named = named.filter_map(|list| Some(set_of(list.literal()?.iter().map(|it| it.arch()))));
    let supported = spec.supports.iter().map(|all| set_of(all.iter().map(|it| it.arch())));
    let default = DEFAULT_ARCHS.map(|number| Arch::new(number, Variant::Plain)).into();
    let new_enough = |mut archs: BTreeSet<Arch>| {
        archs.retain(|arch| spec.min_arch.is_none_or(|oldest| arch.number() >= oldest.number()));
        Some(archs).filter(|archs| !archs.is_empty())
    };
    supported.chain(named).chain([default]).find_map(new_enough).unwrap_or(set_of(spec.min_arch))
}
