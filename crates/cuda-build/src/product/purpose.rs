//! What a step is for. This schedules and explains the step, and never affects its result.

use std::rc::Rc;
use std::sync::Arc;

use cuda_fatbin::Arch;

use crate::cxx::markers::LineMap;
use crate::exec;
use crate::spec::Spec;

const MIB: u64 = 1 << 20;
/// What the toolkit's headers cost the front end, in the unit of [`Purpose::weight`].
const HEADERS_WEIGHT: u64 = 12_000;

/// In the order in which a fault would show, so the earliest failure is the one to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Preprocess,
    FrontEnd,
    /// The front end, on some of a source's kernels.
    Shard,
    Assemble,
    /// A library's host code: its preprocessing, cudafe++ and the host compiler.
    Host,
    Link,
    Pack,
    Types,
    /// A planning pass that is not also a types pass.
    Plan,
    Listing,
    /// Quick work in this process.
    Bookkeeping,
}

impl Stage {
    /// What `cargo cuda-embed timings` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Preprocess => "preprocess",
            Self::FrontEnd => "front end",
            Self::Shard => "shard",
            Self::Assemble => "ptxas",
            Self::Host => "host code",
            Self::Link => "link",
            Self::Pack => "pack",
            Self::Types => "types",
            Self::Plan => "plan",
            Self::Listing => "listing",
            Self::Bookkeeping => "bookkeeping",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Purpose {
    pub spec: Rc<Spec>,
    /// `None` once the sources are linked.
    pub source: Option<usize>,
    /// The first is the one that is compiled, and the others share the result. Host code has none.
    pub archs: Vec<Arch>,
    pub stage: Stage,
    /// The bytes of the user's code in it, which predict its time and memory.
    pub weight: u64,
    /// Leads back to the sources, if the tool was given compact text.
    pub lines: Option<Arc<LineMap>>,
    /// The tool can keep several cores busy.
    pub uses_threads: bool,
}

impl Purpose {
    pub fn at(&self, stage: Stage) -> Self {
        Self { stage, uses_threads: false, ..self.clone() }
    }

    pub fn is_for_same_source(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.spec, &other.spec) && self.source == other.source
    }
}

impl exec::Purpose for Purpose {
    fn priority(&self) -> u64 {
        match self.stage {
            // These are quick, and the long steps that wait for them must be known early.
            Stage::Preprocess | Stage::Bookkeeping | Stage::Pack => u64::MAX,
            // The front end takes about eight parts, and ptxas after it three.
            Stage::FrontEnd | Stage::Shard | Stage::Listing => 11 * (self.weight + HEADERS_WEIGHT),
            Stage::Assemble | Stage::Link => 3 * self.weight,
            // The shards wait for these.
            Stage::Types | Stage::Plan => 12 * (self.weight + HEADERS_WEIGHT),
            Stage::Host => self.weight + 8 * HEADERS_WEIGHT,
        }
    }

    fn memory(&self) -> u64 {
        match self.stage {
            Stage::Preprocess | Stage::Pack | Stage::Bookkeeping => 100 * MIB,
            // Code made mostly by macros is long but takes no more memory. So the guess has a cap,
            // which only a measured peak can pass.
            _ => 300 * MIB + (self.weight * 4096).min(3072 * MIB),
        }
    }

    fn peak_names(&self) -> Option<exec::PeakNames> {
        let group = format!("{} of {}", self.stage.name(), self.spec.name);
        let is_light = matches!(self.stage, Stage::Preprocess | Stage::Pack | Stage::Bookkeeping);
        (!is_light).then(|| exec::PeakNames { task: format!("{group}: {}", self.subject()), group })
    }

    fn uses_threads(&self) -> bool {
        self.uses_threads
    }

    fn subject(&self) -> &str {
        self.source.map_or(&self.spec.name, |source| &self.spec.sources[source].label)
    }

    /// The failed source's other targets go on up to the same stage, to show which of them fail.
    fn helps_to_explain(&self, failed: &Self) -> bool {
        let is_on_the_way =
            self.stage <= failed.stage || matches!(self.stage, Stage::Bookkeeping | Stage::Plan);
        failed.source.is_some() && self.is_for_same_source(failed) && is_on_the_way
    }
}
