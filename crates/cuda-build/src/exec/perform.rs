//! Performs one step, or takes its result from the cache.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::cluster::{self, Setback};
use super::meter::{Site, note_cache_hit, note_site};
use super::step::{Action, Input};
use super::{
    Blob, Cancel, Command, Entry, Failure, Files, FunctionInput, Invocation, Output,
    STEP_DIR_PLACEHOLDER, Scratch, Step, Store, Wrapper,
};
use crate::base::digest::Digest;
use crate::base::error::{Cannot, Error, Result};
use crate::base::warnings::warn;

/// A scheduler has no queue, so a step that finds the cluster full asks again, for this long.
const WAIT_FOR_A_SLOT: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// Where a step's tool is to run.
#[derive(Clone, Copy)]
pub(super) enum Route {
    Here {
        threads: usize,
    },
    Cluster,
    /// Here and without the launcher, since the cluster gave no result.
    Back(Setback),
}

/// What the steps of one build share.
pub(crate) struct Workspace {
    pub store: Store,
    pub files: Files,
    pub scratch: Scratch,
    wrapper: Option<Wrapper>,
}

impl Workspace {
    pub fn new(store: Store, scratch: Scratch, wrapper: Option<Wrapper>) -> Self {
        Self { store, files: Files::default(), scratch, wrapper }
    }

    /// How many steps may be on a cluster at once.
    pub(super) fn remote_slots(&self) -> usize {
        self.wrapper.as_ref().map_or(0, Wrapper::remote_slots)
    }

    fn cached(&self, key: &Digest) -> Result<Option<Output>> {
        self.store.get(key).map(|entry| self.unpack(entry)).transpose()
    }

    /// Lets `alias`, such as a fingerprint, find the step's result. Only a result that the step itself
    /// made is ever stored under its key.
    pub fn add_alias(&self, alias: &Digest, step: &Step) {
        self.store.put(alias, &Entry::new(step.key().to_string(), Vec::new()));
    }

    /// The result of the step that `alias` was last given to, if the cache still has it.
    pub fn cached_by_alias(&self, alias: &Digest) -> Result<Option<Output>> {
        let key = self.store.get(alias).and_then(|pointer| pointer.note.parse().ok());
        key.map_or(Ok(None), |key| self.cached(&key))
    }

    pub(super) fn perform(
        &self,
        step: &Step,
        route: Route,
        cancel: &Cancel,
    ) -> Result<Output, Failure> {
        let key = step.key();
        let (mut cached, mut _turn) = (self.cached(&key)?, None);
        if cached.is_none() && step.is_cached {
            // Another build may be making the same result.
            _turn = self.store.take_turn(&key, cancel);
            cached = self.cached(&key)?;
        }
        if let Some(output) = cached {
            note_cache_hit();
            return Ok(output);
        }
        let entry = match &step.action {
            Action::Tool { .. } => self.run_tool(step, route, cancel)?,
            Action::Function { args, function, .. } => {
                let blobs = step.inputs.iter().filter_map(|input| match input {
                    Input::Blob { blob, .. } => Some(blob.read()),
                    _ => None,
                });
                let input = FunctionInput { files: blobs.collect::<Result<_>>()?, args };
                Entry::new(String::new(), function.0(&input)?)
            }
        };
        // A file that changed while the tool ran may not be the one in the key.
        if step.is_cached && step.tracked_files().all(|file| self.files.is_unchanged(&file.path)) {
            self.store.put(&key, &entry);
        }
        Ok(self.unpack(entry)?)
    }

    fn unpack(&self, entry: Entry) -> Result<Output> {
        let files =
            entry.files.iter().map(|(bytes, digest)| self.scratch.store_hashed(bytes, *digest));
        Ok(Output { files: files.collect::<Result<_>>()?, log: entry.note })
    }

    fn run_tool(&self, step: &Step, route: Route, cancel: &Cancel) -> Result<Entry, Failure> {
        // A launcher keys its own cache by the arguments.
        let threads = match route {
            Route::Here { threads } if self.wrapper.is_none() => threads,
            _ => 1,
        };
        let command =
            step.command_with(threads).ok_or_else(|| Error::bug("a function was run as a tool"))?;
        let directly =
            || self.run_in_new_dir(step, command.clone(), step.inherits_environment, cancel);
        let Some(wrapper) = self.wrapper.as_ref().filter(|_| step.may_be_wrapped.0) else {
            return directly();
        };
        let input = step.inputs.iter().find_map(|input| match input {
            Input::Blob { name, .. } => Some(name.as_str()),
            _ => None,
        });
        let mut wrapped = wrapper.around(&command, input.unwrap_or_default());
        wrapper.start_server();
        let (site, setback) = match route {
            Route::Cluster => {
                note_site(Site::Cluster);
                wrapped.env.push(cluster::barrier(&command.program, &self.scratch.dir)?);
                return self.run_on_cluster(step, &wrapped, wrapper, cancel);
            }
            Route::Back(setback) => (Site::FellBack, setback),
            Route::Here { .. } => {
                note_site(Site::Launcher);
                match self.run_in_new_dir(step, wrapped, false, cancel) {
                    Err(Failure::Refused(_) | Failure::Broken(_)) => (Site::Here, Setback::Failed),
                    result => return result,
                }
            }
        };
        note_site(site);
        let entry = directly()?;
        match setback {
            Setback::NotTaken => warn(wrapper.fallback_note()),
            Setback::Failed => warn(wrapper.failure_note(&command.tool())),
        }
        Ok(entry)
    }

    /// A second try is worth it in any case, since the scheduler then avoids a worker that failed.
    fn run_on_cluster(
        &self,
        step: &Step,
        wrapped: &Command,
        wrapper: &Wrapper,
        cancel: &Cancel,
    ) -> Result<Entry, Failure> {
        let (start, mut is_first_try) = (Instant::now(), true);
        loop {
            let result = self.run_in_new_dir(step, wrapped.clone(), false, cancel);
            if result.as_ref().err().and_then(Setback::of) != Some(Setback::NotTaken) {
                return result;
            }
            if wrapper.cluster().is_some_and(|it| it.is_full()) && start.elapsed() < WAIT_FOR_A_SLOT
            {
                std::thread::sleep(RETRY_INTERVAL);
            } else if !std::mem::take(&mut is_first_try) {
                // The reason is found now, while it still holds.
                wrapper.fallback_note();
                return result;
            }
        }
    }

    fn run_in_new_dir(
        &self,
        step: &Step,
        mut command: Command,
        inherits_environment: bool,
        cancel: &Cancel,
    ) -> Result<Entry, Failure> {
        let dir = self.scratch.new_dir()?;
        for input in &step.inputs {
            place(input, &dir).cannot("write to", &dir)?;
        }
        for arg in &mut command.args {
            *arg = arg.replace(STEP_DIR_PLACEHOLDER, &dir.to_string_lossy());
        }
        let invocation = Invocation {
            command: &command,
            cwd: &dir,
            temp_dir: &dir,
            stdout: None,
            inherits_environment,
        };
        let log = invocation.run(cancel)?;
        let read = |name: &String| fs::read(dir.join(name)).cannot("read", &dir.join(name));
        let files = step.outputs.iter().map(read).collect::<Result<_>>()?;
        self.scratch.remove(&dir);
        Ok(Entry::new(log, files))
    }
}

fn place(input: &Input, dir: &Path) -> io::Result<()> {
    match input {
        Input::Blob { name, blob: Blob { path, .. } } => link(path, &dir.join(name)),
        Input::Linked { name, file } => link(&file.path, &dir.join(name)),
        Input::Text { name, text } => fs::write(dir.join(name), text),
        Input::Implicit(_) | Input::Fact(_) => Ok(()),
    }
}

/// Makes `to` another name for the file `from`.
pub(crate) fn link(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    #[cfg(unix)]
    return std::os::unix::fs::symlink(from, to);
    // A symbolic link needs a privilege on Windows, and a hard one cannot lead to another drive.
    #[cfg(not(unix))]
    return fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop));
}
