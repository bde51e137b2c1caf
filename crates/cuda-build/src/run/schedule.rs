//! Decides which task runs when.

use std::collections::{BTreeMap, BinaryHeap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use jobserver::{Acquired, Client};

use super::progress::Progress;
use super::{Cancel, Failure, memory};
use crate::base::env::{self, lock};
use crate::base::error::{Error, Result, bail};
use crate::plan::{About, Stage, Tolerates};
use crate::report;

pub(crate) struct Task<'a> {
    pub about: &'a About,
    /// Earlier tasks.
    pub needs: Vec<usize>,
    /// Its source or module, for people.
    pub subject: &'a str,
}

pub(crate) enum Outcome<T> {
    Done(T),
    Failed(Failure),
    /// It failed in a way that the plan allows for.
    Tolerated(String),
    NotRun,
}

impl<T> Outcome<T> {
    pub fn done(&self) -> Option<&T> {
        match self {
            Self::Done(result) => Some(result),
            _ => None,
        }
    }

    fn of(result: Result<T, Failure>, tolerates: Tolerates) -> Self {
        match (result, tolerates) {
            (Ok(result), _) => Self::Done(result),
            (Err(Failure::Cancelled), _) => Self::NotRun,
            (Err(Failure::Refused(log)), Tolerates::SourceErrors) => Self::Tolerated(log),
            (Err(Failure::Refused(log)), Tolerates::DeviceRuntime)
                if report::needs_device_runtime(&log) =>
            {
                Self::Tolerated(log)
            }
            (Err(failure), _) => Self::Failed(failure),
        }
    }
}

pub(crate) struct Pool {
    limit: usize,
    jobserver: Option<&'static Client>,
    available_memory: fn() -> u64,
    progress: Mutex<Progress>,
}

enum Event {
    Token(Acquired),
    Finished(usize),
}

impl Pool {
    pub fn from_env() -> Result<Self> {
        static JOBSERVER: OnceLock<Option<Client>> = OnceLock::new();
        // SAFETY: Cargo passes the jobserver's descriptors open, and this takes them only once.
        let jobserver = JOBSERVER.get_or_init(|| unsafe { Client::from_env() }).as_ref();
        let cores: usize = thread::available_parallelism().map_or(1, usize::from);
        let cargos: usize =
            env::unwatched("NUM_JOBS").and_then(|n| n.parse().ok()).unwrap_or(cores);
        let limit: usize = match env::text("CUDA_EMBED_JOBS").map(|text| (text.parse(), text)) {
            None => cargos,
            Some((Ok(jobs @ 1..), _)) => cargos.min(jobs),
            Some((_, text)) => bail!("CUDA_EMBED_JOBS is {text:?}; set it to a number from 1 up"),
        };
        let progress = Mutex::new(Progress::new());
        Ok(Self { limit: limit.max(1), jobserver, available_memory: memory::available, progress })
    }

    pub fn finish(&self) {
        lock(&self.progress).finish();
    }

    /// `work` gets a task's index and the results of those it needs.
    pub fn run<T: Send + Sync>(
        &self,
        tasks: &[Task],
        work: impl Fn(usize, &[(usize, &T)], &Cancel) -> Result<T, Failure> + Sync,
    ) -> Vec<Outcome<T>> {
        let outcomes: Vec<OnceLock<Outcome<T>>> = tasks.iter().map(|_| OnceLock::new()).collect();
        let cancels: Vec<Cancel> = tasks.iter().map(|_| Cancel::default()).collect();
        let done = |id: usize| outcomes[id].get().and_then(Outcome::done);
        let perform = |id: usize, finished: Sender<Event>| {
            let results: Vec<(usize, &T)> =
                tasks[id].needs.iter().filter_map(|&need| Some((need, done(need)?))).collect();
            let result = catch_unwind(AssertUnwindSafe(|| work(id, &results, &cancels[id])));
            let result = result.unwrap_or_else(|_| Err(Error::new("cuda-build has a bug").into()));
            let _ = outcomes[id].set(Outcome::of(result, tasks[id].about.tolerates));
            let _ = finished.send(Event::Finished(id));
        };

        let (sender, events) = mpsc::channel::<Event>();
        let tokens_to: Sender<Event> = sender.clone();
        let forward = move |token: std::io::Result<Acquired>| {
            let _ = token.map(|token| tokens_to.send(Event::Token(token)));
        };
        let helper =
            self.jobserver.and_then(|client| client.clone().into_helper_thread(forward).ok());
        let mut queue = Queue::new(tasks);
        let mut running: BTreeMap<usize, Instant> = BTreeMap::new();
        let (mut tokens, mut asked): (Vec<Acquired>, bool) = (Vec::new(), false);
        let mut free_when_idle: u64 = u64::MAX;
        thread::scope(|scope| {
            loop {
                while let Some(id) = queue.peek().filter(|_| running.len() < self.limit) {
                    let free: u64 = (self.available_memory)();
                    let needed: u64 = memory::estimate(tasks[id].about);
                    // Running steps may not have grown yet. A lone step always gets its chance.
                    let promised: u64 =
                        running.keys().map(|id| memory::estimate(tasks[*id].about)).sum();
                    if running.is_empty() {
                        free_when_idle = free;
                    } else if needed > free.min(free_when_idle.saturating_sub(promised)) {
                        break;
                    }
                    // The script itself holds one token.
                    if let Some(helper) = helper.as_ref().filter(|_| running.len() > tokens.len()) {
                        if !std::mem::replace(&mut asked, true) {
                            helper.request_token();
                        }
                        break;
                    }
                    queue.ready.pop();
                    running.insert(id, Instant::now());
                    let (perform, finished) = (&perform, sender.clone());
                    scope.spawn(move || perform(id, finished));
                }
                tokens.truncate(running.len().saturating_sub(1));
                if running.is_empty() {
                    break;
                }
                match events.recv_timeout(Duration::from_secs(1)) {
                    Ok(Event::Token(token)) => {
                        tokens.push(token);
                        asked = false;
                    }
                    Ok(Event::Finished(id)) => {
                        let time =
                            running.remove(&id).map(|start| start.elapsed()).unwrap_or_default();
                        lock(&self.progress).spent(tasks[id].subject, time);
                        queue.finish(id, outcomes[id].get());
                        running
                            .keys()
                            .filter(|id| !queue.is_wanted(**id))
                            .for_each(|id| cancels[*id].cancel());
                    }
                    Err(_) => {}
                }
                let subjects = running.keys().map(|id| tasks[*id].subject);
                lock(&self.progress).tick(queue.finished, tasks.len(), subjects);
            }
        });
        outcomes
            .into_iter()
            .map(|outcome| outcome.into_inner().unwrap_or(Outcome::NotRun))
            .collect()
    }
}

/// The tasks that can start, those with the longest chain of work after them first.
struct Queue<'a> {
    tasks: &'a [Task<'a>],
    priorities: Vec<u64>,
    dependents: Vec<Vec<usize>>,
    unmet: Vec<usize>,
    ready: BinaryHeap<(u64, std::cmp::Reverse<usize>)>,
    finished: usize,
    /// The earliest failure, and whether it is an error in a source.
    failure: Option<(&'a About, bool)>,
}

impl<'a> Queue<'a> {
    fn new(tasks: &'a [Task<'a>]) -> Self {
        let mut priorities: Vec<u64> = vec![0; tasks.len()];
        let mut dependents: Vec<Vec<usize>> = vec![Vec::new(); tasks.len()];
        for (id, task) in tasks.iter().enumerate().rev() {
            priorities[id] += cost(task.about);
            for &need in &task.needs {
                priorities[need] = priorities[need].max(priorities[id]);
                dependents[need].push(id);
            }
        }
        let unmet: Vec<usize> = tasks.iter().map(|task| task.needs.len()).collect();
        let first = (0..tasks.len()).filter(|id| unmet[*id] == 0);
        let ready = first.map(|id| (priorities[id], std::cmp::Reverse(id))).collect();
        Self { tasks, priorities, dependents, unmet, ready, finished: 0, failure: None }
    }

    /// After an error in a source, only that source's other targets go on, up to the same stage:
    /// the message says which of them fail.
    fn is_wanted(&self, id: usize) -> bool {
        let about: &About = self.tasks[id].about;
        self.failure.is_none_or(|(failed, is_in_source)| {
            is_in_source
                && (about.module, about.source) == (failed.module, failed.source)
                && (about.stage <= failed.stage || about.stage == Stage::Bookkeeping)
        })
    }

    fn peek(&mut self) -> Option<usize> {
        while !self.is_wanted(self.ready.peek()?.1.0) {
            self.ready.pop();
        }
        self.ready.peek().map(|(_, id)| id.0)
    }

    fn finish<T>(&mut self, id: usize, outcome: Option<&Outcome<T>>) {
        self.finished += 1;
        let about: &About = self.tasks[id].about;
        match outcome {
            Some(Outcome::Done(_)) => {
                for &dependent in &self.dependents[id] {
                    self.unmet[dependent] -= 1;
                    if self.unmet[dependent] == 0 {
                        self.ready.push((self.priorities[dependent], std::cmp::Reverse(dependent)));
                    }
                }
            }
            Some(Outcome::Failed(failure)) if self.is_wanted(id) => {
                let is_in_source = matches!(failure, Failure::Refused(_)) && about.source.is_some();
                self.failure = Some((about, is_in_source));
            }
            _ => {}
        }
    }
}

/// A step's time, in no particular unit.
fn cost(about: &About) -> u64 {
    match about.stage {
        Stage::FrontEnd | Stage::Listing => 8 * about.weight + 100_000,
        Stage::Assemble | Stage::Link => 3 * about.weight,
        Stage::Types => about.weight + 100_000,
        Stage::Preprocess | Stage::Pack | Stage::Bookkeeping => 1,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    fn about(weight: u64) -> About {
        let (stage, tolerates) = (Stage::FrontEnd, Tolerates::Nothing);
        About { module: 0, source: Some(0), archs: Vec::new(), stage, weight, tolerates }
    }

    /// The order of starts, and the most that ran at once.
    fn observe(pool: &Pool, weights: &[u64]) -> (Vec<usize>, usize) {
        let abouts: Vec<About> = weights.iter().copied().map(about).collect();
        let tasks =
            Vec::from_iter(abouts.iter().map(|about| Task { about, needs: vec![], subject: "" }));
        let (order, now, most) = (Mutex::new(Vec::new()), AtomicUsize::new(0), AtomicUsize::new(0));
        pool.run(&tasks, |id, _: &[(usize, &())], _| {
            lock(&order).push(id);
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            thread::sleep(Duration::from_millis(30));
            now.fetch_sub(1, SeqCst);
            Ok(())
        });
        (order.into_inner().unwrap(), most.into_inner())
    }

    fn pool(limit: usize, tokens: Option<usize>, available_memory: fn() -> u64) -> Pool {
        let jobserver = tokens.map(|count| &*Box::leak(Box::new(Client::new(count).unwrap())));
        Pool { limit, jobserver, available_memory, progress: Mutex::new(Progress::new()) }
    }

    #[test]
    fn the_longest_steps_start_first() {
        assert_eq!(observe(&pool(1, None, || u64::MAX), &[1, 30, 2]), (vec![1, 2, 0], 1));
    }

    #[test]
    fn no_more_run_than_the_jobserver_allows_and_its_tokens_go_back() {
        for tokens in [0, 2] {
            let pool = pool(8, Some(tokens), || u64::MAX);
            let (order, most) = observe(&pool, &[1; 8]);
            assert!(order.len() == 8 && most <= tokens + 1, "{most} ran on {tokens} tokens");
            assert_eq!(pool.jobserver.unwrap().available().unwrap(), tokens);
        }
    }

    #[test]
    fn no_more_run_than_memory_holds() {
        assert!(observe(&pool(8, None, || 700 << 20), &[1; 8]).1 <= 2);
        assert_eq!(observe(&pool(8, None, || 0), &[1; 3]), (vec![0, 1, 2], 1));
    }
}
