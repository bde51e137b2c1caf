//! Runs each case in a process of its own, since a fault outlives its kernel.

use std::fmt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use crate::case::{Case, Outcome, Stop};
use crate::child::{self, Limits, SKIPPED, Verdict};
use crate::machine::{self, Machine};
use crate::{cases, sanitizer};

const LIMITS: Limits = Limits { each: Duration::from_secs(90), deadline: None };

/// Counts verdicts.
#[derive(Default)]
pub struct Tally {
    passed: usize,
    pub failed: usize,
    skipped: usize,
    out_of_time: usize,
}

impl Tally {
    /// Counts a verdict, and prints it unless the time was up.
    pub fn add(&mut self, what: &str, verdict: &Verdict) {
        match verdict {
            Verdict::Passed(_) => self.passed += 1,
            Verdict::Failed(_) => self.failed += 1,
            Verdict::Skipped(_) => self.skipped += 1,
            Verdict::OutOfTime => return self.out_of_time += 1,
        }
        println!("{what} ... {verdict}");
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, failed, skipped, out_of_time } = self;
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped")?;
        match out_of_time {
            0 => Ok(()),
            count => write!(f, ", {count} not run for lack of time"),
        }
    }
}

/// Does a child's work, and reports to its parent.
pub fn with_gpu(run: impl FnOnce() -> Outcome) -> ExitCode {
    child::keep_to_own_limit();
    let (status, report) = match machine::no_gpu().map_or_else(run, |why| Err(Stop::Skipped(why))) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Stop::Skipped(why)) => (SKIPPED, format!("skipped: {why}")),
        Err(Stop::Wrong(what)) => (1, format!("wrong result: {what}")),
        Err(Stop::Error(what)) => (1, format!("error: {what}")),
    };
    println!("{report}");
    ExitCode::from(status)
}

pub fn run_here(name: &str) -> ExitCode {
    with_gpu(|| match cases::all().find(|case| case.name == name) {
        Some(case) => (case.run)(),
        None => Err(Stop::Error(format!("there is no case {name:?}"))),
    })
}

pub fn run_all(filter: &str) -> ExitCode {
    let chosen: Vec<_> = cases::all().filter(|case| case.name.contains(filter)).collect();
    if chosen.is_empty() {
        eprintln!("no case has {filter:?} in its name");
        return ExitCode::from(2);
    }
    let machine = match Machine::find(chosen.len(), LIMITS) {
        Ok(machine) => machine,
        Err(status) => return status,
    };
    let mut tally = Tally::default();
    let ran = run_cases(&chosen, None, LIMITS, &mut tally);
    println!("GPU suite{}: {tally}", machine.place());
    let is_clean = machine.is_simulated || run_under_sanitizer(&ran, LIMITS);
    ExitCode::from(u8::from(tally.failed > 0 || !is_clean))
}

/// Returns the cases that were not skipped.
pub fn run_cases(
    cases: &[Case],
    sanitizer: Option<&Path>,
    limits: Limits,
    tally: &mut Tally,
) -> Vec<Case> {
    let has_run = |case: &Case| {
        let mut command = child::this(&["--case", case.name]);
        if let Some(sanitizer) = sanitizer {
            command = sanitizer::around(sanitizer, &command);
        }
        let verdict = child::run(command.envs(case.environment), limits);
        tally.add(&format!("case {}", case.name), &verdict);
        !matches!(verdict, Verdict::Skipped(_))
    };
    cases.iter().copied().filter(has_run).collect()
}

/// Returns whether no case failed.
pub fn run_under_sanitizer(cases: &[Case], limits: Limits) -> bool {
    let (title, mut tally) = ("GPU suite under compute-sanitizer", Tally::default());
    match sanitizer::find(limits) {
        Ok(sanitizer) => {
            let quiet = Vec::from_iter(cases.iter().copied().filter(|case| !case.provokes_errors));
            run_cases(&quiet, Some(&sanitizer), limits, &mut tally);
            println!("{title}: {tally}");
        }
        Err(why) => println!("{title}: not run: {why}"),
    }
    tally.failed == 0
}
