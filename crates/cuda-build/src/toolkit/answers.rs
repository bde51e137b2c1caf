//! Remembers what nvcc and the host compiler answered, for as long as their files and the
//! environment stay the same.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::sync::Mutex;

use cuda_embed_manifest::{json, json_object};

use crate::base::digest::Key;
use crate::base::env::{self, lock};
use crate::base::error::{Cannot, Result};
use crate::cache::Files;

/// What nvcc, its profile or the host compiler read from the environment.
const VARIABLES: [&str; 12] = [
    "NVCC_CCBIN",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "NVVM_FLAGS",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "CCC_OVERRIDE_OPTIONS",
];

/// A digest of the variables that can change what the compilers do.
pub(super) fn environment() -> String {
    Key::new("environment").add_all(VARIABLES.map(|name| env::text(name).unwrap_or_default())).hex()
}

#[derive(Clone)]
pub(super) struct Answer {
    pub success: bool,
    /// Standard output, then standard error.
    pub text: String,
}

json_object!(Answer: success, text);

#[derive(Default)]
struct Stored {
    context: String,
    dependencies: BTreeMap<String, Option<String>>,
    answers: BTreeMap<String, Answer>,
}

json_object!(Stored: context, dependencies, answers);

pub(super) struct Answers<'a> {
    file: PathBuf,
    pub scratch: PathBuf,
    pub files: &'a Files,
    stored: Mutex<Stored>,
}

impl<'a> Answers<'a> {
    pub fn open(nvcc: &Path, work_dir: &Path, scratch: &Path, files: &'a Files) -> Self {
        let path: String = env::unwatched("PATH").unwrap_or_default();
        let nvcc_path: &[u8] = nvcc.as_os_str().as_encoded_bytes();
        let context = Key::versioned("answers").add(nvcc_path).add(path).add(environment()).hex();
        let file: PathBuf = work_dir.join("toolkit.json");
        let stored = fs::read_to_string(&file).ok().and_then(|text| json::parse(&text).ok());
        let still_true = |stored: &Stored| {
            stored.context == context
                && stored
                    .dependencies
                    .iter()
                    .all(|(path, digest)| files.hex(path.as_ref()) == *digest)
        };
        let stored = stored.filter(still_true).unwrap_or(Stored { context, ..Stored::default() });
        let answers = Self { file, scratch: scratch.to_owned(), files, stored: Mutex::new(stored) };
        answers.depend_on(nvcc);
        answers
    }

    pub fn depend_on(&self, path: &Path) {
        lock(&self.stored).dependencies.insert(path.to_string_lossy().into(), self.files.hex(path));
    }

    pub fn dependencies(&self) -> Vec<PathBuf> {
        let stored = lock(&self.stored);
        let present = stored.dependencies.iter().filter(|(_, digest)| digest.is_some());
        present.map(|(path, _)| path.into()).collect()
    }

    /// Failures are not remembered, since their cure may lie in a file that we do not know.
    pub fn remember(&self, question: &Key, ask: impl FnOnce() -> Result<Answer>) -> Result<Answer> {
        if let Some(answer) = lock(&self.stored).answers.get(&question.hex()) {
            return Ok(answer.clone());
        }
        let answer: Answer = ask()?;
        if answer.success {
            lock(&self.stored).answers.insert(question.hex(), answer.clone());
        }
        Ok(answer)
    }

    pub fn run(&self, program: &Path, args: &[String], env: &[(String, String)]) -> Result<Answer> {
        let mut question = Key::new("run");
        question.add(program.as_os_str().as_encoded_bytes()).add_all(args);
        self.remember(&question, || {
            let mut command = process::Command::new(program);
            command.args(args).envs(env.iter().cloned()).stdin(Stdio::null());
            // nvcc puts its temporary folder into a shell line, so that must be a plain word.
            command.current_dir(&self.scratch).env("TMPDIR", ".").env("LC_ALL", "C");
            // These are among `args` already.
            command.env_remove("NVCC_PREPEND_FLAGS").env_remove("NVCC_APPEND_FLAGS");
            let output = command.output().cannot("run", program)?;
            let mut text =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if output.status.code().is_none() {
                text += &format!("{} was killed ({})", program.display(), output.status);
            }
            Ok(Answer { success: output.status.success(), text })
        })
    }
}

impl Drop for Answers<'_> {
    fn drop(&mut self) {
        // Losing the answers only costs time, and a torn file does not parse.
        let _ = fs::write(&self.file, json::compact(&*lock(&self.stored)));
    }
}
