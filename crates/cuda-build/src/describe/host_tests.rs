//! Host functions, read from the objects of real compilers.

use std::fs;
use std::io::Write;
use std::process::Command;

use cuda_embed_manifest::{Body, Function, HostInterface};

use super::{host_debug_flags, merge_host, read_host};

const SOURCE: &str = r#"
typedef unsigned long size_t;
struct Stream;
namespace n {
enum class Mode : unsigned char { Fast, Exact = 200 };
struct alignas(16) Params { static int count; float m[2][3]; Mode mode; const Params* next; };
extern "C" size_t inner(Params p, Stream* stream) { return p.m[0][0]; }
int mangled(int a) { return a; }
}
struct Shape { virtual int sides() { return 3; } int id; };
struct Owner { ~Owner() {} int* data; };
struct Plain { Plain(const Plain&) = default; Plain(int) {} int x; };
extern "C" int twice(int x, bool) { return 2 * x; }
extern "C" int same_code(int x, bool) { return 2 * x; }
extern "C" void calls(void (*back)(int), ...) { back(twice(1, true)); }
extern "C" void classes(Owner owner, Plain plain, Shape* shape) { new (Shape); }
static int hidden(int a) { return a; }
extern "C" int declared(int);
extern "C" int uses(int a) { return hidden(declared(a)); }
"#;

/// `None` if there is no such compiler.
fn compiled(compiler: &str, flags: &[&str], name: &str, source: &str) -> Option<HostInterface> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("src")).unwrap();
    fs::write(dir.path().join("src").join(name), source).unwrap();
    let mut command = Command::new(compiler);
    command.args(flags).args(["-w", "-c", &format!("src/{name}"), "-o", "out.o"]);
    let Ok(status) = command.current_dir(&dir).status() else {
        // The test harness would hide what `eprintln!` prints.
        let line = format!("skipped: there is no {compiler}\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        return None;
    };
    assert!(status.success());
    Some(read_host(&fs::read(dir.path().join("out.o")).unwrap()).unwrap())
}

fn with_gcc(source: &str) -> HostInterface {
    compiled("g++", &host_debug_flags(false), "a.cpp", source).unwrap()
}

/// `symbol:line (types) -> type`
fn summary(function: &Function) -> String {
    let line = function.location.as_ref().map_or(0, |location| location.line);
    let Some(signature) = &function.signature else { return format!("{}:{line}", function.name) };
    let params: Vec<_> = signature.params.iter().map(|param| param.ty.to_string()).collect();
    format!("{}:{line} ({}) -> {}", function.symbol, params.join(", "), signature.result.ty)
}

#[test]
fn every_compiler_and_version_of_dwarf_gives_the_same_functions() {
    let variants = [["-gdwarf-4", "-O0"], ["-gdwarf-4", "-O3"], ["-gdwarf-5", "-O3"]];
    for (compiler, own) in ["g++", "clang++"].iter().flat_map(|it| variants.map(|own| (it, own))) {
        let flags =
            [&own[..], &["-gz", "-gsplit-dwarf"], &host_debug_flags(*compiler == "clang++")]
                .concat();
        let Some(interface) = compiled(compiler, &flags, "a.cpp", SOURCE) else { continue };
        let summaries: Vec<_> = interface.functions.iter().map(summary).collect();
        let expected = [
            "n::mangled:8",
            "calls:15 (bytes:8) -> void",
            "classes:16 (*mut @Owner, @Plain, *mut @Shape) -> void",
            "inner:7 (@Params, *mut void) -> usize",
            "same_code:14 (i32, bool) -> i32",
            "twice:13 (i32, bool) -> i32",
            "uses:19 (i32) -> i32",
        ];
        assert_eq!(summaries, expected, "{compiler} {own:?}");
        let [mangled, calls, _, inner, ..] = &interface.functions[..] else { unreachable!() };
        assert!(!mangled.is_extern_c && calls.signature.as_ref().unwrap().is_variadic);
        assert_eq!(inner.declaration(), "size_t inner(Params p, Stream* stream)");
        assert_eq!(inner.location.as_ref().unwrap().file, "src/a.cpp");

        let params = &interface.records["Params"];
        let fields = params.body.fields().iter().map(|it| format!("{} {}", it.offset, it.ty));
        assert_eq!(Vec::from_iter(fields), ["0 [2][3]f32", "24 @Mode", "32 *const @Params"]);
        assert_eq!((params.size, params.align), (48, Some(16)));
        let modes = Body::Enum(vec![("Fast".into(), 0), ("Exact".into(), 200)]);
        assert_eq!(interface.records["Mode"].body, modes);
        assert_eq!(interface.records["Shape"].body, Body::Opaque);
    }
}

#[test]
fn a_c_file_for_arm_is_read() {
    let source = "struct P { char c; };\nlong f(struct P* p, const double x) { return p->c; }";
    let arm = compiled("aarch64-linux-gnu-gcc", &host_debug_flags(false), "a.c", source);
    if let Some(interface) = arm {
        assert_eq!(summary(&interface.functions[0]), "f:2 (*mut @P, f64) -> i64");
    }
}

#[test]
fn kernels_and_device_functions_are_not_host_functions() {
    let source = r#"
__global__ void scale(float* y) {}
namespace n { extern "C" __global__ void plain() {} }
template <class T> __global__ void fill(T* y) {}
extern "C" __device__ int on_device(int a) { return a; }
extern "C" cudaError_t launch(float* y, cudaStream_t stream) {
    fill<<<1, 1, 0, stream>>>(y);
    return cudaGetLastError();
}"#;
    let nvcc = std::env::var("CUDA_EMBED_NVCC").unwrap_or("nvcc".into());
    let flags = ["-O3", "-Xcompiler", &host_debug_flags(false).join(",")];
    if let Some(interface) = compiled(&nvcc, &flags, "a.cu", source) {
        let summaries: Vec<_> = interface.functions.iter().map(summary).collect();
        assert_eq!(summaries, ["launch:6 (*mut f32, *mut void) -> @cudaError"]);
    }
}

#[test]
fn without_dwarf_only_the_symbols_are_known() {
    let interface = compiled("g++", &[], "a.cpp", "extern \"C\" void f(int) {}").unwrap();
    assert_eq!(Vec::from_iter(interface.functions.iter().map(summary)), ["f:0"]);
    assert!(read_host(b"BC\xc0\xde of LLVM's bitcode").unwrap_err().contains("-flto"));
}

#[test]
fn objects_are_merged_unless_they_define_one_function_in_two_ways() {
    let floats = with_gcc("struct P { float x; }; extern \"C\" void f(P) {}");
    let ints = with_gcc("struct P { int x; }; extern \"C\" void g(P) {}");
    let merged = merge_host(vec![floats.clone(), ints, floats.clone()]).unwrap();
    let summaries: Vec<_> = merged.functions.iter().map(summary).collect();
    assert_eq!(summaries, ["f:1 (@P) -> void", "g:1 (@P#2) -> void"]);

    let error = merge_host(vec![floats, with_gcc("\nextern \"C\" void f(int n) {}")]).unwrap_err();
    assert!(error.contains("void f(P)  (src/a.cpp:1)"), "{error}");
    assert!(error.contains("void f(int n)  (src/a.cpp:2)"), "{error}");
}
