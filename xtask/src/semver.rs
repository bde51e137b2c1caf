//! Runs cargo-semver-checks against the last release.

use std::process::Command;

use anyhow::Result;

use crate::fetch;
use crate::shell::{self, cargo, root};

/// The commit whose programs must keep working.
const BASELINE: &str = "899d850";
/// The libraries that the baseline offered to users.
const LIBRARIES: [&str; 3] = ["cuda-build", "cuda-embed-runtime", "cuda-fatbin"];

pub fn run() -> Result<()> {
    let tool = fetch::once("semver-checks", |dir| {
        let mut install = cargo();
        install.args(["install", "--quiet", "--locked", "--debug", "cargo-semver-checks@0.51.0"]);
        // Optimising it would take far longer than running it.
        install.args(["--config", "profile.dev.package.\"*\".opt-level=0", "--root"]);
        shell::run(install.arg(dir))
    })?;
    let mut check = Command::new(tool.join("bin/cargo-semver-checks"));
    check.args(["semver-checks", "--baseline-rev", BASELINE, "--release-type", "minor"]);
    check.args(LIBRARIES.map(|name| format!("--package={name}")));
    shell::run(check.arg("--all-features").current_dir(root()))
}
