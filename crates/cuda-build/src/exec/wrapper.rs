//! `CUDA_EMBED_WRAPPER`: a launcher such as sccache.

use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::sync::{Once, OnceLock};

use super::Command;
use super::cluster::{self, Cluster};
use super::process::clear_environment;
use crate::base::env;
use crate::base::error::Result;
use crate::base::text::{split_words, without_credentials};
use crate::base::warnings::warn;

/// A launcher finds its configuration through these.
const HOME_VARIABLES: [&str; 8] = [
    "HOME",
    "USER",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_RUNTIME_DIR",
];
/// A script may stand in for one of these launchers, so their variables are passed to any.
const LAUNCHERS: [&str; 2] = ["SCCACHE", "CCACHE"];
const SECRET_WORDS: [&str; 7] =
    ["PASSWORD", "TOKEN", "SECRET", "_KEY", "CREDENTIAL", "CONNECTION_STRING", "AUTH"];

pub(crate) struct Wrapper {
    program: PathBuf,
    args: Vec<String>,
    server: Once,
    chosen_jobs: Option<usize>,
    remote_slots: OnceLock<usize>,
    fallback_note: OnceLock<String>,
}

impl Wrapper {
    pub fn from_env(base: &Path) -> Result<Option<Self>> {
        let Some(text) = env::text("CUDA_EMBED_WRAPPER") else { return Ok(None) };
        let chosen_jobs = cluster::chosen_jobs()?;
        let found = |words: Vec<String>| {
            let (name, args) = words.split_first()?;
            Some(Self {
                program: env::program(Path::new(name), base)?,
                args: args.to_vec(),
                server: Once::new(),
                chosen_jobs,
                remote_slots: OnceLock::new(),
                fallback_note: OnceLock::new(),
            })
        };
        let wrapper = found(vec![text.clone()]).or_else(|| found(split_words(&text)?));
        if wrapper.is_none() {
            warn(format!(
                "CUDA_EMBED_WRAPPER is {text:?}, which was not found or is not executable; building without it"
            ));
        }
        Ok(wrapper)
    }

    /// The state of the launcher's cluster. Only sccache can be asked for it.
    pub fn cluster(&self) -> Option<Cluster> {
        if self.name() != "SCCACHE" {
            return None;
        }
        self.start_server();
        let mut ask = process::Command::new(&self.program);
        clear_environment(&mut ask);
        ask.envs(self.variables());
        let output = ask.arg("--dist-status").stdin(Stdio::null()).output().ok()?;
        Cluster::parse(&String::from_utf8_lossy(&output.stdout))
    }

    /// How many steps may be on the cluster at once. With none, the launcher runs within this
    /// machine's limits. Only Linux has the means to notice a step that is not sent away.
    pub fn remote_slots(&self) -> usize {
        *self.remote_slots.get_or_init(|| {
            if self.chosen_jobs == Some(0) || !cfg!(target_os = "linux") {
                return 0;
            }
            match self.cluster() {
                None => self.chosen_jobs.unwrap_or(0),
                Some(Cluster::NotConfigured) if self.chosen_jobs.is_none() => 0,
                Some(Cluster::Up { workers: 1.., cores, .. }) => self.chosen_jobs.unwrap_or(cores),
                down => {
                    warn(fallback_note("all steps", down));
                    0
                }
            }
        })
    }

    /// For a step that the cluster did not take. The first such step finds the reason.
    pub(super) fn fallback_note(&self) -> &str {
        self.fallback_note.get_or_init(|| fallback_note("some steps", self.cluster()))
    }

    /// `input` is the file that the command compiles.
    pub(super) fn around(&self, command: &Command, input: &str) -> Command {
        let mut command = command.clone();
        // sccache takes the third argument from the end for the input. Newer nvccs put a flag there.
        if let Some(output) = command.value("-o").filter(|_| command.has(input)).map(str::to_owned)
        {
            command.remove_value("-o");
            command.args.retain(|arg| arg != input);
            command.args.extend([input.to_owned(), "-o".to_owned(), output]);
        }
        let program = [command.program.to_string_lossy().into_owned()];
        let args = [&self.args[..], &program, &command.args].concat();
        Command {
            program: self.program.clone(),
            args,
            env: [self.variables(), command.env].concat(),
        }
    }

    fn name(&self) -> String {
        self.program
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_uppercase()
            .replace('-', "_")
    }

    /// The launcher's own settings, less any credentials. sccache sends all that it sees to the
    /// workers of a cluster.
    fn variables(&self) -> Vec<(String, String)> {
        let own = self.name();
        let is_needed = |(name, value): &(String, String)| {
            let is_setting = LAUNCHERS
                .into_iter()
                .chain([&*own])
                .any(|it| name.strip_prefix(it).is_some_and(|rest| rest.starts_with('_')));
            let is_secret = SECRET_WORDS
                .iter()
                .any(|word| name.contains(word) && !name.ends_with("_KEY_PREFIX"))
                || without_credentials(value) != *value;
            HOME_VARIABLES.contains(&name.as_str()) || (is_setting && !is_secret)
        };
        let all = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        all.filter(is_needed).collect()
    }

    /// sccache's server needs the credentials of its storage, and passes none on. So it is started
    /// with all of the user's variables, before a step can start it with few.
    pub(super) fn start_server(&self) {
        self.server.call_once(|| {
            if self.name() == "SCCACHE" {
                let mut start = process::Command::new(&self.program);
                start
                    .arg("--start-server")
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null());
                // This fails if the server already runs.
                let _ = start.status();
            }
        });
    }

    /// For a step that failed under the launcher and then worked without it.
    pub(super) fn failure_note(&self, tool: &str) -> String {
        format!(
            "CUDA_EMBED_WRAPPER ({}) failed on {tool}, so {tool} ran without it and is in the \
             local cache only. Check that the launcher works and knows this nvcc, or update it",
            self.program.display()
        )
    }
}

fn fallback_note(steps: &str, status: Option<Cluster>) -> String {
    let reason = Cluster::reason_for_refusal(status);
    format!("{steps} fell back from the build cluster to this machine: {reason}")
}
