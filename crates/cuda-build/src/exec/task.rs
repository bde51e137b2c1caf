//! The work that the engine queues, bound to the promise that it fulfils.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use super::cluster::Setback;
use super::meter::Meter;
use super::perform::Route;
use super::promise::Promise;
use super::{Cancel, Failure, Output, Step, Workspace};
use crate::base::error::Error;

/// A task's place in a queue: by priority, then by the order of arrival.
pub(super) type Place = (Reverse<u64>, usize);
/// It is told how many threads it may use.
pub(super) type Work = Box<dyn FnOnce(&Workspace, &Cancel, usize) + Send>;
/// It returns false if the task must run on this machine after all.
pub(super) type RemoteWork = Box<dyn FnOnce(&Workspace, &Cancel) -> bool + Send>;

pub(super) struct Task<P> {
    pub purpose: P,
    pub meter: Meter,
    pub work: Work,
}

pub(super) fn local_work<T: Clone + Send + 'static>(
    promise: Arc<Promise<T>>,
    meter: Meter,
    work: impl FnOnce(&Workspace, &Cancel, usize) -> Result<T, Failure> + Send + 'static,
) -> Work {
    Box::new(move |workspace, cancel, threads| {
        promise.fulfil(guarded(&meter, cancel, || work(workspace, cancel, threads)))
    })
}

/// A step's attempt on the cluster, and the work for this machine if that fails.
pub(super) fn remote_work(
    promise: Arc<Promise<Output>>,
    meter: Meter,
    step: Step,
) -> (RemoteWork, Work) {
    let shared = Arc::new((step, OnceLock::new()));
    let fallback = local_work(promise.clone(), meter.clone(), {
        let shared = shared.clone();
        move |workspace, cancel, _| {
            let (step, setback) = &*shared;
            workspace.perform(
                step,
                Route::Back(*setback.get().unwrap_or(&Setback::NotTaken)),
                cancel,
            )
        }
    });
    let attempt = move |workspace: &Workspace, cancel: &Cancel| {
        let (step, setback) = &*shared;
        let result = guarded(&meter, cancel, || workspace.perform(step, Route::Cluster, cancel));
        match result.as_ref().err().and_then(Setback::of) {
            Some(cause) => _ = setback.set(cause),
            None => promise.fulfil(result),
        }
        setback.get().is_none()
    };
    (Box::new(attempt), fallback)
}

fn guarded<T>(
    meter: &Meter,
    cancel: &Cancel,
    work: impl FnOnce() -> Result<T, Failure>,
) -> Result<T, Failure> {
    if cancel.is_cancelled() {
        return Err(Failure::Cancelled);
    }
    catch_unwind(AssertUnwindSafe(|| meter.measure(work)))
        .unwrap_or_else(|_| Err(Error::bug("a step panicked").into()))
}
