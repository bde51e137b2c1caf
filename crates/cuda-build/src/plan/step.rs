//! The steps of a plan. Each is a function of its inputs' contents, which is what makes it
//! cacheable.

use std::path::PathBuf;

use cuda_fatbin::Arch;

use crate::run::Blob;
use crate::toolkit::Command;

pub(crate) type StepId = usize;

pub(crate) struct Step {
    pub action: Action,
    /// Each under the name that the action expects.
    pub inputs: Vec<(String, Input)>,
    pub about: About,
}

pub(crate) enum Action {
    /// Runs in an empty folder that holds the inputs, and yields the file `output`.
    Tool { command: Box<Command>, output: String },
    /// Sets the `.target` of PTX.
    Retarget(Arch),
    /// Lists the kernels of PTX.
    ListKernels,
    /// Reads the types out of debug PTX.
    Describe,
}

#[derive(Clone)]
pub(crate) enum Input {
    Step(StepId),
    Blob(Blob),
    Text(String),
    /// A file of the toolkit, put into the step's folder.
    Toolkit(PathBuf),
    /// A file of the toolkit that the tool finds by itself.
    Implicit(PathBuf),
    /// Only has to succeed first.
    After(StepId),
}

/// In the order in which a fault would show, so the earliest failure is the one to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Preprocess,
    FrontEnd,
    Assemble,
    Link,
    Pack,
    Types,
    Listing,
    Bookkeeping,
}

/// The failures that do not fail the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tolerates {
    Nothing,
    /// A call into the device runtime, which exists only as machine code.
    DeviceRuntime,
    /// Any error in the source: the architecture is described but not shipped.
    SourceErrors,
}

/// What a step is for. It schedules and explains the step, and never affects its result.
#[derive(Clone, Debug)]
pub(crate) struct About {
    pub module: usize,
    /// `None` once the sources are linked.
    pub source: Option<usize>,
    /// The first is the one that is compiled; the others share the result.
    pub archs: Vec<Arch>,
    pub stage: Stage,
    /// The size of the user's code in it.
    pub weight: u64,
    pub tolerates: Tolerates,
}

impl About {
    pub fn at(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }
}

impl Step {
    pub fn needs(&self) -> Vec<StepId> {
        let step = |(_, input): &(String, Input)| match input {
            Input::Step(id) | Input::After(id) => Some(*id),
            _ => None,
        };
        self.inputs.iter().filter_map(step).collect()
    }
}
