//! A library is what nvcc and the `cc` crate would make of its sources and flags.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use test_support::{Project, Ran};

use crate::harness::{Package, files_of_type, nvcc, settle, toolkit_root};
use crate::programs::{Crate, LINKERS};

fn value_of(env: &[(&str, &str)], files: &[(&str, &str)], calls: &str) -> String {
    let mut package = Package::new(files);
    env.iter().for_each(|(name, value)| _ = package.set(name, value));
    Crate::of("program", package, &format!("library=ops {calls}")).output(&[], &["f"])
}

#[test]
fn the_language_flag_chooses_the_branch() {
    let source = "#ifdef __CUDACC__\n__global__ void k() {}\n#define N 1\n#else\n#define N 2\n#endif\nextern \"C\" int f() { return N; }";
    assert_eq!(value_of(&[], &[("k.cpp", source)], "file=k.cpp flag=-x~cu"), "1");
    assert_eq!(value_of(&[], &[("k.cu", source)], "file=k.cu flag=-x~c++"), "2");
}

#[test]
fn a_file_with_only_an_initialiser_is_linked() {
    let registry = ("a.c", "int back_ends; int f(void) { return back_ends; }");
    let back_end = |value: u32| {
        format!("extern \"C\" int back_ends; static int added = back_ends += {value};")
    };
    let (cuda, cpp) = (back_end(1), back_end(10));
    let constructor = "extern int back_ends; __attribute__((constructor)) static void add(void) { back_ends += 100; }";
    let base = Crate::new(
        "base",
        &[registry, ("b.cu", &cuda), ("c.c", constructor)],
        "library=ops glob=*.c*",
    );
    assert_eq!(base.output(&[], &["f"]), "101");
    assert_eq!(base.output_as_staticlib(), "101");
    // Nothing names a symbol of this crate.
    let plugin = Crate::new("plugin", &[("p.cpp", &cpp)], "library=ops file=p.cpp");
    assert_eq!(Crate::empty().output(&[&plugin, &base], &["f"]), "111");
}

#[test]
fn each_language_gets_its_own_variable() {
    let standard = "#if __cplusplus / 100 != 2020\n#error\n#endif\n";
    let files = [
        ("a.c", "int g(void), h(void); int f(void) { return K + g() + h(); }"),
        ("b.cpp", &format!("{standard}extern \"C\" int g() {{ return K; }}")),
        (
            "c.cu",
            &format!(
                "{standard}template <class T> concept Any = true;\nextern \"C\" int h() {{ return K; }}"
            ),
        ),
    ];
    let env = [("CFLAGS", "-DK=1"), ("CXXFLAGS", "-DK=10 -std=gnu++2a -Werror -fno-rtti")];
    assert_eq!(value_of(&env, &files, "glob=*.c*"), "21");
    let in_compilers = [("CC", "gcc -DK=2"), ("CXX", "g++ -DK=10 -std=gnu++2a")];
    assert_eq!(value_of(&in_compilers, &files, "glob=*.c*"), "22");
    let own = [("a.cpp", "extern \"C\" int f() { return __cplusplus / 100; }")];
    assert_eq!(value_of(&env, &own, "file=a.cpp std=c++17"), "2017");
    // gcc as Debian builds it does not know the flag, so it has reached the compiler.
    let ran = Package::new(&own)
        .run_with(&[("CXXFLAGS", "-stdlib=nonesuch")], "archs=80 library=ops file=a.cpp");
    ran.fails_with(&["-stdlib=nonesuch"]);
}

#[test]
fn openmp_brings_its_runtime() {
    let source = "#include <omp.h>\nextern \"C\" int f() { int n;\n#pragma omp parallel num_threads(3)\n n = omp_get_num_threads(); return n; }";
    assert_eq!(value_of(&[], &[("a.cpp", source)], "file=a.cpp host_flag=-fopenmp"), "3");
}

#[test]
fn a_library_may_call_one_that_was_declared_before_it() {
    let files = [
        ("base.c", "int base(void) { return 4; }"),
        ("top.c", "int base(void); int f(void) { return base(); }"),
    ];
    assert_eq!(value_of(&[], &files, "file=base.c library=top file=top.c"), "4");
    assert_eq!(value_of(&[], &files, "file=base.c compile archs=80 library=top file=top.c"), "4");
}

#[test]
fn a_fall_through_comment_still_counts() {
    let source = "volatile int n = 1;\nextern \"C\" int f() { switch (n) { case 1: n = 5;\n// fall through\ncase 2: n = n + 1; } return n; }";
    assert_eq!(
        value_of(&[], &[("a.cpp", source)], "file=a.cpp host_flag=-Wextra host_flag=-Werror"),
        "6"
    );
}

#[test]
fn gcov_finds_the_notes_the_counts_and_the_sources() {
    let mut package = Package::new(&[
        ("a.cpp", "extern \"C\" int f() {\n return 1; }"),
        ("b.cu", "extern \"C\" int g() {\n return 2; }"),
    ]);
    package.set("CXXFLAGS", "--coverage");
    settle();
    package.run("archs=80 library=ops glob=*.c*").ok();
    // The second build has the cache, and none of the first's files.
    fs::remove_dir_all(package.out.join("cuda-embed")).unwrap();
    let program = Crate::of("package", package, "library=ops glob=*.c*");
    assert_eq!(program.output(&[], &["f", "g"]), "1 2");
    let counts = files_of_type(&program.package.out, "gcda");
    let report = Ran::of(Command::new("gcov").arg("--stdout").args(counts)).ok();
    report.says(&["2:    2: return 1; }", "2:    2: return 2; }"]);
}

#[test]
fn a_cross_compiled_module_has_the_targets_char_and_long() {
    let source = "__global__ void k(char* c, int* x, long long* y) { *x = *c;\n#ifdef __CHAR_UNSIGNED__\n *y = 7777;\n#endif\n}";
    let mut package =
        Package::new(&[("a.cu", source), ("b.cu", "\n__global__ void k(unsigned long* x) {}")]);
    let calls = "archs=compute_80 module=m file=a.cu";
    for (target, load, is_unsigned) in [
        ("aarch64-unknown-linux-gnu", "ld.global.u8", true),
        ("x86_64-pc-windows-msvc", "ld.global.s8", false),
    ] {
        let ptx = package.set("TARGET", target).build(calls).text("compute_80");
        assert!(ptx.contains(load) && ptx.contains("7777") == is_unsigned, "{ptx}");
    }
    package.run("archs=80 module=m file=b.cu").fails_with(&[
        "b.cu:2 uses `long`",
        "4 bytes",
        "int64_t",
    ]);
}

fn shared_library(package: &Package, path: &str, source: &str, flags: &[&str]) -> PathBuf {
    let file = package.outside(path);
    test_support::write(&file.with_extension("c"), source);
    let mut gcc = Command::new("gcc");
    gcc.args(["-shared", "-fPIC"]).arg(file.with_extension("c")).args(flags).arg("-o").arg(&file);
    Ran::of(gcc.current_dir(file.with_file_name(""))).ok();
    file
}

#[test]
fn a_library_that_only_the_host_compiler_knows_of_is_found() {
    let mut package = Package::new(&[("a.c", "int x(void); int f(void) { return x(); }")]);
    let library = shared_library(&package, "beside/libx.so", "int x(void) { return 5; }", &[]);
    let compiler = package.shell_script(
        "own/g++",
        &format!("LIBRARY_PATH='{}' exec g++ \"$@\"", library.with_file_name("").display()),
    );
    package.set("NVCC_CCBIN", compiler);
    assert_eq!(
        Crate::of("program", package, "library=ops file=a.c link=x").output(&[], &["f"]),
        "5"
    );
}

#[test]
fn the_drivers_stub_is_linked_and_never_loaded() {
    let mut package =
        Package::new(&[("a.c", "int cuInit(unsigned); int f(void) { return cuInit(0); }")]);
    // The toolkit's own folder of libraries is a link, and must stay as it is.
    let toolkit = package.toolkit_copy("toolkit");
    fs::remove_file(toolkit.join("lib")).unwrap();
    shared_library(
        &package,
        "toolkit/lib/stubs/libcuda.so",
        "int cuInit(unsigned f) { return 34; }",
        &["-Wl,-soname,libcuda.so.1"],
    );
    package
        .set("CUDA_EMBED_NVCC", toolkit.join("bin/nvcc"))
        .set("LIBRARY_PATH", toolkit_root().join("lib"));
    fs::remove_file(toolkit.join("bin/nvcc")).unwrap();
    fs::copy(nvcc(), toolkit.join("bin/nvcc")).unwrap();
    let program = Crate::of("program", package, "library=ops file=a.c link=cuda");
    for flags in LINKERS {
        let linked = program.link(&[], &["f"], flags).unwrap_or_else(|ran| panic!("{}", ran.text));
        Ran::of(Command::new("readelf").arg("-d").arg(linked.get_program()))
            .says(&["[libcuda.so.1]"]);
    }
    assert!(!program.package.out.join("cuda-embed/lib/libcuda.so").exists());
}

const VERSION: &str = "int cudaRuntimeGetVersion(int*); int NAME(void) { int v = 0; cudaRuntimeGetVersion(&v); return v >= 0; }";

#[test]
fn crates_that_choose_different_runtimes_are_refused() {
    let with =
        |name: &str, call: &str| format!("library={name} file=a.c define=NAME={name} {call}");
    let [a, b] = [("a", ""), ("b", "shared_cudart")]
        .map(|(name, call)| Crate::new(name, &[("a.c", VERSION)], &with(name, call)));
    Crate::empty().refuses(
        &[&a, &b],
        &["a", "b"],
        &["same_CUDA_runtime", "cuda_a_1_2_3", "cuda_b_1_2_3"],
    );
    let both = format!("archs=80 {} {}", with("a", ""), with("b", "shared_cudart"));
    a.package.run(&both).fails_with(&["`a` links the static CUDA runtime", "`b` the shared"]);
}

#[test]
fn cargo_run_loads_shared_libraries_from_any_build_folder_and_rust_can_name_cudart() {
    let helper = Package::new(&[]);
    shared_library(
        &helper,
        "vendor/libinner.so.1",
        "int inner(void) { return 6; }",
        &["-Wl,-soname,libinner.so.1"],
    );
    let outer = shared_library(
        &helper,
        "vendor/libnppc.so.13",
        "int inner(void); int npp(void) { return inner(); }",
        &["-Wl,-soname,libnppc.so.13", "libinner.so.1"],
    );
    let project = Project::new("loads-shared");
    let main = "#[link(name = \"cudart\")] unsafe extern \"C\" { safe fn cudaGetLastError() -> i32; }\n\
                unsafe extern \"C\" { safe fn f() -> i32; safe fn npp() -> i32; }\n\
                fn main() { cudaGetLastError(); print!(\"<{} {}>\", f(), npp()); }";
    project.file("a.c", VERSION).file("src/main.rs", main);
    for runtime in ["Static", "Shared"] {
        let folder = outer.with_file_name("");
        project.build_script(&format!(r#".archs("80").library(Library::new("ops").file("a.c").define("NAME", "f").link("nppc").flag("-L{}").cudart(Cudart::{runtime}))"#, folder.display()));
        // What the other tests compiled serves as the build folder.
        let mut run = project.command("run");
        run.env("CARGO_BUILD_BUILD_DIR", project.target_dir())
            .env("CARGO_TARGET_DIR", helper.outside("target"));
        Ran::of(&mut run).ok().says(&["<1 6>"]);
    }
}

#[test]
fn a_vendors_archive_takes_part_in_the_device_link() {
    let caller = "extern __device__ int vendor(); __global__ void k(int* x) { *x = vendor(); }\nextern \"C\" int f() { return 1; }";
    let vendor = "__device__ int vendor() { return 0x5151; }\nextern \"C\" int g() { return 2; }";
    let files = [
        ("a.cu", caller),
        ("vendor.cu", vendor),
        ("b.c", "int g(void); int f(void) { return g(); }"),
        ("c.o", ""),
    ];
    for (calls, value) in [
        ("rdc file=a.cu flag=-L. link=static=vendor", "1"),
        ("rdc file=a.cu file=libvendor.a", "1"),
        ("file=b.c file=libvendor.a", "2"),
    ] {
        let package = Package::new(&files);
        let mut archive = Command::new(nvcc());
        Ran::of(
            archive
                .args(
                    "-arch=sm_80 -rdc=true -lib vendor.cu -o libvendor.a -Xcompiler -fPIC"
                        .split(' '),
                )
                .current_dir(&package.dir),
        )
        .ok();
        package.run("archs=80 library=ops file=c.o").fails_with(&["c.o is already compiled"]);
        let program = Crate::of("user", package, &format!("library=ops {calls}"));
        assert_eq!(Crate::empty().output(&[&program], &["f"]), value);
        assert_eq!(program.output(&[], &["f"]), value);
    }
}

#[test]
#[ignore = "needs a g++ that is newer than the system's in NEWER_GXX; `cargo xtask test` fetches one"]
fn a_newer_compiler_brings_its_own_cpp_runtime() {
    let source = "#include <iostream>\nextern \"C\" int f() { std::cout << \"out \" << std::flush; return 1; }";
    let compiler = std::env::var("NEWER_GXX").unwrap();
    assert_eq!(value_of(&[("NVCC_CCBIN", &compiler)], &[("a.cu", source)], "file=a.cu"), "out 1");
}
