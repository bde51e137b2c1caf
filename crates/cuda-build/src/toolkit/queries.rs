//! Asks nvcc and the host compiler about themselves.
//!
//! Answers last for one run of the build script only. A compiler may be a script that reads any
//! file or variable, so nothing but asking again shows that an answer still holds.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use super::{dry_run, scripts};
use crate::base::error::{Cannot, Result};
use crate::base::{code_page, env};
use crate::exec::Command;

/// What nvcc, its profile or the host compiler read from the environment.
const VARIABLES: [&str; 15] = [
    "NVCC_CCBIN",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "NVVM_FLAGS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
    "CL",
    "_CL_",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "CCC_OVERRIDE_OPTIONS",
];

/// The values of the variables that compilers are known to read.
pub(super) fn environment() -> [Option<String>; 15] {
    VARIABLES.map(env::text)
}

#[derive(Clone)]
pub(super) struct Answer {
    pub success: bool,
    /// Standard output, then standard error.
    pub text: String,
}

pub(super) struct Queries {
    pub scratch: PathBuf,
    answers: RefCell<HashMap<(PathBuf, Vec<String>), Answer>>,
    files: RefCell<BTreeSet<PathBuf>>,
}

impl Queries {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), answers: RefCell::default(), files: RefCell::default() }
    }

    /// Notes a file behind the answers, and if it is a script, what it reads.
    pub fn depend_on(&self, path: &Path) {
        if path.is_file() && self.files.borrow_mut().insert(path.to_owned()) {
            self.files.borrow_mut().extend(scripts::inputs_of(path));
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.files.borrow().iter().cloned().collect()
    }

    /// Remembers an answer that does not come from a command.
    pub fn once(&self, question: &str, answer: impl FnOnce() -> String) -> String {
        let mut answers = self.answers.borrow_mut();
        let known = answers.entry((PathBuf::new(), vec![question.to_owned()]));
        known.or_insert_with(|| Answer { success: true, text: answer() }).text.clone()
    }

    pub fn ask(&self, command: &Command, cwd: &Path) -> Result<Answer> {
        let Command { program, args, env } = command;
        let question = (program.clone(), args.clone());
        if let Some(answer) = self.answers.borrow().get(&question) {
            return Ok(answer.clone());
        }
        let mut process = process::Command::new(program);
        process.args(args).envs(env.iter().cloned()).stdin(Stdio::null()).current_dir(cwd);
        // nvcc puts its temporary folder into a shell line, so that must be a plain word.
        let temp_dir = if cwd == self.scratch { Path::new(".") } else { &self.scratch };
        process.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, temp_dir))).env("LC_ALL", "C");
        // These are among the arguments already.
        process.env_remove("NVCC_PREPEND_FLAGS").env_remove("NVCC_APPEND_FLAGS");
        let output = process.output().cannot("run", program)?;
        let text = code_page::decode(&[output.stdout, output.stderr].concat());
        // The next question may overwrite these files.
        let mut text = dry_run::with_option_files(&text, |name| fs::read(cwd.join(name)).ok());
        if output.status.code().is_none() {
            text += &format!("{} was killed ({})", program.display(), output.status);
        }
        let answer = Answer { success: output.status.success(), text };
        self.answers.borrow_mut().insert(question, answer.clone());
        Ok(answer)
    }
}
