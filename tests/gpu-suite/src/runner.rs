//! Runs each case in a process of its own, since a fault outlives its kernel.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use crate::case::{Case, Outcome, Stop};
use crate::cases;

/// The exit status by which test runners know a skip.
const SKIPPED: u8 = 77;
const PATIENCE: Duration = Duration::from_secs(90);

/// Why there is no GPU, if there is none. It opens no context where there is one.
fn no_gpu() -> Option<String> {
    let has_none = cuda_embed_runtime::device_count() == 0;
    has_none.then(|| cuda_embed_runtime::context(0).err()).flatten().map(|error| error.to_string())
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
    if let Some(why) = no_gpu() {
        println!("GPU suite: all {} cases skipped: {why}", chosen.len());
        return ExitCode::from(SKIPPED);
    }
    let mut all_well = run_pass("GPU suite", &chosen, None);
    match sanitizer() {
        Some(sanitizer) => {
            let quiet: Vec<_> = chosen.into_iter().filter(|case| !case.provokes_errors).collect();
            all_well &= run_pass("GPU suite under compute-sanitizer", &quiet, Some(sanitizer));
        }
        None => println!("GPU suite under compute-sanitizer: skipped: it is not on PATH"),
    }
    if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn sanitizer() -> Option<PathBuf> {
    let name = format!("compute-sanitizer{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(&name)).find(|path| path.is_file())
}

/// Whether no case failed.
fn run_pass(title: &str, cases: &[Case], sanitizer: Option<PathBuf>) -> bool {
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for case in cases {
        let (status, output) =
            run_child(case, sanitizer.as_ref()).unwrap_or_else(|error| (None, error.to_string()));
        let (count, verdict) = match status {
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

/// The exit status, if it exited, and the output.
fn run_child(case: &Case, sanitizer: Option<&PathBuf>) -> io::Result<(Option<i32>, String)> {
    let this = env::current_exe()?;
    let mut command = Command::new(sanitizer.unwrap_or(&this));
    if sanitizer.is_some() {
        command.args(["--error-exitcode", "1"]).arg(&this);
    }
    let mut log = tempfile::tempfile()?;
    command.args(["--case", case.name]).envs(case.environment);
    let mut child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > PATIENCE {
            child.kill()?;
            child.wait()?;
            return Ok((None, format!("no result after {} s", PATIENCE.as_secs())));
        }
        thread::sleep(Duration::from_millis(5));
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    let output = String::from_utf8_lossy(&output).into_owned();
    Ok((status.code(), if output.is_empty() { status.to_string() } else { output }))
}
