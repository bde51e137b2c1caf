//! Gets the types of a module's kernels and variables from debug compiles.

use cuda_embed_manifest::{Interface, json};

use super::layouts::check_layouts;
use super::ptx;
use super::shards::types_and_plan_step;
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::cxx::inlining;
use crate::describe::{self, Description, Part, Subject};
use crate::exec::{Blob, Failure, FunctionInput, Step, Workspace, try_join_all};
use crate::product::report::warn_undescribable;
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{Unit, Units};

/// What `units` declare. The types are read once for each text of a source.
pub(crate) async fn describe_units(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Vec<Part>> {
    let mut alike: Vec<Vec<&Unit>> = Vec::new();
    for unit in units.values() {
        let text = |unit: &Unit| (unit.source, unit.described.digest);
        match alike.iter_mut().rfind(|group| text(group[0]) == text(unit)) {
            Some(group) => group.push(unit),
            None => alike.push(vec![unit]),
        }
    }
    let describe = async |mut group: &[&Unit]| {
        // Text that is too new for one architecture may compile for the next.
        while let [unit, newer @ ..] = group {
            if let Some(mut interface) = describe_unit(product, log, unit).await? {
                for location in interface.locations_mut() {
                    *location = unit.lines.locate(location.line).unwrap_or(location.clone());
                }
                return Ok(Some(Part { archs: set_of(group.iter().map(|it| it.arch)), interface }));
            }
            group = newer;
        }
        Ok(None)
    };
    let parts = try_join_all(alike.iter().map(|group| describe(group))).await?;
    Ok(parts.into_iter().flatten().collect())
}

/// `None` if the source does not compile for an architecture that this build does not ship.
async fn describe_unit(product: &Product<'_>, log: &Log, unit: &Unit) -> Result<Option<Interface>> {
    let purpose = product.purpose(Some(unit.source), vec![unit.arch], Stage::Types, unit.weight);
    let purpose = Purpose { lines: Some(unit.lines.clone()), ..purpose };
    let step_on = |text: &Blob| {
        front_end_step(
            product,
            front_end_command(product, Mode::Types, unit.arch)?,
            unit.source,
            text,
        )
    };
    let quick_step = match types_and_plan_step(product, unit)? {
        Some(step) => Some(step),
        None if unit.depends_on_layout => None,
        None => Some(step_on(&without_inlining(product, &unit.described, &purpose).await?)?),
    };
    let mut attempt = Err(Failure::Refused(String::new()));
    if let Some(step) = quick_step {
        attempt = product.attempt(step, &purpose).await;
    }
    if let Err(Failure::Refused(_)) = attempt {
        attempt = product.attempt(step_on(&unit.described)?, &purpose).await;
    }
    let debug_ptx = match attempt {
        Err(Failure::Refused(said)) if !product.targets.must_compile(unit.arch) => {
            warn_undescribable(product, log, &purpose, &said);
            return Ok(None);
        }
        result => product.conclude(log, &purpose, result)?.first()?,
    };
    read_types(product, log, Subject::Declarations, [unit.described.clone(), debug_ptx], &purpose)
        .await
        .map(Some)
}

async fn without_inlining(product: &Product<'_>, text: &Blob, purpose: &Purpose) -> Result<Blob> {
    let text = text.clone();
    let rewrite = move |workspace: &Workspace| {
        let mut text = text.read()?;
        inlining::disable(&mut text);
        workspace.scratch.store(&text)
    };
    product.run_on_worker(&purpose.at(Stage::Bookkeeping), rewrite).await
}

/// Reads a debug compile.
pub(super) async fn read_types(
    product: &Product<'_>,
    log: &Log,
    subject: Subject,
    source_and_ptx: [Blob; 2],
    purpose: &Purpose,
) -> Result<Interface> {
    let step = read_step(subject, source_and_ptx);
    let description: Description =
        product.run(log, step, &purpose.at(Stage::Bookkeeping)).await?.first()?.parse()?;
    check_layouts(product, log, &description.doubtful_layouts, purpose).await?;
    Ok(description.interface)
}

fn read_step(subject: Subject, inputs: [Blob; 2]) -> Step {
    fn read(subject: Subject, input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
        let read = describe::read(subject, &input.text(0), &ptx::without_step_dir(&input.text(1)));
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
