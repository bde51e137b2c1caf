//! Lets one of the builds that share a cache run a step, while the others wait for its result.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::Cancel;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A build that gives no sign for this long is suspended, and is not waited for.
const PATIENCE: Duration = Duration::from_secs(10);

/// The lock on a step. The system frees it if its build dies.
pub(super) struct Turn {
    path: PathBuf,
    file: File,
    /// The heartbeat ends when this is dropped.
    _heartbeat: Sender<()>,
}

impl Turn {
    /// Waits while another build holds the lock at `path`. `None` if the lock cannot be had, and
    /// the step then runs without it.
    pub fn take(path: PathBuf, cancel: &Cancel) -> Option<Self> {
        let file = File::options().create(true).append(true).open(&path).ok()?;
        let (mut last_beat, mut heard_at) = (None, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if !cancel.is_cancelled() => {}
                Err(_) => return None,
            }
            let beat = file.metadata().and_then(|it| it.modified()).ok();
            if beat != last_beat {
                (last_beat, heard_at) = (beat, Instant::now());
            } else if heard_at.elapsed() > PATIENCE {
                return None;
            }
            thread::sleep(POLL_INTERVAL);
        }
        let ((sender, ended), beating) = (mpsc::channel(), file.try_clone().ok()?);
        thread::spawn(move || {
            while ended.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = beating.set_modified(SystemTime::now());
            }
        });
        Some(Self { path, file, _heartbeat: sender })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}
