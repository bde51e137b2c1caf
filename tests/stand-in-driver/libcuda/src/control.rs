//! The requests of a test that runs over the stand-in.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_embed_sim_driver::state::{self, Counts};
use stand_in_driver::Live;
use stand_in_driver::protocol::Command;

/// The call to fail, how many such calls to let pass first, and the code.
static FAILURE: Mutex<Option<(Option<String>, usize, u32)>> = Mutex::new(None);
static IDLE: AtomicBool = AtomicBool::new(false);

/// Whether this is a call of a warm launch, and those now do nothing.
#[inline]
pub fn is_idle_call(name: &str) -> bool {
    IDLE.load(Ordering::Relaxed)
        && matches!(
            name,
            "cuCtxGetCurrent"
                | "cuLaunchKernel"
                | "cuLaunchKernelEx"
                | "cuStreamWaitEvent"
                | "cuEventRecord"
                | "cuStreamIsCapturing"
        )
}

/// The code that this call is to return.
pub fn planned_failure(name: &str) -> Option<u32> {
    let mut failure = FAILURE.lock().unwrap();
    let (_, skip, _) =
        failure.as_mut().filter(|(wanted, ..)| wanted.as_ref().is_none_or(|it| it == name))?;
    match skip.checked_sub(1) {
        Some(left) => *skip = left,
        None => return failure.take().map(|(.., code)| code),
    }
    None
}

fn live() -> Live {
    let Counts { contexts, streams, events, allocations, libraries, modules, link_states, graphs } =
        state::lock().counts();
    Live { contexts, streams, events, allocations, libraries, modules, link_states, graphs }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn standInControl(command: *const c_char) -> *const c_char {
    thread_local!(static ANSWER: RefCell<CString> = RefCell::default());
    let mut answer = String::new();
    match serde_json::from_slice(CStr::from_ptr(command).to_bytes()).unwrap() {
        Command::Fail { name, skip, code } => *FAILURE.lock().unwrap() = Some((name, skip, code)),
        Command::StopFailing => answer = FAILURE.lock().unwrap().take().is_some().to_string(),
        Command::FaultKernel { device, code } => state::lock().poison(device, code),
        Command::GoIdle => IDLE.store(true, Ordering::Relaxed),
        Command::Live => answer = serde_json::to_string(&live()).unwrap(),
    }
    ANSWER.set(CString::new(answer).unwrap());
    ANSWER.with_borrow(|answer| answer.as_ptr())
}
