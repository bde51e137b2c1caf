//! Performs one step, or takes its result from the cache.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::json;

use super::{Blob, Cancel, Failure, process, ptx};
use crate::base::digest::{Digest, Key};
use crate::base::error::{Cannot, Error, Result};
use crate::cache::Entry;
use crate::describe;
use crate::job::Session;
use crate::plan::{Action, Input, Step, StepId};
use crate::toolkit::Command;

pub(crate) struct Artifact {
    pub blob: Blob,
    pub log: String,
}

/// `results` holds those of the steps that this one needs.
pub(crate) fn perform(
    step: &Step,
    results: &[(StepId, &Artifact)],
    session: &Session,
    cancel: &Cancel,
) -> Result<Artifact, Failure> {
    let resolve = |(name, input): &(String, Input)| {
        let result = |id| results.iter().find(|(each, _)| each == id).map(|(_, result)| result);
        let input = match input {
            Input::Step(id) => Input::Blob(result(id)?.blob.clone()),
            Input::After(_) => return None,
            other => other.clone(),
        };
        Some((name.clone(), input))
    };
    let inputs: Vec<(String, Input)> = step.inputs.iter().filter_map(resolve).collect();
    let (key, toolkit_files) = key(&step.action, &inputs, session);
    // Copying it from the cache would take as long as making it.
    let is_cached: bool = !matches!(step.action, Action::Retarget(_));
    let entry: Entry = match session.store.get(&key) {
        Some(entry) => entry,
        None => {
            let entry: Entry = compute(&step.action, &inputs, session, cancel)?;
            if is_cached && toolkit_files.iter().all(|path| session.files.is_unchanged(path)) {
                session.store.put(&key, &entry);
            }
            entry
        }
    };
    Ok(Artifact {
        blob: session.scratch.store_hashed(&entry.payload, entry.digest)?,
        log: entry.note,
    })
}

/// The step's key, and the toolkit's files that went into it.
fn key(action: &Action, inputs: &[(String, Input)], session: &Session) -> (Digest, Vec<PathBuf>) {
    let mut files: Vec<PathBuf> = Vec::new();
    let mut key: Key = match action {
        Action::Tool { command, .. } => {
            files.push(command.program.clone());
            let mut key = Key::new("tool");
            key.add_all(&command.args).add(&session.toolkit.version);
            key
        }
        Action::Retarget(_) => Key::versioned("retarget"),
        Action::ListKernels => Key::versioned("list kernels"),
        Action::Describe => Key::versioned("describe"),
    };
    for (name, input) in inputs {
        key.add(name);
        match input {
            Input::Blob(blob) => _ = key.add(blob.digest.as_bytes()),
            Input::Text(text) => _ = key.add(text),
            Input::Toolkit(path) | Input::Implicit(path) => files.push(path.clone()),
            Input::Step(_) | Input::After(_) => {}
        }
    }
    key.add_all(files.iter().map(|path| session.files.hex(path).unwrap_or_default()));
    (key.finish(), files)
}

fn compute(
    action: &Action,
    inputs: &[(String, Input)],
    session: &Session,
    cancel: &Cancel,
) -> Result<Entry, Failure> {
    let text = || match inputs {
        [(_, Input::Blob(ptx))] => Ok(String::from_utf8_lossy(&ptx.read()?).into_owned()),
        _ => Err(Error::new("a step was planned without its PTX")),
    };
    let payload: Vec<u8> = match action {
        Action::Tool { command, output } => {
            let dir: PathBuf = session.scratch.new_dir()?;
            let (log, mut bytes) = run_tool(command, inputs, (&dir, output), session, cancel)?;
            session.scratch.remove(&dir);
            let has_lines =
                ["-g", "-generate-line-info", "--emit-ptx"].iter().any(|flag| command.has(flag));
            if output.ends_with(".ptx") && has_lines {
                bytes = ptx::without_step_dir(&String::from_utf8_lossy(&bytes)).into_bytes();
            }
            return Ok(Entry::new(log, bytes));
        }
        Action::Retarget(arch) => ptx::retarget(&text()?, *arch)?.into_bytes(),
        Action::ListKernels => json::compact(&ptx::list_kernels(&text()?)?).into(),
        Action::Describe => json::compact(&describe::read(&text()?).map_err(Error::new)?).into(),
    };
    Ok(Entry::new(String::new(), payload))
}

fn run_tool(
    command: &Command,
    inputs: &[(String, Input)],
    (dir, output): (&Path, &str),
    session: &Session,
    cancel: &Cancel,
) -> Result<(String, Vec<u8>), Failure> {
    for (name, input) in inputs {
        let path: PathBuf = dir.join(name);
        let placed: io::Result<()> = match input {
            Input::Blob(Blob { path: from, .. }) | Input::Toolkit(from) => link(from, &path),
            Input::Text(text) => fs::write(&path, text),
            _ => Ok(()),
        };
        placed.cannot("create", &path)?;
    }
    let output: PathBuf = dir.join(output);
    let attempt = |command: &Command| -> Result<(String, Vec<u8>), Failure> {
        let log: String = process::run(command, dir, dir, None, cancel)?;
        // ptxas goes on without an undefined variable, and the kernel would fault.
        if log.contains("Unresolved extern variable") {
            return Err(Failure::Refused(log));
        }
        Ok((log, fs::read(&output).cannot("read", &output)?))
    };
    let wrapped = session.wrapper.as_ref().and_then(|wrapper| wrapper.around(command));
    match wrapped.map(|wrapped| attempt(&wrapped)) {
        Some(Ok(result)) => Ok(result),
        _ => attempt(command),
    }
}

fn link(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    #[cfg(unix)]
    return std::os::unix::fs::symlink(from, to);
    #[cfg(not(unix))]
    return fs::copy(from, to).map(drop);
}
