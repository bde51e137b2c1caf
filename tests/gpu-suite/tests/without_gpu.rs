//! The suite itself: its driver calls are legal, its checks can fail, and a skip says so.

use std::process::Command;

use stand_in_driver::{Gpu, Machine};

fn run(machine: Machine, args: &[&str], path: &std::path::Path) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-suite"));
    let output = machine.run(command.args(args).env("PATH", path)).output;
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn with_no_gpu_every_case_and_benchmark_is_skipped() {
    for machine in [Machine::without_driver(), Machine::new(&[])] {
        for args in [&[][..], &["--bench"], &["--bundle"]] {
            let (status, text) = run(machine.clone(), args, "".as_ref());
            assert_eq!(status, Some(77), "{text}");
            assert!(text.contains("skipped") && !text.contains("passed"), "{text}");
        }
    }
}

#[test]
fn over_a_driver_that_runs_no_kernel_every_case_reaches_its_check_and_fails_it() {
    for gpus in [&[Gpu::H100, Gpu::A100][..], &[Gpu::T4]] {
        let (status, text) = run(Machine::new(gpus), &[], "".as_ref());
        let verdicts: Vec<_> = text.lines().filter_map(|line| line.split_once(" ... ")).collect();
        assert!(verdicts.len() >= 60, "{text}");
        for (case, verdict) in verdicts {
            let is_expected = verdict.starts_with("FAILED: wrong result")
                || verdict.starts_with("skipped: needs");
            assert!(is_expected, "{case}: {verdict}");
        }
        assert_eq!(status, Some(1));
    }
}

#[test]
fn no_time_is_reported_for_kernels_that_did_not_run() {
    for way in ["embedded", "ptx"] {
        let (status, text) = run(Machine::new(&[Gpu::H100]), &["--first-result", way], "".as_ref());
        assert!(status == Some(1) && text.starts_with("wrong result"), "{text}");
    }
}

#[test]
fn a_skip_is_a_failure_where_a_gpu_is_required() {
    let (status, text) =
        run(Machine::new(&[]).env("CUDA_EMBED_REQUIRE_GPU", "1"), &[], "".as_ref());
    assert!(status == Some(1) && text.contains("CUDA_EMBED_REQUIRE_GPU"), "{text}");
}

#[test]
fn a_driver_that_is_too_old_is_named_once_with_the_cure() {
    // The suite's PTX is newer than this driver, and an A100 has nothing else to run.
    let (status, text) = run(Machine::new(&[Gpu::A100]).driver(12000), &[], "".as_ref());
    assert_eq!((status, text.lines().count()), (Some(77), 1), "{text}");
    assert!(text.contains("gpu-bundle --toolkit 12.9"), "{text}");
}

#[cfg(unix)]
fn write_script(program: &std::path::Path, script: &str) {
    let text = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&text, format!("#!/bin/sh\n{script}\n")).unwrap();
    // A child writes the program, since a file that this process had open could be "busy".
    assert!(
        Command::new("install").arg("-D").args([text.path(), program]).status().unwrap().success()
    );
}

/// The output of one case, with a shell script as `compute-sanitizer`.
#[cfg(unix)]
fn under_sanitizer(script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    write_script(&folder.path().join("compute-sanitizer"), script);
    run(Machine::new(&[Gpu::H100]), &["saxpy_matches"], folder.path()).1
}

#[cfg(unix)]
#[test]
fn cases_run_again_under_a_compute_sanitizer_on_the_path() {
    let text = under_sanitizer("echo \"sanitizer $1 $2 $4 $5\"; [ \"$4\" = --probe ]");
    let expected = "FAILED: sanitizer --error-exitcode 1 --case saxpy_matches_the_cpu\n\
                    GPU suite under compute-sanitizer: 0 passed, 1 failed";
    assert!(text.contains(expected), "{text}");
}

#[cfg(unix)]
#[test]
fn a_sanitizer_that_refuses_the_device_is_reported_as_not_run() {
    for status in [0, 1] {
        let refusal = "========= Error: Device not supported.";
        let text = under_sanitizer(&format!("echo '{refusal}'; exit {status}"));
        let expected = format!("not run: it does not work on this machine:\n{refusal}\n");
        assert!(text.ends_with(&expected), "{text}");
    }
}

#[cfg(unix)]
#[test]
fn a_skip_is_a_skip_whatever_status_the_sanitizer_gives() {
    let text = under_sanitizer("[ \"$4\" = --probe ] || { echo 'skipped: needs more'; exit 1; }");
    assert!(text.ends_with("compute-sanitizer: 0 passed, 0 failed, 1 skipped\n"), "{text}");
}

#[cfg(unix)]
#[test]
fn the_bundle_stops_at_its_deadline_and_counts_neither_that_nor_a_skip_as_a_failure() {
    let folder = tempfile::tempdir().unwrap();
    let old = "echo 'Error: the NVIDIA driver is too old for module `m`'; exit 1";
    let programs =
        [("examples/a", "true"), ("examples/b", old), ("examples/c", "exec /bin/sleep 600")];
    for (name, script) in programs.into_iter().chain([("compute-sanitizer", "true")]) {
        write_script(&folder.path().join(name), script);
    }
    // On a busy machine the first cases may use up a short limit.
    let reaches_examples = |seconds| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-suite"));
        command.args(["--bundle", seconds]).current_dir(&folder).env("PATH", folder.path());
        let ran = test_support::Ran::from(Machine::new(&[Gpu::H100]).run(&mut command).output);
        ran.text.contains("examples/b").then_some(ran)
    };
    let ran = ["3", "12", "44"].into_iter().find_map(reaches_examples).unwrap();
    let ran = ran.says(&[
        "examples/a ... passed",
        "examples/b ... skipped: needs a newer driver",
        "not run for lack of time",
        "compute-sanitizer: not run: the time is up",
    ]);
    let (_, after) = ran.text.split_once("== Examples").unwrap();
    assert!(!after.contains("FAILED"), "{after}");
}
