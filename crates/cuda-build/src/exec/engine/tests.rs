use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use jobserver::Client;

use super::*;
use crate::base::env::lock;
use crate::exec::{FunctionInput, Scratch, Store, try_join_all};

#[derive(Clone)]
struct Cost(u64);

impl Purpose for Cost {
    fn priority(&self) -> u64 {
        self.0
    }
    fn memory(&self) -> u64 {
        300 << 20
    }
    fn subject(&self) -> &str {
        ""
    }
    fn helps_to_explain(&self, _: &Self) -> bool {
        false
    }
}

fn with_engine<T>(limits: Limits, test: impl FnOnce(&Engine<Cost>) -> T) -> T {
    let dir = tempfile::tempdir().unwrap();
    let workspace = Workspace::new(Store::off(), Scratch::create(dir.path()).unwrap(), None);
    test(&Engine::new(Arc::new(workspace), limits, ""))
}

fn limits(jobs: usize, tokens: Option<usize>, available_memory: fn() -> u64) -> Limits {
    let jobserver = tokens.map(|count| &*Box::leak(Box::new(Client::new(count).unwrap())));
    Limits { jobs, jobserver, available_memory }
}

/// The order of starts, and the most that ran at once.
fn observe(limits: Limits, costs: &[u64]) -> (Vec<usize>, usize) {
    let seen = Arc::new((Mutex::new(Vec::new()), AtomicUsize::new(0), AtomicUsize::new(0)));
    with_engine(limits, |engine| {
        let task = async |(id, cost): (usize, &u64)| {
            let seen = seen.clone();
            let work = move |_: &Workspace, _: &Cancel| {
                let (order, now, most) = &*seen;
                lock(order).push(id);
                most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
                thread::sleep(Duration::from_millis(30));
                Ok(now.fetch_sub(1, SeqCst))
            };
            engine.conclude(&Cost(*cost), engine.attempt_uncached(&Cost(*cost), work).await)
        };
        engine.block_on(try_join_all(costs.iter().enumerate().map(task))).unwrap();
    });
    (lock(&seen.0).clone(), seen.2.load(SeqCst))
}

#[test]
fn the_longest_steps_start_first() {
    assert_eq!(observe(limits(1, None, || u64::MAX), &[1, 30, 2]), (vec![1, 2, 0], 1));
}

#[test]
fn no_more_run_than_the_jobserver_allows_and_its_tokens_go_back() {
    for tokens in [0, 2] {
        let limits = limits(8, Some(tokens), || u64::MAX);
        let jobserver = limits.jobserver.unwrap();
        let (order, most) = observe(limits, &[1; 8]);
        assert!(order.len() == 8 && most <= tokens + 1, "{most} ran on {tokens} tokens");
        assert_eq!(jobserver.available().unwrap(), tokens);
    }
}

#[test]
fn no_more_run_than_memory_holds() {
    assert!(observe(limits(8, None, || 700 << 20), &[1; 8]).1 <= 2);
    assert_eq!(observe(limits(8, None, || 0), &[1; 3]), (vec![0, 1, 2], 1));
}

#[test]
fn a_result_decides_the_next_steps_and_equal_steps_run_once() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    fn words(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
        Ok(input.args[0].split(' ').map(Into::into).collect())
    }
    fn shout(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
        RUNS.fetch_add(1, SeqCst);
        Ok(vec![input.files[0].to_ascii_uppercase()])
    }
    let shouted = with_engine(limits(2, None, || u64::MAX), |engine| {
        engine.block_on(async {
            let split = Step::function("words", words, [], vec!["a b a".to_owned()]);
            let words = engine.run(split, &Cost(1)).await?.files;
            let steps =
                words.into_iter().map(|word| Step::function("shout", shout, [word], vec![]));
            let outputs = try_join_all(steps.map(|step| engine.run(step, &Cost(1)))).await?;
            outputs.iter().map(|output| output.first()?.read()).collect::<Result<Vec<_>>>()
        })
    });
    assert_eq!((shouted.unwrap().concat(), RUNS.load(SeqCst)), (b"ABA".to_vec(), 2));
}

impl<P: Purpose> Engine<P> {
    async fn run(&self, step: Step, purpose: &P) -> Result<Output> {
        self.conclude(purpose, self.attempt(step, purpose).await)
    }
}
