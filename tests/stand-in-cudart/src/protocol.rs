//! What passes between a test and the stand-in.

use serde::{Deserialize, Serialize};

/// Names the file to which the stand-in appends one [`Event`] a line, as JSON.
pub const LOG_VARIABLE: &str = "STAND_IN_CUDART_LOG";
/// Holds the `cudaError_t` with which every launch fails.
pub const FAIL_VARIABLE: &str = "STAND_IN_CUDART_FAIL";

/// One thing that host code asked of the runtime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// A fatbin was registered, with these targets.
    Fatbin(Vec<String>),
    /// A kernel was registered, and its fatbin has it. The name is demangled.
    Kernel(String),
    /// A variable was registered, and its fatbin has it.
    Variable(String),
    /// A launch was accepted.
    Launch(Launch),
    /// These bytes were copied to the variable of that name.
    CopyToVariable(String, Vec<u8>),
    /// A fatbin was unregistered.
    Unregistered,
    /// Host code broke a rule, such as by registering a kernel that its fatbin lacks.
    Violation(String),
}

/// A kernel launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The demangled name.
    pub kernel: String,
    /// Blocks in the grid.
    pub grid: [u32; 3],
    /// Threads in a block.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: usize,
    /// The stream's handle. 2 is the thread's own default stream.
    pub stream: usize,
    /// The bytes of each argument, as many as the device code takes.
    pub args: Vec<Vec<u8>>,
}
