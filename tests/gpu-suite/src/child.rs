//! Runs a program with a time limit, and tells a skip from a failure.

use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, io, thread};

/// The exit status by which test runners know a skip.
pub const SKIPPED: u8 = 77;
/// Tells a child its time limit in seconds.
const LIMIT_VARIABLE: &str = "GPU_SUITE_LIMIT";

/// How a program ended, with what it said.
pub enum Verdict {
    Passed(String),
    Skipped(String),
    Failed(String),
    /// The deadline came before it could start or end.
    OutOfTime,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed(_) => write!(f, "passed"),
            Self::Skipped(why) => write!(f, "skipped: {why}"),
            Self::Failed(output) => write!(f, "FAILED: {}", output.trim_end()),
            Self::OutOfTime => write!(f, "not run: the time is up"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// A program that takes longer has failed.
    pub each: Duration,
    /// No program runs past this.
    pub deadline: Option<Instant>,
}

/// This program with `args`.
pub fn this(args: &[&str]) -> Command {
    let mut command = Command::new(env::current_exe().expect("the program's own path"));
    command.args(args);
    command
}

/// Ends this process after its time limit, since its parent can kill only the sanitizer above it.
pub fn keep_to_own_limit() {
    let Some(seconds) = env::var(LIMIT_VARIABLE).ok().and_then(|text| text.parse().ok()) else {
        return;
    };
    thread::spawn(move || {
        thread::sleep(Duration::from_secs(seconds));
        std::process::abort();
    });
}

pub fn run(command: &mut Command, limits: Limits) -> Verdict {
    let left = limits.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let limit = limits.each.min(left.unwrap_or(Duration::MAX));
    if limit.is_zero() {
        return Verdict::OutOfTime;
    }
    command.env(LIMIT_VARIABLE, (limit.as_secs() + 2).to_string());
    match wait_for(command, limit) {
        Ok(Some((status, output))) => judge(status, output),
        Ok(None) if limit < limits.each => Verdict::OutOfTime,
        Ok(None) => Verdict::Failed(format!("no result after {} s", limit.as_secs())),
        Err(error) => Verdict::Failed(error.to_string()),
    }
}

/// A skip goes by the output, since a program in between may change the exit status.
fn judge(status: ExitStatus, output: String) -> Verdict {
    let reason =
        output.lines().find_map(|line| match line.ends_with("the simulator does not run") {
            true => Some(line.trim_start_matches("error: ")),
            false => line.strip_prefix("skipped: "),
        });
    match reason {
        Some(why) => Verdict::Skipped(why.to_owned()),
        None if status.success() => Verdict::Passed(output),
        None if output.is_empty() => Verdict::Failed(status.to_string()),
        None => Verdict::Failed(output),
    }
}

/// `None` if the program did not end in time.
fn wait_for(command: &mut Command, limit: Duration) -> io::Result<Option<(ExitStatus, String)>> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let (mut child, started) = (command.spawn()?, Instant::now());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > limit {
            // It is not waited for, since a process that hangs in the driver may never end.
            return child.kill().map(|()| None);
        }
        thread::sleep(Duration::from_millis(5));
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    Ok(Some((status, String::from_utf8_lossy(&output).into_owned())))
}
