//! `cargo xtask compare-tuning`: holds `kernels` to cuobjdump and ptxas on candle's kernels, and
//! times `kernels` and `asm` beside cuobjdump.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::Project;

use crate::shell::{cargo, read, run, target_dir};
use crate::{corpus, fetch};

/// For each field of `kernels --json`, what follows its figure in the report of `ptxas -v`.
const PTXAS: [(&str, &str); 6] = [
    ("registers", " registers"),
    ("spill_store_bytes", " bytes spill stores"),
    ("spill_load_bytes", " bytes spill loads"),
    ("stack_bytes", " bytes cumulative stack size"),
    ("own_shared_bytes", " bytes smem"),
    ("barriers", " barriers"),
];
/// For each field, what precedes its figure in `cuobjdump -res-usage`.
const CUOBJDUMP: [(&str, &str); 4] = [
    ("registers", "REG:"),
    ("stack_bytes", "STACK:"),
    ("shared_bytes", "SHARED:"),
    ("constant_bytes", "CONSTANT[0]:"),
];

#[derive(clap::Args)]
pub struct CompareTuning {
    /// Only this input
    #[arg(long, value_parser = ["candle", "cusparse"])]
    only: Option<String>,
    /// Timed runs of each command; 0 skips the benchmarks
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

impl CompareTuning {
    pub fn run(self) -> Result<()> {
        let bin = fetch::toolkit()?;
        run(cargo().args(["build", "--release", "--quiet", "--package=cuda-embed-cli"]))?;
        let cli = target_dir().join("release/cargo-cuda-embed");
        let cuobjdump = bin.join("cuobjdump");
        let race = |task: &str, goal: f64, file: &Path, theirs: &[&str], ours: &[&str]| {
            let mut commands = [(&cuobjdump, theirs), (&cli, ours)].map(|(program, args)| {
                let mut command = Command::new(program);
                command.args(args).arg(file).env("CUDA_EMBED_NVCC", bin.join("nvcc"));
                command.env("NVDISASM_PATH", &bin);
                command
            });
            race(task, goal, &mut commands, self.rounds)
        };
        if self.only.as_deref() != Some("cusparse") {
            let binary = build_candle(&bin)?;
            let listing: Value =
                read(Command::new(&cli).args(["kernels", "--json"]).arg(&binary))?.parse()?;
            let rows = listing["kernels"].as_array().context("there are no kernels")?;
            agree_with_cuobjdump(rows, &cuobjdump, &binary)?;
            agree_with_ptxas(rows, &cli, &bin, &binary)?;
            println!(
                "candle: all figures of {} kernels agree with cuobjdump and ptxas",
                rows.len()
            );
            race("asm", 1.0, &binary, &["-sass", "-fun", "softmax_f32"], &["asm", "softmax_f32"])?;
        }
        if self.only.as_deref() != Some("candle") {
            let wheel = fetch::wheels("cusparse", &["--no-deps", "nvidia-cusparse==12.6.3.3"])?;
            let library = wheel.join("nvidia/cu13/lib/libcusparse.so.12");
            println!("cuSPARSE");
            race("a pattern", 10.0, &library, &["-res-usage"], &["kernels", "csrmv*"])?;
            race("all kernels", 6.0, &library, &["-res-usage"], &["kernels"])?;
        }
        Ok(())
    }
}

fn build_candle(bin: &Path) -> Result<PathBuf> {
    let project = Project::new("tuning-corpus");
    let flags = corpus::FLAGS.map(|flag| format!(".flag({flag:?})")).concat();
    project.build_script(&format!(".archs(\"120+PTX\"){flags}.module_per_file([\"src/*.cu\"])"));
    let sources = corpus::sources()?;
    corpus::copy(&sources, project.dir())?;
    let keep = |file: &PathBuf| {
        format!(
            "std::hint::black_box(cuda_modules::{}.bytes());",
            corpus::stem(file).to_uppercase()
        )
    };
    let uses = String::from_iter(sources.iter().map(keep));
    project.file("src/main.rs", format!("cuda_embed_runtime::embed!();\nfn main() {{ {uses} }}"));
    run(project.command("build --quiet").env("CUDA_EMBED_NVCC", bin.join("nvcc")))?;
    Ok(project.binary("debug"))
}

/// Some kernel of that name must have these figures, and every kernel must be met.
fn agree(rows: &[Value], tool: &str, reports: Vec<(&str, Vec<(&str, u64)>)>) -> Result<()> {
    ensure!(
        reports.len() == rows.len(),
        "{tool} has {} kernels, not {}",
        reports.len(),
        rows.len()
    );
    for (symbol, figures) in reports {
        let mut namesakes = rows.iter().filter(|row| row["symbol"] == symbol);
        let agrees = |row: &Value| figures.iter().all(|(field, figure)| row[field] == *figure);
        ensure!(
            namesakes.clone().any(agrees),
            "{tool} has {figures:?}, and we {:?}",
            namesakes.next()
        );
    }
    Ok(())
}

fn agree_with_cuobjdump(rows: &[Value], cuobjdump: &Path, binary: &Path) -> Result<()> {
    let usage = read(Command::new(cuobjdump).arg("-res-usage").arg(binary))?;
    let functions = usage.split(" Function ").skip(1).filter_map(|text| text.split_once(':'));
    let reports = functions.map(|(symbol, text)| {
        let line = text.lines().nth(1).unwrap_or_default();
        let figure =
            |label| line.split(' ').find_map(|word| word.strip_prefix(label)?.parse().ok());
        (symbol, CUOBJDUMP.map(|(field, label)| (field, figure(label).unwrap_or(0))).to_vec())
    });
    agree(rows, "cuobjdump", reports.collect())?;

    // A kernel's row of the symbol table has its size in the third column.
    let elf = read(Command::new(cuobjdump).arg("-elf").arg(binary))?;
    let mut is_main_table = false;
    let sizes = elf.lines().filter_map(|line| {
        is_main_table =
            line.strip_prefix(".section ").map_or(is_main_table, |it| it.trim() == ".symtab");
        let [_, _, size, _, _, _, "ENTRY", _, symbol] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let size = u64::from_str_radix(size.strip_prefix("0x")?, 16).ok()?;
        is_main_table.then(|| (symbol, vec![("code_bytes", size)]))
    });
    agree(rows, "cuobjdump -elf", sizes.collect())
}

/// Assembles the binary's PTX again, to get ptxas's own account of it.
fn agree_with_ptxas(rows: &[Value], cli: &Path, bin: &Path, binary: &Path) -> Result<()> {
    let dir = target_dir().join("compare-tuning");
    let mut extract = Command::new(cli);
    let files =
        read(extract.args(["extract", "--target=compute_120", "--out"]).arg(&dir).arg(binary))?;
    let mut said = String::new();
    for file in files.lines() {
        let mut ptxas = Command::new(bin.join("ptxas"));
        let output =
            ptxas.args(["-v", "-arch=sm_120", file, "-o"]).arg(dir.join("cubin")).output()?;
        ensure!(output.status.success(), "ptxas failed on {file}");
        said += str::from_utf8(&output.stderr)?;
    }
    fs::remove_dir_all(dir)?;
    let entries = said.split("Compiling entry function '").skip(1);
    let reports = entries.filter_map(|text| text.split_once('\'')).map(|(symbol, text)| {
        // A report goes on to the functions that the kernel calls.
        let number = |(at, _)| text[..at].rsplit(' ').next()?.parse::<u64>().ok();
        let sum = |label| text.match_indices(label).filter_map(number).sum();
        (symbol, PTXAS.map(|(field, label)| (field, sum(label))).to_vec())
    });
    agree(rows, "ptxas", reports.collect())
}

#[cfg(target_os = "linux")]
use super::bench::race;

#[cfg(not(target_os = "linux"))]
fn race(task: &str, _: f64, _: &mut [Command; 2], _: usize) -> Result<()> {
    println!("  benchmark of {task} skipped: it needs Linux");
    Ok(())
}
