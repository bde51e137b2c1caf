//! Damaged PTX gets an error or a report, and never a panic or a crash.

use fastrand::Rng;
use test_support::Ran;

use crate::instructions::run_module;
use crate::source;

/// Each kernel of a program, alone with the file's declarations and under the name `k`.
fn kernels(name: &str) -> Vec<String> {
    let mut nvcc =
        std::process::Command::new(std::env::var_os("CUDA_EMBED_NVCC").unwrap_or("nvcc".into()));
    nvcc.args([
        "-ptx",
        "-w",
        "-std=c++17",
        "--extended-lambda",
        "-arch=sm_89",
        "-o",
        "/dev/stdout",
    ])
    .arg(source(name));
    let text = Ran::of(&mut nvcc).ok().text;
    let (head, rest) = text.split_once(".visible .entry ").unwrap();
    let renamed = |kernel: &str| format!("{head}.entry k({}", kernel.split_once('(').unwrap().1);
    rest.split(".visible .entry ").map(renamed).collect()
}

/// `PTX_MUTANTS` tries more than the few thousand of a test run.
#[test]
fn mutated_kernels_never_panic() {
    let count = std::env::var("PTX_MUTANTS").map_or(2000, |count| count.parse().unwrap());
    let originals =
        [kernels("faults.cu"), kernels("right.cu"), kernels("tensor_cores.cu")].concat();
    let extremes = [
        "0",
        "-1",
        "4294967295",
        "9223372036854775807",
        "{}",
        "{",
        "}",
        "[",
        "_",
        "é",
        "\"",
        "/*",
        ".v4",
        ".b128",
    ];
    let (mut random, mut ran) = (Rng::with_seed(1), 0);
    for _ in 0..count {
        let text = &originals[random.usize(..originals.len())];
        let mut words = Vec::from_iter(
            text.split_inclusive([' ', '\t', '.', ',', ';', '[', ']', '+', '<', '>']),
        );
        let own = words.iter().rposition(|word| *word == "entry ").unwrap();
        for _ in 0..random.usize(1..4) {
            let from = if random.u32(..8) == 0 { 0 } else { own.min(words.len() - 1) };
            let (at, other) = (random.usize(from..words.len()), random.usize(from..words.len()));
            let end = |word: &str| word.chars().last();
            match random.u32(..6) {
                0 => _ = words.remove(at),
                1 => words.insert(at, random.choice(extremes).unwrap()),
                // A word with the same ending mostly leaves the text well formed.
                _ => {
                    words[at] =
                        words[other..].iter().find(|it| end(it) == end(words[at])).unwrap_or(&"")
                }
            }
        }
        let mutant = words.concat();
        let outcome = std::panic::catch_unwind(|| run_module(&mutant, 2000));
        ran += u32::from(outcome.unwrap_or_else(|_| panic!("{mutant}")).is_some());
    }
    assert!(ran > count / 2, "only {ran} mutants were launched");
}

#[test]
fn deep_nesting_is_refused() {
    for (open, close) in [("{", "}"), ("mov.u32 r, (", ")"), ("mov.u32 r, -", "")] {
        let (last, depth) = (&open[open.len() - 1..], 100_000);
        let ptx =
            format!(".entry k() {{ {open}{} 1 {} }}", last.repeat(depth), close.repeat(depth + 1));
        assert!(run_module(&ptx, 10).unwrap().unwrap_err().to_string().contains("too deeply"));
    }
}
