//! `sim test`, `sim run` and `sim exec`: run a program with a simulated GPU in the driver's place.

mod arguments;
mod library;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use clap::{Args, Subcommand};
use cuda_build::__private::{Store, toolkit_programs};
use cuda_embed_manifest::json;
use cuda_embed_manifest::simulation::{GPU_VARIABLE, RUN_VARIABLE, Run, TARGET_DIR};
use cuda_fatbin::Gpu;

pub use self::arguments::own_options_first;
use crate::Result;
use crate::output::{self, escape, shown};
use crate::package::{Workspace, cargo};

/// The directory in the cache that holds the simulator, and the cubins that it had ptxas make.
pub const CACHE_DIR: &str = "simulator";
const REQUIRE_GPU: &str = "CUDA_EMBED_REQUIRE_GPU";
/// The summary repeats the first line of at most this many different reports.
const MAX_REPEATED: usize = 10;

#[derive(Subcommand)]
pub enum Sim {
    /// Runs `cargo test`, and takes its arguments
    Test(Options),
    /// Runs `cargo run`, and takes its arguments
    Run(Options),
    /// Runs any program, such as `cargo nextest run` or a binary that holds PTX
    Exec(Options),
}

#[derive(Args)]
pub struct Options {
    /// The GPU to simulate, from sm_75 on: t4, a100, h100, sm_120
    #[arg(long, value_name = "NAME", default_value = "l4", value_parser = arguments::gpu)]
    gpu: Gpu,
    /// Shuffles the order of blocks and warps; 0 runs them in order
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = arguments::count)]
    seed: u64,
    /// Allow races on shared memory, for code that races on purpose
    #[arg(long)]
    no_race_check: bool,
    /// The most instructions that the warps of one launch may run
    #[arg(long, value_name = "N", default_value = "2e9", value_parser = arguments::count)]
    max_steps: u64,
    /// The GPU's memory, and the most that the threads of one launch may need
    #[arg(long, value_name = "SIZE", default_value = "8G", value_parser = arguments::size)]
    max_memory: u64,
    /// Cargo's arguments, or for `exec` the program and its arguments
    #[arg(value_name = "ARGS", trailing_var_arg = true)]
    args: Vec<OsString>,
}

impl Sim {
    pub fn run(self) -> Result<ExitCode> {
        check_machine()?;
        let (options, subcommand) = match self {
            Self::Test(options) => (options, Some("test")),
            Self::Run(options) => (options, Some("run")),
            Self::Exec(options) => (options, None),
        };
        let (mut command, mut args) = match (subcommand, options.args.split_first()) {
            (Some(subcommand), _) => (cargo(subcommand, None), options.args.clone()),
            (None, Some((program, args))) => (Command::new(program), args.to_vec()),
            (None, None) => {
                return Err("name the program, as in `sim exec cargo nextest run`".into());
            }
        };
        let is_cargo = subcommand.is_some() || Path::new(command.get_program()).ends_with("cargo");
        let scratch = tempfile::tempdir()
            .map_err(|why| format!("cannot make a temporary directory: {why}"))?;
        let target_dir = use_own_target_dir(&mut command, is_cargo.then_some(&mut args))?;
        let work_dir = target_dir.as_deref().unwrap_or(scratch.path());
        let store = Store::from_env(&env::current_dir()?)?;
        let home = store.dir().unwrap_or(work_dir).join(CACHE_DIR);
        let library_dir = library::ensure(&home, &work_dir.join("simulator-build"))?;

        let findings = scratch.path().join("findings");
        fs::write(&findings, "")
            .map_err(|why| format!("cannot write {}: {why}", shown(&findings)))?;
        set_variables(&mut command, &options, &library_dir, &findings, &home)?;
        let (name, seed) = (options.gpu.products()[0], options.seed);
        let seed = if seed == 0 { String::new() } else { format!(", with seed {seed}") };
        output::status(&format_args!(
            "running on a simulated {name} ({}), on the CPU{seed}",
            options.gpu
        ));
        let status = command.args(args).status();
        let status = status.map_err(|why| {
            format!("cannot run {}: {why}", shown(command.get_program().as_ref()))
        })?;
        Ok(conclude(status, &fs::read_to_string(findings)?))
    }
}

fn check_machine() -> Result<()> {
    if !cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))) {
        return Err(
            "the simulator runs only on Linux, on x86-64 and aarch64; on Windows, use WSL".into()
        );
    }
    match cuda_build::__private::switch(REQUIRE_GPU)? {
        true => Err(format!("{REQUIRE_GPU} asks for a real GPU, and the simulator is none; unset it, or run plain `cargo`").into()),
        false => Ok(()),
    }
}

/// Sends every build to a directory of the simulator's own, so that none replaces a real build.
/// `cargo_args` are the arguments if the program is Cargo. Outside of a workspace there is none.
fn use_own_target_dir(
    command: &mut Command,
    cargo_args: Option<&mut Vec<OsString>>,
) -> Result<Option<PathBuf>> {
    let (mut manifest, mut chosen) = (None, None);
    if let Some(args) = cargo_args {
        manifest = arguments::value_of(args, "--manifest-path").map(|(path, _)| path);
        if let Some((dir, range)) = arguments::value_of(args, "--target-dir") {
            chosen = Some(std::path::absolute(dir)?);
            args.drain(range);
        }
    }
    let Some(workspace) = Workspace::read_quietly(manifest.as_deref()) else { return Ok(None) };
    let own =
        |dir: &Path| if dir.ends_with(TARGET_DIR) { dir.to_owned() } else { dir.join(TARGET_DIR) };
    let target_dir = own(chosen.as_ref().unwrap_or(&workspace.target_directory));
    for dir in [target_dir.with_file_name(""), target_dir.clone()] {
        create_as_cargo_does(&dir).map_err(|why| format!("cannot make {}: {why}", shown(&dir)))?;
    }
    let apart = workspace.build_directory.filter(|dir| *dir != workspace.target_directory);
    command
        .env("CARGO_TARGET_DIR", &target_dir)
        .envs(apart.map(|dir| ("CARGO_BUILD_BUILD_DIR", own(&dir))));
    Ok(Some(target_dir))
}

/// Cargo tags a target directory only if it makes it, and backups and globs go by that tag.
fn create_as_cargo_does(dir: &Path) -> std::io::Result<()> {
    if dir.exists() {
        return Ok(());
    }
    fs::create_dir_all(dir)?;
    fs::write(dir.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")
}

fn set_variables(
    command: &mut Command,
    options: &Options,
    library_dir: &Path,
    findings: &Path,
    home: &Path,
) -> Result<()> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| format!("{} is not UTF-8", shown(path)))
    };
    let ptxas = toolkit_programs("ptxas", &env::current_dir()?).find(|path| path.is_file());
    let run = Run {
        capability: options.gpu.number(),
        seed: options.seed,
        checks_races: !options.no_race_check,
        max_steps: options.max_steps,
        max_memory: options.max_memory,
        findings: text(findings)?,
        toolkit: ptxas.map(|ptxas| text(&ptxas.with_file_name(""))).transpose()?,
        assembled: text(&home.join("assembled"))?,
    };
    command.env(RUN_VARIABLE, json::compact(&run)).env(GPU_VARIABLE, options.gpu.to_string());
    // A list of real GPUs would hide the simulated one, and tests would skip.
    command.env_remove("CUDA_VISIBLE_DEVICES");
    for variable in ["LD_LIBRARY_PATH", "LIBRARY_PATH"] {
        let old = env::var_os(variable).unwrap_or_default();
        let others = env::split_paths(&old).filter(|dir| !dir.as_os_str().is_empty());
        let path = env::join_paths([library_dir.to_owned()].into_iter().chain(others));
        command.env(
            variable,
            path.map_err(|_| {
                format!(
                    "{} has a colon; set CUDA_EMBED_CACHE to a directory without one",
                    shown(library_dir)
                )
            })?,
        );
    }
    Ok(())
}

/// A report fails the command, even if the program ignored the error that came with it.
fn conclude(status: ExitStatus, findings: &str) -> ExitCode {
    let titles = Vec::from_iter(findings.lines().map(|line| line.trim_start_matches("error: ")));
    if !titles.is_empty() {
        let different = std::collections::BTreeSet::from_iter(&titles);
        let list = String::from_iter(
            different.iter().take(MAX_REPEATED).map(|title| format!("\n  {}", escape(title))),
        );
        let count = if titles.len() == 1 {
            "1 report".to_owned()
        } else {
            format!("{} reports", titles.len())
        };
        output::error(&format_args!("the simulator made {count}:{list}"));
    }
    match status.code() {
        Some(0) if titles.is_empty() => ExitCode::SUCCESS,
        Some(code @ 1..=255) => ExitCode::from(code as u8),
        Some(_) => ExitCode::FAILURE,
        None => {
            output::error(&format_args!("the program ended with {status}"));
            ExitCode::FAILURE
        }
    }
}
