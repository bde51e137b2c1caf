//! One module or library, ready to be compiled.
//!
//! A [`Product`] holds its settings and nvcc's answers about them, and never changes. A [`Log`]
//! collects what its compile read and said. Each phase above this folder is a function of the two.

pub(crate) mod arguments;
mod dependencies;
pub(crate) mod inline_source;
pub(crate) mod keep;
mod log;
pub(crate) mod matching;
mod purpose;
mod recipes;
pub(crate) mod report;
mod session;
pub(crate) mod steps;
pub(crate) mod targets;
mod usage;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use cuda_embed_manifest::Marks;
use cuda_fatbin::Arch;

pub(crate) use self::arguments::Mode;
pub(crate) use self::dependencies::{Dependencies, Miss};
pub(crate) use self::log::{Log, Summary};
pub(crate) use self::purpose::{Purpose, Stage};
use self::recipes::Recipes;
pub(crate) use self::session::Session;
use self::targets::Targets;
pub(crate) use self::usage::ResourceUsage;
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, Result};
use crate::base::package::slashed;
use crate::base::sorted::set_of;
use crate::describe;
use crate::exec::{Cancel, Command, Failure, Output, Step, TrackedFile, Workspace};
use crate::spec::{SourceKind, Spec};
use crate::toolkit::{HostCompiler, NvccCommand, Tool};

pub(crate) const WHY_LINKED: &str = "its device code is linked or relocatable";
pub(crate) const WHY_WHOLE_FILES: &str = "`whole_files` is set";

pub(crate) struct Product<'a> {
    pub session: &'a Session,
    pub spec: Rc<Spec>,
    pub targets: Targets,
    pub recipes: Recipes<'a>,
    pub host: Arc<HostCompiler>,
    /// The file to preprocess for each source.
    pub inputs: Vec<String>,
    /// The programs and libraries that make its code.
    pub tools: BTreeSet<PathBuf>,
    /// Other people's static libraries, whose device code a library links with its own.
    pub device_archives: Vec<PathBuf>,
    /// This covers all that shapes the product but the files that its sources include.
    pub key: Digest,
}

impl<'a> Product<'a> {
    pub fn new(spec: &Spec, session: &'a Session) -> Result<Self> {
        let Session { package, toolkit, .. } = session;
        describe::instantiation(&spec.instances)
            .map_err(|why| Error::new(why).within(spec.title()))?;
        let (spec, files) = (Rc::new(spec.clone()), &session.workspace().files);
        let targets = targets::select(&spec, toolkit)?;
        let recipes = Recipes::new(session, spec.clone(), &targets)?;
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
        key.add_value(&recipes.host_flags(Mode::C));
        let mut tools = set_of(spec.flags.files.iter().cloned());
        let mut plans = Vec::from_iter(
            targets.all_archs().into_iter().map(|arch| (recipes.source_mode(), arch)),
        );
        plans.extend(spec.linked.then_some((Mode::Link, targets.any())));
        // What a wrapper script adds to nvcc's arguments shows only in these commands.
        for (mode, arch) in plans {
            for (tool, command) in recipes.plan(mode, arch)?.commands() {
                key.add_all(&command.args);
                tools.extend(files_of(tool, command));
            }
        }
        key.add_value(&Vec::from_iter(tools.iter().map(|path| files.track(path))));
        Ok(Self {
            session,
            spec,
            targets,
            recipes,
            host,
            inputs,
            tools,
            device_archives: Vec::new(),
            key: key.finish(),
        })
    }

    pub fn with_device_archives(mut self, archives: Vec<PathBuf>) -> Self {
        let contents = Vec::from_iter(archives.iter().map(|path| self.track(path)));
        self.key = Key::new("archives").add(self.key.as_bytes()).add_value(&contents).finish();
        self.tools.extend(archives.iter().cloned());
        Self { device_archives: archives, ..self }
    }

    pub fn purpose(
        &self,
        source: Option<usize>,
        archs: Vec<Arch>,
        stage: Stage,
        weight: u64,
    ) -> Purpose {
        Purpose {
            spec: self.spec.clone(),
            source,
            archs,
            stage,
            weight,
            lines: None,
            uses_threads: false,
        }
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
    pub async fn run(&self, log: &Log, step: Step, purpose: &Purpose) -> Result<Output> {
        self.conclude(log, purpose, self.attempt(step, purpose).await)
    }

    /// Runs a step whose failure the caller may allow. Any other result goes to [`Self::conclude`].
    pub async fn attempt(&self, step: Step, purpose: &Purpose) -> Result<Output, Failure> {
        if let Some(command) = self.session.keep.as_ref().and_then(|_| step.command_with(1)) {
            keep::keep_command(self, &command)?;
        }
        self.session.engine.attempt(step, purpose).await
    }

    /// Enters a step's result in the history, and its warnings in `log`.
    pub fn conclude(
        &self,
        log: &Log,
        purpose: &Purpose,
        result: Result<Output, Failure>,
    ) -> Result<Output> {
        let output = self.session.engine.conclude(purpose, result)?;
        // The compiles for types and listings would only repeat the others' warnings.
        if purpose.stage < Stage::Types {
            log.add_tool_output(purpose, &output.log);
        }
        Ok(output)
    }

    /// The id in the names of a source's private symbols. It has the shape of nvcc's own:
    /// a hash, then the file's name with its length.
    pub fn module_id(&self, source: usize) -> String {
        let (label, package) = (&self.spec.sources[source].label, &self.session.package);
        let mut key = Key::new("module id");
        key.add(label);
        // The id names the source's unnamed namespace, which is its own in every library.
        if self.spec.library.is_some() {
            key.add(&package.name).add(&self.spec.name);
        }
        // A linked library registers its code under the id, so two versions must not share it.
        if self.spec.library.is_some() && self.spec.linked {
            key.add(&package.version);
        }
        let (hash, file) = (key.hex(), label.rsplit('/').next().unwrap_or(label));
        let name = file.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("_{}_{}_{name}_{}", &hash[..8], name.len(), &hash[8..16])
    }

    pub fn marks(&self) -> Marks {
        let draft = self.session.draft && self.session.toolkit.has_option("--Ofast-compile");
        Marks { draft, relocatable: self.spec.relocatable, ..Marks::default() }
    }

    /// Why its sources get no planning pass, and so no shards and no fingerprints, if a setting says so.
    pub fn reason_not_to_plan(&self) -> Result<Option<&'static str>> {
        let (spec, mode) = (&*self.spec, self.recipes.source_mode());
        let front_end = self.recipes.command(mode, self.targets.any(), Tool::Cicc)?;
        Ok(match () {
            _ if spec.selection.whole_files && !spec.selection.is_restricted() => {
                Some(WHY_WHOLE_FILES)
            }
            // A linked library's plan still spares it the optimiser after an edit to its host code.
            _ if spec.lto || (spec.is_separately_compiled() && spec.library.is_none()) => {
                Some(WHY_LINKED)
            }
            _ if front_end.has("-g") => Some("it has `device_debug`"),
            _ if front_end.has("--c++03") || front_end.has("--c++11") => Some("shards need C++14"),
            _ => None,
        })
    }

    pub fn has_device_code(&self, source: usize) -> bool {
        matches!(self.spec.sources[source].kind, SourceKind::Cuda | SourceKind::Inline(_))
    }

    /// Runs quick work that is not a step on a worker thread.
    pub async fn run_on_worker<T: Clone + Send + 'static>(
        &self,
        purpose: &Purpose,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (engine, purpose) = (&self.session.engine, purpose.at(Stage::Bookkeeping));
        let work = move |workspace: &Workspace, _: &Cancel| Ok(work(workspace)?);
        engine.conclude(&purpose, engine.attempt_uncached(&purpose, work).await)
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
