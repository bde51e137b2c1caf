//! For code that is itself running over the stand-in.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::Library;

use crate::protocol::{Call, Command, Config, KernelLaunch, Live, VARIABLE};

/// The calls of this process since the last `take_calls`.
pub fn take_calls() -> Vec<Call> {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let text = log_text(&own_config().log);
    parse(&text[TAKEN.swap(text.len(), Ordering::Relaxed)..])
}

/// Every launch of this process that the stand-in accepted.
pub fn launches() -> Vec<KernelLaunch> {
    read_log(&own_config().log).into_iter().filter_map(|call| call.launch).collect()
}

/// The last of [`launches`].
pub fn last_launch() -> KernelLaunch {
    let text = log_text(&own_config().log);
    text.lines().rev().find_map(|line| parse(line).pop()?.launch).expect("nothing was launched")
}

/// Makes the next call of this name return `code`, and do nothing else.
pub fn fail(name: &str, code: u32) {
    send(&Command::Fail { name: Some(name.to_owned()), skip: 0, code });
}

/// Lets `skip` calls pass, and makes the one after them return `code`.
pub fn fail_after(skip: usize, code: u32) {
    send(&Command::Fail { name: None, skip, code });
}

/// Withdraws a failure, and says whether it was still to come.
pub fn stop_failing() -> bool {
    send(&Command::StopFailing) == "true"
}

/// Plays a kernel that faulted: from now on the contexts of `device` answer with `code`.
pub fn fault_kernel(device: usize, code: u32) {
    send(&Command::FaultKernel { device, code });
}

/// From now on the calls of a warm launch do nothing: no check, no record and no lock.
pub fn go_idle() {
    send(&Command::GoIdle);
}

/// The resources that exist now.
pub fn live() -> Live {
    serde_json::from_str(&send(&Command::Live)).unwrap()
}

pub(crate) fn read_log(path: &Path) -> Vec<Call> {
    parse(&log_text(path))
}

fn log_text(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn parse(lines: &str) -> Vec<Call> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn own_config() -> Config {
    let json = std::env::var(VARIABLE).expect("this process is not running over the stand-in");
    serde_json::from_str(&json).unwrap()
}

fn send(command: &Command) -> String {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    let path = own_config().log.with_file_name("libcuda.so.1");
    let command = CString::new(serde_json::to_string(command).unwrap()).unwrap();
    // SAFETY: this is the stand-in, whose answer lasts until this thread's next request.
    unsafe {
        let library = LIBRARY.get_or_init(|| Library::new(&path).unwrap());
        let control: unsafe extern "C" fn(*const c_char) -> *const c_char =
            *library.get("standInControl").unwrap();
        CStr::from_ptr(control(command.as_ptr())).to_str().unwrap().to_owned()
    }
}
