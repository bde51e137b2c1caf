//! Runs PTX on the CPU, and reports the faults of a kernel at their source lines.
//!
//! This is the engine of `cargo cuda-embed sim`. It is no stable interface, and no user's program
//! depends on it. A folder uses only those above it in this list.
//!
//! | Folder | Job |
//! |---|---|
//! | `ptx` | Parses PTX |
//! | `number` | Floating-point formats and rounding |
//! | `check` | Faults, their reports, and the race detector |
//! | `memory` | Allocations and the address space |
//! | `exec` | Runs a lowered kernel: registers, warps, barriers, blocks |
//! | `module` | Links PTX and gives its variables memory |
//! | `lower` | Places registers, and decodes each instruction through one table |

#![cfg(target_os = "linux")]

mod ptx;

mod number;

mod check;

mod memory;

mod exec;

mod module;

mod lower;

pub use check::{Cause, Finding};
pub use exec::{Launch, Program, Settings};
pub use lower::lower;
pub use memory::{Allocation, Lookup, Memory, MemoryKind};
pub use module::{LoadError, Managed, Module};
pub use ptx::SyntaxError;
