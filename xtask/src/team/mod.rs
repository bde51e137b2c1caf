//! What a team's builds share: a cluster, a cache, and a machine with an editor.

mod cluster;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use cuda_embed_manifest::{StepTiming, TIMINGS_FILE, Timings, json};
use test_support::{Ran, wait_until};

use self::cluster::Cluster;
use crate::bench::measure;
use crate::shell::{cargo, run, target_dir};
use crate::subjects::{self, Subject};
use crate::{fetch, released};

const FLASH_FILE: &str = "flash/flash_fwd_hdim32_fp16_causal_sm80";
/// The cache of this commit keeps all preprocessed text.
const LARGE_CACHE_COMMIT: &str = "88e8708";
const CPU: &str = "s of CPU time";

#[derive(Args)]
pub struct Team {
    /// The parts to run; by default all
    #[arg(value_enum)]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The bytes from a cluster equal a local build's, also when a worker is killed
    Cluster,
    /// This machine's CPU time for a flash-attention file on the cluster
    Flash,
    /// Two equal builds that start together
    Together,
    /// The cache's size for ggml's scale.cu, and a rebuild from it
    Cache,
    /// A check-only build of candle's kernels, beside the default build
    Editor,
}

struct Lab {
    dir: PathBuf,
    script: PathBuf,
    nvcc: PathBuf,
}

impl Team {
    pub fn run(self) -> Result<()> {
        let dir = target_dir().join("team").join(std::process::id().to_string());
        let lab =
            Lab { script: subjects::script(&dir)?, nvcc: fetch::toolkit()?.join("nvcc"), dir };
        for part in Part::value_variants()
            .iter()
            .filter(|it| self.parts.is_empty() || self.parts.contains(it))
        {
            match part {
                Part::Cluster => same_bytes_from_a_cluster(&lab)?,
                Part::Flash => flash_attention_on_a_cluster(&lab)?,
                Part::Together => two_builds_together(&lab)?,
                Part::Cache => size_of_the_cache(&lab)?,
                Part::Editor => check_for_an_editor(&lab)?,
            }
        }
        Ok(fs::remove_dir_all(&lab.dir)?)
    }
}

impl Lab {
    fn build(&self, subject: &Subject, state: &str, calls: &[&str]) -> Result<Command> {
        subject.ours(&self.script, &self.nvcc, state, calls)
    }
}

fn output(subject: &Subject, state: &str, file: &str) -> Result<Vec<u8>> {
    Ok(fs::read(subject.dir.join(state).join("cuda-embed").join(file))?)
}

fn steps(subject: &Subject, state: &str, is_counted: fn(&StepTiming) -> bool) -> Result<usize> {
    let timings: Timings = json::parse(str::from_utf8(&output(subject, state, TIMINGS_FILE)?)?)?;
    Ok(timings.steps.iter().filter(|step| is_counted(step)).count())
}

fn same_bytes_from_a_cluster(lab: &Lab) -> Result<()> {
    let subject = Subject::new("candle/fill", &lab.dir)?;
    let build = |state: &str| lab.build(&subject, state, &["archs=80,90,100", "module=m"]);
    measure::all(vec![build("local")?], 1)?;
    let compare = |state: &str| -> Result<[usize; 2]> {
        let [ours, local] = [state, "local"].map(|state| output(&subject, state, "m.fatbin"));
        ensure!(ours? == local?, "{state}: the bytes differ from a local build's");
        let counts =
            [steps(&subject, state, |it| it.remote)?, steps(&subject, state, |it| it.fell_back)?];
        println!(
            "{state}: the same bytes; {} steps on the cluster, {} fell back",
            counts[0], counts[1]
        );
        Ok(counts)
    };

    let mut cluster = Cluster::start(&lab.dir.join("cluster"))?;
    Ran::of(cluster.connect(&mut build("both workers")?)).ok().never_says(&["cargo::warning"]);
    let [remote, _] = compare("both workers")?;
    ensure!(
        remote > 0 && cluster.remote_steps()? == remote as u64,
        "sccache counts other remote steps"
    );

    for state in ["a worker killed", "the last worker killed"] {
        let running = cluster.connect(&mut build(state)?).stdout(Stdio::piped()).spawn()?;
        let workers = cluster.workers.len() as u64;
        wait_until("every worker is busy", || cluster.status("in_progress") >= Some(workers));
        cluster.workers.pop();
        let ran = Ran::from(running.wait_with_output()?).ok();
        let [_, fell_back] = compare(state)?;
        ensure!(fell_back > 0 || !cluster.workers.is_empty(), "no step fell back");
        let notes = Vec::from_iter(ran.text.lines().filter(|line| line.contains("fell back")));
        ensure!(notes.len() == usize::from(fell_back > 0), "{}", ran.text);
        notes.iter().for_each(|note| println!("  {note}"));
    }

    cluster.scheduler = None;
    Ran::of(cluster.connect(&mut build("no scheduler")?)).ok().says(&["all steps fell back"]);
    compare("no scheduler").map(drop)
}

fn flash_attention_on_a_cluster(lab: &Lab) -> Result<()> {
    let cluster = Cluster::start(&lab.dir.join("flash-cluster"))?;
    // The first steps pack the tools for the workers, which is done once for each toolkit.
    let small = Subject::new("candle/fill", &lab.dir)?;
    Ran::of(cluster.connect(&mut lab.build(&small, "first", &["archs=80", "module=m"])?)).ok();

    let subject = Subject::new(FLASH_FILE, &lab.dir)?;
    let build = |state: &str| lab.build(&subject, state, &["archs=80", "library=ops"]);
    let (mut remote, before) = (build("remote")?, cluster.client_cpu()?);
    cluster.connect(&mut remote);
    let ours = measure::all(vec![remote], 1)?.cpu + cluster.client_cpu()? - before;
    ensure!(steps(&subject, "remote", |it| it.fell_back)? == 0, "a step fell back");
    let local = measure::all(vec![build("local")?], 1)?.cpu;
    row("a flash-attention file on the cluster", [ours, local], CPU, 0.10);
    Ok(())
}

fn two_builds_together(lab: &Lab) -> Result<()> {
    for (name, archs, product) in [
        ("candle/reduce", "archs=80,90", "module=m"),
        ("llama/scale", "archs=80,90", "library=ops"),
    ] {
        let subject = Subject::new(name, &lab.dir)?;
        let build = |state: &str, cache: &str| -> Result<Command> {
            let mut build = lab.build(&subject, state, &[archs, product])?;
            build.env("CUDA_EMBED_CACHE", subject.dir.join(cache));
            Ok(build)
        };
        let alone = measure::all(vec![build("alone", "own")?], 1)?;
        let both = measure::all(vec![build("first", "shared")?, build("second", "shared")?], 2)?;
        row(&format!("two builds of {name} together"), [both.cpu, alone.cpu], CPU, 1.2);
    }
    Ok(())
}

fn size_of_the_cache(lab: &Lab) -> Result<()> {
    let (subject, peer) = (Subject::new("llama/scale", &lab.dir)?, script_of(LARGE_CACHE_COMMIT)?);
    let build = |script: &Path, state: &str| {
        measure::all(vec![subject.ours(script, &lab.nvcc, state, &["library=ops"])?], 1)
    };
    let megabytes = |script: &Path, state: &str| -> Result<f64> {
        build(script, state)?;
        let entries = fs::read_dir(subject.dir.join(state).join("cache/entries-v1"))?;
        Ok(entries.map(|entry| Ok(entry?.metadata()?.len())).sum::<Result<u64>>()? as f64 / 1e6)
    };
    let sizes = [megabytes(&lab.script, "ours")?, megabytes(&peer, "peer")?];
    row("the cache of scale.cu for the default targets", sizes, "MB", 0.25);
    let times =
        measure::median_in_turn([&|| build(&lab.script, "ours"), &|| build(&peer, "peer")])?;
    row("a rebuild from it", times.map(|time| time.cpu), CPU, 1.0);
    Ok(())
}

/// Builds an earlier commit's build script that takes its calls as arguments.
fn script_of(commit: &str) -> Result<PathBuf> {
    let dir = fetch::once(&format!("script-of-{commit}"), |dir| {
        released::extract(commit, dir)?;
        let mut build = cargo();
        build.args(["build", "--quiet", "--package=build-tests", "--bin=script"]);
        run(build.arg("--target-dir=target").current_dir(dir))
    })?;
    Ok(dir.join("target/debug/script"))
}

fn check_for_an_editor(lab: &Lab) -> Result<()> {
    let (mut checks, mut builds) = (Vec::new(), Vec::new());
    for name in subjects::expand(&["candle".to_owned()])? {
        let subject = Subject::new(&name, &lab.dir)?;
        checks.push(lab.build(&subject, "check", &["module=m"])?);
        builds.push(lab.build(&subject, "build", &["module=m"])?);
    }
    checks.iter_mut().for_each(|check| _ = check.env("CUDA_EMBED_CHECK_ONLY", "1"));
    let times = [measure::all(checks, 1)?.cpu, measure::all(builds, 1)?.cpu];
    row("a check for the editor", times, CPU, 0.12);
    Ok(())
}

fn row(case: &str, [ours, beside]: [f64; 2], unit: &str, target: f64) {
    let (ratio, missed) = (ours / beside, if ours / beside > target { " (missed)" } else { "" });
    println!(
        "{case}: {ours:.2} beside {beside:.2} {unit}, {ratio:.3}{missed}; the target is {target:.2}"
    );
}
