//! Runs this program again, with a time limit.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, io, thread};

const PATIENCE: Duration = Duration::from_secs(90);

/// The exit status, if it exited, and the output.
pub fn run(
    args: &[&str],
    variable: Option<(&str, &str)>,
    sanitizer: Option<&Path>,
) -> (Option<i32>, String) {
    let start = || {
        let this = env::current_exe()?;
        let mut command = Command::new(sanitizer.unwrap_or(&this));
        if sanitizer.is_some() {
            command.args(["--error-exitcode", "1"]).arg(&this);
        }
        wait_for(command.args(args).envs(variable))
    };
    start().unwrap_or_else(|error| (None, error.to_string()))
}

fn wait_for(command: &mut Command) -> io::Result<(Option<i32>, String)> {
    let mut log = tempfile::tempfile()?;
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
