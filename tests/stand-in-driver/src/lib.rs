//! Runs real cudarc and the real runtime over a stand-in `libcuda`.
//!
//! The stand-in is the simulator's driver, playing chosen GPUs and a driver version. It holds each
//! call to the rules of `cuda.h`, records it, and fails calls on request. **It runs no kernel**, so
//! it shows what reaches the driver and never what a GPU would compute. Linux only.
//!
//! ```no_run
//! use stand_in_driver::{Gpu, Machine};
//!
//! // In a #[test]: runs the closure in a process of its own.
//! Machine::new(&[Gpu::A100]).test(|| {
//!     // ... launch something ...
//!     assert_eq!(stand_in_driver::last_launch().args[0], 7u32.to_ne_bytes());
//! });
//!
//! // Any program.
//! let run = Machine::new(&[Gpu::T4]).run(&mut std::process::Command::new("my-program"));
//! assert_eq!(run.launches()[0].kernel, "saxpy");
//! ```

mod control;
mod gpu;
pub mod jit_link;
mod machine;
pub mod protocol;
mod toolkit;

pub use control::*;
pub use gpu::{Gpu, Specs};
pub use machine::{Machine, Run, library};
pub use protocol::{Call, KernelLaunch, Live};
