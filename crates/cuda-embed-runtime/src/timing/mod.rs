//! Times work on a GPU with CUDA events.

mod hold;

use std::fmt;
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaEvent, CudaStream};

use self::hold::Hold;
use crate::driver::Driver;
use crate::error::{Error, ErrorKind};

const MOST_SAMPLES: u32 = 10_000;
/// A larger batch is timed in parts, since a launch blocks once the driver's queue is full.
const MOST_HELD_CALLS: u32 = 64;

/// Times a launch by the GPU's own clock.
///
/// The stream is held back while a sample's calls are queued, so a kernel that is shorter than its
/// launch gets its own time and not the host's.
///
/// ```no_run
/// # use cuda_embed_runtime::{Error, Kernel, Launch, Timer, args, cudarc::driver::CudaStream};
/// # fn run(kernel: Kernel, stream: &CudaStream, launch: Launch) -> Result<(), Error> {
/// let timing = Timer::new().run(stream, || unsafe { kernel.launch(stream, launch, args![]) })?;
/// println!("{timing}");
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Timer {
    warm_up: u32,
    samples: u32,
    batch: u32,
}

impl Timer {
    /// A timer that makes 5 untimed calls, and then takes 25 samples of one call each.
    pub const fn new() -> Self {
        Self { warm_up: 5, samples: 25, batch: 1 }
    }

    /// Sets the untimed calls, which load the kernel and fill the caches.
    pub const fn warm_up(self, calls: u32) -> Self {
        Self { warm_up: calls, ..self }
    }

    /// Sets the number of samples, from 1 to 10,000.
    pub const fn samples(self, count: u32) -> Self {
        Self { samples: count, ..self }
    }

    /// Sets the calls in each sample; the times are still those of one call. Use it for a kernel of
    /// a few microseconds, since events resolve only about half a microsecond.
    pub const fn batch(self, calls: u32) -> Self {
        Self { batch: calls, ..self }
    }

    /// Times what `work` queues on `stream`, and waits until all of it is done.
    ///
    /// # Errors
    /// If `work` or a kernel fails, `stream` is being captured, or a setting is out of range.
    pub fn run(
        self,
        stream: &CudaStream,
        mut work: impl FnMut() -> Result<(), Error>,
    ) -> Result<Timing, Error> {
        let (driver, context) = (self.check(stream)?, stream.context());
        let event = || context.new_event(Some(CU_EVENT_DEFAULT));
        let (start, end) = (event()?, event()?);
        (0..self.warm_up).try_for_each(|_| work())?;
        let mut is_held = true;
        let mut time = |calls: u32| {
            // Work that outlasted one hold would outlast each, so it gets no other.
            let hold = is_held.then(|| Hold::new(driver, stream)).transpose()?;
            start.record(stream)?;
            (0..calls).try_for_each(|_| work())?;
            end.record(stream)?;
            is_held = hold.is_some_and(Hold::release);
            stream.synchronize()?;
            between(driver, &start, &end)
        };
        let mut sorted = Vec::new();
        for _ in 0..self.samples {
            let firsts = (0..self.batch).step_by(MOST_HELD_CALLS as usize);
            let parts = firsts.map(|first| time(MOST_HELD_CALLS.min(self.batch - first)));
            sorted.push(parts.sum::<Result<Duration, Error>>()? / self.batch);
        }
        sorted.sort_unstable();
        Ok(Timing { sorted, includes_host_time: !is_held })
    }

    fn check(self, stream: &CudaStream) -> Result<&'static Driver, Error> {
        let Self { samples, batch, .. } = self;
        if !(1..=MOST_SAMPLES).contains(&samples) || batch == 0 {
            let message = format!(
                "cannot time {samples} samples of {batch} calls. Ask for 1 to {MOST_SAMPLES} \
                 samples, of at least one call."
            );
            return Err(Error::new(ErrorKind::Argument, message));
        }
        let driver = Driver::get()?;
        driver.bind(stream.context())?;
        if driver.is_capturing(stream)? {
            let message = "cannot time a stream that is being captured, since nothing runs. Time \
                           the graph's `launch` instead.";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(driver)
    }
}

impl Default for Timer {
    fn default() -> Self {
        Self::new()
    }
}

/// cudarc's `elapsed_ms` is not used: built for CUDA 13, it panics on drivers before 12.8.
fn between(driver: &Driver, start: &CudaEvent, end: &CudaEvent) -> Result<Duration, Error> {
    let mut milliseconds = 0.0;
    // SAFETY: both events are alive, and `milliseconds` is writable.
    unsafe { driver.cuEventElapsedTime(&mut milliseconds, start.cu_event(), end.cu_event())? };
    Ok(Duration::from_nanos((f64::from(milliseconds) * 1e6).round() as u64))
}

/// The times of one call that a [`Timer`] measured.
/// Prints as `12.3µs (spread 400.0ns, 25 samples)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timing {
    /// Never empty.
    sorted: Vec<Duration>,
    includes_host_time: bool,
}

impl Timing {
    /// The middle time.
    pub fn median(&self) -> Duration {
        self.quartile(2)
    }

    /// The width of the middle half of the samples (the interquartile range).
    pub fn spread(&self) -> Duration {
        self.quartile(3) - self.quartile(1)
    }

    /// The shortest time.
    pub fn min(&self) -> Duration {
        self.quartile(0)
    }

    /// The longest time.
    pub fn max(&self) -> Duration {
        self.quartile(4)
    }

    /// Every time, from the shortest to the longest.
    pub fn samples(&self) -> &[Duration] {
        &self.sorted
    }

    /// Whether the times include the host's. That is so if the work waited for the stream, or took
    /// more than 100 ms to queue.
    pub fn includes_host_time(&self) -> bool {
        self.includes_host_time
    }

    /// Interpolates between the two nearest samples.
    fn quartile(&self, quarters: usize) -> Duration {
        let position = (self.sorted.len() - 1) * quarters;
        let (below, above) = (self.sorted[position / 4], self.sorted[position.div_ceil(4)]);
        below + (above - below) * (position % 4) as u32 / 4
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, spread, count) = (self.median(), self.spread(), self.sorted.len());
        let plural = if count == 1 { "" } else { "s" };
        let host = if self.includes_host_time { ", host time included" } else { "" };
        write!(f, "{median:.1?} (spread {spread:.1?}, {count} sample{plural}{host})")
    }
}
