//! The builds that are not for shipping as they are: incremental, partial and draft ones.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;

use cuda_embed_manifest::Marks;
use cuda_embed_names::KernelPattern;
use cuda_fatbin::{Binary, Module};

use super::report::join;
use crate::output::{CAUTION, escape};

pub const PARTIAL: &str = "CUDA_EMBED_ONLY left kernels out of it. Build it without that variable";

/// The label, as in `crate/module`, and the marks that `cuda-build` gave an image.
pub fn of(module: &Module) -> (String, Marks) {
    let identifier = module.entries().iter().find_map(|entry| entry.identifier());
    let (name, marks) = Marks::split(identifier.as_deref().unwrap_or_default());
    (name.to_owned(), marks)
}

/// The crate and the module. An image of an older release names no crate.
pub fn split_label(label: &str) -> (Option<&str>, &str) {
    // nvcc's own identifier is the path of a source.
    let is_ours = |(_, module): &(&str, &str)| !module.contains(['/', '.']);
    label.split_once('/').filter(is_ours).map_or((None, label), |(package, it)| (Some(package), it))
}

/// The module's name alone, unless another of `all` has that name too.
pub fn shortest<'a, 'b>(label: &'a str, mut all: impl Iterator<Item = &'b str>) -> &'a str {
    let module = split_label(label).1;
    if all.any(|other| other != label && split_label(other).1 == module) { label } else { module }
}

/// Whether `name` is a glob that matches the module's name, with or without its crate.
pub fn matches_label(name: &str, label: &str) -> bool {
    let ((package, module), wanted) = (split_label(label), split_label(name.trim()));
    let is_in_package = wanted.0.zip(package).map_or(wanted.0.is_none(), |(wanted, package)| {
        let spellings = [package, without_version(package)].map(|it| it.replace('-', "_"));
        spellings.contains(&wanted.replace('-', "_"))
    });
    !label.is_empty() && is_in_package && KernelPattern::new(wanted.1).matches_name(module)
}

pub fn without_version(package: &str) -> &str {
    package.split_once('@').map_or(package, |(name, _version)| name)
}

/// The names of the modules that have a mark.
pub fn names(binary: &Binary, has_mark: fn(Marks) -> bool) -> BTreeSet<String> {
    let all = Vec::from_iter(binary.modules().iter().map(of));
    let labels = BTreeSet::from_iter(all.iter().map(|(label, _)| &**label));
    let marked = all.iter().filter(|(_, marks)| has_mark(*marks));
    marked.map(|(label, _)| shortest(label, labels.iter().copied()).to_owned()).collect()
}

/// The indices of the images, with those of one incremental module together.
pub fn runs(binary: &Binary) -> Vec<Range<usize>> {
    let targets = |module: &Module| Vec::from_iter(module.entries().iter().map(|it| it.target()));
    let are_shards =
        |a: &Module, b: &Module| of(a).1.shard && of(a) == of(b) && targets(a) == targets(b);
    let mut end = 0;
    let range = |run: &[Module]| {
        end += run.len();
        end - run.len()..end
    };
    binary.modules().chunk_by(are_shards).map(range).collect()
}

pub fn write_notes(out: &mut dyn Write, binary: &Binary) -> io::Result<()> {
    let notes = [
        (names(binary, |it| it.partial), "a partial build: CUDA_EMBED_ONLY left kernels out of"),
        (names(binary, |it| it.draft), "a draft: CUDA_EMBED_DRAFT turned off optimisation in"),
    ];
    for (names, note) in notes.iter().filter(|(names, _)| !names.is_empty()) {
        let names = join(names.iter().map(|name| escape(name)), ", ");
        writeln!(out, "{CAUTION}note{CAUTION:#}  This is {note} {names}.")?;
    }
    Ok(())
}
