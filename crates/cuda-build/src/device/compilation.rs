//! One module or library while it is being compiled.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use cuda_fatbin::Arch;

use super::freshness::{Dependencies, Miss, Product};
use super::preprocess::inline_source;
use super::recipes::Recipes;
use super::targets::{self, Targets};
use super::{KernelFigures, Mode, Purpose, Session, Stage, report};
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, Result};
use crate::base::package::slashed;
use crate::base::sorted::set_of;
use crate::describe;
use crate::exec::{Command, Failure, Output, Step, TrackedFile};
use crate::spec::Spec;
use crate::toolkit::{HostCompiler, Tool};

/// Messages, after where they came from. Sorting makes their order independent of the schedule.
type Messages = (Stage, Option<usize>, Option<Arch>, Vec<String>);

pub(crate) struct Compilation<'a> {
    pub session: &'a Session,
    pub spec: Rc<Spec>,
    pub targets: Targets,
    pub recipes: Rc<Recipes<'a>>,
    pub host: Arc<HostCompiler>,
    /// The file to preprocess for each source.
    pub inputs: Vec<String>,
    /// The programs and libraries that make its code.
    pub tools: BTreeSet<PathBuf>,
    /// Covers all that shapes the product but the files that its sources include.
    pub key: Digest,
    /// `None` if the cache served it whole.
    pub miss: Rc<RefCell<Option<Miss>>>,
    pub(super) dependencies: RefCell<Dependencies>,
    pub(super) figures: RefCell<BTreeSet<KernelFigures>>,
    messages: RefCell<BTreeSet<Messages>>,
}

impl<'a> Compilation<'a> {
    pub fn new(spec: &Spec, session: &'a Session, warnings: &mut Vec<String>) -> Result<Self> {
        let Session { package, toolkit, .. } = session;
        describe::instantiation(&spec.instances)
            .map_err(|why| Error::new(why).within(spec.title()))?;
        let (spec, files) = (Rc::new(spec.clone()), &session.workspace().files);
        let targets = targets::select(&spec, toolkit, warnings)?;
        let recipes = Rc::new(Recipes::new(session, spec.clone(), &targets)?);
        let preprocess = recipes.preprocess_command(
            recipes.source_mode(),
            targets.any(),
            Tool::DevicePreprocessor,
        )?;
        let host = Arc::new(toolkit.describe_host(&preprocess, &package.dir, files)?);
        let has_line_info = spec.line_info || targets.simulated.is_some();
        let true_lines = has_line_info || spec.device_debug || session.keep.is_some();
        let inputs =
            spec.sources.iter().map(|source| inline_source::prepare(source, true_lines, package));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;

        let mut key = Key::versioned("product");
        key.add_value(&(&package.name, &spec, &targets, &inputs, session.draft));
        key.add_value(&(
            &host.identity,
            &toolkit.version,
            spec.library.as_ref().map(|_| &package.version),
        ));
        key.add_all(
            preprocess.args.iter().map(|arg| arg.replace(&slashed(&package.out_dir), "$OUT_DIR")),
        );
        let mut tools = set_of(spec.flags.files.iter().cloned());
        let mut plans = Vec::from_iter(
            targets.all_archs().into_iter().map(|arch| (recipes.source_mode(), arch)),
        );
        let runs_nvlink = spec.linked || spec.selection.uses_lto();
        plans.extend(runs_nvlink.then_some((Mode::Link, targets.any())));
        // What a wrapper script adds to nvcc's arguments shows only in these commands.
        for (mode, arch) in plans {
            for (tool, command) in recipes.plan(mode, arch)?.commands() {
                key.add_all(&command.args);
                tools.extend(files_of(tool, command));
            }
        }
        key.add_value(&Vec::from_iter(tools.iter().map(|path| files.track(path))));
        let (key, dependencies, messages) = (key.finish(), RefCell::default(), RefCell::default());
        Ok(Self {
            session,
            spec,
            targets,
            recipes,
            host,
            inputs,
            tools,
            key,
            miss: Rc::default(),
            dependencies,
            figures: RefCell::default(),
            messages,
        })
    }

    /// The same product with a key for `source` alone, and with nothing read or said yet.
    pub(super) fn part(&self, source: usize) -> Self {
        Self {
            session: self.session,
            spec: self.spec.clone(),
            targets: self.targets.clone(),
            recipes: self.recipes.clone(),
            host: self.host.clone(),
            inputs: self.inputs.clone(),
            tools: self.tools.clone(),
            key: Key::new("source").add(self.key.as_bytes()).add_value(&source).finish(),
            miss: self.miss.clone(),
            dependencies: RefCell::default(),
            figures: RefCell::default(),
            messages: RefCell::default(),
        }
    }

    /// Takes over what a [`Self::part`] read and said, and returns what it made.
    pub(super) fn absorb<T>(&self, source: usize, part: Product<T>) -> T {
        self.dependencies.borrow_mut().absorb(part.dependencies);
        self.figures.borrow_mut().extend(part.figures);
        self.messages.borrow_mut().insert((Stage::Preprocess, Some(source), None, part.warnings));
        part.contents
    }

    pub fn purpose(
        &self,
        source: Option<usize>,
        archs: Vec<Arch>,
        stage: Stage,
        weight: u64,
    ) -> Purpose {
        Purpose { spec: self.spec.clone(), source, archs, stage, weight, lines: None }
    }

    pub fn track(&self, path: &Path) -> TrackedFile {
        self.session.workspace().files.track(path)
    }

    /// A step that runs `command`, and may read the files that the product's flags name.
    pub fn tool_step(&self, command: Command) -> Step {
        let program = self.track(&command.program);
        let step = Step::tool(command, program).depends_on(&self.session.toolkit.version);
        self.spec.flags.files.iter().fold(step, |step, path| step.implicit_input(self.track(path)))
    }

    /// Runs a step, and keeps its warnings. A failure ends the build.
    pub async fn run(&self, step: Step, purpose: &Purpose) -> Result<Output> {
        self.conclude(purpose, self.attempt(step, purpose).await)
    }

    /// Runs a step whose failure the caller may allow. Any other result goes to [`Self::conclude`].
    pub async fn attempt(&self, step: Step, purpose: &Purpose) -> Result<Output, Failure> {
        if let Some(command) = self.session.keep.as_ref().and_then(|_| step.command()) {
            self.keep_command(&command)?;
        }
        self.session.engine.attempt(step, purpose).await
    }

    pub fn conclude(&self, purpose: &Purpose, result: Result<Output, Failure>) -> Result<Output> {
        let output = self.session.engine.conclude(purpose, result)?;
        // The compiles for types and listings would only repeat the others' warnings.
        if purpose.stage < Stage::Types {
            self.add_log(purpose, &output.log);
        }
        Ok(output)
    }

    /// Keeps what a tool said, as warnings.
    pub fn add_log(&self, purpose: &Purpose, log: &str) {
        let messages = report::readable(log, purpose);
        if !messages.is_empty() {
            let arch = purpose.archs.first().copied();
            self.messages.borrow_mut().insert((purpose.stage, purpose.source, arch, messages));
        }
    }

    /// Adds a warning of our own, which follows those of the tools.
    pub fn warn(&self, message: String) {
        self.messages.borrow_mut().insert((Stage::Bookkeeping, None, None, vec![message]));
    }

    pub(super) fn take_warnings(&self) -> Vec<String> {
        report::without_repeats(
            self.messages.take().into_iter().flat_map(|(.., messages)| messages),
        )
    }
}

/// A tool's program, and the toolkit's files that it loads.
fn files_of(tool: Tool, command: &Command) -> Vec<PathBuf> {
    let loaded = match tool {
        Tool::Cicc => vec![command.libdevice()],
        Tool::Nvlink => vec![command.libnvvm(), command.device_runtime()],
        Tool::Cudafe | Tool::Ptxas | Tool::Fatbinary => Vec::new(),
        // The host compiler has an identity of its own.
        Tool::DevicePreprocessor | Tool::HostPreprocessor | Tool::HostCompiler => {
            return Vec::new();
        }
    };
    loaded.into_iter().flatten().chain([command.program.clone()]).collect()
}
