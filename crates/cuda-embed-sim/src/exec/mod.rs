//! Runs a lowered kernel.
//!
//! An operation runs for all of a warp's threads that are at it, under a mask. `warp` keeps track
//! of threads that have diverged, `block` of barriers, and `grid` of which blocks are resident.
//! Everything runs on the calling thread, in an order that only the seed decides.

mod access;
mod barrier;
mod block;
mod copies;
mod grid;
mod machine;
mod misuse;
mod program;
mod registers;
mod stack;
mod violations;
mod warp;

pub(crate) use access::{Address, Request, Use};
pub use grid::{Launch, Settings};
pub(crate) use machine::{Machine, Step};
pub use program::Program;
pub(crate) use program::{
    Action, Barrier, Call, Callee, Compute, DYNAMIC_WINDOW, Meet, Op, Routine, SYSTEM_WINDOW,
    SharedVariable, Span,
};
pub(crate) use registers::{Bits, Class, Registers, Slots, Source, Value};
