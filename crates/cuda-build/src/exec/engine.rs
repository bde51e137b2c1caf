//! Decides which task runs when, and wakes the code that waits for it.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use jobserver::Acquired;

use super::limits::Gate;
use super::meter::{Measurement, Timeline};
use super::progress::Progress;
use super::{Cancel, Failure, Limits, Output, Step, Workspace};
use crate::base::digest::Digest;
use crate::base::env::lock;
use crate::base::error::{Error, Result};

/// What a task is for. It schedules and explains the task, and never affects its result.
pub(crate) trait Purpose: Clone {
    /// The time of this task and of those that will wait for it, in any unit. The longest goes first.
    fn priority(&self) -> u64;
    /// A generous guess at its peak, in bytes.
    fn memory(&self) -> u64;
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

/// It is told how many threads it may use.
type Work = Box<dyn FnOnce(&Workspace, &Cancel, usize) + Send>;

const MOST_THREADS: usize = 8;

struct Running<P> {
    purpose: P,
    cancel: Arc<Cancel>,
    start: Instant,
    threads: usize,
}

enum Event {
    Token(Acquired),
    Ended(usize),
}

/// Which tasks may still start.
enum Admission<P> {
    All,
    Explaining(P),
    None,
}

/// A result that a worker thread will fill in.
struct Promise<T>(Mutex<(Slot<T>, Vec<Waker>)>);

type Slot<T> = Option<Result<T, Failure>>;

/// A task's place in the queue: by priority, then by the order of arrival.
type Place = (Reverse<u64>, usize);

impl<T: Clone> Promise<T> {
    fn fulfil(&self, result: Result<T, Failure>) {
        let (slot, wakers) = &mut *lock(&self.0);
        *slot = Some(result);
        wakers.drain(..).for_each(Waker::wake);
    }

    async fn result(&self) -> Result<T, Failure> {
        poll_fn(|context| {
            let (slot, wakers) = &mut *lock(&self.0);
            if !wakers.iter().any(|known| known.will_wake(context.waker())) {
                wakers.push(context.waker().clone());
            }
            slot.clone().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

pub(crate) struct Engine<P> {
    pub workspace: Arc<Workspace>,
    limits: Limits,
    queue: RefCell<BTreeMap<Place, (P, Work)>>,
    submitted: Cell<usize>,
    /// Equal steps run once.
    steps: RefCell<HashMap<Digest, Arc<Promise<Output>>>>,
    admission: RefCell<Admission<P>>,
    history: RefCell<Vec<Finished<P>>>,
    timeline: Timeline<P>,
}

impl<P: Purpose> Engine<P> {
    pub fn new(workspace: Arc<Workspace>, limits: Limits) -> Self {
        Self {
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
        let submit = || {
            self.submit(purpose, move |workspace, cancel, threads| {
                workspace.perform(&step, threads, cancel)
            })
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
        let promise = Arc::new(Promise(Mutex::new((None, Vec::new()))));
        let (result, meter) = (promise.clone(), self.timeline.add(purpose.clone()));
        let work = move |workspace: &Workspace, cancel: &Cancel, threads: usize| {
            result.fulfil(match cancel.is_cancelled() {
                true => Err(Failure::Cancelled),
                false => catch_unwind(AssertUnwindSafe(|| {
                    meter.measure(|| work(workspace, cancel, threads))
                }))
                .unwrap_or_else(|_| Err(Error::bug("a step panicked").into())),
            })
        };
        let place = (Reverse(purpose.priority()), self.submitted.replace(self.submitted.get() + 1));
        self.queue.borrow_mut().insert(place, (purpose.clone(), Box::new(work)));
        promise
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
                    return result;
                }
                if self.cancel_unwanted(&running) {
                    continue;
                }
                while let Some((id, purpose, work)) = self.next_task(&mut gate, &running) {
                    let (cancel, ended) = (Arc::new(Cancel::default()), sender.clone());
                    let threads = self.threads_for(&purpose, &mut gate, &running);
                    running.insert(
                        id,
                        Running { purpose, cancel: cancel.clone(), start: Instant::now(), threads },
                    );
                    let workspace = &*self.workspace;
                    scope.spawn(move || {
                        work(workspace, &cancel, threads);
                        let _ = ended.send(Event::Ended(id));
                    });
                }
                gate.return_spare_tokens(running.len().max(threads_in_use(&running)));
                match events.recv_timeout(Duration::from_secs(1)) {
                    Ok(Event::Token(token)) => gate.receive(token),
                    Ok(Event::Ended(id)) => {
                        if let Some(task) = running.remove(&id) {
                            progress.spent(task.purpose.subject(), task.start.elapsed());
                        }
                    }
                    Err(_) => {}
                }
                let (total, waiting) = (self.submitted.get(), self.queue.borrow().len());
                let subjects = running.values().map(|task| task.purpose.subject());
                progress.tick(total - waiting - running.len(), total, subjects);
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
            self.queue.take().into_iter().partition(|(_, (purpose, _))| self.admits(purpose));
        self.queue.replace(wanted);
        let cancelled = Cancel::default();
        cancelled.cancel();
        unwanted.into_values().map(|(_, work)| work(&self.workspace, &cancelled, 1)).count() > 0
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
        let others =
            running.values().map(|task| &task.purpose).chain(queue.values().map(|it| &it.0));
        let share = jobs / (1 + others.filter(|other| other.uses_threads()).count());
        let in_use = threads_in_use(running);
        gate.hold_up_to(in_use + share.min(MOST_THREADS))
            .saturating_sub(in_use)
            .clamp(1, share.clamp(1, MOST_THREADS))
    }

    fn next_task(
        &self,
        gate: &mut Gate,
        running: &BTreeMap<usize, Running<P>>,
    ) -> Option<(usize, P, Work)> {
        let mut queue = self.queue.borrow_mut();
        let first = queue.first_entry()?;
        let promised = running.values().map(|task| task.purpose.memory()).sum();
        gate.admits(first.get().0.memory(), running.len(), promised).then(|| {
            let ((_, id), (purpose, work)) = first.remove_entry();
            (id, purpose, work)
        })
    }
}

fn threads_in_use<P: Purpose>(running: &BTreeMap<usize, Running<P>>) -> usize {
    running.values().filter(|task| task.purpose.uses_threads()).map(|task| task.threads).sum()
}

#[cfg(test)]
mod tests;
