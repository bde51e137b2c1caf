//! Starts a process over the stand-in.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

use crate::{Event, FAIL_VARIABLE, LOG_VARIABLE, Launch};

/// The names under which programs ask for the runtime.
const FILE_NAMES: [&str; 2] = ["libcudart.so.12", "libcudart.so.13"];

/// How the stand-in behaves.
#[derive(Clone, Debug, Default)]
pub struct Runtime {
    launch_error: Option<i32>,
}

/// What a program did.
#[derive(Debug)]
pub struct Run {
    /// Its status and output.
    pub output: Output,
    /// What it asked of the runtime, in order.
    pub events: Vec<Event>,
}

impl Runtime {
    /// A runtime that accepts every legal launch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails every launch with this `cudaError_t`.
    pub fn failing_launches(code: i32) -> Self {
        Self { launch_error: Some(code) }
    }

    /// Runs `command` to its end. Panics if it broke a rule.
    pub fn run(&self, command: &mut Command) -> Run {
        let folder = tempfile::tempdir().unwrap();
        for name in FILE_NAMES {
            symlink(library(), folder.path().join(name)).unwrap();
        }
        let log = folder.path().join("events");
        fs::write(&log, "").unwrap();
        command.env("LD_LIBRARY_PATH", folder.path()).env(LOG_VARIABLE, &log);
        command.envs(self.launch_error.map(|code| (FAIL_VARIABLE, code.to_string())));
        let output = command.output().unwrap();
        let lines = fs::read_to_string(log).unwrap();
        let events = Vec::from_iter(lines.lines().map(|line| serde_json::from_str(line).unwrap()));
        let violation = events.iter().find(|event| matches!(event, Event::Violation(_)));
        assert_eq!(violation, None);
        Run { output, events }
    }
}

impl Run {
    /// The launches that were accepted.
    pub fn launches(&self) -> Vec<&Launch> {
        let launches = self.events.iter().filter_map(|event| match event {
            Event::Launch(launch) => Some(launch),
            _ => None,
        });
        launches.collect()
    }

    /// What it printed. Panics if it failed.
    #[track_caller]
    pub fn stdout(&self) -> &str {
        assert!(self.output.status.success(), "{:?}", self.output);
        str::from_utf8(&self.output.stdout).unwrap().trim_end()
    }
}

/// Builds the stand-in, and gives its path.
fn library() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let mut build = Command::new(env!("CARGO"));
        build.args([
            "build",
            "--quiet",
            "--package=stand-in-libcudart",
            "--message-format=json-render-diagnostics",
        ]);
        let output = build
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(output.status.success(), "the stand-in runtime did not build");
        let messages =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
        let artifact =
            messages.flatten().find(|message| message["target"]["name"] == "stand_in_libcudart");
        artifact.unwrap()["filenames"][0].as_str().unwrap().into()
    })
}
