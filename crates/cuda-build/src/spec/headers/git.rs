//! Fetches one commit with the user's own git, so that their proxies, mirrors and keys apply.

use std::fs;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::patience;
use crate::exec::die_with_parent;

/// Git sets these for its hooks. In a build that a hook starts, they point at the user's repository.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const SETTINGS: [&str; 5] = [
    "core.longpaths=true",
    // Nothing goes on running in the scratch repository.
    "core.fsmonitor=false",
    "maintenance.auto=false",
    // Git reports the progress of a small fetch only if it keeps the pack.
    "fetch.unpackLimit=1",
    "http.lowSpeedLimit=1",
];

/// These outrank the user's and the repository's attributes, so each file has the commit's bytes.
const NO_CONVERSIONS: &str = "* -text -eol -filter -ident -working-tree-encoding\n";

/// A disk that cannot take this many bytes after git has failed counts as full.
const PROBE_BYTES: usize = 1 << 20;

pub(super) enum Failure {
    NoGit(io::Error),
    NoRoom(io::Error),
    /// With git's own words.
    Unreachable(String),
    Silent,
    NoSuchCommit,
    /// With git's own words.
    Local(String),
}

/// Writes the files of `commit` into `tree`. A relative `url` counts from `base`.
pub(super) fn check_out(
    url: &str,
    commit: &str,
    base: &Path,
    scratch: &Path,
    tree: &Path,
) -> Result<(), Failure> {
    run_git(url, commit, base, scratch, tree).map_err(|failure| {
        // On a full disk, git often gives no cause, or blames the other side.
        let probe = fs::write(tree.with_extension("probe"), vec![0; PROBE_BYTES]);
        let full = [io::ErrorKind::StorageFull, io::ErrorKind::QuotaExceeded];
        probe.err().filter(|why| full.contains(&why.kind())).map_or(failure, Failure::NoRoom)
    })
}

fn run_git(
    url: &str,
    commit: &str,
    base: &Path,
    scratch: &Path,
    tree: &Path,
) -> Result<(), Failure> {
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        for variable in REPOSITORY_VARIABLES {
            git.env_remove(variable);
        }
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // Git's HTTP program outlives a git that was killed, unless it gives up by itself.
        git.arg("-c").arg(format!("http.lowSpeedTime={}", 2 * patience::limit().as_secs()));
        git.args(["-c", "core.symlinks=true"].iter().filter(|_| cfg!(unix)));
        git.arg("--git-dir").arg(scratch).arg("--work-tree").arg(tree).args(args);
        // Cargo hides a build script's output, so a question would look like a hang.
        git.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null()).current_dir(base);
        die_with_parent(&mut git);
        git
    };
    let mut init = git(&["init", "--quiet", "--template="]);
    init.env("GIT_DEFAULT_HASH", if commit.len() == 64 { "sha256" } else { "sha1" });
    run(&mut init, Failure::Local)?;

    let attributes = scratch.join("info/attributes");
    fs::create_dir_all(scratch.join("info"))
        .and_then(|()| fs::write(attributes, NO_CONVERSIONS))
        .map_err(Failure::NoRoom)?;

    let fetch = |args: &[&str]| {
        let mut git = git(&["fetch", "--progress", "--no-tags", "--no-recurse-submodules"]);
        let output = patience::run_while_it_reports(git.args(args), &scratch.join("progress"));
        check(output.map_err(Failure::NoGit)?.ok_or(Failure::Silent)?, Failure::Unreachable)
    };
    // Some servers hand out only branches and tags. This also tells a wrong id from a dead network.
    match fetch(&["--depth=1", "--", url, commit]) {
        Err(Failure::Unreachable(_)) => fetch(&[
            "--",
            url,
            "+refs/heads/*:refs/fetched/heads/*",
            "+refs/tags/*:refs/fetched/tags/*",
        ]),
        outcome => outcome,
    }?;
    run(&mut git(&["cat-file", "-e", &format!("{commit}^{{commit}}")]), |_| Failure::NoSuchCommit)?;

    // Unlike `git checkout`, these two do not start the user's checkout hook.
    run(git(&["read-tree", commit]).current_dir(tree), Failure::Local)?;
    run(git(&["checkout-index", "--all", "--force"]).current_dir(tree), Failure::Local)
}

fn run(git: &mut Command, failure: impl FnOnce(String) -> Failure) -> Result<(), Failure> {
    check(git.output().map_err(Failure::NoGit)?, failure)
}

fn check(output: Output, failure: impl FnOnce(String) -> Failure) -> Result<(), Failure> {
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    // A report of progress overwrites the one before it on its line.
    let lines = said.lines().filter_map(|line| line.rsplit('\r').next());
    let lines = lines.filter(|line| !line.trim().is_empty());
    Err(failure(Vec::from_iter(lines.map(|line| format!("  {line}"))).join("\n")))
}
