//! Decides which task runs when, and wakes the code that waits for it.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use jobserver::Acquired;

use super::limits::Gate;
use super::meter::{Measurement, Meter, Timeline};
use super::peaks::{PeakNames, Peaks};
use super::perform::Route;
use super::progress::Progress;
use super::promise::Promise;
use super::remote_pool::RemotePool;
use super::task::{Place, Task, local_work, remote_work};
use super::{Cancel, Failure, Limits, Output, Step, Workspace};
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};

/// What a task is for. It schedules and explains the task, and never affects its result.
pub(crate) trait Purpose: Clone {
    /// The time of this task and of those that will wait for it, in any unit. The longest goes first.
    fn priority(&self) -> u64;
    /// A generous guess at its peak, in bytes.
    fn memory(&self) -> u64;
    /// `None` if its peak is not worth remembering.
    fn peak_names(&self) -> Option<PeakNames> {
        None
    }
    /// Whether it can keep several cores busy.
    fn uses_threads(&self) -> bool {
        false
    }
    /// What to call it in a line of progress.
    fn subject(&self) -> &str;
    /// Whether it should still run after a tool refused `failed`, to make the message better.
    fn helps_to_explain(&self, failed: &Self) -> bool;
}

/// A task that has ended.
pub(crate) struct Finished<P> {
    pub purpose: P,
    pub failure: Option<Failure>,
}

const MOST_THREADS: usize = 8;

struct Running<P> {
    purpose: P,
    cancel: Arc<Cancel>,
    meter: Meter,
    start: Instant,
    threads: usize,
    /// The estimate by which it was admitted.
    memory: u64,
}

enum Event {
    Token(Acquired),
    Ended(usize),
    LeftCluster { place: Place, has_result: bool, took: Duration },
}

/// Which tasks may still start.
enum Admission<P> {
    All,
    Explaining(P),
    None,
}

pub(crate) struct Engine<P> {
    pub workspace: Arc<Workspace>,
    limits: Limits,
    queue: RefCell<BTreeMap<Place, Task<P>>>,
    remote: RefCell<RemotePool<P>>,
    peaks: RefCell<Peaks>,
    submitted: Cell<usize>,
    /// Equal steps run once.
    steps: RefCell<HashMap<Digest, Arc<Promise<Output>>>>,
    admission: RefCell<Admission<P>>,
    history: RefCell<Vec<Finished<P>>>,
    timeline: Timeline<P>,
}

impl<P: Purpose> Engine<P> {
    /// `owner` names the project, whose peaks of memory the cache remembers.
    pub fn new(workspace: Arc<Workspace>, limits: Limits, owner: &str) -> Self {
        Self {
            peaks: RefCell::new(Peaks::load(&workspace.store, owner)),
            remote: RefCell::new(RemotePool::new()),
            workspace,
            limits,
            queue: RefCell::default(),
            submitted: Cell::new(0),
            steps: RefCell::default(),
            admission: RefCell::new(Admission::All),
            history: RefCell::default(),
            timeline: Timeline::new(),
        }
    }

    /// Runs a step or takes it from the cache. The caller passes the result to [`Self::conclude`].
    pub async fn attempt(&self, step: Step, purpose: &P) -> Result<Output, Failure> {
        let key = step.key();
        let submit = || match step.may_be_wrapped.0 && self.workspace.remote_slots() > 0 {
            true => self.submit_to_cluster(purpose, step),
            false => self.submit(purpose, move |workspace, cancel, threads| {
                workspace.perform(&step, Route::Here { threads }, cancel)
            }),
        };
        let promise = self.steps.borrow_mut().entry(key).or_insert_with(submit).clone();
        promise.result().await
    }

    /// Runs work that is not a step, and so is never cached, on a worker thread.
    pub async fn attempt_uncached<T: Clone + Send + 'static>(
        &self,
        purpose: &P,
        work: impl FnOnce(&Workspace, &Cancel) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.submit(purpose, |workspace, cancel, _| work(workspace, cancel)).result().await
    }

    /// Enters a result in the history. The error only unwinds the caller: the history explains it.
    pub fn conclude<T>(&self, purpose: &P, result: Result<T, Failure>) -> Result<T> {
        let failure = result.as_ref().err().cloned();
        match &failure {
            Some(Failure::Cancelled) => return Err(Error::stopped()),
            Some(Failure::Refused(_)) if self.admits(purpose) => {
                self.admission.replace(Admission::Explaining(purpose.clone()));
            }
            Some(Failure::Broken(_)) => self.stop(),
            _ => {}
        }
        self.history.borrow_mut().push(Finished { purpose: purpose.clone(), failure });
        result.map_err(|_| Error::stopped())
    }

    /// Cancels all tasks.
    pub fn stop(&self) {
        self.admission.replace(Admission::None);
    }

    pub fn take_history(&self) -> Vec<Finished<P>> {
        self.history.take()
    }

    /// The tasks that have run or were served by the cache, with what each cost.
    pub fn take_timeline(&self) -> Vec<(P, Measurement)> {
        self.timeline.take()
    }

    fn admits(&self, purpose: &P) -> bool {
        match &*self.admission.borrow() {
            Admission::All => true,
            Admission::Explaining(failed) => purpose.helps_to_explain(failed),
            Admission::None => false,
        }
    }

    fn submit<T: Clone + Send + 'static>(
        &self,
        purpose: &P,
        work: impl FnOnce(&Workspace, &Cancel, usize) -> Result<T, Failure> + Send + 'static,
    ) -> Arc<Promise<T>> {
        let (promise, meter) = (Arc::new(Promise::new()), self.timeline.add(purpose.clone()));
        let work = local_work(promise.clone(), meter.clone(), work);
        let task = Task { purpose: purpose.clone(), meter, work };
        self.queue.borrow_mut().insert(self.next_place(purpose), task);
        promise
    }

    fn submit_to_cluster(&self, purpose: &P, step: Step) -> Arc<Promise<Output>> {
        let (promise, meter) = (Arc::new(Promise::new()), self.timeline.add(purpose.clone()));
        let (attempt, work) = remote_work(promise.clone(), meter.clone(), step);
        let task = Task { purpose: purpose.clone(), meter, work };
        self.remote.borrow_mut().add(self.next_place(purpose), task, attempt);
        promise
    }

    fn next_place(&self, purpose: &P) -> Place {
        (Reverse(purpose.priority()), self.submitted.replace(self.submitted.get() + 1))
    }

    /// Drives `build` to its end. It may await only this engine.
    pub fn block_on<T>(&self, build: impl Future<Output = T>) -> T {
        let mut build = pin!(build);
        let (sender, events) = mpsc::channel();
        let tokens = sender.clone();
        let mut gate = Gate::new(&self.limits, move |token| _ = tokens.send(Event::Token(token)));
        let mut running: BTreeMap<usize, Running<P>> = BTreeMap::new();
        let mut progress = Progress::new();
        thread::scope(|scope| {
            loop {
                let polled = build.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                if let Poll::Ready(result) = polled {
                    self.peaks.borrow_mut().save(&self.workspace.store);
                    return result;
                }
                if self.cancel_unwanted(&running) {
                    continue;
                }
                let workspace = &*self.workspace;
                while let Some((id, task, memory)) = self.next_task(&mut gate, &running) {
                    let Task { purpose, meter, work } = task;
                    let (cancel, ended) = (Arc::new(Cancel::default()), sender.clone());
                    let (threads, start) =
                        (self.threads_for(&purpose, &mut gate, &running), Instant::now());
                    running.insert(
                        id,
                        Running { purpose, cancel: cancel.clone(), meter, start, threads, memory },
                    );
                    scope.spawn(move || {
                        work(workspace, &cancel, threads);
                        let _ = ended.send(Event::Ended(id));
                    });
                }
                while let Some((place, attempt, cancel)) =
                    self.remote.borrow_mut().start_next(|| workspace.remote_slots())
                {
                    let (ended, start) = (sender.clone(), Instant::now());
                    scope.spawn(move || {
                        let has_result = attempt(workspace, &cancel);
                        let _ = ended.send(Event::LeftCluster {
                            place,
                            has_result,
                            took: start.elapsed(),
                        });
                    });
                }
                gate.return_spare_tokens(running.len().max(threads_in_use(&running)));
                match events.recv_timeout(Duration::from_secs(1)) {
                    Ok(Event::Token(token)) => gate.receive(token),
                    Ok(Event::Ended(id)) => {
                        if let Some(task) = running.remove(&id) {
                            progress.spent(task.purpose.subject(), task.start.elapsed());
                            if let Some((names, peak)) =
                                task.purpose.peak_names().zip(task.meter.peak_bytes())
                            {
                                self.peaks.borrow_mut().learn(names, peak);
                            }
                        }
                    }
                    Ok(Event::LeftCluster { place, has_result, took }) => {
                        match self.remote.borrow_mut().finish(place) {
                            Some(task) if !has_result => {
                                _ = self.queue.borrow_mut().insert(place, task)
                            }
                            Some(task) => progress.spent(task.purpose.subject(), took),
                            None => {}
                        }
                    }
                    Err(_) => {}
                }
                let (total, remote) = (self.submitted.get(), self.remote.borrow());
                let unfinished = self.queue.borrow().len() + running.len() + remote.unfinished();
                let busy = running.values().map(|task| &task.purpose).chain(remote.running());
                progress.tick(total - unfinished, total, busy.map(P::subject));
            }
        })
    }

    /// Returns whether a waiting task was cancelled, so that the build has news to poll for.
    fn cancel_unwanted(&self, running: &BTreeMap<usize, Running<P>>) -> bool {
        if matches!(*self.admission.borrow(), Admission::All) {
            return false;
        }
        running
            .values()
            .filter(|task| !self.admits(&task.purpose))
            .for_each(|task| task.cancel.cancel());
        let (wanted, unwanted): (BTreeMap<_, _>, _) =
            self.queue.take().into_iter().partition(|(_, task)| self.admits(&task.purpose));
        self.queue.replace(wanted);
        let cancelled = Cancel::default();
        cancelled.cancel();
        let withdrawn = self.remote.borrow_mut().withdraw(|purpose| self.admits(purpose));
        let unwanted = unwanted.into_values().chain(withdrawn);
        unwanted.map(|task| (task.work)(&self.workspace, &cancelled, 1)).count() > 0
    }

    /// Tasks that can use threads share the build's cores evenly, unless others would fill them.
    /// They count on the cores of running tasks too, which are short beside them.
    fn threads_for(
        &self,
        purpose: &P,
        gate: &mut Gate,
        running: &BTreeMap<usize, Running<P>>,
    ) -> usize {
        let (queue, jobs) = (self.queue.borrow(), self.limits.jobs);
        if !purpose.uses_threads() || queue.len() >= jobs {
            return 1;
        }
        let others = running
            .values()
            .map(|task| &task.purpose)
            .chain(queue.values().map(|task| &task.purpose));
        let share = jobs / (1 + others.filter(|other| other.uses_threads()).count());
        let in_use = threads_in_use(running);
        gate.hold_up_to(in_use + share.min(MOST_THREADS))
            .saturating_sub(in_use)
            .clamp(1, share.clamp(1, MOST_THREADS))
    }

    /// The next task that may start here, with its number and the estimate of its memory.
    fn next_task(
        &self,
        gate: &mut Gate,
        running: &BTreeMap<usize, Running<P>>,
    ) -> Option<(usize, Task<P>, u64)> {
        let mut queue = self.queue.borrow_mut();
        let first = queue.first_entry()?;
        let (purpose, peaks) = (&first.get().purpose, self.peaks.borrow());
        let guess = purpose.memory();
        let memory = purpose.peak_names().map_or(guess, |names| peaks.estimate(&names, guess));
        let promised = running.values().map(|task| task.memory).sum();
        gate.admits(memory, running.len(), promised).then(|| {
            let ((_, id), task) = first.remove_entry();
            (id, task, memory)
        })
    }
}

fn threads_in_use<P: Purpose>(running: &BTreeMap<usize, Running<P>>) -> usize {
    running.values().filter(|task| task.purpose.uses_threads()).map(|task| task.threads).sum()
}

#[cfg(test)]
mod tests;
