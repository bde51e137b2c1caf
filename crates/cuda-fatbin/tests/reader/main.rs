//! Tests of the reader, on files that nvcc 12.1 to 13.5 wrote. See `../samples/README.md`.

mod bad_input;
mod build;
mod compat;
mod exercise;
mod host;
mod join;
mod properties;
mod ptx;
mod samples;

use std::path::{Path, PathBuf};

fn samples_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples")
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(samples_dir().join(name)).unwrap_or_else(|why| panic!("{name}: {why}"))
}

/// The samples whose names `wanted` accepts, sorted by name.
fn samples(wanted: impl Fn(&str) -> bool) -> Vec<(String, Vec<u8>)> {
    let files = std::fs::read_dir(samples_dir()).unwrap();
    let mut names: Vec<_> = files.map(|f| f.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| wanted(name));
    names.sort();
    assert!(!names.is_empty());
    names.into_iter().map(|name| (name.clone(), sample(&name))).collect()
}

/// `bytes` with `patch` written at `at`.
fn patched(mut bytes: Vec<u8>, at: usize, patch: &[u8]) -> Vec<u8> {
    bytes[at..at + patch.len()].copy_from_slice(patch);
    bytes
}
