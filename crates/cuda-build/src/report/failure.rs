//! Explains a failed step: what failed, for which targets, and the cure.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Target};

use super::{Warnings, readable};
use crate::base::error::{Error, Result, list};
use crate::job::Job;
use crate::plan::{About, Stage, Units};
use crate::preprocess::inline_source::restore_message;
use crate::run::{Failure, Outcome};
use crate::spec::SourceKind;
use crate::toolkit::host;

/// Headers that the toolkit lacks unless asked: what their names start with, and their library.
const OPTIONAL_HEADERS: [(&str, &str); 2] = [("curand", "curand"), ("cublas", "cublas")];

pub(crate) fn needs_device_runtime(log: &str) -> bool {
    ["extern function '__cudaCDP", "extern function 'cuda"].iter().any(|call| log.contains(call))
}

/// The error for the earliest failure, if there is one.
pub(crate) fn explain<T>(
    results: &[(&About, &Outcome<T>)],
    jobs: &[&Job],
    units: &[Units],
) -> Result<()> {
    let failures = results.iter().filter_map(|(about, outcome)| match outcome {
        Outcome::Failed(failure) => Some((*about, failure)),
        _ => None,
    });
    let Some((first, failure)) = failures.min_by_key(|(about, _)| about.stage) else {
        return Ok(());
    };
    let job: &Job = jobs[first.module];
    let (name, sources) = (&job.spec.name, &job.spec.sources);
    let subject: String = match first.source {
        Some(source) => format!("{} (module `{name}`)", sources[source].label),
        None => format!("module `{name}` ({})", list(sources.iter().map(|source| &source.label))),
    };
    if let Failure::Broken(error) = failure {
        return Err(Error::new(format!(
            "while compiling {subject} for sm_{}: {error}",
            first.archs[0]
        )));
    }

    let (mut failed, mut passed): (BTreeSet<Arch>, BTreeSet<Arch>) = Default::default();
    let mut messages = Warnings::default();
    let place = |about: &About| (about.module, about.source, about.stage);
    for (about, outcome) in results.iter().filter(|(about, _)| place(about) == place(first)) {
        match outcome {
            Outcome::Failed(Failure::Refused(log)) => {
                failed.extend(&about.archs);
                messages.extend(readable(log, about, job, &units[about.module]));
            }
            Outcome::Done(_) => passed.extend(&about.archs),
            _ => {}
        }
    }
    let log: String = restore_message(job.spec, &messages.0.join("\n"));
    let targets: String = list(failed.iter().copied().map(Target::sm));
    let headline: String = match first.source {
        _ if is_host_compiler_refused(&log) => {
            format!("the host compiler is too new for nvcc {}", job.recipes.toolkit.version)
        }
        Some(_) if first.stage >= Stage::Types => {
            format!(
                "cannot read the types of {subject} for {targets}, for which it is compiled with -G"
            )
        }
        Some(_) => format!("{subject} does not compile for {targets}"),
        None => format!("{subject} does not link for {targets}"),
    };
    let mut cures: Vec<String> = cures(&log, job);
    let is_inline = |source: usize| matches!(sources[source].kind, SourceKind::Inline(_));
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
    let newest_failed: Option<u32> = failed.last().map(|arch| arch.number());
    let oldest_passed =
        passed.first().map(|arch| arch.number()).filter(|n| Some(*n) > newest_failed);
    if let Some(number) = oldest_passed.filter(|_| first.source.is_some()) {
        cures.push(format!(
            "only targets older than sm_{number} fail; leave them out with `.min_arch(\"{number}\")`"
        ));
    }
    let cures: String = cures.iter().map(|cure| format!("\nhelp: {cure}")).collect();
    Err(Error::new(format!("{headline}\n\n{log}\n{cures}")))
}

fn is_host_compiler_refused(log: &str) -> bool {
    let compilers = ["GNU", "clang", "Microsoft Visual Studio"];
    compilers.iter().any(|compiler| log.contains(&format!("unsupported {compiler} version")))
}

fn cures(log: &str, job: &Job) -> Vec<String> {
    let mut cures: Vec<String> = Vec::new();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| log.contains(phrase));
    if is_host_compiler_refused(log) {
        cures.push(host::CURE.to_owned());
    }
    let is_missing = |line: &&str| line.contains("No such file") || line.contains("file not found");
    if let Some(line) = log.lines().find(is_missing) {
        let said: &str = line.split_once("error").map_or(line, |(_, said)| said);
        cures.push(match OPTIONAL_HEADERS.iter().find(|(start, _)| said.contains(start)) {
            Some((_, library)) => format!(
                "this toolkit lacks {library}'s headers; add them with \
                 `cargo cuda-embed toolkit install --with {library}`, or with your package manager"
            ),
            None => "add the header's folder with `.include`".to_owned(),
        });
    }
    if !job.spec.linked && (needs_device_runtime(log) || says(&["separate compilation"])) {
        cures.push("launching kernels from device code needs `.rdc(true)`".to_owned());
    } else if says(&["Unresolved extern", "Undefined reference"]) {
        cures.push("add the source that defines it to this module".to_owned());
    }
    if says(&["Multiple definition", "multiply defined"]) {
        cures.push(
            "make it `static` or `inline`, or give each file a module of its own with \
             `Build::module_per_file`"
                .to_owned(),
        );
    }
    cures
}
