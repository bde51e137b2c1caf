//! Holds a stream back while the host queues work, so that the GPU then runs it with no gaps.

use std::ffi::c_void;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use cudarc::driver::CudaStream;

use crate::driver::{Driver, Failure};

/// A hold ends by itself after this time, so work that waits for the stream cannot deadlock.
const LONGEST: Duration = Duration::from_millis(100);

/// A host function that blocks its stream. Dropping the value releases it.
pub(super) struct Hold(Sender<()>);

impl Hold {
    /// The context of `stream` is current.
    pub(super) fn new(driver: &Driver, stream: &CudaStream) -> Result<Self, Failure> {
        let (sender, receiver) = mpsc::channel();
        let receiver = Box::into_raw(Box::new(receiver));
        // SAFETY: `wait` makes no CUDA call, and takes the box. After a failure it never runs.
        unsafe {
            let queued = driver.cuLaunchHostFunc(stream.cu_stream(), wait, receiver.cast());
            queued.inspect_err(|_| drop(Box::from_raw(receiver)))?;
        }
        Ok(Self(sender))
    }

    /// Lets the stream go on, and says whether it was held until now.
    pub(super) fn release(self) -> bool {
        self.0.send(()).is_ok()
    }
}

unsafe extern "system" fn wait(receiver: *mut c_void) {
    // SAFETY: `Hold::new` made this box, and the driver calls a host function once.
    let receiver = unsafe { Box::from_raw(receiver.cast::<Receiver<()>>()) };
    let _ = receiver.recv_timeout(LONGEST);
}
