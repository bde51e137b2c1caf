//! `.constant` and `.export_type`.

use cuda_embed_manifest::{Body, Constant, Interface, Manifest, PACKED_FILE};

use crate::harness::*;

const HEADER: &str = "#pragma once
#define TILE_DIM 16
enum Mode { Fast, Exact = 5 };
struct Params { float scale; int steps; };
";

/// The type and the bytes of the constant `name`.
#[track_caller]
fn value(constants: &[Constant], name: &str) -> (String, Vec<u8>) {
    let constant = constants.iter().find(|it| it.name == name).expect(name);
    (constant.ty.to_string(), constant.bytes.clone())
}

fn of<const N: usize>(ty: &str, bytes: [u8; N]) -> (String, Vec<u8>) {
    (ty.to_owned(), bytes.into())
}

#[test]
fn a_constant_has_the_type_and_the_value_that_the_compiler_gives_it() {
    let source = format!(
        r#"#include "h.h"
        #define AREA(side) ((side) * (side))
        #define NAME "caf\xc3\xa9"
        namespace img {{ template <class T> struct Config {{ static constexpr T gain = T(1) / 4; }}; }}
        enum {{ ANONYMOUS = -3 }};
        typedef enum {{ Left, Right }} Side;
        constexpr Params DEFAULTS = {{0.5f, 3}};
        constexpr short GRID[2][2] = {{{{1, 2}}, {{3, 0}}}};
        constexpr const char* GREETING = "hi";
        constexpr int twice(int x) {{ return 2 * x; }}
        {KERNEL}"#
    );
    let package = Package::new(&[("h.h", HEADER), ("a.cu", &source)]);
    let expected = [
        ("TILE_DIM", of("i32", 16i32.to_le_bytes())),
        ("AREA(TILE_DIM)~+~1u", of("u32", 257u32.to_le_bytes())),
        ("FROM_FLAG", of("f64", 1.5f64.to_le_bytes())),
        ("img::Config<float>::gain", of("f32", 0.25f32.to_le_bytes())),
        ("sizeof(Params)", of("usize", 8u64.to_le_bytes())),
        ("-1LL", of("i64", [0xff; 8])),
        ("TILE_DIM~>~4", of("bool", [1])),
        ("0", of("i32", [0; 4])),
        ("'a'", of("char", *b"a")),
        ("twice(4)", of("i32", 8i32.to_le_bytes())),
        ("Exact", of("@Mode", 5i32.to_le_bytes())),
        ("ANONYMOUS", of("i32", (-3i32).to_le_bytes())),
        ("Right", of("@Side", 1i32.to_le_bytes())),
        ("DEFAULTS", of("@Params", [0, 0, 0, 0x3f, 3, 0, 0, 0])),
        ("GRID", of("[2][2]i16", [1, 0, 2, 0, 3, 0, 0, 0])),
        ("NAME", of("[6]char", *b"caf\xc3\xa9\0")),
        ("GREETING", of("[3]char", *b"hi\0")),
        ("cudaMemcpyDefault", of("@cudaMemcpyKind", 4i32.to_le_bytes())),
    ];
    let calls = expected.iter().enumerate().map(|(n, (cpp, _))| format!(" constant=C{n}={cpp}"));
    let mut command =
        package.command(&format!("{ONE} define=FROM_FLAG=1.5{}", String::from_iter(calls)));
    command.arg("constant= LINES =\u{feff}TILE_DIM // rows\r\n + 1\r\n");
    test_support::Ran::of(&mut command).ok().never_says(&["warning"]);
    let Module { interface, fatbin, .. } = package.module();
    for (number, (cpp, expected)) in expected.iter().enumerate() {
        assert_eq!(value(&interface.constants, &format!("C{number}")), *expected, "{cpp}");
    }
    assert_eq!(value(&interface.constants, "LINES"), of("i32", 17i32.to_le_bytes()));
    assert!(interface.globals.is_empty());
    assert!(fatbin == package.build(&format!("{ONE} define=FROM_FLAG=1.5")).fatbin);
}

#[test]
fn an_exported_type_is_described_and_is_the_one_that_kernels_take() {
    let source = "#include \"h.h\"
        namespace img { struct alignas(32) Tile { Params params; Mode mode; }; using Index = unsigned; }
        template <int N> struct Row { float cells[N]; };
        __global__ void k(Params params, float* out) { *out = params.scale; }";
    let package = Package::new(&[("h.h", HEADER), ("a.cu", source)]);
    let names = ["Params", "Row<TILE_DIM>", "img::Index", "img::Tile"];
    let calls = String::from_iter(names.map(|name| format!(" export_type={name}")));
    let Interface { exports, records, .. } = package.build(&format!("{calls} {ONE}")).interface;
    let types = Vec::from_iter(exports.iter().map(|it| (&*it.name, it.ty.to_string())));
    let expected = ["@Params", "@Row<16>", "u32", "@Tile"].map(String::from);
    assert_eq!(types, Vec::from_iter(names.into_iter().zip(expected)));
    assert_eq!(Vec::from_iter(records.keys()), ["Mode", "Params", "Row<16>", "Tile"]);
    assert_eq!((records["Tile"].size, records["Tile"].align), (32, Some(32)));
    assert_eq!(records["Mode"].body, Body::Enum(vec![("Fast".into(), 0), ("Exact".into(), 5)]));
}

#[test]
fn an_answer_that_differs_between_targets_is_an_error_that_shows_each() {
    let source = format!(
        "#if __CUDA_ARCH__ == 800\n#define TILE 32\n#define AMPERE 1\nstruct P {{ double x; }};\n\
         #else\n#define TILE 16\nstruct P {{ float x; }};\n#endif\n{KERNEL}"
    );
    let package = Package::new(&[("a.cu", &source)]);
    let calls = "archs=compute_75,compute_80,compute_86 module=m file=a.cu";
    package.run(&format!("{calls} constant=T=TILE constant=A=AMPERE export_type=P")).fails_with(&[
        "module `m`",
        "`.constant(\"T\", \"TILE\")` is not the same everywhere",
        "16i32  (a.cu for sm_75, sm_86)",
        "32i32  (a.cu for sm_80)",
        "not defined  (a.cu for sm_75, sm_86)",
        "P { x: f32 } of 4 bytes  (a.cu for sm_75, sm_86)",
        "P { x: f64 } of 8 bytes  (a.cu for sm_80)",
    ]);
    // The ends of the author's list count, whatever is built.
    let narrowed = [("CUDA_EMBED_ARCHS", "compute_75")];
    let calls = "archs=75,80 module=m file=a.cu constant=T=TILE";
    package.run_with(&narrowed, calls).fails_with(&["32i32  (a.cu for sm_80)"]);
}

#[test]
fn any_source_may_answer_and_all_that_do_must_agree() {
    let package = Package::new(&[
        ("a.cu", "#define SHARED 1\n#define CLASH 1\n__global__ void a(int LOCAL) {}\n"),
        ("b.cu", "#define SHARED 1\n#define CLASH 2\nconstexpr int LOCAL = 7;\n"),
    ]);
    let calls = "archs=80 module=m file=a.cu file=b.cu constant=S=SHARED constant=L=LOCAL";
    let constants = package.build(calls).interface.constants;
    assert_eq!([value(&constants, "S").1[0], value(&constants, "L").1[0]], [1, 7]);
    package
        .run(&format!("{calls} constant=C=CLASH"))
        .fails_with(&["1i32  (a.cu for sm_80)", "2i32  (b.cu for sm_80)"]);
}

#[test]
fn every_source_is_asked_for_every_target() {
    let package = Package::new(&[
        ("a.cu", "#define TILE 16\n"),
        ("b.cu", "#define TILE (__CUDA_ARCH__ == 900 ? 32 : 16)\n"),
    ]);
    package
        .run("archs=80,90 module=m file=a.cu file=b.cu constant=TILE=TILE")
        .fails_with(&["16i32  (a.cu for sm_80, sm_90; b.cu for sm_80)", "32i32  (b.cu for sm_90)"]);
}

#[test]
fn a_large_array_is_read_and_one_past_the_limit_is_refused() {
    let numbers = Vec::from_iter((0..65_535u32).map(|number| number * 7));
    let list = format!("{numbers:?}").replace(['[', ']'], "");
    let source = format!(
        "constexpr unsigned TABLE[] = {{{list}}};\nconstexpr char MANY[513][512] = {{}};\n\
         struct Wide {{ char all[5 << 20]; }};\nconstexpr Wide WIDE = {{}};\n{KERNEL}"
    );
    let package = Package::new(&[("a.cu", &source)]);
    let constants = package.build(&format!("{ONE} constant=T=TABLE")).interface.constants;
    assert!(
        value(&constants, "T").1.into_iter().eq(numbers.iter().flat_map(|it| it.to_le_bytes()))
    );
    let ran = package.run(&format!("{ONE} constant=M=MANY constant=W=WIDE")).fails_with(&[]);
    assert_eq!(ran.text.matches("up to 262,144 elements and 4 MiB").count(), 2, "{}", ran.text);
}

#[test]
fn a_literal_that_is_not_utf8_keeps_its_bytes() {
    let package = Package::new(&[]);
    let source = b"#define UNIT \"\xb5m\"\nconstexpr char RAW[] = R\"x(\\\xb5)x\";\n\
        constexpr char SIGN = '\xb5';\n";
    package.write("a.cpp", source);
    package
        .run("archs=80 library=l file=a.cpp constant=U=UNIT constant=R=RAW constant=S=SIGN")
        .ok();
    let constants = package.manifest().libraries.remove(0).interface.unwrap().constants;
    assert_eq!(value(&constants, "U"), of("[3]char", *b"\xb5m\0"));
    assert_eq!(value(&constants, "R"), of("[3]char", *b"\\\xb5\0"));
    assert_eq!(value(&constants, "S"), of("char", [0xb5]));
}

#[test]
fn a_question_with_no_answer_is_explained() {
    let source = format!("{HEADER}int at_run_time();\n__device__ int counter;\n{KERNEL}");
    let package =
        Package::new(&[("a.cu", &source), ("broken.cu", "constexpr int N = 1; int x = ;")]);
    let calls = "constant=A=TILE_DMI constant=B=at_run_time() constant=C=&counter constant=D=Params \
                 constant=FINE=Exact export_type=Exact";
    package
        .run(&format!("{ONE} {calls}"))
        .fails_with(&[
            "`.constant(\"A\", \"TILE_DMI\")` has a name that no source declares",
            "`.constant(\"B\", \"at_run_time()\")` does not compile at the end of a.cu",
            "`.constant(\"C\", \"&counter\")` has a value that Rust cannot hold",
            "`.constant(\"D\", \"Params\")` does not compile",
            "`.export_type(\"Exact\")` does not compile",
        ])
        .never_says(&["FINE", "__cuda_embed"]);
    for (call, phrase) in [
        ("constant=Config::tile=TILE", "must start with the constant's name in Rust"),
        ("constant=A=~", "has no C++ in it"),
        ("constant=A=1 constant=A=2", "would be one constant in Rust"),
        ("constant=A=1/*", "an open bracket, quote or comment"),
        ("constant=A=(1 constant=B=2", "`.constant(\"A\", \"(1\")`"),
        ("file=broken.cu constant=N=N", "broken.cu (module `m`) does not compile"),
    ] {
        package.run(&format!("{ONE} {call}")).fails_with(&[phrase]);
    }
}

#[test]
fn an_answer_follows_its_header_and_is_cached() {
    let source = format!("#include \"h.h\"\n{KERNEL}");
    let mut package = Package::new(&[("h.h", HEADER), ("a.cu", &source)]);
    package.spy();
    let calls = format!("{ONE} constant=TILE=TILE_DIM");
    settle();
    package.run(&calls).ok().says(&["/h.h\n"]);
    package.compilers_run();
    assert_eq!(value(&package.build(&calls).interface.constants, "TILE").1[0], 16);
    assert_eq!(package.compilers_run(), [0, 0, 0]);
    // No code uses the macro, so only the question is compiled again.
    package.write("h.h", HEADER.replace("16", "32"));
    assert_eq!(value(&package.build(&calls).interface.constants, "TILE").1[0], 32);
    assert_eq!(package.compilers_run()[1..], [1, 0]);
}

#[test]
fn a_prebuilt_folder_holds_the_answers_for_builds_with_no_toolkit() {
    let package = Package::new(&[("a.cu", &format!("{HEADER}{KERNEL}"))]);
    let calls = format!("prebuilt=prebuilt {ONE} constant=TILE=TILE_DIM export_type=Params");
    let write = format!("{}:1", package.dir.display());
    package.run_with(&[("CUDA_EMBED_PREBUILD", &write)], &calls).ok();
    let compiled = package.module().interface;
    assert_eq!((compiled.constants.len(), compiled.exports.len()), (1, 1));

    package
        .run_with(&[("CUDA_EMBED_CHECK_ONLY", "1")], &calls)
        .ok()
        .never_says(&["does not match"]);
    assert_eq!(package.manifest().modules[0].interface.as_ref(), Some(&compiled));
    let ran = package.run_without_toolkit(&[], &calls);
    ran.ok().says(&["nvcc: None"]);
    assert_eq!(package.module().interface, compiled);
    package
        .run_without_toolkit(&[], &calls.replace("TILE_DIM", "Exact"))
        .fails_with(&["constant: prebuilt with `TILE=TILE_DIM`, now `TILE=Exact`"]);
}

#[test]
fn a_library_answers_from_cuda_cpp_and_c_and_the_host_must_agree() {
    let cuda = "#include \"h.h\"
        #ifdef __CUDA_ARCH__\n#define SIDE 1\n#else\n#define SIDE 2\n#endif
        extern \"C\" int steps(Params params) { return params.steps; }";
    let package = Package::new(&[
        ("h.h", HEADER),
        ("a.cu", cuda),
        ("b.cpp", "#include <cstdint>\nconstexpr std::uint8_t DEPTH = 9;\n"),
        ("c.c", "#include <stdio.h>\nenum { LANES = 4 };\n"),
    ]);
    let calls = "archs=80 library=ops file=a.cu file=b.cpp file=c.c constant=TILE=TILE_DIM";
    package.run(&format!("{calls} constant=D=DEPTH constant=L=LANES export_type=Params")).ok();
    let interface = package.manifest().libraries.remove(0).interface.unwrap();
    assert_eq!(value(&interface.constants, "TILE"), of("i32", 16i32.to_le_bytes()));
    assert_eq!(value(&interface.constants, "D"), of("u8", [9]));
    assert_eq!(value(&interface.constants, "L"), of("i32", 4i32.to_le_bytes()));
    let taken = &interface.functions[0].signature.as_ref().unwrap().params[0].ty;
    assert_eq!((&interface.exports[0].ty, interface.records.len()), (taken, 1));
    package
        .run(&format!("{calls} constant=SIDE=SIDE"))
        .fails_with(&["2i32  (a.cu for the host)", "1i32  (a.cu for sm_80)"]);
}

#[test]
fn the_macros_get_a_packed_copy_of_the_whole_manifest() {
    let package = Package::new(&[("a.cu", &format!("{HEADER}{KERNEL}"))]);
    let text = package.run(&format!("{ONE} constant=TILE=TILE_DIM")).ok().text;
    let id = text.split_once("CUDA_EMBED_MANIFEST_ID=").unwrap().1.lines().next().unwrap();
    let packed = std::fs::read_to_string(package.out.join("cuda-embed").join(PACKED_FILE)).unwrap();
    assert_eq!(Manifest::from_packed(&packed, id).unwrap().0, package.manifest());
}
