//! Runs one tool.

use std::fs::{self, File};
use std::path::Path;
use std::process::{self, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use shared_child::SharedChild;

use super::Command;
use super::scratch::check_space;
use crate::base::code_page;
use crate::base::env::lock;
use crate::base::error::{Cannot, Error, ErrorKind, Result};

#[derive(Clone)]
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
    pub fn is_cancelled(&self) -> bool {
        lock(&self.0).0
    }

    pub fn cancel(&self) {
        let (cancelled, child) = &mut *lock(&self.0);
        *cancelled = true;
        if let Some(child) = child {
            let _ = child.kill();
        }
    }
}

/// How to run a command.
pub(crate) struct Invocation<'a> {
    pub command: &'a Command,
    pub cwd: &'a Path,
    pub temp_dir: &'a Path,
    /// A file for standard output, which otherwise joins the messages.
    pub stdout: Option<&'a Path>,
    /// Without this the tool sees only the command's own variables, so no other can change its result.
    pub inherits_environment: bool,
}

impl Invocation<'_> {
    /// Returns the tool's messages. They pass through a file, since a pipe would stay open in any
    /// server that a wrapper starts.
    pub fn run(&self, cancel: &Cancel) -> Result<String, Failure> {
        let Self { command, temp_dir, .. } = *self;
        let log_path = temp_dir.join("messages.log");
        let mut process = self.process(&log_path)?;
        let child = {
            let (cancelled, slot) = &mut *lock(&cancel.0);
            if *cancelled {
                return Err(Failure::Cancelled);
            }
            let child = SharedChild::spawn(&mut process).cannot("run", &command.program)?;
            slot.insert(Arc::new(child)).clone()
        };
        super::meter::note_child(child.id());
        let status = child.wait().cannot("wait for", &command.program)?;
        // The tools do not all notice a failed write, and a cut-off result must never be cached.
        check_space(temp_dir)?;
        let said = fs::read(&log_path).cannot("read", &log_path)?;
        let said = code_page::decode(&said);
        match status.code() {
            Some(0) => Ok(said),
            _ if cancel.is_cancelled() => Err(Failure::Cancelled),
            // A script reports its child's signal as 128 and the signal's number.
            None | Some(129..=143) => {
                Err(killed(command, status, &said).or_kind(ErrorKind::Io).into())
            }
            Some(_) if said.trim().is_empty() => {
                let message = format!("{} failed ({status}) and gave no reason", command.tool());
                Err(Error::new(message).or_kind(ErrorKind::Toolkit).into())
            }
            Some(_) => Err(Failure::Refused(said)),
        }
    }

    fn process(&self, log_path: &Path) -> Result<process::Command> {
        let log = File::create(log_path).cannot("create", log_path)?;
        let stdout = match self.stdout {
            Some(path) => File::create(path).cannot("create", path)?,
            None => log.try_clone().cannot("open", log_path)?,
        };
        let mut process = process::Command::new(&self.command.program);
        if !self.inherits_environment {
            clear_environment(&mut process);
        }
        process
            .args(&self.command.args)
            .envs(self.command.env.iter().cloned())
            .current_dir(self.cwd);
        process
            .envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, self.temp_dir)))
            .env("LC_ALL", "C");
        process.stdin(Stdio::null()).stdout(stdout).stderr(log);
        die_with_parent(&mut process);
        Ok(process)
    }
}

/// Keeps only the variables that no program starts without.
pub(super) fn clear_environment(process: &mut process::Command) {
    let needed = ["PATH", "LD_LIBRARY_PATH", "SystemRoot"];
    process
        .env_clear()
        .envs(needed.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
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
pub(crate) fn die_with_parent(process: &mut process::Command) {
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
pub(crate) fn die_with_parent(_: &mut process::Command) {}
