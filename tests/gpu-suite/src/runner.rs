//! Runs each case in a process of its own, since a fault outlives its kernel.

use std::path::Path;
use std::process::ExitCode;

use cuda_embed_runtime::testing::{is_gpu_required, is_simulated};
use cuda_embed_runtime::{ErrorKind, context, device_count};

use crate::case::{Case, Outcome, Stop};
use crate::cuda_modules::BASICS;
use crate::{cases, child, sanitizer};

/// The exit status by which test runners know a skip.
const SKIPPED: u8 = 77;

/// Why there is no GPU, if there is none. It opens no context where there is one.
fn no_gpu() -> Option<String> {
    (device_count() == 0).then(|| context(0).err()).flatten().map(|error| error.to_string())
}

/// Why this machine can run nothing that this program holds, if that is so.
fn unfit_machine() -> Option<String> {
    no_gpu().or_else(|| {
        let error = context(0).and_then(|gpu| BASICS.preload(&gpu)).err()?;
        (error.kind() == ErrorKind::DriverTooOld).then(|| {
            format!("{error} `cargo xtask gpu-bundle --toolkit 12.9` serves drivers from r525.")
        })
    })
}

pub fn with_gpu(run: impl FnOnce() -> Outcome) -> ExitCode {
    let (status, report) = match no_gpu().map_or_else(run, |why| Err(Stop::Skipped(why))) {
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
    if let Some(why) = unfit_machine() {
        println!("GPU suite: all {} cases skipped: {why}", chosen.len());
        if is_gpu_required() {
            println!("That is a failure, since CUDA_EMBED_REQUIRE_GPU is set.");
            return ExitCode::FAILURE;
        }
        return ExitCode::from(SKIPPED);
    }
    if context(0).is_ok_and(|gpu| is_simulated(&gpu)) {
        let all_well = run_pass("GPU suite on the simulator", &chosen, None);
        return if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let mut all_well = run_pass("GPU suite", &chosen, None);
    let title = "GPU suite under compute-sanitizer";
    match sanitizer::find() {
        Ok(sanitizer) => {
            let quiet: Vec<_> = chosen.into_iter().filter(|case| !case.provokes_errors).collect();
            all_well &= run_pass(title, &quiet, Some(&sanitizer));
        }
        Err(why) => println!("{title}: not run: {why}"),
    }
    if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Whether no case failed.
fn run_pass(title: &str, cases: &[Case], sanitizer: Option<&Path>) -> bool {
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for case in cases {
        let (status, output) = child::run(&["--case", case.name], case.environment, sanitizer);
        let refusal = output.lines().find(|line| line.ends_with("the simulator does not run"));
        let (count, verdict) = match status {
            _ if refusal.is_some() => {
                (&mut skipped, refusal.unwrap_or_default().replacen("error", "refused", 1))
            }
            Some(0) => (&mut passed, "passed".to_owned()),
            Some(code) if code == SKIPPED.into() => (&mut skipped, output),
            _ => (&mut failed, format!("FAILED: {output}")),
        };
        *count += 1;
        println!("case {} ... {}", case.name, verdict.trim_end());
    }
    println!("{title}: {passed} passed, {failed} failed, {skipped} skipped");
    failed == 0
}
