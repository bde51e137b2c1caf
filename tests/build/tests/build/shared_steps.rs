//! Builds on one cache share a step that is running.

use std::fs;
use std::process::{Child, Command, Stdio};

use test_support::Ran;

use crate::harness::*;

/// Starts a build whose ptxas runs until the file `go` exists, and a second one that needs that step.
fn two_builds() -> (Package, [Child; 2]) {
    let mut package = Package::simple();
    let (log, go) = (package.outside("runs"), package.outside("go"));
    package.before_ptxas(&format!(
        "case \"$*\" in *.ptx*) echo >> '{}'; until [ -e '{}' ]; do sleep 0.05; done;; esac",
        log.display(),
        go.display()
    ));
    let start = |out: &str| {
        let mut build = package.command(ONE);
        build.env("OUT_DIR", package.outside(out)).stdout(Stdio::piped()).stderr(Stdio::piped());
        build.spawn().unwrap()
    };
    let first = start("first");
    wait_until("ptxas starts", || log.exists());
    let second = start("second");
    let is_lock = |fd: fs::DirEntry| {
        let is_ptxas_turn =
            |path: &std::path::Path| path.extension().is_some_and(|it| it == "partial");
        fs::read_link(fd.path()).is_ok_and(|path| is_ptxas_turn(&path))
    };
    let files = format!("/proc/{}/fd", second.id());
    wait_until("the second build waits", || fs::read_dir(&files).unwrap().flatten().any(is_lock));
    (package, [first, second])
}

fn runs_of_ptxas(package: &Package, build: Child) -> usize {
    fs::write(package.outside("go"), "").unwrap();
    Ran::from(build.wait_with_output().unwrap()).ok();
    fs::read_to_string(package.outside("runs")).unwrap().lines().count()
}

#[test]
fn a_step_that_is_running_runs_once() {
    let (package, [first, second]) = two_builds();
    assert_eq!([first, second].map(|build| runs_of_ptxas(&package, build)), [1, 1]);
    assert!(files_of_type(&package.cache, "partial").is_empty());
}

#[test]
fn a_build_that_is_killed_or_suspended_keeps_no_other_waiting() {
    for signal in ["-KILL", "-STOP"] {
        let (package, [mut first, second]) = two_builds();
        let kill = format!("kill {signal} {}", first.id());
        Ran::of(Command::new("sh").args(["-c", &kill])).ok();
        assert_eq!(runs_of_ptxas(&package, second), 2, "{signal}");
        first.kill().unwrap();
        first.wait().unwrap();
    }
}
