//! Gives a build the same stack on every system.

use std::panic::resume_unwind;
use std::thread;

use crate::base::error::{Error, Result};

/// Unoptimised `async` code needs more than the 1 MiB that Windows gives a main thread.
const STACK_BYTES: usize = 16 << 20;

pub(crate) fn on_own_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("cuda-build".into()).stack_size(STACK_BYTES);
        let thread = builder
            .spawn_scoped(scope, work)
            .map_err(|why| Error::new(format!("cannot start the build's thread: {why}")))?;
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
