//! Decides where each product of a `compile` call comes from.

use std::collections::BTreeSet;

use cuda_fatbin::Target;

use super::offer::{Offer, Shelf};
use super::pipeline::Pipeline;
use crate::base::env;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::without_credentials;
use crate::base::warnings::warn;
use crate::exec::announce;
use crate::output::prebuilt::{Found, Record};
use crate::product::matching::why_left_out;
use crate::spec::Spec;
use crate::toolkit::Platform;

pub(super) enum Origin {
    Sources,
    Prebuilt(Box<Offer>),
    Absent(Absence, Types),
}

/// Why a product has no code.
#[derive(Clone, Default)]
pub(super) struct Absence {
    /// This completes "… has no code: ".
    pub cause: String,
    /// The build was asked to compile nothing.
    pub is_check_only: bool,
    /// The targets that it will have once Cargo links it.
    pub awaited: BTreeSet<Target>,
}

/// Where the types of an absent product come from.
pub(super) enum Types {
    Unknown,
    Stored(Box<Record>),
    Sources,
}

impl Absence {
    pub fn left_out(cause: String) -> Self {
        Self { cause, ..Self::default() }
    }
}

/// The variable that asks for a build with no device code, if one does.
pub(super) fn check_only_variable() -> Result<Option<&'static str>> {
    let docs_rs = env::text("DOCS_RS").filter(|value| env::truth(value) != Some(false));
    let own = env::switch("CUDA_EMBED_CHECK_ONLY")?;
    Ok(docs_rs.map(|_| "DOCS_RS").or(own.then_some("CUDA_EMBED_CHECK_ONLY")))
}

fn mismatch(spec: &Spec, reasons: &[String]) -> String {
    format!("the prebuilt {} does not match this build:\n  {}", spec.title(), reasons.join("\n  "))
}

/// A current record serves. Failing that the sources do, if they may be read, and then an old record.
pub(super) fn types(
    spec: &Spec,
    found: Option<Found>,
    reads_sources: impl FnOnce() -> bool,
) -> Types {
    match found {
        Some(Found { record, changes, .. }) if changes.is_empty() => Types::Stored(record.into()),
        _ if reads_sources() => Types::Sources,
        Some(Found { record, changes, .. }) => {
            warn(mismatch(spec, &changes) + "\nDeclarations are checked against the old code");
            Types::Stored(record.into())
        }
        None => Types::Unknown,
    }
}

/// Cargo hides the warnings of a dependency, whose user must learn why the build is slow.
fn say_why_compiled(mismatch: &str, pipeline: &Pipeline) {
    let cure = match pipeline.package.is_downloaded() {
        true => "",
        false => ". `cargo cuda-embed prebuild` updates the folder",
    };
    warn(format!("{mismatch}\nIt was compiled instead{cure}"));
    let mismatch = without_credentials(mismatch);
    announce(
        "CUDA",
        &format!("{} is compiled from its sources, since {mismatch}", pipeline.package.name),
    );
}

pub(super) fn decide(
    pipeline: &mut Pipeline,
    shelf: Option<&Shelf>,
    spec: &Spec,
) -> Result<Origin> {
    let found = shelf.map(|shelf| shelf.folder.find(spec, pipeline.watch));
    let without_code = |found: Option<Result<Found, String>>| found.and_then(Result::ok);
    if spec.library.is_some() && Platform::CargoTarget.triple().contains("-apple-") {
        let absence = Absence::left_out("CUDA does not run on Apple's systems".to_owned());
        return Ok(Origin::Absent(absence, types(spec, without_code(found), || false)));
    }
    if let Some(variable) = check_only_variable()? {
        warn(format!(
            "{variable} is set, so no device code was built and every launch will fail. Unset it \
             for a real build"
        ));
        let cause = format!("this program was built with {variable} set. Rebuild without it");
        let absence = Absence { cause, is_check_only: true, ..Absence::default() };
        // docs.rs may have some toolkit, but never the network for headers.
        let has_toolkit = || variable != "DOCS_RS" && pipeline.find_nvcc().is_ok();
        return Ok(Origin::Absent(absence, types(spec, without_code(found), has_toolkit)));
    }
    if let Some(cause) = why_left_out(spec) {
        warn(format!("{} is left out: {cause}", spec.title()));
        // Only `.supports` promises that such a product costs nothing.
        let reads_sources = || spec.supports.is_none() && pipeline.find_nvcc().is_ok();
        return Ok(Origin::Absent(
            Absence::left_out(cause),
            types(spec, without_code(found), reads_sources),
        ));
    }
    // Only a compile has files to keep, and line numbers for the simulator's reports.
    let wants_sources = env::switch("CUDA_EMBED_FROM_SOURCE")?
        || pipeline.keep.is_some()
        || (spec.simulated_gpu.is_some() && pipeline.find_nvcc().is_ok());
    let reasons = match (shelf, &found) {
        (Some(shelf), Some(Ok(found))) if !wants_sources => {
            match shelf.offer(spec, found, pipeline.watch) {
                Ok(offer) => return Ok(shelf.origin(offer, pipeline.watch)),
                Err(reasons) => reasons,
            }
        }
        (_, Some(Err(why))) if !wants_sources => vec![why.clone()],
        _ => Vec::new(),
    };
    // A folder of types was never meant to spare a compile.
    let has_only_types =
        matches!(&found, Some(Ok(it)) if it.record.packs.is_empty() && it.changes.is_empty());
    let mismatch = (!reasons.is_empty() && !has_only_types).then(|| mismatch(spec, &reasons));
    match (pipeline.find_nvcc(), mismatch) {
        (Ok(_), mismatch) => {
            mismatch.inspect(|mismatch| say_why_compiled(mismatch, pipeline));
            Ok(Origin::Sources)
        }
        (Err(none), mismatch) if pipeline.is_optional && none.kind() == ErrorKind::NoToolkit => {
            let cause = "the build found no CUDA toolkit";
            warn(format!("{} is left out: {cause}", spec.title()));
            mismatch.into_iter().for_each(warn);
            let types =
                without_code(found).map_or(Types::Unknown, |it| Types::Stored(it.record.into()));
            Ok(Origin::Absent(Absence::left_out(cause.to_owned()), types))
        }
        (Err(none), None) => Err(none),
        (Err(none), Some(mismatch)) => {
            Err(Error::new(format!("{mismatch}\nCompiling needs a toolkit, and {none}"))
                .or_kind(none.kind()))
        }
    }
}
