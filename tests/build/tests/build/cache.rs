use std::fs::{self, File};

use crate::harness::*;

const NAMED: &str = "#include \"name.h\"\nextern \"C\" __global__ void NAME() {}\n";
const WITH_INCLUDES: &str = "archs=80 include=first include=second module=m file=src/a.cu";

#[test]
fn only_the_work_that_an_edit_needs_is_done() {
    let mut package = Package::simple();
    package.spy();
    package.build("archs=80,86 module=m file=a.cu");
    assert_eq!(
        package.compilers_run()[1..],
        [2, 2],
        "one front end for both, and one for the types"
    );
    package.build("archs=80,86 module=m file=a.cu");
    assert_eq!(package.compilers_run(), [0, 0, 0]);

    package.write("a.cu", format!("// A comment.\n\n{KERNEL}"));
    settle();
    let module = package.build("archs=80,86 module=m file=a.cu");
    assert_eq!(package.compilers_run(), [2, 0, 0]);
    assert_eq!(module.interface.kernels[0].location.as_ref().unwrap().line, 3);

    package.build("archs=80,86,89 module=m file=a.cu");
    assert_eq!(package.compilers_run(), [1, 0, 1]);

    package.write("a.cu", format!("{KERNEL}int host() {{ return 1; }}"));
    package.build("archs=80,86,89 module=m file=a.cu");
    assert_eq!(package.compilers_run()[2], 0, "host code needs no ptxas");
}

#[test]
fn a_new_target_reaches_a_source_that_reads_the_list_of_targets() {
    for (list, define) in [("__CUDA_ARCH_LIST__", ""), ("LIST", "define=LIST=__CUDA_ARCH_LIST__")] {
        let source = format!("__device__ int archs[] = {{{list}}};");
        let package = Package::new(&[("a.cu", &source)]);
        settle();
        for (archs, variable) in [("80+PTX", "archs[4]"), ("80+PTX,86", "archs[8]")] {
            package.run(&format!("archs={archs} {define} module=m file=a.cu")).ok();
            assert!(package.module().text("compute_80").contains(variable), "{list} {archs}");
        }
    }
}

#[test]
fn a_warning_of_the_preprocessor_outlives_a_change_of_targets() {
    let package = Package::new(&[("a.cu", "#if __CUDA_ARCH__ == 800\n#warning old GPU\n#endif")]);
    settle();
    for archs in ["80", "80,86"] {
        package.run(&format!("archs={archs} module=m file=a.cu")).ok().says(&["old GPU"]);
    }
}

#[test]
fn a_source_that_uses_cccl_is_not_preprocessed_again() {
    let mut package = Package::new(&[("a.cu", "#include <cuda/std/limits>")]);
    package.spy();
    package.build(ONE);
    package.compilers_run();
    package.build(ONE);
    assert_eq!(package.compilers_run(), [0, 0, 0]);
}

#[test]
fn another_checkout_and_profile_compile_nothing() {
    let files = [("src/a.cu", NAMED), ("first/name.h", "#define NAME k"), ("second/x.h", "")];
    let mut package = Package::new(&files);
    package.spy();
    let first = package.build(WITH_INCLUDES);
    let other = Package::named("elsewhere", &files);
    (package.dir, package.out) = (other.dir.clone(), other.out.clone());
    package.compilers_run();
    assert!(package.build(WITH_INCLUDES) == first);
    assert_eq!(package.compilers_run()[1..], [0, 0]);
}

#[test]
fn rust_code_around_an_inline_kernel_runs_no_compiler_but_moves_its_line() {
    let rust = "#[cuda_kernel]\nunsafe fn k(x: &mut [f32]) {\n    \"int unused; x[0] = 1;\"\n}\n";
    let mut package = Package::new(&[("main.rs", rust)]);
    package.spy();
    package.build("archs=80 module=m inline=main.rs");
    package.compilers_run();
    package.write("main.rs", format!("fn new() {{}}\n\n{rust}"));
    package.run("archs=80 module=m inline=main.rs").ok().says(&["warning=main.rs:5: warning"]);
    assert_eq!(package.compilers_run(), [0, 0, 0]);
    let location = package.module().interface.kernels[0].location.clone().unwrap();
    assert_eq!((location.file.as_str(), location.line), ("main.rs", 4));
}

#[test]
fn no_change_to_a_header_or_to_its_search_is_missed() {
    let source = format!("#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\n{NAMED}");
    let package = Package::new(&[
        ("src/a.cu", &source),
        ("first/x.h", ""),
        ("second/name.h", "#define NAME aaa"),
    ]);
    let kernels = || {
        settle();
        package.build(WITH_INCLUDES).kernels().join(" ")
    };
    assert_eq!(kernels(), "aaa");

    let header = package.dir.join("second/name.h");
    let old_date = fs::metadata(&header).unwrap().modified().unwrap();
    package.write("second/name.h", "#define NAME bbb");
    File::options().write(true).open(&header).unwrap().set_modified(old_date).unwrap();
    assert_eq!(kernels(), "bbb", "same size and date");

    package.write("first/name.h", "#define NAME earlier");
    assert_eq!(kernels(), "earlier");
    package.write("src/name.h", "#define NAME beside");
    assert_eq!(kernels(), "beside");
    package.write("second/extra.h", "__global__ void extra() {}");
    assert_eq!(kernels(), "beside extra");
    fs::remove_file(package.dir.join("src/name.h")).unwrap();
    assert_eq!(kernels(), "earlier extra");
    fs::remove_file(package.dir.join("src/a.cu")).unwrap();
    package.run(WITH_INCLUDES).fails_with(&["does not exist"]);
}

#[test]
fn a_file_saved_during_the_build_is_compiled_by_the_next() {
    let mut package = Package::new(&[("a.cu", NAMED), ("name.h", "#define NAME before")]);
    let save = format!(
        "echo '#define NAME after' > '{}'\nexec \"$@\"",
        package.dir.join("name.h").display()
    );
    let wrapper = package.shell_script("save", &save);
    package.set("CUDA_EMBED_WRAPPER", wrapper);
    assert_eq!(package.build(ONE).kernels(), ["before"]);
    assert_eq!(package.build(ONE).kernels(), ["after"]);
}

#[test]
fn a_toolkit_or_host_compiler_swapped_in_place_is_noticed() {
    let mut package =
        Package::new(&[("a.cu", "extern \"C\" __global__ void NAME(int* x) { *x += 1; }")]);
    package.before_ptxas("");
    let host = package.shell_script("host/g++", "exec g++ -DNAME=first \"$@\"");
    package.set("NVCC_CCBIN", host);
    let first = package.build(ONE);
    package.before_ptxas("set -- -O0 \"$@\"");
    assert!(package.build(ONE).fatbin != first.fatbin);
    package.shell_script("host/g++", "exec g++ -DNAME=other \"$@\"");
    assert_eq!(package.build(ONE).kernels(), ["other"]);
}

#[test]
fn nvccs_own_variables_are_part_of_the_key() {
    let package =
        Package::new(&[("a.cu", "extern \"C\" __global__ void NAME(int* x) { *x += 1; }")]);
    let plain = package.build(ONE);
    package.run_with(&[("NVCC_PREPEND_FLAGS", "-DNAME=prepended")], ONE).ok();
    assert_eq!(package.module().kernels(), ["prepended"]);
    package.run_with(&[("NVCC_APPEND_FLAGS", "-Xptxas -O0")], ONE).ok();
    assert!(package.module().fatbin != plain.fatbin);
}

#[test]
fn after_random_edits_a_cached_build_equals_one_from_nothing() {
    let caller = "#include <cassert>\n#include \"v.h\"\n__device__ int f();\n\
                  __global__ void k(int* x) { int unused; *x = f() + V + D; /* CHECK */ }\n";
    let files = [
        ("src/a.cu", caller),
        ("src/b.cu", "__device__ int f() { return 1; }\n"),
        ("first/x.h", ""),
        ("second/v.h", "#define V 0\n"),
    ];
    let (package, mut rng) = (Package::new(&files), fastrand::Rng::with_seed(20));
    let mut edits = Vec::from_iter(0..8);
    rng.shuffle(&mut edits);
    edits.extend(std::iter::repeat_with(|| rng.usize(0..8)).take(4).collect::<Vec<_>>());
    let (mut define, mut line_info, mut archs) = (0, false, "80");
    for (round, edit) in edits.into_iter().enumerate() {
        let change = |path: &str, change: &dyn Fn(String) -> String| {
            package.write(path, change(fs::read_to_string(package.dir.join(path)).unwrap()));
        };
        let header = ["src/v.h", "first/v.h"][rng.usize(0..2)];
        match edit {
            0 => change("src/a.cu", &|text| format!("// note\n{}{text}", "\n".repeat(round))),
            1 => change("src/b.cu", &|text| text.replace("return ", "return 1 + ")),
            2 => package.write("second/v.h", format!("#define V {}\n", rng.u8(0..3))),
            3 if fs::remove_file(package.dir.join(header)).is_ok() => {}
            3 => package.write(header, format!("#define V {}\n", rng.u8(3..6))),
            4 => change("src/a.cu", &|text| text.replace("/* CHECK */", "assert(*x);")),
            5 => define += 1,
            6 => line_info ^= true,
            _ => archs = if archs == "80" { "80,86" } else { "80" },
        }
        settle();
        let calls = format!(
            "archs={archs} line_info={line_info} define=D={define} include=first include=second module=m glob=src/*.cu"
        );
        let cached = (package.run(&calls).ok().text, package.module());
        let fresh =
            (package.run_with(&[("CUDA_EMBED_CACHE", "off")], &calls).ok().text, package.module());
        let warnings =
            |text: &str| String::from_iter(text.lines().filter(|line| line.contains("::warning")));
        assert!(cached.1 == fresh.1, "round {round}, edit {edit}");
        assert_eq!(warnings(&cached.0), warnings(&fresh.0));
    }
}
