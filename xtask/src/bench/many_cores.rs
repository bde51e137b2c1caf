//! Computes a clean build's time on more cores than this machine has, from its measured steps.

use std::fs;

use anyhow::{Context, Result};
use cuda_embed_manifest::{StepTiming, TIMINGS_FILE, Timings, json};

use super::measure;
use super::{Lab, row};
use crate::corpus::{self, stem};

const CORES: usize = 16;
/// The most threads that the build gives to ptxas.
const MOST_THREADS: f64 = 8.0;

/// One file's build, in seconds. Each phase waits for the one before it.
struct File {
    /// The scheduler starts the steps of large sources first.
    size: u64,
    phases: [Vec<f64>; 3],
}

impl Lab {
    /// Each file is built alone, so that the times between its steps are its own.
    pub(super) fn many_cores(&self) -> Result<()> {
        let (mut files, mut by_nvcc) = (Vec::new(), Vec::new());
        for source in &self.sources {
            let (name, size) = (stem(source), fs::metadata(source)?.len());
            let package = self.dir.join(&name);
            corpus::copy(std::slice::from_ref(source), &package)?;
            let ours = measure::all(vec![self.script(&package, "debug", "cache-cores", "89")?], 1)?;
            let timings = fs::read_to_string(package.join("debug/cuda-embed").join(TIMINGS_FILE))?;
            files.push(File {
                size,
                phases: phases(&json::parse::<Timings>(&timings)?.steps, ours.wall, self.jobs)?,
            });
            let nvcc = self.nvcc(&package, &name, "-fatbin")?;
            if name == "quantized" {
                row("`quantized.cu`, clean, sm_89", ours, nvcc, 0.65);
            }
            by_nvcc.push(File { size, phases: [vec![], vec![nvcc.wall], vec![]] });
        }
        let (ours, nvcc) = (replay(files), replay(by_nvcc));
        let missed = if ours / nvcc > 0.25 { " (missed)" } else { "" };
        println!(
            "| clean, sm_89, computed for {CORES} cores | {ours:.1} s | {nvcc:.1} s | {:.3}{missed} | 0.25 | | | |",
            ours / nvcc
        );
        Ok(())
    }
}

/// All before the optimiser, its runs, and all after it.
fn phases(steps: &[StepTiming], wall: f64, jobs: usize) -> Result<[Vec<f64>; 3]> {
    let seconds = |ms: u64| ms as f64 / 1000.0;
    let runs =
        Vec::from_iter(steps.iter().filter(|it| ["shard", "front end"].contains(&&*it.step)));
    let start = runs.iter().map(|it| it.start_ms).min().context("the optimiser did not run")?;
    let end = runs.iter().map(|it| it.start_ms + it.wall_ms).max().unwrap_or(start);
    // What ran beside the optimiser, such as the cutting of each shard's PTX, is shared among its runs.
    let beside =
        steps.iter().filter(|it| it.step == "bookkeeping" && (start..end).contains(&it.start_ms));
    let share = seconds(beside.map(|it| it.wall_ms).sum()) / runs.len() as f64;
    // By Amdahl's law, the time that this machine's threads saved ptxas shows its parallel part.
    let ptxas = steps.iter().find(|it| it.step == "ptxas").context("ptxas did not run")?;
    let (saved, jobs) =
        (seconds(ptxas.cpu_ms.unwrap_or(0).saturating_sub(ptxas.wall_ms)), jobs as f64);
    let parallel = if jobs > 1.0 { saved * jobs / (jobs - 1.0) } else { 0.0 };
    let after = wall - seconds(end) - parallel * (1.0 / jobs - 1.0 / MOST_THREADS).max(0.0);
    Ok([
        vec![seconds(start)],
        runs.iter().map(|it| seconds(it.wall_ms) + share).collect(),
        vec![after],
    ])
}

/// The time at which the last step ends, if a free core always takes a step of the largest file that has one.
fn replay(mut files: Vec<File>) -> f64 {
    files.sort_by_key(|file| std::cmp::Reverse(file.size));
    // The end, the file and the phase of each step that runs.
    let (mut now, mut running) = (0.0, Vec::<(f64, usize, usize)>::new());
    loop {
        for (index, file) in files.iter_mut().enumerate() {
            let Some(phase) = file.phases.iter().position(|steps| !steps.is_empty()) else {
                continue;
            };
            let waits = running.iter().any(|&(_, own, earlier)| own == index && earlier < phase);
            while !waits && running.len() < CORES && !file.phases[phase].is_empty() {
                running.push((now + file.phases[phase].remove(0), index, phase));
            }
        }
        running.sort_by(|a, b| b.0.total_cmp(&a.0));
        match running.pop() {
            Some((end, ..)) => now = end,
            None => return now,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phases_wait_for_each_other_and_steps_for_a_core() {
        let file =
            |shards: usize| File { size: 0, phases: [vec![1.0], vec![2.0; shards], vec![4.0]] };
        assert_eq!(replay(vec![file(CORES)]), 7.0);
        assert_eq!(replay(vec![file(CORES + 1)]), 9.0);
    }
}
