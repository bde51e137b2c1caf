//! Each library keeps its own code in MSVC's object format too. clang stands in for `cl.exe` and LLD
//! for `link.exe`, and a small loader runs the linked code on Linux.
#![cfg(target_arch = "x86_64")]

use std::fs;
use std::process::Command;

use test_support::Ran;

use crate::harness::{Package, files_of_type};
use crate::programs::Crate;

const HEADER: &str = "struct Common { int n; };\nint seed();\ninline int level;\n\
    template <class T> T& instance() { static T value{seed()}; return value; }\n\
    template <class T> T twice(T);";
const SOURCE: &str = r#"
#include <shared.h>
template <int D> int run_for() { return START; }
template <> int run_for<2>() { return START; }
inline int next() { static int n = START; return n++; }
struct Shape { virtual ~Shape() { gone = START; } virtual int area() { return START; } static inline int gone; };
struct Op { int n; };
extern "C" int OWN() {
    Shape shape, *volatile pointer = &shape;
    int area = pointer->area();
    delete pointer;
    bool all = run_for<1>() == START && run_for<2>() == START && area == START && Shape::gone == START;
    return all && instance<Op>().n++ == 5 ? next() : -1;
}
extern "C" int SHARED() { return 100 * ++level + twice(++instance<Common>().n); }
"#;
const BASE: &str = "int seed() { return 5; }\nvoid operator delete(void*) noexcept {}\n\
    void operator delete(void*, unsigned long long) noexcept {}\n\
    template <class T> T twice(T x) { return 2 * x; }\ntemplate int twice(int);";
const INITIALISER: &str = "#include <shared.h>\nstatic int once = level = 3;";
const ENTRY: &str = r#"
extern "C" int own_a(), own_b(), shared_a(), shared_b();
using Initialiser = void (*)();
__attribute__((section(".CRT$XCA"), used)) static const Initialiser first = nullptr;
__attribute__((section(".CRT$XCZ"), used)) static const Initialiser last = nullptr;
extern "C" void entry(int* results) {
    for (const Initialiser* volatile at = &first; at != &last; at++) if (*at) (*at)();
    for (int (*function)() : (int (*[])()){own_a, own_b, shared_a, shared_b}) *results++ = function();
}"#;
/// The offsets are those of the PE header, and of the entry point's address in it.
const LOADER: &str = r#"
#include <stdio.h>
#include <sys/mman.h>
int main(void) {
    char* image = mmap((void*)0x10000000, 1 << 20, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    fread(image, 1, 1 << 20, fopen("program.exe", "rb"));
    int r[4], entry = *(int*)(image + *(int*)(image + 0x3c) + 40);
    ((__attribute__((ms_abi)) void (*)(int*))(image + entry))(r);
    printf("%d %d %d %d", r[0], r[1], r[2], r[3]);
}"#;
const CLANG: &str = "clang++ --target=x86_64-pc-windows-msvc -std=c++17 -w -fno-rtti -fno-exceptions -fno-threadsafe-statics";

#[test]
fn templates_are_private_and_headers_variables_shared_and_initialisers_run() {
    if Command::new("clang++").arg("--version").output().is_err() {
        return test_support::skip("clang is not installed");
    }
    let headers = Package::new(&[("Cargo.toml", "headers"), ("shared.h", HEADER)]);
    let script = format!(
        "case \"$*\" in *unit.ii*) for last; do :; done; exec {CLANG} -c unit.ii -o \"$last\";; esac\n\
         exec g++ \"$@\""
    );
    let common = format!(
        "host_compiler={} include={} library=ops",
        headers.shell_script("bin/g++", &script),
        headers.dir.display()
    );
    let mut package = Package::new(&[("base.cpp", BASE), ("alone.cpp", INITIALISER)]);
    package.set("CARGO_MANIFEST_LINKS", "base");
    let base = Crate::of("base", package, &format!("{common} file=base.cpp file=alone.cpp"));
    let [a, b] = [("a", 1), ("b", 2)].map(|(name, start)| {
        let mut package = Package::new(&[("Cargo.toml", name), ("k.cpp", SOURCE)]);
        package.set("DEP_BASE_CUDA_EMBED_SYMBOLS", base.metadata("CUDA_EMBED_SYMBOLS"));
        let macros =
            format!("define=START={start} define=OWN=own_{name} define=SHARED=shared_{name}");
        Crate::of(name, package, &format!("{common} file=k.cpp {macros}"))
    });

    let program = Package::new(&[("entry.cpp", ENTRY), ("loader.c", LOADER)]);
    let run = |line: &str, more: &[String]| {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        Ran::of(command.args(words).args(more).current_dir(&program.dir)).ok().text
    };
    let mut inputs = Vec::new();
    for each in [&a, &b, &base] {
        let dir = each.package.out.join("cuda-embed/lib");
        inputs.push(dir.join(format!("libcuda_{}_1_2_3_ops.a", each.name)).display().to_string());
        let claims = fs::read_to_string(&files_of_type(&dir, "s")[0]).unwrap();
        let anchors =
            claims.lines().filter_map(|line| line.strip_prefix(".globl cuda_embed_object"));
        inputs.extend(anchors.map(|anchor| format!("/include:cuda_embed_object{anchor}")));
    }
    run(&format!("{CLANG} -c entry.cpp -o entry.o"), &[]);
    let sysroot = run("rustc --print sysroot", &[]);
    let lld = format!("{}/lib/rustlib/x86_64-unknown-linux-gnu/bin/rust-lld", sysroot.trim());
    let layout = "/fixed /base:0x10000000 /filealign:4096 /merge:.bss=.data";
    run(
        &format!(
            "{lld} -flavor link /entry:entry /subsystem:console /out:program.exe {layout} entry.o"
        ),
        &inputs,
    );
    run("cc -w loader.c -o loader", &[]);
    assert_eq!(run(&program.dir.join("loader").display().to_string(), &[]), "1 2 412 514");
}
