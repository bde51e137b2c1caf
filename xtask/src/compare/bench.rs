//! Times `inspect` beside cuobjdump, each as a whole process.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::Tools;

#[derive(Clone, Copy)]
struct Time {
    wall_ms: f64,
    cpu_ms: f64,
}

pub fn run(tools: &Tools, file: &Path, rounds: usize) -> Result<()> {
    let command = |program: &Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).arg(file).stdout(Stdio::null());
        command
    };
    let our_kernels = || command(&tools.cli, &["inspect", "--kernels"]);
    let mut commands = [
        command(&tools.cuobjdump, &["-lelf", "-lptx"]),
        command(&tools.cli, &["inspect"]),
        command(&tools.cuobjdump, &["-symbols"]),
        our_kernels(),
        command(&tools.decompress, &[]),
        command(&tools.cli, &["--version"]),
    ];
    // In turn, so that a busy moment falls on all of them alike.
    let mut times: [Vec<Time>; 6] = Default::default();
    for _ in 0..rounds {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            times.push(time(command)?);
        }
    }
    let [their_targets, targets, their_kernels, kernels, decompress, start] = times.map(median);

    println!("  median of {rounds}, in ms: wall (CPU)");
    for (task, theirs, ours, goal) in
        [("targets", their_targets, targets, 20.0), ("kernels", their_kernels, kernels, 5.0)]
    {
        report(task, goal, theirs, ours);
    }
    println!("  starting our process alone: {}", show(start));
    println!("  decompression alone, on one thread: {}", show(decompress));
    match [16, 32, 64, 128, 200].into_iter().find(|&mb| fits(our_kernels(), mb * 1_000_000)) {
        Some(mb) => {
            println!("  listing kernels fits in {mb} MB of heap and stacks; goal of 200 MB met")
        }
        None => println!("  listing kernels needs over 200 MB of heap and stacks; goal MISSED"),
    }
    Ok(())
}

/// Times cuobjdump's command and ours, in turn.
pub fn race(task: &str, goal: f64, commands: &mut [Command; 2], rounds: usize) -> Result<()> {
    let mut times: [Vec<Time>; 2] = Default::default();
    for _ in 0..rounds {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            times.push(time(command.stdout(Stdio::null()).stderr(Stdio::null()))?);
        }
    }
    if rounds > 0 {
        let [theirs, ours] = times.map(median);
        report(&format!("{task}, median of {rounds} in ms, wall (CPU)"), goal, theirs, ours);
    }
    Ok(())
}

fn report(task: &str, goal: f64, theirs: Time, ours: Time) {
    let (wall, cpu) = (theirs.wall_ms / ours.wall_ms, theirs.cpu_ms / ours.cpu_ms);
    let verdict = if wall >= goal { "met" } else { "MISSED" };
    println!(
        "  {task}: cuobjdump {}, ours {}: {wall:.1}x ({cpu:.1}x); goal of {goal}x {verdict}",
        show(theirs),
        show(ours)
    );
}

fn show(time: Time) -> String {
    format!("{:.1} ({:.1})", time.wall_ms, time.cpu_ms)
}

fn time(command: &mut Command) -> Result<Time> {
    let (cpu, start) = (children_cpu_ms(), Instant::now());
    let status = command.status()?;
    let time =
        Time { wall_ms: start.elapsed().as_secs_f64() * 1e3, cpu_ms: children_cpu_ms() - cpu };
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(time)
}

fn median(times: Vec<Time>) -> Time {
    let middle = |field: fn(&Time) -> f64| {
        let mut values: Vec<_> = times.iter().map(field).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Time { wall_ms: middle(|time| time.wall_ms), cpu_ms: middle(|time| time.cpu_ms) }
}

fn children_cpu_ms() -> f64 {
    crate::shell::children_cpu().as_secs_f64() * 1e3
}

/// Linux counts all private writable memory against `RLIMIT_DATA`, but not the mapped input.
fn fits(mut command: Command, bytes: libc::rlim_t) -> bool {
    let limit = move || {
        for (resource, most) in [(libc::RLIMIT_DATA, bytes), (libc::RLIMIT_CORE, 0)] {
            // SAFETY: the pointer is to a live `rlimit`.
            if unsafe {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most })
            } != 0
            {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes system calls only, which is allowed between fork and exec.
    unsafe { command.pre_exec(limit) };
    command.env("RUST_BACKTRACE", "0").stderr(Stdio::null()).status().is_ok_and(|s| s.success())
}
