//! Plain, linked and LTO modules, and the cache.

use std::fs;

use cuda_embed_manifest::{Code, TIMINGS_FILE, Timings, json};
use cuda_fatbin::Cubin;
use test_support::Ran;

use crate::harness::*;
use crate::{CALLEE, CALLER, TOOLKIT, plain_nvcc};

const BOTH: &str = "module=m file=a.cu file=b.cu";

fn machine_code(cubin: &[u8]) -> Vec<u8> {
    cubin[Cubin::parse(cubin).unwrap().kernels().unwrap()[0].code_range()].to_vec()
}

/// The steps of the last build that the cache did not serve.
fn steps_run(package: &Package) -> Vec<String> {
    let text = fs::read_to_string(package.out.join("cuda-embed").join(TIMINGS_FILE)).unwrap();
    let steps = json::parse::<Timings>(&text).unwrap().steps;
    steps.into_iter().filter(|step| step.why.is_some()).map(|step| step.step).collect()
}

#[test]
fn a_plain_module_has_nvccs_code_and_the_types_of_windows() {
    let source = "struct Pair { long a; char b; };\r\n\
                  extern \"C\" __global__ void k(Pair p, float* x) { *x = sqrtf(p.a) + p.b; }\r\n";
    let package = Package::new(&[("a.cu", source)]);
    package.run("archs=80+PTX,86 module=m file=a.cu").ok().never_says(&["warning", r"\\?\"]);
    let module = package.module();
    assert_eq!(module.targets(), "sm_80 sm_86 compute_80");
    let sizes = Vec::from_iter(module.interface.records.values().map(|record| record.size));
    assert_eq!(sizes, [8], "`long` has four bytes");
    Ran::of(plain_nvcc(&package.dir).args(["-cubin", "a.cu"])).ok();
    let nvccs = fs::read(package.dir.join("a.cubin")).unwrap();
    assert_eq!(machine_code(&module.image("sm_80")), machine_code(&nvccs));
}

#[test]
fn linked_and_lto_modules_keep_their_ptx() {
    let package = Package::new(&[("a.cu", CALLER), ("b.cu", CALLEE)]);
    for (option, keeps_the_call) in [("", true), ("lto", false)] {
        let module = package.build(&format!("archs=80+PTX {option} {BOTH}"));
        assert_eq!(module.targets(), "sm_80 compute_80");
        assert_eq!(module.symbols(), [["k"]; 2]);
        assert_eq!(module.text("sm_80").contains("_Z5twicef"), keeps_the_call);
    }
    package.write("b.cu", "");
    package.run(&format!("archs=80 {BOTH}")).fails_with(&["twice(float)", "a.cu"]);
}

#[test]
fn dynamic_parallelism_links_the_device_runtime() {
    let source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }";
    let module = Package::new(&[("a.cu", source)]).build("archs=80 rdc module=m file=a.cu");
    assert_eq!(module.kernels(), ["child", "parent"]);
    assert!(module.symbols()[0].len() > 2, "the device runtime's kernels are linked in");
}

#[test]
fn the_cache_serves_a_second_build_and_a_comment_but_no_edit() {
    let source = "#include \"k.h\"\nextern \"C\" __global__ void k(int* x) { *x = K; }";
    let package = Package::new(&[("a.cu", source), ("k.h", "#define K 1111")]);
    let build = || {
        settle();
        (package.build("archs=compute_80 module=m file=a.cu"), steps_run(&package))
    };
    let (first, steps) = build();
    assert!(steps.contains(&"front end".to_owned()), "{steps:?}");
    assert!(build() == (first, Vec::new()));
    package.write("k.h", "// a comment\r\n#define K 1111");
    assert!(!build().1.contains(&"front end".to_owned()));
    package.write("k.h", "#define K 2222");
    assert!(build().0.text("compute_80").contains("2222"));
}

#[test]
fn an_incremental_module_is_assembled_again_only_if_a_kernel_changes() {
    let package = Package::new(&[]);
    let build = |source: &str| {
        package.write("a.cu", source);
        package.run("archs=80 incremental module=m file=a.cu").ok().never_says(&["warning"]);
        let Code::Shards { file, .. } = package.manifest().modules.remove(0).code else { panic!() };
        let fatbins = fs::read(package.out.join("cuda-embed").join(file)).unwrap();
        (steps_run(&package).contains(&"ptxas".to_owned()), fatbins)
    };
    let first = build(KERNEL);
    assert!(first.0);
    assert!(build(&format!("{CALLEE}\n{KERNEL}")) == (false, first.1.clone()));
    assert!(build(&KERNEL.replace('1', "2")).1 != first.1);
}

#[test]
fn a_heavy_source_is_sharded_as_a_module_and_as_a_library() {
    let package = Package::new(&[("a.cu", include_str!("../build/edited.cu"))]);
    for product in ["module=m", "library=ops incremental"] {
        package.run(&format!("archs=80 {product} file=a.cu")).ok().never_says(&["warning"]);
        let steps = steps_run(&package);
        assert!(
            steps.contains(&"ptxas".to_owned()) && !steps.contains(&"front end".to_owned()),
            "{steps:?}"
        );
        assert!(steps.iter().filter(|step| *step == "shard").count() > 1, "{steps:?}");
    }
}

#[test]
fn paths_may_have_spaces_and_any_letters() {
    let caller = format!("#include <größe.h>\n{}", CALLER.replace("(*x)", "(*x + SIZE + FORCED)"));
    let mut package = Package::named(
        "O'Brien & Jürgen 日本 100%",
        &[
            ("my kernels/ü.cu", &caller),
            ("my kernels/語.cu", CALLEE),
            ("my include/größe.h", "#define SIZE sizeof(TEXT)"),
            ("forced.h", "#define FORCED 7"),
        ],
    );
    package.set("CUDA_EMBED_NVCC", TOOLKIT);
    let calls = r#"archs=80+PTX lto line_info include=my~include force_include=forced.h
                   define=TEXT="a~b,%PATH%^&" module=m glob=my~kernels\*.cu"#;
    package.run(calls).ok().says(&["größe.h"]).never_says(&["warning", r"\\?\"]);
    let ptx = package.module().text("compute_80");
    assert!(ptx.contains("my kernels/") && !ptx.contains("Brien"), "{ptx}");
}

#[test]
fn an_error_names_the_users_file_and_line() {
    let package = Package::new(&[("a.cu", "\r\n\r\n#include \"sub/k.h\"\r\n")]);
    package.run(ONE).fails_with(&["a.cu", "sub/k.h", "`.include`"]);
    package.write("sub/k.h", "// one\r\n\r\n__global__ void k() { missing(); }\r\n");
    package.run(ONE).fails_with(&["sub/k.h:3", "missing"]);
}
