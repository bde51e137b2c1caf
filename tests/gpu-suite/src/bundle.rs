//! The bundle's run: what tells the most comes first, and all of it ends by a deadline.
//!
//! The current directory is the bundle's.

use std::fs;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use crate::child::{self, Limits, Verdict};
use crate::machine::Machine;
use crate::runner::{Tally, run_cases, run_under_sanitizer};
use crate::{cases, numerics, probes};

/// Eight minutes, less some seconds to start and to end.
pub const SECONDS: u64 = 470;
/// A hung case leaves time for the others.
const EACH: Duration = Duration::from_secs(45);
/// What an example says where its code or the CUDA runtime is newer than the driver.
const TOO_OLD: [&str; 3] = ["driver is too old", "(CUDA error 35)", "(CUDA error 36)"];

pub fn run(seconds: u64) -> ExitCode {
    let started = Instant::now();
    let limits = Limits { each: EACH, deadline: started.checked_add(Duration::from_secs(seconds)) };
    let heading = |title| println!("\n== {title} (at {} s)", started.elapsed().as_secs());
    let (first, rest) = cases::by_priority();
    let machine = match Machine::find(first.len() + rest.len(), limits) {
        Ok(machine) => machine,
        Err(status) => return status,
    };
    println!("{}", machine.description);
    let mut tally = Tally::default();

    heading("One case for each mechanism");
    let mut ran = run_cases(&first, None, limits, &mut tally);
    heading("Examples");
    run_examples(limits, &mut tally);
    heading("Results that the simulator cannot confirm");
    tally.add("numerics", &compare_numerics(limits));
    heading("Benchmarks");
    tally.add("benchmarks", &run_benchmarks(&machine, limits));
    heading("What the driver does where cuda.h is silent");
    probes::run_all(limits);
    heading("The other cases");
    ran.extend(run_cases(&rest, None, limits, &mut tally));
    heading("Summary");
    println!("GPU bundle{}: {tally}", machine.place());
    if machine.is_simulated {
        return ExitCode::from(u8::from(tally.failed > 0));
    }
    heading("compute-sanitizer, for the time that is left");
    let is_clean = run_under_sanitizer(&ran, limits);
    ExitCode::from(u8::from(tally.failed > 0 || !is_clean))
}

fn run_examples(limits: Limits, tally: &mut Tally) {
    let entries = fs::read_dir("examples").into_iter().flatten().flatten();
    for path in std::collections::BTreeSet::from_iter(entries.map(|entry| entry.path())) {
        let verdict = match child::run(&mut Command::new(&path), limits) {
            Verdict::Failed(output) if TOO_OLD.iter().any(|words| output.contains(words)) => {
                Verdict::Skipped(format!("needs a newer driver: {}", output.trim_end()))
            }
            other => other,
        };
        tally.add(&path.display().to_string(), &verdict);
    }
}

/// Keeps the GPU's results in `gpu.txt`, and compares them with those in `simulator.txt`.
fn compare_numerics(limits: Limits) -> Verdict {
    let gpu = match child::run(&mut child::this(&["--record"]), limits) {
        Verdict::Passed(record) => record,
        other => return other,
    };
    match fs::write("gpu.txt", &gpu) {
        Ok(()) => println!("Every value is in gpu.txt."),
        Err(error) => println!("gpu.txt cannot be written ({error}), so here it is:\n{gpu}"),
    }
    let Ok(simulator) = fs::read_to_string("simulator.txt") else {
        return Verdict::Skipped(
            "needs simulator.txt, which `cargo xtask gpu-bundle` writes".into(),
        );
    };
    match numerics::compare(&gpu, &simulator) {
        Ok(()) => Verdict::Passed(String::new()),
        Err(what) => Verdict::Failed(format!("wrong result: {what}")),
    }
}

fn run_benchmarks(machine: &Machine, limits: Limits) -> Verdict {
    if machine.is_simulated {
        return Verdict::Skipped("needs a real GPU's clock".to_owned());
    }
    // They start a dozen processes.
    let verdict = child::run(&mut child::this(&["--bench"]), Limits { each: 2 * EACH, ..limits });
    if let Verdict::Passed(times) = &verdict {
        print!("{times}");
    }
    verdict
}
