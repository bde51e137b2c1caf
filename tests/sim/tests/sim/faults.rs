//! Each planted fault is found, at its lines.

use std::collections::BTreeSet;

use crate::{Program, source};

const ILLEGAL: &str = "cudaErrorIllegalAddress";
const FAILED: &str = "cudaErrorLaunchFailure";
const RACE: &str = "has a race on shared memory";
const BARRIER: &str = "has a barrier that not all threads reach";

/// The name in `faults.cu`, the error that the program gets, and words of the report.
const FAULTS: &[(&str, &str, &[&str])] = &[
    (
        "far",
        ILLEGAL,
        &[
            "`ops::past_the_end<int>` writes out of bounds",
            "1024 bytes, so this is element 1000000 of 256",
        ],
    ),
    (
        "edge",
        ILLEGAL,
        &[
            "thread (31, 0, 0)",
            "block (0, 0, 0) of a launch of 2 blocks of 32 threads",
            "argument 1",
        ],
    ),
    ("before", ILLEGAL, &["out of bounds in global memory"]),
    ("freed", ILLEGAL, &["after it was freed", "1024 bytes"]),
    ("null", ILLEGAL, &["null pointer"]),
    ("host", ILLEGAL, &["not to device memory"]),
    ("managed", ILLEGAL, &["has 400 bytes"]),
    ("read", ILLEGAL, &["reads out of bounds", "thread (255, 0, 0)"]),
    ("shared", ILLEGAL, &["in shared memory", "`first` has 128 bytes"]),
    ("dynamic", ILLEGAL, &["dynamic shared memory `scratch` has 32 bytes"]),
    ("local", ILLEGAL, &["in local memory", "element 8 of 8"]),
    ("constant", ILLEGAL, &["in constant memory", "`table`"]),
    ("variable", ILLEGAL, &["atomically updates", "`counters` has 16 bytes"]),
    ("misaligned", "cudaErrorMisalignedAddress", &["16 bytes at offset 4"]),
    ("misaligned_shared", "cudaErrorMisalignedAddress", &["offset 2 of `bytes`"]),
    ("heap", ILLEGAL, &["after it was freed", "16 bytes"]),
    ("raw", FAILED, &[RACE, "`tile`", "add `__syncthreads()`"]),
    ("warp", FAILED, &[RACE]),
    ("war", FAILED, &[RACE]),
    ("waw", FAILED, &[RACE, "with another value"]),
    ("unset_total", FAILED, &[RACE, "`total`"]),
    ("early_count", FAILED, &[RACE, "`total`"]),
    ("early_total", FAILED, &[RACE, "`total`"]),
    ("symbol", "cudaErrorInvalidValue", &["16 bytes at offset 24"]),
    ("no_wait", FAILED, &[RACE, "asynchronous copy"]),
    ("skipped", FAILED, &[BARRIER]),
    ("skipped_warp", FAILED, &[BARRIER]),
    ("uneven_loop", FAILED, &[BARRIER]),
    ("two_barriers", FAILED, &[BARRIER]),
    ("shuffle", FAILED, &["deadlocks", "mask 0xffffffff"]),
    ("mask", FAILED, &["out of its own mask"]),
    ("spin", FAILED, &["deadlocks", "spins"]),
    ("endless", "cudaErrorLaunchTimeout", &["within 1000000 steps", "--max-steps"]),
    ("recursion", "cudaErrorLaunchOutOfResources", &["1000 calls"]),
    ("stacks", "cudaErrorLaunchOutOfResources", &["--max-memory"]),
    ("inlined", ILLEGAL, &["is called from"]),
    ("assert", "cudaErrorAssert", &["thread (20, 0, 0) finds that `threadIdx.x < n` is false"]),
    ("grid_sync", FAILED, &["not cooperative"]),
    ("half_warp", FAILED, &["without a whole warp"]),
    ("texture", "cudaErrorNotSupported", &["textures", "`tex.2d.v4.f32.f32`"]),
    ("copy", "cudaErrorInvalidValue", &["256 bytes at offset 1000 of an allocation of 1024 bytes"]),
    ("double_free", "cudaErrorInvalidValue", &["twice"]),
    ("call", "cudaErrorNotSupported", &["`cudaIpcGetMemHandle`"]),
];

/// The lines whose comment lists `name`.
fn marked_lines(text: &str, name: &str) -> BTreeSet<usize> {
    let is_marked = |line: &str| {
        line.split_once("  // ").is_some_and(|(_, names)| names.split(", ").any(|it| it == name))
    };
    (1..).zip(text.lines()).filter(|(_, line)| is_marked(line)).map(|(number, _)| number).collect()
}

fn reported_lines(report: &str) -> BTreeSet<usize> {
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    report.split("faults.cu:").skip(1).filter_map(number).collect()
}

#[test]
fn each_planted_fault_is_reported_at_its_lines_and_fails_a_program_that_goes_on() {
    let program = Program::compile(&source("faults.cu"), "-arch=sm_89");
    let text = std::fs::read_to_string(source("faults.cu")).unwrap();
    assert_eq!(text.matches("if (fault == ").count(), FAULTS.len());
    for (name, error, words) in FAULTS {
        let ran = program.run("--max-steps 1e6 --max-memory 50M", &[name]);
        let ran = ran.fails_with(words).says(&[
            &format!("the program saw {error}"),
            "made 1 report",
            "help: ",
        ]);
        assert_eq!(reported_lines(&ran.text), marked_lines(&text, name), "{name}: {}", ran.text);
    }

    for name in ["raw", "war", "waw", "skipped"] {
        program.run("--no-race-check", &[name]).ok().says(&["cudaSuccess"]);
        let report = |seed: u32| {
            program.run(&format!("--seed {seed}"), &[name]).fails_with(&["error: kernel"]).text
        };
        assert_eq!(report(7), report(7));
    }
    let first_thread = |seed: u32| {
        program.run(&format!("--seed {seed}"), &["raw"]).text.contains("(0, 0, 0) reads `tile`")
    };
    assert_eq!(
        BTreeSet::from_iter((1..12).map(first_thread)).len(),
        2,
        "the seed changes no order"
    );
}
