//! Explains a failed step: what failed, for which targets, and the cure.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Target};

use super::{cures, readable};
use crate::base::error::{Error, ErrorKind, list};
use crate::base::package::Package;
use crate::base::warnings::without_repeats;
use crate::exec::{Failure, Finished};
use crate::product::inline_source::restore_message;
use crate::product::{Purpose, Stage};
use crate::spec::SourceKind;
use crate::toolkit::Toolkit;

/// The error for the earliest failure, if there is one.
pub(crate) fn explain(
    history: &[Finished<Purpose>],
    toolkit: &Toolkit,
    package: &Package,
) -> Option<Error> {
    let failures = history.iter().filter_map(|task| Some((&task.purpose, task.failure.as_ref()?)));
    let (first, failure) = failures.min_by_key(|(purpose, _)| purpose.stage)?;
    let spec = &*first.spec;
    let subject = match first.source {
        Some(source) => format!("{} ({})", spec.sources[source].label, spec.title()),
        None => {
            format!("{} ({})", spec.title(), list(spec.sources.iter().map(|source| &source.label)))
        }
    };
    if let Failure::Broken(error) = failure {
        let place = format!("while compiling {subject}{}", for_targets(first.archs.first()));
        return Some(error.clone().within(place).or_kind(ErrorKind::Compile));
    }

    let (mut failed, mut passed, mut messages) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    let is_alike = |task: &&Finished<Purpose>| {
        task.purpose.is_for_same_source(first) && task.purpose.stage == first.stage
    };
    for Finished { purpose, failure, .. } in history.iter().filter(is_alike) {
        match failure {
            Some(Failure::Refused(log)) => {
                failed.extend(purpose.archs.iter().copied());
                messages.extend(readable(log, purpose));
            }
            None => passed.extend(purpose.archs.iter().copied()),
            Some(_) => {}
        }
    }
    let log = restore_message(spec, &without_repeats(messages).join("\n"));
    let targets = for_targets(&failed);
    let (kind, headline) = match first.source {
        _ if cures::is_host_compiler_refused(&log) => (
            ErrorKind::Toolkit,
            format!("the host compiler is too new for nvcc {}", toolkit.version),
        ),
        Some(_) if first.stage >= Stage::Types => (
            ErrorKind::Compile,
            format!(
                "cannot read the types of {subject}{targets}, for which it is compiled with -G"
            ),
        ),
        Some(_) => (ErrorKind::Compile, format!("{subject} does not compile{targets}")),
        None => (ErrorKind::Compile, format!("{subject} does not link{targets}")),
    };
    let mut cures = cures::for_log(&log, spec, package);
    let is_inline = |source: usize| matches!(spec.sources[source].kind, SourceKind::Inline(_));
    if first.source.is_some_and(is_inline) && log.contains("is undefined") {
        cures.push(
            "an inline kernel sees only the toolkit's headers; declare your own types and \
             functions in a header, and name that with `.force_include`"
                .to_owned(),
        );
    }
    if cures.is_empty() && first.stage == Stage::Assemble {
        cures
            .push("CUDA_EMBED_KEEP=folder writes the PTX with the source's lines in it".to_owned());
    }
    let newest_failed = failed.last().map(|arch| arch.number());
    let oldest_passed = passed
        .first()
        .map(|arch| arch.number())
        .filter(|n| newest_failed.is_some_and(|failed| *n > failed));
    if let Some(number) = oldest_passed.filter(|_| first.source.is_some()) {
        cures.push(format!(
            "only targets older than sm_{number} fail; leave them out with `.min_arch(\"{number}\")`"
        ));
    }
    let cures = String::from_iter(cures.iter().map(|cure| format!("\nhelp: {cure}")));
    Some(Error::new(format!("{headline}\n\n{log}\n{cures}")).or_kind(kind))
}

/// Empty for host code, which has no targets.
fn for_targets<'a>(archs: impl IntoIterator<Item = &'a Arch>) -> String {
    match list(archs.into_iter().copied().map(Target::sm)) {
        none if none.is_empty() => none,
        targets => format!(" for {targets}"),
    }
}
