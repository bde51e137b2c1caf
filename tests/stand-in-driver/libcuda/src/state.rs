//! The driver's state, the way of every call through it, and the tests' requests.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use stand_in_driver::protocol::{Command, Config, VARIABLE};
use stand_in_driver::{Call, Gpu, Live, Specs};

use crate::code::*;
use crate::device::Context;
use crate::library::{Function, Kernel, Library};
use crate::linker::LinkState;
use crate::memory::Allocation;
use crate::stream::{Event, Stream};

/// Every kind of handle is a number that is given out once, except a primary context's.
pub type Handle = usize;

pub struct State {
    pub config: Config,
    /// The visible GPUs, once `cuInit` has found some.
    pub gpus: Vec<Gpu>,
    /// The process that called `cuInit`. A fork of it can do nothing.
    pub process: Option<u32>,
    /// The time on the GPUs: each launch takes a microsecond for each block.
    pub microseconds: u64,
    /// The record of the call in progress.
    pub call: Call,
    pub contexts: BTreeMap<Handle, Context>,
    /// By context and handle, since the default streams have one handle in all contexts.
    pub streams: BTreeMap<(Handle, Handle), Stream>,
    pub events: BTreeMap<Handle, Event>,
    pub allocations: BTreeMap<u64, Allocation>,
    /// Libraries, and the modules that belong to a context.
    pub libraries: BTreeMap<Handle, Library>,
    pub kernels: BTreeMap<Handle, Kernel>,
    pub functions: BTreeMap<Handle, Function>,
    pub link_states: BTreeMap<Handle, LinkState>,
    /// Graphs and their executable forms.
    pub graphs: Vec<Handle>,
    last_handle: Handle,
    failure: Option<(Option<String>, usize, u32)>,
    log: File,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let json =
        std::env::var(VARIABLE).expect("start the stand-in through stand_in_driver::Machine");
    let config: Config = serde_json::from_str(&json).unwrap();
    Mutex::new(State {
        log: File::options().append(true).open(&config.log).unwrap(),
        config,
        gpus: Vec::new(),
        process: None,
        microseconds: 0,
        call: Call::default(),
        contexts: BTreeMap::new(),
        streams: BTreeMap::new(),
        events: BTreeMap::new(),
        allocations: BTreeMap::new(),
        libraries: BTreeMap::new(),
        kernels: BTreeMap::new(),
        functions: BTreeMap::new(),
        link_states: BTreeMap::new(),
        graphs: Vec::new(),
        last_handle: 0x10000,
        failure: None,
    })
});

static IDLE: AtomicBool = AtomicBool::new(false);

thread_local! {
    pub static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

#[inline]
pub fn is_idle() -> bool {
    IDLE.load(Ordering::Relaxed)
}

#[inline(never)]
pub fn dispatch(name: &str, body: impl FnOnce(&mut State) -> Result<(), u32>) -> u32 {
    let mut state = STATE.lock().unwrap();
    let code = state.admit(name).and_then(|()| body(&mut state)).err().unwrap_or(0);
    let call = Call { name: name.to_owned(), code, ..std::mem::take(&mut state.call) };
    state.log.write_all((serde_json::to_string(&call).unwrap() + "\n").as_bytes()).unwrap();
    drop(state);
    if name == "cuLibraryLoadData" {
        // A real load takes a while, which is when other threads would start a second one.
        std::thread::sleep(Duration::from_millis(3));
    }
    code
}

impl State {
    fn admit(&mut self, name: &str) -> Result<(), u32> {
        require(!self.config.stub, STUB_LIBRARY)?;
        if let Some((wanted, skip, code)) = &mut self.failure
            && wanted.as_ref().is_none_or(|wanted| wanted == name)
        {
            let code = *code;
            match skip.checked_sub(1) {
                Some(left) => *skip = left,
                None => {
                    self.failure = None;
                    return Err(code);
                }
            }
        }
        if matches!(name, "cuDriverGetVersion" | "cuGetErrorName" | "cuGetErrorString") {
            return Ok(());
        }
        let is_fork = self.process.is_some_and(|process| process != std::process::id());
        require(!is_fork && (name == "cuInit" || !self.gpus.is_empty()), NOT_INITIALIZED)
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    /// Records that the call in progress broke `rule`, and gives a code to return.
    pub fn violation(&mut self, rule: &str) -> u32 {
        self.call.violation = Some(rule.to_owned());
        INVALID_HANDLE
    }

    /// The current context, if it can be used.
    pub fn current(&self) -> Result<Handle, u32> {
        let context = self.contexts.get(&CURRENT.get()).ok_or(INVALID_CONTEXT)?;
        context.fault.map_or(Ok(CURRENT.get()), Err)
    }

    pub fn specs(&self, context: Handle) -> Specs {
        self.gpus[self.contexts[&context].device].specs()
    }

    fn live(&self) -> Live {
        let modules = self.libraries.values().filter(|it| it.owner.is_some()).count();
        Live {
            contexts: self.contexts.len(),
            streams: self.streams.keys().filter(|&&(_, stream)| stream > 2).count(),
            events: self.events.len(),
            allocations: self.allocations.values().filter(|it| it.variable.is_none()).count(),
            libraries: self.libraries.len() - modules,
            modules,
            link_states: self.link_states.len(),
            graphs: self.graphs.len(),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn standInControl(command: *const c_char) -> *const c_char {
    thread_local!(static ANSWER: RefCell<CString> = RefCell::default());
    let mut state = STATE.lock().unwrap();
    let mut answer = String::new();
    match serde_json::from_slice(CStr::from_ptr(command).to_bytes()).unwrap() {
        Command::Fail { name, skip, code } => state.failure = Some((name, skip, code)),
        Command::StopFailing => answer = state.failure.take().is_some().to_string(),
        Command::FaultKernel { device, code } => {
            let contexts = state.contexts.values_mut().filter(|context| context.device == device);
            contexts.for_each(|context| context.fault = Some(code));
        }
        Command::GoIdle => IDLE.store(true, Ordering::Relaxed),
        Command::Live => answer = serde_json::to_string(&state.live()).unwrap(),
    }
    ANSWER.set(CString::new(answer).unwrap());
    ANSWER.with_borrow(|answer| answer.as_ptr())
}
