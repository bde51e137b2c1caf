//! Throwaway user crates, for tests that need the real Cargo.

pub mod edits;
pub mod server;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use tempfile::TempDir;

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("two folders deep")
}

/// The folder that this test was built into.
pub fn target_dir() -> PathBuf {
    let exe: PathBuf = std::env::current_exe().expect("the test's own path");
    let is_target = |dir: &&Path| dir.join("CACHEDIR.TAG").exists();
    exe.ancestors().find(is_target).map_or(root().join("target"), Path::to_owned)
}

/// Builds `cargo-cuda-embed`, and gives its path.
pub fn cli() -> &'static Path {
    static CLI: OnceLock<PathBuf> = OnceLock::new();
    CLI.get_or_init(|| {
        let mut build = Command::new(env!("CARGO"));
        Ran::of(build.args(["build", "--quiet", "--package=cuda-embed-cli"]).current_dir(root()))
            .ok();
        target_dir().join(format!("debug/cargo-cuda-embed{}", std::env::consts::EXE_SUFFIX))
    })
}

/// `cargo cuda-embed sim` with `args`, which are split at spaces.
pub fn sim(args: &str) -> Command {
    let mut command = Command::new(cli());
    without_settings(command.arg("sim").args(args.split_whitespace()));
    command
}

/// The examples that are members of the workspace.
pub const EXAMPLES: [&str; 8] = [
    "saxpy",
    "inline",
    "nbody",
    "reduce",
    "tensor-cores",
    "host-library",
    "prebuilt-library",
    "timing",
];

/// Cargo with `args` under the simulator, for the examples and the GPU suite. Every call names the
/// same packages, so their dependencies get the same features and are compiled once.
pub fn sim_cargo(gpu: &str, args: &str) -> Command {
    let mut command = sim(&format!("exec --gpu={gpu} cargo {args} --quiet --package=gpu-suite"));
    command.args(EXAMPLES.map(|name| format!("--package={name}"))).current_dir(root());
    command
}

/// Builds programs through [`sim_cargo`], and gives their directory.
pub fn build_for_sim(gpu: &str, programs: &[&str]) -> PathBuf {
    // With a benchmark among the targets, the features are those of `cargo test`.
    let mut build = sim_cargo(gpu, "build --bench=scale");
    Ran::of(build.args(programs.iter().map(|name| format!("--bin={name}")))).ok();
    target_dir().join("cuda-embed-sim/debug")
}

/// Says that the running test, or a part of it, cannot run on this machine.
pub fn skip(why: &str) {
    let line = format!("skipped {}: {why}\n", std::thread::current().name().unwrap_or("a test"));
    // The test harness hides what `eprintln!` prints, but not this.
    std::io::stderr().write_all(line.as_bytes()).expect("a writable standard error");
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().expect("a file has a folder")).expect("a writable folder");
    fs::write(path, contents).expect("a writable file");
}

/// Removes the settings of whoever runs the tests, but for their choice of toolkit.
pub fn without_settings(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars() {
        let is_setting =
            name.starts_with("CUDA_EMBED_") || name == "CUDA_COMPUTE_CAP" || name == "DOCS_RS";
        if is_setting && name != "CUDA_EMBED_NVCC" {
            command.env_remove(name);
        }
    }
    command
}

/// A program's exit and output.
pub struct Ran {
    /// Whether it exited with 0.
    pub success: bool,
    /// Standard output, then standard error.
    pub text: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Self { success: output.status.success(), text }
    }
}

impl Ran {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|why| panic!("cannot start {command:?}: {why}")).into()
    }

    /// Asserts success.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.success, "failed:\n{}", self.text);
        self
    }

    /// Asserts a failure that is no panic and says all of `phrases`.
    #[track_caller]
    pub fn fails_with(self, phrases: &[&str]) -> Self {
        assert!(!self.success, "succeeded:\n{}", self.text);
        self.never_says(&["panicked at"]).says(phrases)
    }

    /// Asserts that the output has all of `phrases`.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.text.contains(phrase), "no {phrase:?} in:\n{}", self.text);
        }
        self
    }

    /// Asserts that the output has none of `phrases`.
    #[track_caller]
    pub fn never_says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(!self.text.contains(phrase), "{phrase:?} in:\n{}", self.text);
        }
        self
    }
}

/// A package that depends on cuda-embed as in the README. All share one target folder, so their
/// dependencies are compiled once.
pub struct Project {
    name: String,
    dir: PathBuf,
    _temp: TempDir,
}

impl Project {
    /// `name` must be unique among the tests.
    pub fn new(name: &str) -> Self {
        Self::with(name, "", "")
    }

    /// `features` are the runtime's, as in `"f16", "f8"`; `dependencies` are more lines for that table.
    pub fn with(name: &str, features: &str, dependencies: &str) -> Self {
        let temp: TempDir = tempfile::tempdir().expect("a temporary folder");
        let project = Self { name: name.to_owned(), dir: temp.path().join(name), _temp: temp };
        let crates: PathBuf = root().join("crates");
        let (runtime, build) = (crates.join("cuda-embed-runtime"), crates.join("cuda-build"));
        let manifest = format!(
            r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[dependencies]
cuda-embed-runtime = {{ path = {runtime:?}, features = [{features}] }}
cudarc = {{ version = "0.19.10", default-features = false, features = ["cuda-12000"] }}
{dependencies}

[build-dependencies]
cuda-build = {{ path = {build:?} }}

[profile.dev]
debug = false

[workspace]
"#
        );
        project.file("Cargo.toml", manifest);
        project.file("Cargo.lock", fs::read(root().join("Cargo.lock")).expect("the lock file"));
        project
    }

    /// The package's folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Writes a file of the package.
    pub fn file(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        write(&self.dir.join(path), contents);
        self
    }

    /// Writes a build script that compiles `Build::new()` followed by `calls`.
    pub fn build_script(&self, calls: &str) -> &Self {
        self.file(
            "build.rs",
            format!("use cuda_build::*;\nfn main() {{ Build::new(){calls}.compile(); }}\n"),
        )
    }

    /// The target folder that all projects share.
    pub fn target_dir(&self) -> PathBuf {
        target_dir().join("projects")
    }

    /// Cargo with `args`, which are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        without_settings(cargo.args(args.split(' ')));
        self.in_package(cargo)
    }

    /// `cargo cuda-embed sim` with `args`, which are split at spaces.
    pub fn sim(&self, args: &str) -> Command {
        self.in_package(sim(args))
    }

    fn in_package(&self, mut command: Command) -> Command {
        command.current_dir(&self.dir).env("CARGO_TARGET_DIR", self.target_dir());
        command.env("CARGO_INCREMENTAL", "0").env("CARGO_TERM_COLOR", "never");
        command
    }

    /// Runs Cargo with `args`, which are split at spaces.
    pub fn cargo(&self, args: &str) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The program that `cargo build` made in a profile's folder.
    pub fn binary(&self, profile: &str) -> PathBuf {
        self.target_dir().join(profile).join(&self.name)
    }
}

/// Panics unless `is_so` comes true within two minutes.
pub fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let waited = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        is_so()
    });
    assert!(waited, "never happened: {what}");
}
