//! A step: a tool or a function, with everything that it may read.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use super::{Blob, Command, TrackedFile};
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, Result};

/// Stands in a tool's arguments for the folder that it runs in, whose name differs on every run.
pub(crate) const STEP_DIR_PLACEHOLDER: &str = "{cuda-embed step folder}";

/// Stands in a tool's arguments for the number of threads that it may use, from 1 to 8.
pub(crate) const THREADS_PLACEHOLDER: &str = "{cuda-embed threads}";

/// The cache key is the derived hash, so a new field is in the key unless its type opts out.
#[derive(Clone, Hash)]
pub(crate) struct Step {
    pub(super) action: Action,
    pub(super) inputs: Vec<Input>,
    /// The files that a tool writes.
    pub(super) outputs: Vec<String>,
    pub(super) is_cached: bool,
    pub(super) inherits_environment: bool,
    pub(super) may_be_wrapped: Unkeyed<bool>,
}

#[derive(Clone, Hash)]
pub(super) enum Action {
    /// Runs in an empty folder that holds only the inputs.
    Tool {
        program: TrackedFile,
        args: Vec<String>,
        /// These only say where the tool's own files are, and those are inputs.
        env: Unkeyed<Vec<(String, String)>>,
    },
    /// Runs in this process. A function pointer captures nothing, so it sees only the step.
    Function { name: &'static str, args: Vec<String>, function: Unkeyed<Function> },
}

type Function = fn(&FunctionInput) -> Result<Vec<Vec<u8>>>;

#[derive(Clone, Hash)]
pub(super) enum Input {
    Blob {
        name: String,
        blob: Blob,
    },
    Text {
        name: String,
        text: String,
    },
    /// A file from outside, linked into the step's folder.
    Linked {
        name: String,
        file: TrackedFile,
    },
    /// A file from outside that the tool finds by itself.
    Implicit(TrackedFile),
    /// Anything else that the result depends on.
    Fact(String),
}

/// A value that cannot change a step's result, and so is left out of its key.
#[derive(Clone)]
pub(super) struct Unkeyed<T>(pub T);

impl<T> Hash for Unkeyed<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// What a function step is given.
pub(crate) struct FunctionInput<'a> {
    /// The contents of the step's inputs, in order.
    pub files: Vec<Vec<u8>>,
    pub args: &'a [String],
}

impl FunctionInput<'_> {
    pub fn text(&self, index: usize) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.files[index])
    }
}

/// What a step made.
#[derive(Clone)]
pub(crate) struct Output {
    /// In the order of the step's outputs.
    pub files: Vec<Blob>,
    /// What the tool printed.
    pub log: String,
}

impl Output {
    pub fn first(&self) -> Result<Blob> {
        self.files.first().cloned().ok_or_else(|| Error::bug("a step has no output"))
    }
}

impl Step {
    fn new(action: Action, inputs: Vec<Input>) -> Self {
        let (outputs, may_be_wrapped) = (Vec::new(), Unkeyed(false));
        Self {
            action,
            inputs,
            outputs,
            is_cached: true,
            inherits_environment: false,
            may_be_wrapped,
        }
    }

    /// `program` is the command's program. The tool sees no variable but the command's own.
    pub fn tool(command: Command, program: TrackedFile) -> Self {
        Self::new(
            Action::Tool { program, args: command.args, env: Unkeyed(command.env) },
            Vec::new(),
        )
    }

    /// `name` stands for the function in the key, so no two functions may share it.
    pub fn function(
        name: &'static str,
        function: Function,
        files: impl IntoIterator<Item = Blob>,
        args: Vec<String>,
    ) -> Self {
        let inputs = files.into_iter().map(|blob| Input::Blob { name: String::new(), blob });
        Self::new(Action::Function { name, args, function: Unkeyed(function) }, inputs.collect())
    }

    fn with(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }

    pub fn input(self, name: impl Into<String>, blob: &Blob) -> Self {
        self.with(Input::Blob { name: name.into(), blob: blob.clone() })
    }

    pub fn text_input(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.with(Input::Text { name: name.into(), text: text.into() })
    }

    pub fn linked_input(self, name: impl Into<String>, file: TrackedFile) -> Self {
        self.with(Input::Linked { name: name.into(), file })
    }

    pub fn implicit_input(self, file: TrackedFile) -> Self {
        self.with(Input::Implicit(file))
    }

    pub fn depends_on(self, fact: impl Into<String>) -> Self {
        self.with(Input::Fact(fact.into()))
    }

    /// Keys the files given so far by `fingerprint`, which must cover all in them that matters here.
    pub fn with_blobs_known_by(mut self, fingerprint: Digest) -> Self {
        for input in &mut self.inputs {
            if let Input::Blob { blob, .. } = input {
                blob.digest = fingerprint;
            }
        }
        self
    }

    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.push(name.into());
        self
    }

    pub fn uncached(self) -> Self {
        Self { is_cached: false, ..self }
    }

    /// Lets the tool see the user's variables. `effect` must identify what they make it do.
    pub fn inheriting_environment(self, effect: impl Into<String>) -> Self {
        Self { inherits_environment: true, ..self.depends_on(effect) }
    }

    /// Lets the user's launcher, such as sccache, run the tool.
    pub fn wrappable(self) -> Self {
        Self { may_be_wrapped: Unkeyed(true), ..self }
    }

    /// The command for one run, with [`THREADS_PLACEHOLDER`] filled in.
    pub fn command_with(&self, threads: usize) -> Option<Command> {
        let mut command = self.command()?;
        command.replace(THREADS_PLACEHOLDER, &threads.to_string());
        Some(command)
    }

    pub fn key(&self) -> Digest {
        // A tool's result outlives changes to the code that plans steps, since the plan is in the key.
        let mut key = match self.action {
            Action::Tool { .. } => Key::versioned_by_executor("tool step"),
            Action::Function { .. } => Key::versioned("function step"),
        };
        key.add_value(self).finish()
    }

    /// The command, if the step is a tool.
    pub fn command(&self) -> Option<Command> {
        let Action::Tool { program, args, env } = &self.action else { return None };
        let program: PathBuf = program.path.clone();
        Some(Command { program, args: args.clone(), env: env.0.clone() })
    }

    /// The files from outside that the step reads.
    pub fn tracked_files(&self) -> impl Iterator<Item = &TrackedFile> {
        let program = match &self.action {
            Action::Tool { program, .. } => Some(program),
            Action::Function { .. } => None,
        };
        program.into_iter().chain(self.inputs.iter().filter_map(|input| match input {
            Input::Linked { file, .. } | Input::Implicit(file) => Some(file),
            _ => None,
        }))
    }
}
