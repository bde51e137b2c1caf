//! Host functions, read from the objects of real compilers.

use std::fs;
use std::io::Write;
use std::process::Command;

use cuda_embed_manifest::{Body, Form, Function, HostInterface};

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
pub(super) fn compiled(
    compiler: &str,
    flags: &[&str],
    name: &str,
    source: &str,
) -> Option<HostInterface> {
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

pub(super) fn nvcc() -> String {
    std::env::var("CUDA_EMBED_NVCC").unwrap_or("nvcc".into())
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
            "_ZN1n7mangledEi:8 (i32) -> i32",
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
    let flags = ["-O3", "-Xcompiler", &host_debug_flags(false).join(",")];
    if let Some(interface) = compiled(&nvcc(), &flags, "a.cu", source) {
        let summaries: Vec<_> = interface.functions.iter().map(summary).collect();
        assert_eq!(summaries, ["launch:6 (*mut f32, *mut void) -> @cudaError"]);
    }
}

#[test]
fn a_host_function_may_share_a_kernels_name() {
    let source = r#"
namespace kernels { __global__ void scale(float*) {} }
template <class T> __global__ void fill(T*) {}
__global__ void add(float*, int) {}
static __global__ void copy(float*, int) {}
namespace { __global__ void sum(float*, int) {} }
extern "C" __global__ void step(float*) {}
void step(int) {}
extern "C" void scale(float* y) { kernels::scale<<<1, 1>>>(y); }
extern "C" void fill(float* y, int) { fill<<<1, 1>>>(y); }
extern "C" void add(float* y) { add<<<1, 1>>>(y, 1); }
extern "C" void copy(float* y) { copy<<<1, 1>>>(y, 1); }
extern "C" void sum(float* y) { sum<<<1, 1>>>(y, 1); }"#;
    for level in ["-O0", "-O3"] {
        let flags = [level, "-Xcompiler", &host_debug_flags(false).join(",")];
        let Some(interface) = compiled(&nvcc(), &flags, "a.cu", source) else { return };
        let expected = [
            "_Z4stepi:8 (i32) -> void",
            "add:11 (*mut f32) -> void",
            "copy:12 (*mut f32) -> void",
            "fill:10 (*mut f32, i32) -> void",
            "scale:9 (*mut f32) -> void",
            "sum:13 (*mut f32) -> void",
        ];
        assert_eq!(Vec::from_iter(interface.functions.iter().map(summary)), expected, "{level}");
    }
}

#[test]
fn an_alias_has_the_types_of_its_code_and_an_ifunc_has_none() {
    let interface = with_gcc(
        r#"extern "C" {
static int g(float a, int b) { return a + b; }
int f(float, int) __attribute__((alias("g")));
void* choose() { return (void*)g; }
int chosen(float, int) __attribute__((ifunc("choose")));
}"#,
    );
    let summaries = Vec::from_iter(interface.functions.iter().map(summary));
    assert_eq!(summaries, ["choose:4 () -> *mut void", "chosen:0", "f:2 (f32, i32) -> i32"]);
}

#[test]
fn footprints_say_what_each_byte_holds() {
    let cases = [
        ("struct T { float a, b; unsigned on : 1; };", "ffffffffi...", 4, Form::Plain),
        ("struct T { float a; alignas(8) float b; };", "ffff....ffff....", 8, Form::Plain),
        ("typedef _Complex double T;", "dddddddddddddddd", 8, Form::Plain),
        ("union T { float f; short i; };", "iiss", 4, Form::Plain),
        ("struct T {};", ".", 1, Form::Plain),
        ("struct T { float a; int : 32; };", "ssss????", 4, Form::Plain),
        ("struct __attribute__((packed)) T { char c; int n; };", "iiiii", 1, Form::Misaligned),
        ("struct T { T(const T&) = delete; T(T&&) = default; int n; };", "iiii", 4, Form::Plain),
        ("typedef int (*T)(int);", "iiiiiiii", 8, Form::Plain),
        ("typedef long double T;", "xxxxxxxxxxxxxxxx", 16, Form::Unknown),
        ("struct T { ~T() {} int n; };", "", 0, Form::NotCopyable),
    ];
    let function = |(number, (definition, ..)): (usize, &(&str, _, _, _))| {
        format!(
            "namespace n{number} {{ {definition} extern \"C\" T f{number:02}() {{ throw; }} }}\n"
        )
    };
    let source = String::from_iter(cases.iter().enumerate().map(function));
    for (compiler, version) in [("g++", "-gdwarf-5"), ("clang++", "-gdwarf-4")] {
        let flags = [&[version][..], &host_debug_flags(compiler == "clang++")].concat();
        let Some(interface) = compiled(compiler, &flags, "a.cpp", &source) else { continue };
        assert_eq!(interface.functions.len(), cases.len());
        for (function, (definition, bytes, align, form)) in interface.functions.iter().zip(cases) {
            let found = function.signature.as_ref().unwrap().footprint(0).unwrap();
            assert_eq!(
                (&*found.bytes, found.align, found.form),
                (bytes, align, form),
                "{compiler}: {definition}"
            );
        }
    }
}

#[test]
fn odd_c_is_read_as_its_compiler_calls_it() {
    let source = "int a(x) float x; { return x; }\nint b(float x) { return x; }
        struct A { _Atomic float a; }; void c(struct A a) {}
        typedef int __attribute__((aligned(1))) Loose; struct B { char c; Loose x; }; void d(struct B b) {}";
    for (compiler, forms) in
        [("gcc", [Form::Plain, Form::Misaligned]), ("clang", [Form::Unknown; 2])]
    {
        let Some(interface) = compiled(compiler, &["-g"], "a.c", source) else { continue };
        let [a, b, c, d] = &interface.functions[..] else { unreachable!() };
        assert_eq!([summary(a), summary(b)], ["a:1 (f64) -> i32", "b:2 (f32) -> i32"]);
        assert_eq!(
            [c, d].map(|it| it.signature.as_ref().unwrap().footprint(0).unwrap().form),
            forms
        );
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
