//! Holds `compile-commands` to the real clangd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use test_support::{Project, Ran, cli};

use crate::shell::{root, run};
use crate::{corpus, fetch};

/// The line that is added to a source, and what clangd must say of it.
const PLANTED: (&str, &str) =
    ("\n__global__ void planted(float* y) { *y = threadIdx.w; }\n", "no member named 'w'");

#[derive(clap::Args)]
pub struct Editor {
    /// Take the examples from the workspace's last build, without `cargo check`
    #[arg(long)]
    no_check: bool,
}

impl Editor {
    pub fn run(self) -> Result<()> {
        let nvcc = fetch::toolkit()?.join("nvcc");
        let clangd = fetch::wheels("clangd", &["clangd==22.1.1"])?.join("clangd/data/bin/clangd");
        let write_database = |dir: &Path| {
            let mut command = Command::new(cli());
            command.arg("compile-commands").current_dir(dir).env("CUDA_EMBED_NVCC", &nvcc);
            command
        };

        run(write_database(root()).args(self.no_check.then_some("--no-check")))?;
        let mut examples = sources(root())?;
        examples.retain(|file| file.starts_with(root().join("examples")));
        ensure!(examples.len() >= 7, "the database has only {examples:?}");
        examples.push(root().join("examples/nbody/kernels/nbody.cuh"));
        expect_no_errors(&clangd, &examples)?;
        println!("clangd finds no error in {} files of the examples", examples.len());

        let project = candle()?;
        let mut in_project = write_database(project.dir());
        in_project.env("CARGO_TARGET_DIR", project.target_dir()).env("CARGO_INCREMENTAL", "0");
        run(in_project.env("CUDA_EMBED_CHECK_ONLY", "1"))?;
        let kernels = sources(project.dir())?;
        ensure!(kernels.len() == corpus::sources()?.len(), "the database has only {kernels:?}");
        expect_no_errors(&clangd, &kernels)?;
        println!("clangd finds no error in candle's {} kernel files", kernels.len());

        fs::write(&kernels[0], fs::read_to_string(&kernels[0])? + PLANTED.0)?;
        let Ran { success, text } = check(&clangd, &kernels[0]);
        ensure!(!success && text.contains(PLANTED.1), "clangd missed the planted error:\n{text}");
        println!("clangd finds a planted error");
        Ok(())
    }
}

fn candle() -> Result<Project> {
    let project = Project::new("editor-corpus");
    let flags = corpus::FLAGS.map(|flag| format!(".flag({flag:?})")).concat();
    project.build_script(&format!("{flags}.module_per_file([\"src/*.cu\"])"));
    project.file("src/main.rs", "fn main() {}");
    corpus::copy(&corpus::sources()?, project.dir())?;
    Ok(project)
}

fn sources(workspace: &Path) -> Result<Vec<PathBuf>> {
    let text = fs::read_to_string(workspace.join("compile_commands.json"))?;
    let entries: Vec<Value> = serde_json::from_str(&text)?;
    Ok(entries.iter().filter_map(|entry| Some(entry["file"].as_str()?.into())).collect())
}

/// Without the last option, clangd also tries each of its refactorings at each token.
fn check(clangd: &Path, file: &Path) -> Ran {
    let file = format!("--check={}", file.display());
    Ran::of(Command::new(clangd).args([&file, "--log=error", "--check-locations=false"]))
}

fn expect_no_errors(clangd: &Path, files: &[PathBuf]) -> Result<()> {
    let checked = files.iter().map(|file| (file.display(), check(clangd, file)));
    let faults = checked.filter(|(_, ran)| !ran.success);
    let faults = String::from_iter(faults.map(|(file, ran)| format!("\n{file}:\n{}", ran.text)));
    ensure!(faults.is_empty(), "clangd reports errors in correct files:{faults}");
    Ok(())
}
