//! Stops a fetch whose server has fallen silent. Git has a limit of its own only for HTTP.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use crate::base::env;

/// Cargo's own variable for its transfers, in seconds.
pub(super) const VARIABLE: &str = "CARGO_HTTP_TIMEOUT";
const DEFAULT_SECONDS: u32 = 60;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How long a server may stay silent.
pub(super) fn limit() -> Duration {
    let seconds = env::unwatched(VARIABLE).and_then(|text| text.trim().parse().ok());
    Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_SECONDS).into())
}

/// Runs a command that reports its progress, which goes to the file `log`. Returns `None`, after
/// killing the command, if the reports stop for longer than the limit.
pub(super) fn run_while_it_reports(
    command: &mut Command,
    log: &Path,
) -> io::Result<Option<Output>> {
    let file = File::create(log)?;
    let mut child = command.stdout(Stdio::null()).stderr(file.try_clone()?).spawn()?;
    let (limit, mut size, mut last_report) = (limit(), 0, Instant::now());
    while last_report.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(Output { status, stdout: Vec::new(), stderr: fs::read(log)? }));
        }
        std::thread::sleep(POLL_INTERVAL);
        let new_size = file.metadata()?.len();
        if new_size > size {
            (size, last_report) = (new_size, Instant::now());
        }
    }
    child.kill()?;
    child.wait().map(|_| None)
}
