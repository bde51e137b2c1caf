//! What a stream or a graph does.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use cuda_embed_sim::{Allocation, Cause, Launch, Program};

use crate::code::*;
use crate::context::FAULT;
use crate::copy::{Fill, Transfer};
use crate::host::host;
use crate::launch::Shape;
use crate::state::{Handle, MEMORY};

pub(crate) enum Work {
    Nothing,
    Launch(KernelWork),
    Transfer(Transfer),
    Fill(Fill),
    HostCall(unsafe extern "C" fn(*mut c_void), usize),
    Graph(Arc<[Work]>),
    /// Memory that was freed during a capture. It lasts as long as the graph.
    Keep(#[expect(dead_code, reason = "it acts when it is dropped")] Kept),
}

pub(crate) struct KernelWork {
    pub program: Arc<Program>,
    pub shape: Shape,
    pub params: Vec<u8>,
    pub resident_blocks: u64,
    pub multiprocessors: u32,
}

pub(crate) struct Kept(pub Arc<Allocation>);

impl Drop for Kept {
    fn drop(&mut self) {
        MEMORY.free(&self.0);
    }
}

/// Work with its stream's turn, and the id of its context.
pub(crate) struct Queued {
    pub work: Work,
    pub turn: Arc<Mutex<()>>,
    pub context: Handle,
}

impl Queued {
    pub fn run(self) -> Result<(), u32> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.work.run(self.context)
    }
}

impl Work {
    fn run(&self, context: Handle) -> Result<(), u32> {
        match self {
            Self::Nothing | Self::Keep(_) => Ok(()),
            Self::Launch(kernel) => kernel.run(context),
            // SAFETY: the program keeps its own memory valid until the work is done, as `cuda.h` asks.
            Self::Transfer(transfer) => unsafe { transfer.run() },
            Self::Fill(fill) => fill.run(),
            Self::HostCall(function, data) => {
                let (function, data) = (*function, *data);
                // SAFETY: the program gave the function with this data.
                host().call(Box::new(move || unsafe { function(data as *mut c_void) }));
                Ok(())
            }
            Self::Graph(all) => all.iter().try_for_each(|work| work.run(context)),
        }
    }
}

impl KernelWork {
    fn run(&self, context: Handle) -> Result<(), u32> {
        let Self {
            shape: Shape { grid, block, shared_bytes, is_cooperative, .. },
            resident_blocks,
            multiprocessors,
            ..
        } = *self;
        let launch = Launch {
            grid,
            block,
            shared_bytes,
            params: &self.params,
            is_cooperative,
            resident_blocks,
            multiprocessors,
        };
        let Some(settings) = &host().config().settings else { return Ok(()) };
        self.program.run(&launch, &MEMORY, settings).map_err(|finding| {
            host().report(&finding);
            let code = match finding.cause {
                Cause::IllegalAddress => ILLEGAL_ADDRESS,
                Cause::Misaligned => MISALIGNED_ADDRESS,
                Cause::Assert => ASSERT,
                Cause::Failed => LAUNCH_FAILED,
                Cause::Timeout => LAUNCH_TIMEOUT,
                Cause::OutOfResources => LAUNCH_OUT_OF_RESOURCES,
                Cause::Unsupported => NOT_SUPPORTED,
            };
            FAULT.set((context, code));
            code
        })
    }
}
