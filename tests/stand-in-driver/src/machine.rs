//! Starts a process over the stand-in.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::{env, fs};

use crate::Gpu;
use crate::control::read_log;
use crate::protocol::{Call, Config, KernelLaunch, VARIABLE};

/// Tells a test's own child process which of its machines to be.
const TURN: &str = "STAND_IN_DRIVER_TURN";
const FINISHED: &str = "the closure of Machine::test returned";

/// The settings of a real machine, which must not change what a test sees.
const DRIVER_VARIABLES: [&str; 6] = [
    "CUDA_EMBED_REQUIRE_GPU",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_FORCE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_DISABLE_JIT",
];

/// GPUs, a driver and an environment.
#[derive(Clone, Debug)]
pub struct Machine {
    config: Config,
    files: Files,
    environment: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
enum Files {
    StandIn,
    VersionedNameOnly,
    None,
    Other(PathBuf),
}

/// What a program did.
#[derive(Debug)]
pub struct Run {
    /// Its status and output.
    pub output: Output,
    /// Its calls to the driver, in order.
    pub calls: Vec<Call>,
}

impl Run {
    /// The launches that were accepted.
    pub fn launches(&self) -> Vec<&KernelLaunch> {
        self.calls.iter().filter_map(|call| call.launch.as_ref()).collect()
    }
}

impl Machine {
    /// These GPUs, which may be none, under a driver for CUDA 99.0, which loads any toolkit's code.
    pub fn new(gpus: &[Gpu]) -> Self {
        let (gpus, log, toolkits) = (gpus.to_vec(), PathBuf::new(), crate::toolkit::folders());
        let config =
            Config { gpus, version: 99000, stub: false, eager: false, toolkits, linker: None, log };
        Self { config, files: Files::StandIn, environment: Vec::new() }
    }

    /// No driver can be loaded, even if this computer has one.
    pub fn without_driver() -> Self {
        Self { files: Files::None, ..Self::new(&[]) }
    }

    /// Only the toolkit's stub.
    pub fn stub() -> Self {
        let mut machine = Self::new(&[]);
        machine.config.stub = true;
        machine
    }

    /// Another file in the place of the stand-in. Nothing is recorded.
    pub fn with_library(path: impl Into<PathBuf>) -> Self {
        Self { files: Files::Other(path.into()), ..Self::new(&[]) }
    }

    /// The driver's version: 12040 is CUDA 12.4.
    pub fn driver(mut self, version: u32) -> Self {
        self.config.version = version;
        self
    }

    /// Whether an unfit image fails at its load, as under `CUDA_MODULE_LOADING=EAGER`.
    pub fn eager(mut self, eager: bool) -> Self {
        self.config.eager = eager;
        self
    }

    /// Has NVIDIA's nvJitLink library do the work of the driver's linker.
    pub fn real_linker(mut self, library: impl Into<PathBuf>) -> Self {
        self.config.linker = Some(library.into());
        self
    }

    /// Has `libcuda.so.1` and no `libcuda.so`, as containers and WSL do.
    pub fn versioned_name_only(self) -> Self {
        Self { files: Files::VersionedNameOnly, ..self }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Runs `command` to its end. Panics if it broke a rule of `cuda.h`.
    pub fn run(&self, command: &mut Command) -> Run {
        let folder = tempfile::tempdir().unwrap();
        self.install(folder.path());
        let config = Config { log: folder.path().join("calls"), ..self.config.clone() };
        fs::write(&config.log, "").unwrap();
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|path| path != Path::new(""));
        let search = env::join_paths([folder.path().to_owned()].into_iter().chain(inherited));
        for name in DRIVER_VARIABLES {
            command.env_remove(name);
        }
        command
            .env("LD_LIBRARY_PATH", search.unwrap())
            .env(VARIABLE, serde_json::to_string(&config).unwrap())
            .envs(self.environment.iter().cloned());
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let calls = read_log(&config.log);
        if let Some(Call { name, violation: Some(rule), .. }) =
            calls.iter().find(|call| call.violation.is_some())
        {
            panic!("{name} broke a rule: {rule}\n{}", String::from_utf8_lossy(&output.stderr));
        }
        Run { output, calls }
    }

    /// Runs `body` on this machine, by starting the calling `#[test]` again in a new process: a
    /// process loads one driver for good. A test may call it many times; the code around the calls
    /// runs again in each process.
    #[track_caller]
    pub fn test(&self, body: impl FnOnce()) {
        thread_local!(static TURNS: Cell<usize> = const { Cell::new(0) });
        let turn = TURNS.replace(TURNS.get() + 1).to_string();
        if let Ok(wanted) = env::var(TURN) {
            if wanted == turn {
                body();
                println!("{FINISHED}");
                std::process::exit(0);
            }
            return;
        }
        let thread = std::thread::current();
        let test = thread.name().expect("call this on the test's own thread");
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([test, "--exact", "--nocapture", "--include-ignored"]).env(TURN, turn);
        let Output { status, stdout, stderr } = self.run(&mut command).output;
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        assert!(status.success() && stdout.contains(FINISHED), "on {self:?}: {status}\n{stderr}");
    }

    fn install(&self, folder: &Path) {
        let (plain, versioned) = (folder.join("libcuda.so"), folder.join("libcuda.so.1"));
        // An empty file ends the loader's search, so it hides this computer's own driver.
        let hide = |path: &Path| fs::write(path, "").unwrap();
        match &self.files {
            Files::StandIn => {
                [plain, versioned].iter().for_each(|name| link(debug_library(), name))
            }
            Files::Other(path) => [plain, versioned].iter().for_each(|name| link(path, name)),
            Files::None => [plain, versioned].iter().for_each(|name| hide(name)),
            Files::VersionedNameOnly => {
                link(debug_library(), &versioned);
                // SAFETY: loading a driver runs no code with preconditions.
                if unsafe { libloading::Library::new("libcuda.so") }.is_ok() {
                    hide(&plain);
                }
            }
        }
    }

    /// Uses an optimized build of the stand-in, for benchmarks.
    pub fn optimized(self) -> Self {
        Self { files: Files::Other(library("release")), ..self }
    }
}

#[cfg(unix)]
fn link(target: &Path, name: &Path) {
    std::os::unix::fs::symlink(target, name).unwrap();
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) {
    panic!("the stand-in driver needs Linux");
}

fn debug_library() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| library("dev"))
}

/// Builds the stand-in in a Cargo profile, and gives its path.
pub fn library(profile: &str) -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--package=stand-in-libcuda", "--profile", profile])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "the stand-in driver did not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    messages
        .map(|message: Result<serde_json::Value, _>| message.unwrap())
        .find(|message| message["target"]["name"] == "stand_in_libcuda")
        .and_then(|message| message["filenames"][0].as_str().map(PathBuf::from))
        .expect("cargo named no library")
}
