//! The record of a build's steps, for `cargo cuda-embed timings`.

use std::collections::BTreeSet;
use std::fs;
use std::rc::Rc;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use cuda_embed_manifest::{SourceNote, StepTiming, TIMINGS_FILE, Timings, json};
use cuda_fatbin::Arch;

use super::causes::Causes;
use crate::base::env::lock;
use crate::base::package::Package;
use crate::base::sorted::sort_by;
use crate::exec::{Measurement, Site};
use crate::product::{Log, Product, Purpose, Session};
use crate::spec::Spec;

/// The start of this script's first `compile` call.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The steps of all its calls.
static STEPS: Mutex<Vec<StepTiming>> = Mutex::new(Vec::new());
static NOTES: Mutex<BTreeSet<SourceNote>> = Mutex::new(BTreeSet::new());

/// Starts the clock, and replaces the last build's record.
pub(crate) fn begin(package: &Package) {
    write(package, Vec::new());
}

/// Adds the steps that a session has run for these products, whether or not it succeeded.
pub(crate) fn add_steps<'a>(
    session: &Session,
    products: impl IntoIterator<Item = &'a (Product<'a>, Log)>,
) {
    let timeline = session.engine.take_timeline();
    let mut steps = Vec::new();
    for (product, log) in products {
        if log.miss.borrow().is_none() {
            steps.push(whole(&product.spec, &format!("whole {}", product.spec.noun())));
            continue;
        }
        lock(&NOTES).extend(log.notes.take().into_iter().map(|(source, text)| SourceNote {
            product: product.spec.name.clone(),
            file: product.spec.sources[source].label.clone(),
            text,
        }));
        let causes = Causes::of(product, log);
        let own = timeline.iter().filter(|(purpose, _)| Rc::ptr_eq(&purpose.spec, &product.spec));
        steps.extend(own.map(|(purpose, measured)| step(purpose, measured, &causes)));
    }
    write(&session.package, steps);
}

/// Adds a module that a prebuilt folder served.
pub(crate) fn add_prebuilt(package: &Package, spec: &Spec) {
    write(package, vec![whole(spec, "prebuilt")]);
}

fn whole(spec: &Spec, step: &str) -> StepTiming {
    let (product, step) = (spec.name.clone(), step.to_owned());
    StepTiming { product, step, start_ms: millis(START.elapsed()), ..StepTiming::default() }
}

fn step(purpose: &Purpose, measured: &Measurement, causes: &Causes) -> StepTiming {
    StepTiming {
        product: purpose.spec.name.clone(),
        file: purpose.source.map(|source| purpose.spec.sources[source].label.clone()),
        archs: purpose.archs.iter().map(Arch::to_string).collect(),
        step: purpose.stage.name().to_owned(),
        start_ms: millis(measured.start.saturating_duration_since(*START)),
        wall_ms: millis(measured.wall),
        cpu_ms: measured.cost.cpu.map(millis),
        peak_bytes: measured.cost.peak_bytes,
        why: (!measured.cost.was_cached).then(|| causes.of_step(purpose)),
        failed: !measured.succeeded,
        remote: measured.cost.site == Site::Cluster,
        fell_back: measured.cost.site == Site::FellBack,
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn write(package: &Package, more: Vec<StepTiming>) {
    let mut steps = lock(&STEPS);
    steps.extend(more);
    sort_by(&mut steps, |a, b| a.start_ms.cmp(&b.start_ms));
    let timings = Timings {
        wall_ms: millis(START.elapsed()),
        steps: steps.clone(),
        notes: lock(&NOTES).iter().cloned().collect(),
    };
    // A build is no worse for want of this file, and `timings` says so if it is missing.
    let _ = fs::write(package.work_dir().join(TIMINGS_FILE), json::compact(&timings));
}
