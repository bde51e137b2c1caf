//! The commands that read a file, run as a user runs them.

mod callees_and_data;
mod files;
#[cfg(unix)]
mod occupancy;
mod tuning;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../cuda-fatbin/tests/samples")
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(samples().join(name)).unwrap()
}

fn command(dir: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-cuda-embed"));
    command.current_dir(dir).args(args.split(' ')).env_remove("CLICOLOR_FORCE");
    command
}

/// The exit code, and both outputs with each run of spaces made one.
fn run_in(dir: &Path, args: &str) -> (i32, String) {
    let output = command(dir, args).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    (output.status.code().unwrap(), words.join(" "))
}

fn run(args: &str) -> (i32, String) {
    run_in(&samples(), args)
}

fn json(args: &str) -> Value {
    serde_json::from_str(&run(args).1).unwrap()
}

#[track_caller]
fn expect((code, text): (i32, String), expected_code: i32, part: &str) {
    assert!(code == expected_code && text.contains(part), "exit code {code}:\n{text}");
}

/// A new folder with `bytes` in a file called `input`.
fn holding(bytes: &[u8]) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("input"), bytes).unwrap();
    dir
}

/// `bytes` with every `from` replaced by `to`, which has the same length.
fn replaced(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        bytes[at..at + from.len()].copy_from_slice(to);
    }
    bytes
}
