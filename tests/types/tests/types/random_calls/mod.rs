//! Random signatures, really called. The C++ compilers are the judges: every field must arrive and
//! return, or the call must not compile. `cargo xtask random-calls` runs thousands.

mod mutants;
mod signatures;
mod types;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use test_support::{Project, Ran, skip};

use crate::diagnostics;
use crate::externs::without_runtime;
use signatures::{Signature, functions_source, values_source};
use types::{Type, Types};

const ARM: &str = "aarch64-unknown-linux-gnu";
const HARNESS: &str = include_str!("harness.rs");
const HEAD: &str = "#![allow(warnings)] use calls::harness::*;";
const HOST_LIBRARY: &str = r#".archs("75").std("c++17").library(Library::new("calls").glob("cpp/*.cpp")
    .host_flag("-w").host_flag("-Wno-psabi").host_flag("-O1").host_flag("-fno-strict-aliasing"))"#;

/// Each kernel takes one from `wrong`, and adds one for each field that differs.
const KERNEL_BINDINGS: &str = r#"
use cuda_embed_runtime::cudarc::driver::{CudaSlice, CudaStream};
use cuda_embed_runtime::{Error, Launch};
cuda_embed_runtime::embed!(pub);
cuda_embed_runtime::bind!("k");
pub fn launch(line: u32, kernel: fn(&CudaStream, Launch, &mut CudaSlice<i32>) -> Result<(), Error>) {
    let stream = cuda_embed_runtime::context(0).unwrap().default_stream();
    let mut wrong = stream.clone_htod(&[1]).unwrap();
    kernel(&stream, Launch::new(1, 1), &mut wrong).unwrap();
    eprintln!("line {line}: {}", if stream.clone_dtoh(&wrong).unwrap() == [0] { "whole" } else { "garbled" });
}"#;

/// A number from the environment.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// The seeds to try, and how many signatures each makes.
fn batches(size: u64) -> (std::ops::Range<u64>, usize) {
    let first = setting("CALLS_SEED", 1);
    (first..first + setting("CALLS_BATCHES", 1), setting("CALLS_SIZE", size) as usize)
}

fn arguments(signature: &Signature) -> String {
    (0..signature.params.len()).map(|at| format!("arg({}, {at}), ", signature.number)).collect()
}

/// One call, on one line.
fn call(function: &str, signature: &Signature) -> String {
    format!(
        "call(line!(), {}, || unsafe {{ {function}({}) }});",
        signature.number,
        arguments(signature)
    )
}

/// Builds the program `name` from `lines`, again without those that rustc refuses, and runs it. Gives
/// the error of each refused line.
fn refused_or_whole(
    project: &Project,
    cargo: &impl Fn(&str) -> Command,
    name: &str,
    lines: &[String],
) -> BTreeMap<usize, String> {
    let mut refused = BTreeMap::new();
    let ran = loop {
        let kept = lines
            .iter()
            .enumerate()
            .map(|(at, line)| if refused.contains_key(&at) { "" } else { line });
        let body = Vec::from_iter(kept).join("\n");
        project.file(&format!("src/bin/{name}.rs"), format!("{HEAD} fn main() {{ {body}\n}}"));
        let ran = Ran::of(&mut cargo(&format!("run --quiet --message-format=json --bin {name}")));
        let errors = diagnostics::of(&ran);
        if errors.is_empty() {
            break ran;
        }
        assert!(errors[0].file.contains(name), "`bind!` does not compile: {errors:#?}");
        refused.extend(errors.into_iter().map(|error| (error.line - 1, error.message)));
    };
    let reports = Vec::from_iter(
        ran.text.lines().filter_map(|line| line.strip_prefix("line ")?.split_once(": ")),
    );
    let garbled = reports.iter().filter(|(_, outcome)| *outcome != "whole");
    let garbled =
        Vec::from_iter(garbled.map(|(line, _)| &*lines[line.parse::<usize>().unwrap() - 1]));
    assert!(garbled.is_empty(), "accepted, but did not arrive whole:\n{}", garbled.join("\n"));
    assert_eq!(reports.len() + refused.len(), lines.len(), "{}", ran.text);
    refused
}

/// `configure` makes Cargo use the compiler and the target.
fn host_calls(name: &str, is_x86: bool, configure: impl Fn(Command) -> Command) {
    let (seeds, size) = batches(120);
    // A mutant costs rustc several times what a call does.
    let most_mutants = setting("CALLS_MUTANTS", 100) as usize;
    let project = without_runtime(&format!("types-random-{name}"), r#""f16""#);
    add_library(&project, "cuda_embed_types::bind!(\"calls\");");
    project.build_script(HOST_LIBRARY);
    let cargo = |args: &str| configure(project.command(args));
    for seed in seeds {
        let mut types = Types::new(seed, false);
        types.overlaps_only_empty = name.ends_with("clang");
        let signatures =
            Vec::from_iter((0..size).map(|number| Signature::random(number, &mut types, is_x86)));
        project.file("cpp/values.cpp", values_source(&types.definitions, &signatures));
        let source = functions_source(&types.definitions, &signatures);
        add_functions(&project, "cpp/functions.cpp", &source, &format!("{name}, seed {seed}"));

        let lines =
            Vec::from_iter(signatures.iter().map(|it| call(&format!("calls::f{}", it.number), it)));
        let unbound = refused_or_whole(&project, &cargo, &format!("bound-{name}"), &lines);
        for (&number, error) in &unbound {
            let (signature, start) = (&signatures[number], format!("Rust cannot call `f{number}`"));
            let has_excuse = signature.types().any(|ty| ty.is_exotic());
            assert!(error.starts_with(&start) && has_excuse, "{}: {error}", signature.head());
        }
        assert!(
            unbound.len() < size / 2,
            "seed {seed}: `bind!` refused {} of {size}",
            unbound.len()
        );

        let mutant = |it: &Signature| {
            format!("{{ {} {} }}", mutants::mutant(it, &mut types.rng), call("f", it))
        };
        let bound = signatures
            .iter()
            .filter(|it| !unbound.contains_key(&it.number) && !it.types().any(Type::has_virtual));
        let lines = Vec::from_iter(bound.take(most_mutants).map(mutant));
        let refused = refused_or_whole(&project, &cargo, &format!("mutants-{name}"), &lines);
        for (&at, error) in &refused {
            let is_ours =
                [" in Rust but ", "another calling convention"].iter().any(|it| error.contains(it));
            assert!(is_ours, "{}: {error}", lines[at]);
        }
        assert!(
            lines.len() < 50 || (1..lines.len()).contains(&refused.len()),
            "all mutants fared alike"
        );
        println!(
            "{name}, seed {seed}: {} calls arrived whole and {} were refused; of the mutants, {} and {}",
            size - unbound.len(),
            unbound.len(),
            lines.len() - refused.len(),
            refused.len()
        );
    }
}

/// Makes the package's library `calls`, so that its programs compile the bindings once.
fn add_library(project: &Project, bindings: &str) {
    let manifest = std::fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    project
        .file("Cargo.toml", manifest + "\n[lib]\nname = \"calls\"\n")
        .file("src/harness.rs", HARNESS);
    project.file("src/lib.rs", format!("#![allow(warnings)] pub mod harness; {bindings}"));
}

/// Also leaves a copy where a person can read it after a failure.
fn add_functions(project: &Project, file: &str, source: &str, title: &str) {
    let kept = project
        .target_dir()
        .join(project.dir().file_name().unwrap())
        .with_extension(file.replace("cpp/", ""));
    test_support::write(&kept, source);
    project.file(file, source);
    println!("{title}: the functions are in {}", kept.display());
}

fn with_compiler(name: &str, compiler: &str) {
    if Command::new(compiler).arg("--version").output().is_err() {
        return skip(&format!("there is no {compiler}"));
    }
    host_calls(name, cfg!(target_arch = "x86_64"), |mut cargo| {
        cargo.env("CXX", compiler);
        cargo
    });
}

/// `ARM_RUST` is the folder of a Cargo and a rustc that have the standard library for aarch64.
fn under_qemu(name: &str, compiler: &str) {
    let rust = std::env::var("ARM_RUST").expect("`cargo xtask random-calls` sets ARM_RUST");
    host_calls(name, false, |native| {
        let mut cargo = Command::new(Path::new(&rust).join("cargo"));
        cargo
            .args(native.get_args())
            .args(["--target", ARM])
            .current_dir(native.get_current_dir().unwrap());
        test_support::without_settings(&mut cargo)
            .envs(native.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let setting =
            |name: &str| format!("CARGO_TARGET_{}_{name}", ARM.to_uppercase().replace('-', "_"));
        cargo.env("RUSTC", Path::new(&rust).join("rustc")).env(format!("CXX_{ARM}"), compiler);
        // The functions call no CUDA, so an empty archive serves as the runtime for aarch64.
        let libraries = test_support::target_dir().join("random-calls-cudart");
        let runtime = libraries.join("libcudart_static.a");
        if !runtime.exists() {
            test_support::write(&runtime, "!<arch>\n");
        }
        cargo.env("CUDA_EMBED_FLAGS", format!("-L{}", libraries.display()));
        cargo.env(setting("LINKER"), "aarch64-linux-gnu-gcc");
        cargo.env(setting("RUNNER"), "qemu-aarch64 -L /usr/aarch64-linux-gnu");
        cargo
    });
}

#[test]
fn host_calls_with_gcc() {
    with_compiler("gcc", "g++");
}

#[test]
fn host_calls_with_clang() {
    with_compiler("clang", &std::env::var("CLANGXX").unwrap_or("clang++".into()));
}

#[test]
#[ignore = "it needs Rust for aarch64"]
fn aarch64_with_gcc() {
    under_qemu("arm-gcc", "aarch64-linux-gnu-g++");
}

#[test]
#[ignore = "it needs Rust for aarch64"]
fn aarch64_with_clang() {
    under_qemu("arm-clang", "clang++");
}

#[test]
fn kernels_on_the_simulator() {
    let (seeds, size) = batches(60);
    let project = Project::new("types-random-kernels");
    add_library(&project, KERNEL_BINDINGS);
    let module =
        r#".module(Module::new("k").file("cpp/functions.cu").archs("compute_75").flag("-w"))"#;
    project.build_script(&format!("{HOST_LIBRARY}{module}"));
    for seed in seeds {
        let mut types = Types::new(seed, true);
        let kernels =
            Vec::from_iter((0..size).map(|number| Signature::random_kernel(number, &mut types)));
        let source = types.definitions.replace("#include <complex>", "")
            + &String::from_iter(kernels.iter().map(Signature::kernel));
        project.file("cpp/values.cpp", values_source(&types.definitions, &kernels));
        add_functions(&project, "cpp/functions.cu", &source, &format!("kernels, seed {seed}"));
        let line = |kernel: &Signature| {
            let call =
                format!("calls::f{}(stream, one, wrong, {})", kernel.number, arguments(kernel));
            format!("calls::launch(line!(), |stream, one, wrong| unsafe {{ {call} }});")
        };
        let refused = refused_or_whole(
            &project,
            &|args| project.sim(args),
            "launches",
            &Vec::from_iter(kernels.iter().map(line)),
        );
        assert!(refused.is_empty(), "seed {seed}: {refused:#?}");
        println!("kernels, seed {seed}: {size} launches arrived whole");
    }
}
