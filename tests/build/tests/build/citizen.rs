use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use test_support::Ran;

use crate::harness::*;

const THREE: &str = "archs=80,86,89 module=m file=a.cu";

fn entries(package: &Package) -> Vec<PathBuf> {
    fs::read_dir(package.cache.join("entries-v1"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn has_ended(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn a_cap_on_jobs_means_one_compiler() {
    for variable in ["CUDA_EMBED_JOBS", "NUM_JOBS"] {
        let mut package = Package::simple();
        let lock = package.outside("lock");
        package.before_ptxas(&format!(
            "mkdir '{0}' || exit 1\nsleep 0.2\nrmdir '{0}'",
            lock.display()
        ));
        package.run_with(&[(variable, "1")], THREE).ok();
    }
}

#[test]
fn a_killed_compiler_is_reported_as_such_and_not_cached() {
    let mut package = Package::simple();
    let flag = package.dir.join("kill");
    package.before_ptxas(&format!("[ -e '{}' ] && kill -9 $$", flag.display()));
    package.write("kill", "");
    package.run(ONE).fails_with(&[
        "a.cu",
        "ptxas was killed",
        "SIGKILL",
        "memory",
        "CUDA_EMBED_JOBS=1",
    ]);
    fs::remove_file(flag).unwrap();
    assert_eq!(package.build(ONE).symbols(), [["k"]]);
}

#[test]
fn the_first_error_stops_the_other_steps() {
    let mut package = Package::new(&[("a.cu", KERNEL), ("b.cu", "__global__ void bad() {}")]);
    let pid = package.outside("pid");
    // One ptxas would never end; the other fails once that one runs.
    package.before_ptxas(&format!(
        "if grep -q bad unit.ptx; then until [ -s '{0}' ]; do sleep 0.05; done; echo refused; exit 1; fi\n\
         echo $$ > '{0}'; exec sleep 1000",
        pid.display()
    ));
    package
        .run_with(&[("NUM_JOBS", "4")], "archs=80 per_file=a.cu,b.cu")
        .fails_with(&["b.cu", "refused"]);
    assert!(has_ended(&fs::read_to_string(pid).unwrap()));
}

#[test]
fn ctrl_c_and_kill_leave_no_child_and_temporary_files_are_private() {
    for (signal, whom) in [("-INT", "-"), ("-KILL", "")] {
        let mut package = Package::simple();
        let pid_file = package.outside("pid");
        package.before_ptxas(&format!("echo $$ > '{}'; exec sleep 1000", pid_file.display()));
        // A background job's children would ignore SIGINT.
        let mut command = under(&["env", "--default-signal"], &package.command(ONE));
        let mut child = command.process_group(0).spawn().unwrap();
        wait_until("ptxas starts", || {
            fs::read_to_string(&pid_file).is_ok_and(|pid| pid.ends_with('\n'))
        });
        for dir in [package.out.join("cuda-embed/scratch"), package.cache.clone()] {
            assert_eq!(fs::metadata(dir).unwrap().permissions().mode() & 0o077, 0);
        }
        Ran::of(Command::new("kill").args([signal, "--", &format!("{whom}{}", child.id())])).ok();
        assert!(!child.wait().unwrap().success());
        wait_until("ptxas ends", || has_ended(&fs::read_to_string(&pid_file).unwrap()));
    }
}

#[test]
fn a_cache_that_is_off_or_unusable_never_changes_the_result() {
    let mut package = Package::simple();
    package.run_with(&[("CUDA_EMBED_CACHE", "OFF")], ONE).ok();
    assert!(!package.cache.exists() && !package.dir.join("OFF").exists());
    let right = package.module();
    package.cache = package.dir.join("a.cu/not a folder");
    assert!(package.build(ONE) == right);
}

#[test]
fn the_cache_keeps_to_its_cap_and_to_its_own_files() {
    let package = Package::simple();
    test_support::write(&package.cache.join("someone else's"), [0; 20_000]);
    package.run_with(&[("CUDA_EMBED_CACHE_SIZE", "8K")], THREE).ok();
    let sizes =
        Vec::from_iter(entries(&package).iter().map(|path| fs::metadata(path).unwrap().len()));
    assert!(sizes.iter().sum::<u64>() <= 8192, "{sizes:?}");
    assert!(package.cache.join("someone else's").exists());
}

#[test]
fn a_full_disk_fails_the_build_or_costs_time_but_poisons_nothing() {
    let package = Package::simple();
    let Some(ran) = package.run_on_small_disk(&package.cache, "8k", THREE) else { return };
    ran.ok();
    let right = package.module();
    let mut failures = 0;
    for size in ["4k", "512k", "2m", "3m", "3500k", "4m"] {
        let ran = package.run_on_small_disk(&package.out, size, THREE).unwrap();
        if !ran.success {
            failures += 1;
            ran.fails_with(&["No space left"]).never_says(&["host compiler"]);
        }
    }
    assert!(failures > 0 && package.build(THREE) == right);
}

#[test]
fn a_step_that_the_wrapper_fails_runs_directly() {
    let package = Package::simple();
    let ran = package.run_with(&[("CUDA_EMBED_WRAPPER", "false")], ONE).ok();
    ran.says(&["failed on cicc", "local cache only"]);
    assert_eq!(package.module().symbols(), [["k"]]);
    package
        .run_with(&[("CUDA_EMBED_WRAPPER", "no-such-launcher")], ONE)
        .ok()
        .says(&["no-such-launcher", "not found"]);
}

#[test]
fn a_long_build_shows_progress_on_a_terminal() {
    let mut package = Package::simple();
    package.before_ptxas("sleep 7");
    // Python stands in for Cargo: the parent whose standard error is a terminal.
    let parent = "import pty, sys; pty.spawn([sys.executable, '-c', \
                  'import subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True)', *sys.argv[1:]])";
    let mut command = under(&["python3", "-c", parent], &package.command(ONE));
    command
        .env("TERM", "xterm")
        .env_remove("CARGO_TERM_QUIET")
        .env_remove("CARGO_TERM_PROGRESS_WHEN");
    Ran::of(&mut command).ok().says(&["CUDA ", " steps, ", "a.cu"]);
}
