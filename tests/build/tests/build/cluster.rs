//! The pool of remote steps, behind a stand-in for sccache. `cargo xtask team` uses the real one.

use std::fs;
use std::process::Command;

use cuda_embed_manifest::{TIMINGS_FILE, Timings, json};
use test_support::{Ran, cli};

use crate::harness::*;

const UP: &str = r#"{"SchedulerStatus":[null,{"num_servers":2,"num_cpus":16,"in_progress":0}]}"#;

/// `step` runs before each tool. A worker has a file system of its own, and so no library path of ours.
fn with_launcher(files: usize, status: &str, step: &str) -> Package {
    let mut package = Package::new(&[]);
    (0..files)
        .for_each(|n| package.write(&format!("{n}.cu"), KERNEL.replace("1;", &format!("{n};"))));
    let dir = package.outside("running");
    fs::create_dir(&dir).unwrap();
    let body = format!(
        "case $1 in --start-server) exit;; --dist-status) echo '{status}'; exit;; esac\n\
         dir='{}'\n{step}\nexec \"$@\"",
        dir.display()
    );
    let launcher = package.shell_script("sccache", &body);
    package.set("CUDA_EMBED_WRAPPER", launcher).set("NUM_JOBS", "2");
    package
}

fn timings(package: &Package) -> Timings {
    json::parse(&fs::read_to_string(package.out.join("cuda-embed").join(TIMINGS_FILE)).unwrap())
        .unwrap()
}

fn doctor(package: &Package) -> Ran {
    let mut doctor = Command::new(cli());
    Ran::of(doctor.arg("doctor").env("CUDA_EMBED_WRAPPER", package.outside("sccache")))
}

#[test]
fn sixteen_steps_are_on_the_cluster_at_once_under_two_jobs() {
    // No step goes on before the sixteenth has begun. One that gives up fails, which the build reports.
    let step = "unset LD_LIBRARY_PATH; touch \"$dir/$$\"; tries=0\n\
        while [ $(ls \"$dir\" | wc -l) -lt 16 ]; do tries=$((tries + 1)); [ $tries = 300 ] && exit 1; sleep 0.2; done";
    let package = with_launcher(16, UP, step);
    package.run("archs=compute_80 per_file=*.cu").ok().never_says(&["warning"]);
    let steps = timings(&package).steps;
    assert!(steps.iter().filter(|step| step.remote).count() >= 16);
    assert!(steps.iter().all(|step| !step.fell_back));
    doctor(&package).says(&["2 workers with 16 cores", "16 steps at once"]);
}

#[test]
fn steps_that_the_launcher_would_run_here_wait_for_this_machines_jobs_and_the_build_says_so_once() {
    let calls = "archs=80 per_file=*.cu";
    let mut package = with_launcher(3, UP, "");
    let ran = package.set("CUDA_EMBED_JOBS", "1").run(calls).ok();
    assert_eq!(ran.text.matches("fell back from the build cluster").count(), 1, "{}", ran.text);
    ran.says(&["a worker refused them"]);
    let mut steps = timings(&package).steps;
    assert!(steps.iter().all(|step| !step.remote));
    steps.retain(|step| step.fell_back);
    assert!(steps.len() >= 6);
    assert!(steps.windows(2).all(|pair| pair[0].start_ms + pair[0].wall_ms <= pair[1].start_ms));

    let fell_back = package.modules();
    package.run_with(&[("CUDA_EMBED_WRAPPER", ""), ("CUDA_EMBED_CACHE", "off")], calls).ok();
    assert!(package.modules() == fell_back);
}

#[test]
fn a_cluster_that_is_down_is_named_and_a_source_error_is_still_the_sources() {
    let package = with_launcher(1, r#"{"NotConnected":[null,"no route"]}"#, "");
    let calls = "archs=80 module=m file=0.cu";
    package.run(calls).ok().says(&["all steps fell back", "cannot be reached (no route)"]);
    doctor(&package).says(&["warning cluster", "no route"]);
    package
        .run_with(&[("CUDA_EMBED_REMOTE_JOBS", "many")], calls)
        .fails_with(&["CUDA_EMBED_REMOTE_JOBS", "a number"]);

    let package = with_launcher(0, UP, "unset LD_LIBRARY_PATH");
    package.write("0.cu", "__global__ void k() { oops; }");
    package.run(calls).fails_with(&["0.cu:1", "oops"]).never_says(&["cluster"]);
}
