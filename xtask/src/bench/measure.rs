//! Times a program with all that it starts.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::shell::children_cpu;

#[derive(Clone, Copy, Default)]
pub struct Time {
    pub wall: f64,
    pub cpu: f64,
}

impl std::ops::Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { wall: self.wall + other.wall, cpu: self.cpu + other.cpu }
    }
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Time> {
    let (start, cpu) = (Instant::now(), children_cpu());
    work()?;
    Ok(Time { wall: start.elapsed().as_secs_f64(), cpu: (children_cpu() - cpu).as_secs_f64() })
}

/// Runs the commands in order, `jobs` at a time.
pub fn all(commands: Vec<Command>, jobs: usize) -> Result<Time> {
    let queue = Mutex::new(commands.into_iter());
    let next = || queue.lock().ok()?.next();
    let work = || -> Result<()> {
        while let Some(mut command) = next() {
            let output = command.output()?;
            ensure!(
                output.status.success(),
                "{command:?}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        Ok(())
    };
    timed(|| {
        thread::scope(|scope| {
            let workers = Vec::from_iter((0..jobs).map(|_| scope.spawn(work)));
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("a worker does not panic"))
        })
    })
}

/// Runs each case three times, in turn, so that a slow minute falls on all of them alike.
pub fn median_in_turn<const N: usize>(cases: [&dyn Fn() -> Result<Time>; N]) -> Result<[Time; N]> {
    let mut times = [[Time::default(); 3]; N];
    for round in 0..3 {
        for (case, times) in cases.iter().zip(&mut times) {
            times[round] = case()?;
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(|a, b| a.wall.total_cmp(&b.wall));
        times[1]
    }))
}

/// Also gives the program's own peak of resident memory in MiB, without its children's.
pub fn with_memory(command: &mut Command) -> Result<(Time, f64)> {
    let mut peak_kib: f64 = 0.0;
    let time: Time = timed(|| {
        let mut child = command.stdout(Stdio::null()).spawn()?;
        loop {
            let status: String =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let peak =
                status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
            peak_kib = peak.and_then(|kib| kib.parse().ok()).unwrap_or(peak_kib);
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(_) => bail!("{command:?} failed"),
                None => thread::sleep(Duration::from_millis(10)),
            }
        }
    })?;
    Ok((time, peak_kib / 1024.0))
}

/// Also gives the peak of resident memory in MiB of the largest process that it runs.
pub fn with_peak_of_children(command: &mut Command) -> Result<(Time, f64)> {
    let mut peak_kib = 0;
    let time = timed(|| {
        let id = command.stdout(Stdio::null()).spawn()?.id();
        let mut status = 0;
        // SAFETY: `rusage` is plain integers, and `wait4` only fills it and `status` in.
        let usage = unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            libc::wait4(id as libc::pid_t, &mut status, 0, &mut usage);
            usage
        };
        peak_kib = usage.ru_maxrss;
        ensure!(status == 0, "{command:?} failed");
        Ok(())
    })?;
    Ok((time, peak_kib as f64 / 1024.0))
}
