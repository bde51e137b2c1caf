//! `timings`.

mod html;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use cuda_embed_manifest::{SourceNote, StepTiming, TIMINGS_FILE};
use serde_json::{Value, json};

use crate::Result;
use crate::builds::Selection;
use crate::files::json::SCHEMA;
use crate::files::report::{count, size};
use crate::files::table::Table;
use crate::output::{self, BOLD, escape, shown};

/// The rows of a table that are printed without `--all`.
const MAX_ROWS: usize = 10;

#[derive(clap::Args)]
pub struct Timings {
    /// A package's folder, or a program that it built; by default this package
    path: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Print every row, and every step
    #[arg(long)]
    all: bool,
    /// Write a page with a timeline; by default to target/cuda-embed-timings.html
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    html: Option<Option<PathBuf>>,
    /// Print JSON in place of tables
    #[arg(long, conflicts_with = "html")]
    json: bool,
}

/// One package's last build.
struct Report {
    package: String,
    wall_ms: u64,
    steps: Vec<StepTiming>,
    notes: Vec<SourceNote>,
}

/// A table of totals. Its first heading says what they are grouped by.
struct Breakdown {
    headings: [&'static str; 6],
    rows: Vec<[String; 6]>,
}

impl Timings {
    pub fn run(self) -> Result<ExitCode> {
        let (workspace, builds) = self.selection.last_builds(self.path.as_deref())?;
        let mut reports = Vec::new();
        for build in builds {
            let cuda_embed_manifest::Timings { wall_ms, steps, notes } =
                build.read(TIMINGS_FILE)?;
            reports.push(Report { package: build.label, wall_ms, steps, notes });
        }
        if let Some(file) = self.html {
            let file = file.unwrap_or(workspace.target_directory.join("cuda-embed-timings.html"));
            let name = shown(&file);
            fs::write(&file, html::page(&reports))
                .map_err(|why| format!("cannot write {name}: {why}"))?;
            output::text(|out| writeln!(out, "Wrote {name}"))?;
        } else if self.json {
            let packages = Vec::from_iter(reports.iter().map(Report::json));
            output::json(&json!({ "schema": SCHEMA, "packages": packages }))?;
        } else {
            output::text(|out| reports.iter().try_for_each(|report| report.write(out, self.all)))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn seconds(ms: u64) -> String {
    format!("{:.2} s", ms as f64 / 1000.0)
}

/// The file that a step worked on, or else its module or library.
fn subject(step: &StepTiming) -> String {
    step.file.clone().unwrap_or_else(|| format!("({})", step.product))
}

fn targets(step: &StepTiming) -> String {
    Vec::from_iter(step.archs.iter().map(|arch| format!("sm_{arch}"))).join(" ")
}

fn outcome(step: &StepTiming) -> String {
    let why = step.why.as_deref().unwrap_or("served by the cache");
    match step {
        StepTiming { failed: true, .. } => format!("{why} (did not finish)"),
        _ if step.remote || step.fell_back => format!("{why} ({})", site(step)),
        _ => why.to_owned(),
    }
}

fn site(step: &StepTiming) -> &'static str {
    match step {
        StepTiming { remote: true, .. } => "on the cluster",
        StepTiming { fell_back: true, .. } => "fell back to this machine",
        _ => "on this machine",
    }
}

const STEP_HEADINGS: [&str; 8] =
    [">Start", ">Time", ">CPU", ">Memory", "Step", "Target", "File", "Why"];

const NOTE_HEADINGS: [&str; 2] = ["File", "Shards"];

fn step_cells(step: &StepTiming) -> [String; 8] {
    [
        seconds(step.start_ms),
        seconds(step.wall_ms),
        step.cpu_ms.map(seconds).unwrap_or_default(),
        step.peak_bytes.map(size).unwrap_or_default(),
        step.step.clone(),
        targets(step),
        subject(step),
        outcome(step),
    ]
}

impl Report {
    fn summary(&self) -> String {
        let ran = self.steps.iter().filter(|step| step.why.is_some()).count();
        let cpu_ms = self.steps.iter().filter_map(|step| step.cpu_ms).reduce(u64::saturating_add);
        let cpu = cpu_ms.map(|ms| format!(", {} of CPU", seconds(ms))).unwrap_or_default();
        let (wall, cached) = (seconds(self.wall_ms), self.steps.len() - ran);
        format!("{wall}{cpu}; {} ran, and the cache served {cached}", count(ran, "step", "steps"))
    }

    fn breakdowns(&self) -> Vec<Breakdown> {
        let has_cluster = self.steps.iter().any(|step| step.remote || step.fell_back);
        let by_site = has_cluster.then(|| self.by("Where", |step| Some(site(step).to_owned())));
        let usual = [
            self.by("Why it ran", |step| step.why.clone()),
            self.by("File", |step| Some(subject(step))),
            self.by("Target", |step| Some(targets(step)).filter(|targets| !targets.is_empty())),
            self.by("Step", |step| Some(step.step.clone())),
        ];
        usual.into_iter().chain(by_site).collect()
    }

    /// The slowest group comes first.
    fn by(&self, heading: &'static str, key: fn(&StepTiming) -> Option<String>) -> Breakdown {
        let mut groups = BTreeMap::<String, Vec<&StepTiming>>::new();
        for (key, step) in self.steps.iter().filter_map(|step| Some((key(step)?, step))) {
            groups.entry(key).or_default().push(step);
        }
        let time =
            |steps: &[&StepTiming]| steps.iter().map(|it| it.wall_ms).fold(0, u64::saturating_add);
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, steps)| Reverse(time(steps)));
        let row = |(key, steps): (String, Vec<&StepTiming>)| {
            let ran = steps.iter().filter(|step| step.why.is_some()).count();
            let cpu = steps.iter().filter_map(|step| step.cpu_ms).reduce(u64::saturating_add);
            let peak = steps.iter().filter_map(|step| step.peak_bytes).max();
            let (cpu, peak) =
                (cpu.map(seconds).unwrap_or_default(), peak.map(size).unwrap_or_default());
            [
                seconds(time(&steps)),
                cpu,
                peak,
                ran.to_string(),
                (steps.len() - ran).to_string(),
                key,
            ]
        };
        let headings = [">Time", ">CPU", ">Peak memory", ">Ran", ">Cached", heading];
        Breakdown { headings, rows: groups.into_iter().map(row).collect() }
    }

    /// Light files come last, since there is nothing to do about them.
    fn note_rows(&self) -> Vec<[String; 2]> {
        let mut notes = Vec::from_iter(&self.notes);
        notes.sort_by_key(|note| note.text.ends_with("it is light"));
        notes.into_iter().map(|note| [note.file.clone(), note.text.clone()]).collect()
    }

    fn write(&self, out: &mut dyn Write, all: bool) -> io::Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#}: {}", escape(&self.package), self.summary())?;
        let most = if all { usize::MAX } else { MAX_ROWS };
        for Breakdown { headings, rows } in self.breakdowns() {
            write_table(out, headings, rows, most)?;
        }
        write_table(out, NOTE_HEADINGS, self.note_rows(), most)?;
        let steps = self.steps.iter().filter(|_| all).map(step_cells);
        write_table(out, STEP_HEADINGS, steps.collect(), most)
    }

    fn json(&self) -> Value {
        let step = |step: &StepTiming| {
            json!({
                "product": step.product,
                "file": step.file,
                "targets": Vec::from_iter(targets(step).split_whitespace()),
                "step": step.step,
                "start_ms": step.start_ms,
                "wall_ms": step.wall_ms,
                "cpu_ms": step.cpu_ms,
                "peak_bytes": step.peak_bytes,
                "cached": step.why.is_none(),
                "why": step.why,
                "failed": step.failed,
                "remote": step.remote,
                "fell_back": step.fell_back,
            })
        };
        let steps = Vec::from_iter(self.steps.iter().map(step));
        let note = |note: &SourceNote| json!({ "product": note.product, "file": note.file, "text": note.text });
        let notes = Vec::from_iter(self.notes.iter().map(note));
        json!({ "package": self.package, "wall_ms": self.wall_ms, "steps": steps, "notes": notes })
    }
}

fn write_table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: Vec<[String; N]>,
    most: usize,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(headings);
    rows.iter()
        .take(most)
        .for_each(|row| table.row(row.each_ref().map(|it| escape(it).into_owned())));
    writeln!(out)?;
    table.write(out)?;
    match rows.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(out, "... and {more} more, which --all shows"),
    }
}
