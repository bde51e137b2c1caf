//! Runs one tool.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use shared_child::SharedChild;

use crate::base::env::lock;
use crate::base::error::{Cannot, Error, Result, bail};
use crate::toolkit::Command;

pub(crate) enum Failure {
    /// The tool found an error, and said this.
    Refused(String),
    /// The tool or the machine failed.
    Broken(Error),
    Cancelled,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

/// Lets the scheduler stop a step from another thread.
#[derive(Default)]
pub(crate) struct Cancel(Mutex<(bool, Option<Arc<SharedChild>>)>);

impl Cancel {
    pub fn cancel(&self) {
        let (cancelled, child) = &mut *lock(&self.0);
        *cancelled = true;
        if let Some(child) = child {
            let _ = child.kill();
        }
    }
}

/// Returns the tool's messages. They pass through a file in `temp_dir`, since a pipe would stay
/// open in any server that a wrapper starts.
pub(crate) fn run(
    command: &Command,
    cwd: &Path,
    temp_dir: &Path,
    stdout: Option<&Path>,
    cancel: &Cancel,
) -> Result<String, Failure> {
    let log_path: PathBuf = temp_dir.join("messages.log");
    let log: File = File::create(&log_path).cannot("create", &log_path)?;
    let stdout: File = match stdout {
        Some(path) => File::create(path).cannot("create", path)?,
        None => log.try_clone().cannot("open", &log_path)?,
    };
    let mut process = process::Command::new(&command.program);
    process.args(&command.args).envs(command.env.iter().cloned()).current_dir(cwd);
    process.env("TMPDIR", temp_dir).env("LC_ALL", "C");
    process.stdin(Stdio::null()).stdout(stdout).stderr(log);
    die_with_parent(&mut process);
    let child: Arc<SharedChild> = {
        let (cancelled, slot) = &mut *lock(&cancel.0);
        if *cancelled {
            return Err(Failure::Cancelled);
        }
        slot.insert(Arc::new(SharedChild::spawn(&mut process).cannot("run", &command.program)?))
            .clone()
    };
    let status: ExitStatus = child.wait().cannot("wait for", &command.program)?;
    check_space(temp_dir)?;
    let said: Vec<u8> = fs::read(&log_path).cannot("read", &log_path)?;
    let said: String = String::from_utf8_lossy(&said).into_owned();
    match status.code() {
        Some(0) => Ok(said),
        _ if lock(&cancel.0).0 => Err(Failure::Cancelled),
        // A script reports its child's signal as 128 and the signal's number.
        None | Some(129..=143) => Err(killed(command, status, &said).into()),
        Some(_) if said.trim().is_empty() => {
            Err(Error::new(format!("{} failed ({status}) and gave no reason", command.tool()))
                .into())
        }
        Some(_) => Err(Failure::Refused(said)),
    }
}

/// The tools do not all notice a failed write, and a cut-off result must never be cached.
fn check_space(dir: &Path) -> Result<()> {
    if let Err(error) = fs::write(dir.join("space.probe"), vec![1u8; 1 << 16]) {
        bail!("cannot write to {}: {error}. Free some space there and build again", dir.display());
    }
    Ok(())
}

fn killed(command: &Command, status: ExitStatus, said: &str) -> Error {
    Error::new(format!(
        "{} was killed by a signal ({status}).\n{said}SIGKILL usually means that memory ran out: \
         set CUDA_EMBED_JOBS=1, give the build more memory, or split the source. SIGSEGV or \
         SIGABRT is a fault in the compiler: try another toolkit with CUDA_EMBED_NVCC",
        command.tool()
    ))
}

/// Ctrl-C reaches the whole process group; this covers a signal sent to the script alone.
#[cfg(target_os = "linux")]
fn die_with_parent(process: &mut process::Command) {
    use std::os::unix::process::CommandExt;
    let request = || {
        // SAFETY: this option of `prctl` takes a signal's number and touches no memory.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, and so is safe between `fork` and `exec`.
    unsafe { process.pre_exec(request) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut process::Command) {}
