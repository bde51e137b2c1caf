//! The driver's state, and the way of every call through it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use cuda_embed_sim::{Allocation, Cause, Finding, Memory};

use crate::code::*;
use crate::context::Context;
use crate::device::Specs;
use crate::function::{Function, Kernel};
use crate::graph::Capture;
use crate::host::{Record, host};
use crate::library::Library;
use crate::linker::LinkState;
use crate::stream::{Event, Stream};
use crate::work::{Queued, Work};

/// Every kind of handle is a number that is given out once, except a primary context's.
pub type Handle = usize;

/// All that the driver knows.
#[derive(Default)]
pub struct State {
    /// The visible GPUs, once `cuInit` has found some.
    pub(crate) gpus: Vec<Specs>,
    /// The process that called `cuInit`. A fork of it can do nothing.
    pub(crate) process: Option<u32>,
    /// The time on the GPUs: each launch takes a microsecond for each block.
    pub(crate) microseconds: u64,
    /// The record of the call in progress, and the work that it has queued.
    pub(crate) record: Record,
    pub(crate) queued: Option<Queued>,
    pub(crate) contexts: BTreeMap<Handle, Context>,
    pub(crate) streams: BTreeMap<Handle, Stream>,
    pub(crate) events: BTreeMap<Handle, Event>,
    pub(crate) captures: BTreeMap<Handle, Capture>,
    /// Graphs and their executable forms.
    pub(crate) graphs: BTreeMap<Handle, Arc<[Work]>>,
    /// What the program allocated, by address, each with its context.
    pub(crate) allocations: BTreeMap<u64, (Handle, Arc<Allocation>)>,
    /// Libraries, and the modules that belong to a context.
    pub(crate) libraries: BTreeMap<Handle, Library>,
    pub(crate) kernels: BTreeMap<Handle, Kernel>,
    pub(crate) functions: BTreeMap<Handle, Function>,
    pub(crate) link_states: BTreeMap<Handle, LinkState>,
    /// The PTX behind each cubin that the linker made.
    pub(crate) linked: BTreeMap<Vec<u8>, Vec<String>>,
    last_handle: Handle,
}

/// How many of each resource exist.
#[allow(missing_docs)]
pub struct Counts {
    pub contexts: usize,
    pub streams: usize,
    pub events: usize,
    pub allocations: usize,
    pub libraries: usize,
    pub modules: usize,
    pub link_states: usize,
    pub graphs: usize,
}

/// The memory of all GPUs.
pub(crate) static MEMORY: LazyLock<Arc<Memory>> =
    LazyLock::new(|| Arc::new(Memory::new(host().config().memory_bytes)));

/// Locks the state.
pub fn lock() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the body of a call under the lock, and then its work without it, so that the kernels of
/// several streams run at once.
#[inline]
pub fn dispatch(name: &'static str, body: impl FnOnce(&mut State) -> Result<(), u32>) -> u32 {
    let mut body = Some(body);
    host().intercept(name).unwrap_or_else(|| {
        answer(name, &mut |state| body.take().map_or(Ok(()), |body| body(state)))
    })
}

#[inline(never)]
fn answer(name: &'static str, body: &mut dyn FnMut(&mut State) -> Result<(), u32>) -> u32 {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut state = lock();
        let result = state.admit(name).and_then(|()| body(&mut state));
        let (record, queued) = (std::mem::take(&mut state.record), state.queued.take());
        drop(state);
        let code = result.and_then(|()| queued.map_or(Ok(()), Queued::run)).err().unwrap_or(0);
        host().record(name, code, record);
        code
    }));
    outcome.unwrap_or_else(|_| {
        let help = "help: please report this to cuda-embed, with the message above".to_owned();
        host().report(&Finding::new(
            Cause::Unsupported,
            &format!("the simulator has a bug in `{name}`"),
            &[help],
        ));
        UNKNOWN
    })
}

impl State {
    fn admit(&self, name: &str) -> Result<(), u32> {
        let is_always_allowed =
            matches!(name, "cuDriverGetVersion" | "cuGetErrorName" | "cuGetErrorString");
        let is_fork = || self.process.is_some_and(|process| process != std::process::id());
        require(
            is_always_allowed || !is_fork() && (name == "cuInit" || !self.gpus.is_empty()),
            NOT_INITIALIZED,
        )
    }

    pub(crate) fn new_handle(&mut self) -> Handle {
        self.last_handle = self.last_handle.max(0x10000) + 16;
        self.last_handle
    }

    /// Records that the call in progress broke `rule`, and gives a code to return.
    pub(crate) fn doubt(&mut self, rule: &'static str) -> u32 {
        self.record.doubt = Some(rule);
        INVALID_HANDLE
    }

    /// How many of each resource exist.
    pub fn counts(&self) -> Counts {
        let modules = self.libraries.values().filter(|library| library.owner.is_some()).count();
        Counts {
            contexts: self.contexts.len(),
            streams: self.streams.values().filter(|stream| !stream.is_default).count(),
            events: self.events.len(),
            allocations: self.allocations.len(),
            libraries: self.libraries.len() - modules,
            modules,
            link_states: self.link_states.len(),
            graphs: self.graphs.len(),
        }
    }
}
