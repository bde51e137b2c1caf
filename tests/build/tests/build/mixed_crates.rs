//! Random programs of crates whose libraries all use the same names. On the simulator, each crate
//! must print what it prints when plain nvcc builds it alone, or the link must name a true clash.
//!
//! `MIXED_PROGRAMS` and `MIXED_SEED` choose the programs. They are drawn from a pool of crates, since
//! compiling a crate takes far longer than linking a program.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::Command;

use cuda_embed_manifest::simulation::{GPU_VARIABLE, TARGET_DIR};
use fastrand::Rng;
use test_support::{Ran, cli, root, without_settings};

use crate::harness::{Package, nvcc};
use crate::programs::{Crate, LINKERS};

/// Code in which `@` stands for a number that differs between crates.
struct Feature {
    /// What it adds to `k.cu`.
    code: &'static str,
    /// An expression of type `int` that uses it.
    value: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// The ordinary function that it defines. Two crates with different numbers clash over that.
    claims: Option<&'static str>,
    needs_rdc: bool,
}

const PLAIN: Feature = Feature { code: "", value: "", files: &[], claims: None, needs_rdc: false };
const PRELUDE: &str = "#define CALLED __attribute__((noinline))
static int* cell() { static int* p; if (!p) cudaMalloc(&p, 4); return p; }
static int written() { int n = -1; cudaMemcpy(&n, cell(), 4, cudaMemcpyDeviceToHost); return n; }
";
const MENU: [Feature; 10] = [
    Feature {
        code: "namespace { template <class T> CALLED T& count() { static T n = @; return n; } }",
        value: "count<int>()++",
        ..PLAIN
    },
    Feature {
        code: "namespace { __device__ int hidden = @; __global__ void unnamed(int* x) { *x = hidden++; } }",
        value: "(unnamed<<<1, 1>>>(cell()), written())",
        ..PLAIN
    },
    Feature {
        code: "__global__ void step(int*);",
        value: "(step<<<1, 1>>>(cell()), written())",
        files: &[("step.cu", "__global__ void step(int* x) { *x = @; }")],
        ..PLAIN
    },
    Feature {
        code: "template <int D> __global__ void fill(int* x) { *x = D + @; }
               template <int D> CALLED int run_for(int* x) { static int runs; fill<D><<<1, 1>>>(x); return ++runs; }",
        value: "(run_for<10>(cell()) == 1 ? written() : 0)",
        ..PLAIN
    },
    Feature { code: "inline CALLED int next() { static int n; return ++n; }", value: "next()", ..PLAIN },
    Feature {
        code: "#include \"registry.h\"",
        value: "registry()",
        files: &[
            ("registry.h", "inline int& registry() { static int sum; return sum; }"),
            ("back_end.cpp", "#include \"registry.h\"\nstatic int added = registry() += @;"),
        ],
        ..PLAIN
    },
    Feature {
        code: "struct Shape { CALLED Shape() : size(@) {} virtual int area() { return size + @; } int size; };
               static Shape* volatile shape = new Shape;",
        value: "shape->area()",
        ..PLAIN
    },
    Feature {
        code: "int round_up(int);",
        value: "round_up(5)",
        files: &[("helper.cpp", "int round_up(int n) { return n + @; }")],
        claims: Some("round_up"),
        ..PLAIN
    },
    Feature {
        code: "extern \"C\" int version(void);",
        value: "version()",
        files: &[("version.c", "int version(void) { return @; }")],
        claims: Some("version"),
        ..PLAIN
    },
    Feature {
        code: "#ifdef WITH_CALLEE\n#include \"callee.cu\"\n#endif
               __device__ int biased(int); __global__ void linked(int* x) { *x = biased(1); }",
        value: "(linked<<<1, 1>>>(cell()), written())",
        files: &[("callee.cu", "__device__ int bias = @; __device__ int biased(int n) { return n + bias++; }")],
        needs_rdc: true,
        ..PLAIN
    },
];

struct Member {
    built: Crate,
    /// What its function returns when plain nvcc builds the crate alone.
    alone: String,
    claims: BTreeMap<&'static str, u32>,
}

fn simulated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(cli());
    without_settings(&mut command).args(["cuda-embed", "sim", "exec", "--gpu=a100"]).arg(program);
    command.current_dir(root());
    command
}

#[track_caller]
fn output_of(mut command: Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    Ran::from(output).ok();
    text
}

fn member(name: &str, rng: &mut Rng, simulator: &str) -> Member {
    let (mut package, mut claims, mut is_linked) = (Package::new(&[]), BTreeMap::new(), false);
    let (mut code, mut sum, mut sources) = (PRELUDE.to_owned(), String::new(), vec!["k.cu"]);
    for feature in &MENU {
        // Ordinary functions are rarer, or most programs would be refused.
        if rng.u32(..100) >= if feature.claims.is_some() || feature.needs_rdc { 40 } else { 75 } {
            continue;
        }
        let number = rng.u32(1..=if feature.claims.is_some() { 2 } else { 9 });
        let with_number = |text: &str| text.replace('@', &number.to_string()) + "\n";
        code += &with_number(feature.code);
        sum += &format!("sum = sum * 31 % 1000003 + {};\n", feature.value);
        feature.files.iter().for_each(|(path, text)| package.write(path, with_number(text)));
        sources
            .extend(feature.files.iter().map(|(path, _)| *path).filter(|it| !it.ends_with(".h")));
        claims.extend(feature.claims.map(|function| (function, number)));
        is_linked |= feature.needs_rdc;
    }
    let entry = format!(
        "extern \"C\" int {name}() {{ int sum = 0;\n{sum}return cudaGetLastError() ? -1 : sum; }}"
    );
    package.write("k.cu", code + &entry);

    package.write(
        "main.c",
        format!(
            "#include <stdio.h>\nint {name}(void);\nint main() {{ printf(\"%d\", {name}()); }}"
        ),
    );
    let mut plain = Command::new(nvcc());
    // nvcc's device link keeps no PTX for the simulator, so here the callee joins its caller's file.
    plain.args(sources.iter().filter(|it| **it != "callee.cu")).arg("-DWITH_CALLEE").args([
        "main.c",
        "-o",
        "alone",
        "-arch=sm_80",
        "-cudart=shared",
        "-no-compress",
    ]);
    Ran::of(plain.args([&format!("-L{simulator}"), "-cudadevrt=none"]).current_dir(&package.dir))
        .ok();
    let alone = output_of(simulated(package.dir.join("alone")));
    assert!(alone.parse::<u32>().is_ok(), "{name} fails even alone: {alone}");

    package.out = package.outside(TARGET_DIR);
    package.set(GPU_VARIABLE, "sm_80");
    let files = String::from_iter(sources.iter().map(|path| format!(" file={path}")));
    let optimisation = rng.choice(["-O0", "-O2"]).filter(|_| claims.is_empty()).unwrap_or("-O2");
    let calls = format!("library=ops{files} rdc={is_linked} host_flag={optimisation}");
    Member { built: Crate::of(name, package, &calls), alone, claims }
}

#[test]
fn each_crate_of_a_random_program_does_what_it_does_alone() {
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (programs, seed) = (setting("MIXED_PROGRAMS", 8), setting("MIXED_SEED", 1));
    let mut rng = Rng::with_seed(seed);
    let mut printenv = simulated("printenv");
    printenv.arg("LIBRARY_PATH");
    let path = output_of(printenv);
    let simulator = path.split(':').next().unwrap();
    let pool = Vec::from_iter(
        (0..3 + programs / 12).map(|it| member(&format!("crate{it}"), &mut rng, simulator)),
    );

    let (search, mut refused) = (format!("-L{simulator}"), 0);
    for number in 0..programs {
        let mut chosen = Vec::from_iter(&pool);
        rng.shuffle(&mut chosen);
        chosen.truncate(rng.usize(2..=3));
        let crates = Vec::from_iter(chosen.iter().map(|it| &it.built));
        let names = Vec::from_iter(crates.iter().map(|it| it.name.as_str()));
        let (flags, empty) = ([LINKERS[number as usize % 2], &[&search]].concat(), Crate::empty());
        // The program is one of the crates, or has no library of its own.
        let (top, dependencies) =
            if rng.bool() { (crates[0], &crates[1..]) } else { (&empty, &crates[..]) };
        let context = format!("program {number} of seed {seed}: {names:?} with {flags:?}");
        let pairs =
            chosen.iter().flat_map(|first| chosen.iter().map(move |second| [first, second]));
        let clashes = Vec::from_iter(pairs.flat_map(|[first, second]| {
            let differs = |(function, own): &(&&str, &u32)| {
                second.claims.get(*function).is_some_and(|it| it != *own)
            };
            first
                .claims
                .iter()
                .filter(differs)
                .map(|(function, _)| [*function, &first.built.name, &second.built.name])
                .collect::<Vec<_>>()
        }));
        match top.link(dependencies, &names, &flags) {
            Ok(program) => {
                assert!(clashes.is_empty(), "{context} links in spite of {clashes:?}");
                let expected = Vec::from_iter(chosen.iter().map(|it| it.alone.as_str())).join(" ");
                assert_eq!(output_of(simulated(program.get_program())), expected, "{context}");
            }
            Err(ran) => {
                let is_named = |[function, first, second]: &[&str; 3]| {
                    let archives = [first, second].map(|it| format!("cuda_{it}_1_2_3_ops"));
                    ran.text.contains(function)
                        && archives.iter().all(|it| ran.text.contains(&format!("{it}_claims.o")))
                };
                assert!(
                    clashes.iter().any(is_named),
                    "{context} is refused for no clash:\n{}",
                    ran.text
                );
                refused += 1;
            }
        }
    }
    println!(
        "{} crates; {} programs ran, and {refused} were rightly refused",
        pool.len(),
        programs - refused
    );
    assert!(refused < programs);
}
