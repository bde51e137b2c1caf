//! Measures what each task costs. A task has a thread to itself, so the figures are kept by thread.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::env::lock;

/// Where a task's tool ran.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Site {
    #[default]
    Here,
    /// Wherever the launcher chose, so the cost may be only the launcher's.
    Launcher,
    Cluster,
    /// Here, after the cluster gave no result.
    FellBack,
}

/// What one task used. The system may not report its CPU time and memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub cpu: Option<Duration>,
    /// The most resident memory of any process that it ran.
    pub peak_bytes: Option<u64>,
    pub was_cached: bool,
    pub site: Site,
}

#[derive(Clone, Copy)]
pub(crate) struct Measurement {
    pub start: Instant,
    pub wall: Duration,
    pub cost: Cost,
    pub succeeded: bool,
}

thread_local!(static COST: Cell<Cost> = Cell::default());

/// Every task that was asked for, with its measurement once it has run.
pub(super) struct Timeline<P>(RefCell<Vec<(P, Meter)>>);

impl<P> Timeline<P> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    pub fn add(&self, purpose: P) -> Meter {
        let meter = Meter(Arc::default());
        self.0.borrow_mut().push((purpose, meter.clone()));
        meter
    }

    pub fn take(&self) -> Vec<(P, Measurement)> {
        let measured = |(purpose, meter): (P, Meter)| Some((purpose, (*lock(&meter.0))?));
        self.0.take().into_iter().filter_map(measured).collect()
    }
}

#[derive(Clone)]
pub(super) struct Meter(Arc<Mutex<Option<Measurement>>>);

impl Meter {
    /// Runs `work`, on a thread that has done nothing else.
    pub fn measure<T, E>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let start = Instant::now();
        let result = work();
        system::note_own_thread();
        let (wall, cost, succeeded) = (start.elapsed(), COST.take(), result.is_ok());
        *lock(&self.0) = Some(Measurement { start, wall, cost, succeeded });
        result
    }

    /// The most memory that the task's own tool took on this machine.
    pub fn peak_bytes(&self) -> Option<u64> {
        let cost = (*lock(&self.0))?.cost;
        cost.peak_bytes.filter(|_| matches!(cost.site, Site::Here | Site::FellBack))
    }
}

pub(super) fn note_cache_hit() {
    COST.set(Cost { was_cached: true, ..COST.get() });
}

pub(super) fn note_site(site: Site) {
    COST.set(Cost { site, ..COST.get() });
}

pub(super) use self::system::note_child;

#[cfg(target_os = "linux")]
mod system {
    use super::*;

    /// Waits for a child to end and notes what it used, but leaves it for its owner to collect.
    pub fn note_child(id: u32) {
        // SAFETY: both structs are plain integers, and the call only fills them in. The C
        // library's `waitid` lacks the system call's last argument.
        let (status, usage) = unsafe {
            let mut info = std::mem::zeroed::<libc::siginfo_t>();
            let mut usage = std::mem::zeroed::<libc::rusage>();
            let options = libc::WEXITED | libc::WNOWAIT;
            let call = libc::SYS_waitid;
            (libc::syscall(call, libc::P_PID, id, &raw mut info, options, &raw mut usage), usage)
        };
        if status == 0 {
            let peak_bytes = u64::try_from(usage.ru_maxrss).ok().filter(|kib| *kib > 0);
            add(&usage, peak_bytes.map(|kib| kib * 1024));
        }
    }

    pub fn note_own_thread() {
        // SAFETY: the struct is plain integers, and the call only fills it in.
        let (status, usage) = unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            (libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), usage)
        };
        if status == 0 {
            add(&usage, None);
        }
    }

    fn add(usage: &libc::rusage, peak_bytes: Option<u64>) {
        let duration = |time: libc::timeval| {
            Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
        };
        let cost = COST.get();
        let cpu =
            cost.cpu.unwrap_or_default() + duration(usage.ru_utime) + duration(usage.ru_stime);
        COST.set(Cost { cpu: Some(cpu), peak_bytes: cost.peak_bytes.max(peak_bytes), ..cost });
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn note_child(_: u32) {}
    pub fn note_own_thread() {}
}
