//! `Library`: what it compiles, what it tells Cargo, and what it refuses.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_fatbin::Image;
use object::{Object, ObjectSection};
use test_support::Ran;

use crate::harness::{KERNEL, Package, nvcc, settle};

pub const SCALE: &str = r#"
static __global__ void scale(float* y, float a) { y[threadIdx.x] *= a; }
namespace { template <class T> __global__ void fill(T* y) { *y = 2; } }
extern "C" int launch(float* y) {
    scale<<<1, 32>>>(y, 2);
    fill<<<1, 1>>>(y);
    return cudaGetLastError();
}
"#;
pub const CALLER: &str = r#"
extern __device__ float twice(float);
__global__ void apply(float* y) { *y = twice(*y); }
extern "C" int launch(float* y) { apply<<<1, 1>>>(y); return cudaGetLastError(); }
"#;
pub const CALLEE: &str = "__device__ float twice(float x) { return 2 * x; }\n";
pub const LAUNCHES: &str = "int launch(float*); int main() { return launch(0) == 0; }";

/// Links `main`, which is C, with all that the script told Cargo to link.
pub fn program(package: &Package, ran: &Ran, main: &str) -> PathBuf {
    let (source, program) = (package.outside("main.c"), package.outside("program"));
    fs::write(&source, main).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.arg(source).arg("-o").arg(&program);
    for line in ran.text.lines() {
        if let Some(dir) = line.strip_prefix("cargo::rustc-link-search=native=") {
            gcc.arg(format!("-L{dir}"));
        } else if let Some(library) = line.strip_prefix("cargo::rustc-link-lib=") {
            let colon = if library.contains("+verbatim") { ":" } else { "" };
            gcc.arg(format!("-l{colon}{}", library.rsplit('=').next().unwrap()));
        }
    }
    Ran::of(&mut gcc).ok();
    program
}

fn archive(package: &Package) -> Vec<u8> {
    fs::read(package.out.join("cuda-embed/lib/libcuda_package_1_2_3_ops.a")).unwrap()
}

/// The targets of the first fatbin in a section of a program.
fn targets(program: &Path, section: &str) -> String {
    let bytes = fs::read(program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let data = file.section_by_name(section).unwrap().data().unwrap();
    let len = 16 + u64::from_le_bytes(data[8..16].try_into().unwrap()) as usize;
    let image = Image::parse(&data[..len]).unwrap();
    Vec::from_iter(image.entries().iter().map(|entry| entry.target().to_string())).join(" ")
}

fn machine_code(file: &Path) -> Vec<String> {
    let listing = Ran::of(Command::new("cuobjdump").arg("-sass").arg(file)).ok().text;
    let code = Vec::from_iter(listing.lines().filter(|l| l.contains("/* 0x")).map(String::from));
    assert!(!code.is_empty());
    code
}

#[test]
fn cuda_cpp_and_c_make_a_program_that_starts_without_cuda() {
    let package = Package::new(&[
        ("a.cu", SCALE),
        (
            "b.cpp",
            "#include <string>\nextern \"C\" int length() { return std::to_string(N).size(); }",
        ),
        ("c.c", "int class(void) { return sizeof('a') + FROM_FLAG; }"),
    ]);
    let calls =
        "archs=80~90+PTX std=c++17 define=N=123 library=ops glob=*.c* host_flag=-DFROM_FLAG=1";
    let ran = package.run(calls).ok();
    assert!(!ran.text.contains("cargo::warning"), "{}", ran.text);
    let main = "int launch(float*), length(void), class(void);
                int main() { launch(0); return length() != 3 || class() != 5; }";
    let program = program(&package, &ran, main);
    Ran::of(Command::new(&program).env_clear()).ok();
    assert_eq!(targets(&program, ".nv_fatbin"), "sm_80 sm_90 compute_90");

    let interface = package.manifest().libraries.remove(0).interface.unwrap();
    let declarations = Vec::from_iter(interface.functions.iter().map(|f| f.declaration()));
    assert_eq!(declarations, ["int class()", "int launch(float* y)", "int length()"]);
    let location = interface.functions[1].location.as_ref().unwrap();
    assert_eq!((&*location.file, location.line), ("a.cu", 4));

    let reference = package.outside("a.o");
    let mut nvcc = Command::new(nvcc());
    nvcc.args(["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"]);
    Ran::of(nvcc.args(["-c", "a.cu", "-o"]).arg(&reference).current_dir(&package.dir)).ok();
    assert_eq!(machine_code(&program), machine_code(&reference));
}

#[test]
fn a_device_call_into_another_file_needs_rdc_or_lto() {
    let package = Package::new(&[("a.cu", CALLER), ("b.cu", CALLEE)]);
    package.run("archs=80 library=ops glob=*.cu").fails_with(&["a.cu", "`.rdc(true)`"]);
    for (option, calls_remain) in [("rdc", true), ("lto", false)] {
        let ran = package.run(&format!("archs=80+PTX library=ops glob=*.cu {option}")).ok();
        let program = program(&package, &ran, LAUNCHES);
        assert_eq!(targets(&program, ".nv_fatbin"), "sm_80");
        assert!(targets(&program, "__nv_relfatbin").contains("compute_80"));
        let listing = Ran::of(Command::new("cuobjdump").arg("-sass").arg(&program)).ok().text;
        assert_eq!(listing.contains("CALL"), calls_remain, "{listing}");
    }
    package.run("archs=80 library=ops file=a.cu rdc").fails_with(&["twice(float)", "a.cu"]);
}

#[test]
fn a_library_is_cached_reproducible_and_never_stale() {
    let files =
        [("a.cu", "#include \"h.h\"\nextern \"C\" int f() { return N; }"), ("h.h", "#define N 1")];
    let (mut package, other) = (Package::new(&files), Package::named("elsewhere", &files));
    let calls = "archs=80 library=ops file=a.cu host_flag=-g host_flag=@flags.txt";
    [&package, &other].iter().for_each(|each| each.write("flags.txt", "-O2"));
    other.run(calls).ok();
    package.run(calls).ok();
    assert!(archive(&package) == archive(&other));

    package.spy();
    settle();
    package.run(calls).ok();
    package.compilers_run();
    package.run(calls).ok();
    assert_eq!(package.compilers_run(), [0, 0, 0]);
    let value = |package: &Package| {
        let ran = package.run(calls).ok();
        assert!(ran.text.contains("/h.h\n") && ran.text.contains("/flags.txt\n"));
        let program = program(package, &ran, "int f(void); int main() { return f(); }");
        Command::new(program).status().unwrap().code()
    };
    package.write("h.h", "#ifdef __CUDA_ARCH__\n#define N 1\n#else\n#define N M\n#endif");
    package.write("flags.txt", "-DM=2");
    assert_eq!(value(&package), Some(2));
    package.write("flags.txt", "-DM=3");
    assert_eq!(value(&package), Some(3));
}

#[test]
fn a_file_that_the_assembler_reads_is_never_stale() {
    let source = "asm(\".data\\n.globl byte\\nbyte: .incbin \\\"\" \"byte.bin\" \"\\\"\\n.text\");";
    let package = Package::new(&[("a.c", source)]);
    for byte in [7u8, 8] {
        package.write("byte.bin", [byte]);
        settle();
        let ran = package.run("archs=80 library=ops file=a.c").ok();
        assert!(ran.text.contains("/byte.bin\n") && !ran.text.contains("warning"), "{}", ran.text);
        let program = program(&package, &ran, "extern char byte; int main() { return byte; }");
        assert_eq!(Command::new(program).status().unwrap().code(), Some(byte.into()));
    }
}

#[test]
fn errors_in_host_code_name_the_file_and_line() {
    let package = Package::new(&[
        ("a.cu", "\n\n#ifndef __CUDA_ARCH__\nint f() { return missing; }\n#endif"),
        ("b.cpp", "\nint g() { return absent; }"),
    ]);
    package.run("archs=80 library=ops file=a.cu").fails_with(&[
        "library `ops`",
        "a.cu:4",
        "missing",
    ]);
    package.run("archs=80 library=ops file=b.cpp").fails_with(&["b.cpp:2", "absent"]);
}

#[test]
fn a_needed_library_is_found_or_named_before_anything_compiles() {
    let package = Package::new(&[("a.c", "int f(void) { return 0; }"), ("bad.cu", "no")]);
    let bad = "archs=80 library=ops file=bad.cu";
    package.run(&format!("{bad} link=nosuch")).fails_with(&["`nosuch`", "LIBRARY_PATH"]);
    package.run(&format!("{bad} link=cublasNone")).fails_with(&["install --with cublas"]);
    package.run(&format!("{bad} link=/lib/x.so")).fails_with(&["not a library's name"]);

    package.write("libs/libown.a", "!<arch>\n");
    let ran = package
        .run("archs=80 library=ops file=a.c link=m flag=-Llibs flag=-lown shared_cudart")
        .ok();
    assert!(ran.text.contains("link-lib=m\n") && ran.text.contains("link-lib=static=own\n"));
    assert!(!ran.text.contains("cudart_static"), "{}", ran.text);
    let main = "int cudaGetLastError(void); int main() { cudaGetLastError(); }";
    let mut run = Command::new(program(&package, &ran, main));
    // Cargo puts this folder on the loader's path for `cargo run`.
    Ran::of(run.env("LD_LIBRARY_PATH", package.out.join("cuda-embed/lib"))).ok();
}

#[test]
fn names_that_clash_are_reported_and_a_second_call_adds_to_the_first() {
    let package = Package::new(&[("a.c", "int f(void) { return 0; }"), ("k.cu", KERNEL)]);
    package.run("module=ops file=k.cu library=OPS file=a.c").fails_with(&["too alike"]);
    package.run("archs=80 library=one file=a.c compile library=two file=a.c").ok();
    assert_eq!(package.manifest().libraries.len(), 2);
}

#[test]
fn without_a_toolkit_a_library_that_is_not_prebuilt_is_only_checked() {
    let package = Package::new(&[("a.cu", SCALE)]);
    let calls = "prebuilt=prebuilt library=ops file=a.cu";
    for variable in ["CUDA_EMBED_CHECK_ONLY", "DOCS_RS"] {
        let ran = package.run_without_toolkit(&[(variable, "1")], calls);
        ran.ok().never_says(&["cudart"]);
        assert_eq!(package.manifest().libraries[0].interface, None);
    }
    let ran = package.run_without_toolkit(&[], calls);
    ran.fails_with(&["library `ops`", "never prebuilt", "needs a toolkit"]);
}

#[test]
fn a_library_for_windows_is_refused_on_linux_with_the_reason() {
    let windows = [("TARGET", "x86_64-pc-windows-msvc")];
    let ran = Package::simple().run_with(&windows, "archs=80 library=ops file=a.cu");
    ran.fails_with(&["needs Windows", "A `Module`"]);
}
