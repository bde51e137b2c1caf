//! The probe that stands in for DWARF under MSVC, run with this machine's nvcc.

use std::fs;
use std::process::Command;

use cuda_embed_manifest::{Convention, Form, Function, HostInterface, Type};

use super::host_tests::{compiled, nvcc};
use super::{Probe, host_debug_flags};

/// `interface` without its types, and then with those that the probe finds in `source`.
fn probed(source: &str, interface: &HostInterface, standard: &str) -> HostInterface {
    let bare = |it: &Function| Function { signature: None, location: None, ..it.clone() };
    let functions = interface.functions.iter().map(bare).collect();
    let mut interface = HostInterface { functions, ..HostInterface::default() };
    let text =
        format!("# 1 \"src/a.cu\"\n{}", source.replace("__global__", "__attribute__((global))"));
    let (probe, dir) =
        (Probe::new(text.as_bytes(), false, &interface), tempfile::tempdir().unwrap());
    fs::write(dir.path().join("a.cu"), probe.text("__device__")).unwrap();
    let mut command = Command::new(nvcc());
    assert!(
        command
            .args(["-w", "-G", "-ptx", standard, "a.cu"])
            .current_dir(&dir)
            .status()
            .unwrap()
            .success()
    );
    let debug_ptx = fs::read_to_string(dir.path().join("a.ptx")).unwrap();
    probe.read(&debug_ptx, Convention::Windows, &mut interface).unwrap();
    interface
}

fn from_dwarf(source: &str) -> Option<HostInterface> {
    compiled(
        &nvcc(),
        &["-std=c++17", "-Xcompiler", &host_debug_flags(false).join(",")],
        "a.cu",
        source,
    )
}

#[test]
fn the_probe_finds_what_dwarf_has() {
    let source = r#"struct Stream;
namespace n {
enum class Mode : unsigned char { Fast, Exact = 200 };
struct alignas(16) Params { float m[2][3]; Mode mode; const Params* next; };
extern "C" size_t inner(Params p, Stream* stream) { return p.m[0][0]; }
}
struct Batch { const float* rows; unsigned count; };
union Either { float f; int i; };
struct Owner { Owner(const Owner&); int* data; };
extern "C" {
int declared_first(const Batch*, int = 3);
void calls(void (*back)(int), ...) { back(1); }
auto trailing(Either e, Owner owner, float (&row)[4]) noexcept -> float2 { return {}; }
cudaError_t guarded(cudaStream_t stream, bool) try { return cudaSuccess; } catch (...) { throw; }
}
int declared_first(const Batch* batch, int n) { return n; }
template <class T> __global__ void scale(T* y) {}
extern "C" void scale(float* y, dim3 grid) { scale<<<grid, 1>>>(y); }
extern "C" void nothing(void) {}"#;
    let Some(expected) = from_dwarf(source) else { return };
    let found = probed(source, &expected, "-std=c++17");
    assert_eq!(found.functions.len(), 7);
    for (found, expected) in found.functions.iter().zip(&expected.functions) {
        let (ours, theirs) =
            (found.signature.as_ref().unwrap(), expected.signature.as_ref().unwrap());
        assert_eq!((&found.location, ours.is_variadic), (&expected.location, theirs.is_variadic));
        assert_eq!(ours.params.len(), theirs.params.len());
        for (position, (a, b)) in ours.values().zip(theirs.values()).enumerate() {
            assert_eq!((&a.name, &a.ty), (&b.name, &b.ty), "{}", found.name);
            let [a, b] =
                [ours, theirs].map(|it| it.footprint(position).map(|it| (&it.bytes, it.align)));
            assert_eq!(a, b, "{}", found.name);
        }
    }
    assert!(found.records.keys().eq(expected.records.keys()));
    for ((key, ours), theirs) in found.records.iter().zip(expected.records.values()) {
        assert_eq!((ours.size, &ours.body), (theirs.size, &theirs.body), "{key}");
        assert!(theirs.align.is_none_or(|align| ours.align == Some(align)), "{key}");
    }
}

/// The expected values are those of clang 19 for `x86_64-pc-windows-msvc`.
#[test]
fn classes_are_passed_as_msvc_passes_them() {
    const ADDRESS: Option<Form> = None;
    let (plain, not_copyable) = (Some(Form::Plain), Some(Form::NotCopyable));
    let cases = [
        ("struct T { float x, y; };", plain, Form::Plain),
        ("struct T { T() = default; int x = 1; };", plain, Form::Plain),
        ("struct T { T(int) {} int x; };", plain, Form::InMemory),
        ("struct B {}; struct T : B { int x; };", plain, Form::InMemory),
        ("class T { int x; };", plain, Form::InMemory),
        ("struct T { const int x; };", plain, Form::InMemory),
        ("struct T { T(int) {} int x[3]; };", plain, Form::Plain),
        ("struct T { T(const T&); int x; };", ADDRESS, Form::NotCopyable),
        ("struct T { T(T&&) = default; int x; };", ADDRESS, Form::NotCopyable),
        ("struct T { ~T(); int x; };", not_copyable, Form::NotCopyable),
        ("struct T { ~T(); int x[3]; };", ADDRESS, Form::NotCopyable),
    ];
    let function = |(number, (definition, ..)): (usize, &(&str, _, _))| {
        format!(
            "namespace n{number} {{ {definition} extern \"C\" T f{number:02}(T value) {{ throw; }} }}\n"
        )
    };
    let source = String::from_iter(cases.iter().enumerate().map(function));
    let Some(symbols) = from_dwarf(&source) else { return };
    for standard in ["-std=c++17", "-std=c++20"] {
        let found = probed(&source, &symbols, standard);
        assert_eq!(found.functions.len(), cases.len());
        for (function, (definition, parameter, result)) in found.functions.iter().zip(cases) {
            let signature = function.signature.as_ref().unwrap();
            let [as_parameter, as_result] =
                [0, 1].map(|at| signature.footprint(at).map(|it| it.form));
            let is_pointer = matches!(signature.params[0].ty, Type::Pointer { .. });
            assert_eq!(
                (as_parameter, is_pointer),
                (parameter, parameter == ADDRESS),
                "{definition}"
            );
            let is_undecided = standard.ends_with("20") && as_result == Some(Form::Unknown);
            assert!(
                as_result == Some(result) || is_undecided,
                "{standard} {definition}: {as_result:?}"
            );
        }
    }
}
