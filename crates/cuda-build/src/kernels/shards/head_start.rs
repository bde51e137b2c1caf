//! Starts the shards that an edit will probably reach, while the planning pass still runs.
//!
//! It guesses from the first line that differs from the last build's text. The guess decides nothing:
//! a shard that is needed after all finds its step running, since the engine runs equal steps once.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use cuda_embed_manifest::{json, json_object};

use super::optimise::{kept_bodies, shard_step};
use super::schedule::{Schedule, Shard};
use crate::base::error::Result;
use crate::base::sorted::set_of;
use crate::cxx::kernel_bodies::{Keep, with_only};
use crate::exec::{Workspace, try_join_all};
use crate::kernels::compile::front_end_purpose;
use crate::product::{Product, Stage};
use crate::sources::preprocess::{Unit, Units};

/// A shard of the last build.
struct LastShard {
    /// What it took of each body: a word, and then any ids.
    keep: Vec<String>,
    /// The first and the last line of each function that it reaches, in turn.
    lines: Vec<u64>,
}

json_object!(LastShard: keep, lines);

/// Where the last build's text and shards are kept, less the extension. Only compact text, in which
/// a line's number is its place, has them.
fn stem(product: &Product, unit: &Unit) -> Option<PathBuf> {
    let name = format!("{}-{}-{}", product.spec.file_stem(), unit.source, unit.arch);
    let is_useful = unit.exact.is_none() && product.session.workspace().store.dir().is_some();
    is_useful.then(|| product.session.package.work_dir().join("shards").join(name))
}

pub(super) async fn start_likely_shards(
    product: &Product<'_>,
    units: &Units,
    source: usize,
) -> Result<()> {
    let start = async |unit: &Arc<Unit>| {
        let Some(stem) = stem(product, unit).filter(|it| it.with_extension("json").exists()) else {
            return Ok(());
        };
        let purpose = front_end_purpose(product, unit, source, vec![unit.arch]).at(Stage::Shard);
        let (own, device) = (unit.clone(), product.host.attribute("device"));
        let write_texts = move |workspace: &Workspace| {
            let text = own.compact.read()?;
            let likely = likely_shards(&stem, &text).unwrap_or_default().into_iter();
            let fitting = likely.filter(|keep| keep.len() == own.bodies.len());
            let store = |keep: Vec<Keep>| {
                workspace.scratch.store(&with_only(&text, &own.bodies, &keep, &device))
            };
            fitting.map(store).collect::<Result<Vec<_>>>()
        };
        for text in product.run_on_worker(&purpose, write_texts).await? {
            // The first poll submits the step.
            let attempt = pin!(product.attempt(shard_step(product, unit, &text, false)?, &purpose));
            _ = attempt.poll(&mut Context::from_waker(Waker::noop()));
        }
        Ok(())
    };
    let built = product.targets.built_archs();
    try_join_all(built.iter().filter_map(|arch| units.get(&(source, *arch))).map(start))
        .await
        .map(drop)
}

fn likely_shards(stem: &std::path::Path, text: &[u8]) -> Option<Vec<Vec<Keep>>> {
    let line = first_different_line(&fs::read(stem.with_extension("ii")).ok()?, text)?;
    let shards =
        json::parse::<Vec<LastShard>>(&fs::read_to_string(stem.with_extension("json")).ok()?)
            .ok()?;
    let reaches = |shard: &&LastShard| {
        shard.lines.as_chunks().0.iter().any(|[first, last]| (first..=last).contains(&&line))
    };
    shards
        .iter()
        .filter(reaches)
        .map(|shard| shard.keep.iter().map(|it| parse_keep(it)).collect())
        .collect()
}

fn first_different_line(old: &[u8], new: &[u8]) -> Option<u64> {
    let (mut at, mut line, len) = (0, 1, old.len().min(new.len()));
    while at < len && old[at] == new[at] {
        line += (old[at] == b'\n') as u64;
        at += 1;
    }
    (at < len).then_some(line)
}

/// Notes this build's shards for the next. Without the files, that one only starts later.
pub(super) async fn remember(
    product: &Product<'_>,
    units: &Units,
    source: usize,
    schedule: &Arc<Schedule>,
) -> Result<()> {
    let write = async |unit: &Arc<Unit>| {
        let Some(stem) = stem(product, unit) else { return Ok(()) };
        let (own, schedule) = (unit.clone(), schedule.clone());
        let write = move |_: &Workspace| {
            let last = |shard: &Shard| LastShard {
                keep: kept_bodies(shard, own.bodies.len()).iter().map(keep_text).collect(),
                lines: shard
                    .plan
                    .program
                    .lines_of(&shard.group.kernels)
                    .flatten()
                    .map(u64::from)
                    .collect(),
            };
            let shards =
                schedule.shards.iter().filter(|it| it.archs[0] == own.arch && !it.is_whole);
            _ = fs::create_dir_all(stem.with_file_name(""))
                .and_then(|()| fs::copy(&own.compact.path, stem.with_extension("ii")))
                .and_then(|_| {
                    fs::write(
                        stem.with_extension("json"),
                        json::compact(&Vec::from_iter(shards.map(last))),
                    )
                });
            Ok(())
        };
        product
            .run_on_worker(&product.purpose(Some(source), Vec::new(), Stage::Bookkeeping, 0), write)
            .await
    };
    let archs = set_of(schedule.shards.iter().filter(|it| !it.is_whole).map(|it| it.archs[0]));
    try_join_all(archs.into_iter().map(|arch| write(&units[&(source, arch)]))).await.map(drop)
}

fn keep_text(keep: &Keep) -> String {
    let with = |word: &str, ids: &BTreeSet<u64>| {
        ids.iter().fold(word.to_owned(), |text, id| format!("{text} {id}"))
    };
    match keep {
        Keep::All => "all".to_owned(),
        Keep::Nothing => "nothing".to_owned(),
        Keep::Instances(ids) => with("instances", ids),
        Keep::InstancesAlone(ids) => with("alone", ids),
    }
}

fn parse_keep(text: &str) -> Option<Keep> {
    let mut words = text.split(' ');
    let (word, ids) = (words.next()?, words.map(|id| id.parse().ok()).collect::<Option<_>>()?);
    Some(match word {
        "all" => Keep::All,
        "nothing" => Keep::Nothing,
        "instances" => Keep::Instances(ids),
        _ => Keep::InstancesAlone(ids),
    })
}
