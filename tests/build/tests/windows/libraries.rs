//! `Library` with Microsoft's command line and object format.

use std::fs;

use cuda_embed_manifest::{Convention, Form, Function};

use crate::harness::*;
use crate::{CALLEE, CALLER};

const LAUNCH: &str = "\nextern \"C\" int launch(float* x) { k<<<1, 1>>>(x); return 0; }";

fn archive(package: &Package) -> String {
    let bytes = fs::read(package.out.join("cuda-embed/lib/cuda_package_1_2_3_ops.lib")).unwrap();
    String::from_utf8_lossy(&bytes).to_lowercase()
}

#[test]
fn the_c_runtime_is_the_one_that_cargo_chose() {
    let package = Package::new(&[("a.cu", &format!("{KERNEL}{LAUNCH}")), ("b.c", "int in_c;")]);
    for (features, wanted, other) in
        [("sse2", "msvcrt", "libcmt"), ("crt-static,sse2", "libcmt", "msvcrt")]
    {
        let cargo = [("TARGET", "x86_64-pc-windows-msvc"), ("CARGO_CFG_TARGET_FEATURE", features)];
        let ran = package.run_with(&cargo, "archs=80 library=ops file=a.cu file=b.c");
        ran.ok().says(&["cudart_static"]).never_says(&["warning", "stdc++", r"\\?\"]);
        let archive = archive(&package);
        assert!(archive.contains(&format!("/defaultlib:{wanted}")) && !archive.contains(other));
        assert!(archive.contains(".nv_fatb"));
    }
}

#[test]
fn a_library_is_device_linked() {
    let package = Package::new(&[("a.cu", &format!("{CALLER}{LAUNCH}")), ("b.cu", CALLEE)]);
    package.run("archs=80 rdc library=ops file=a.cu file=b.cu").ok().says(&["cudadevrt"]);
    assert!(archive(&package).contains("device_link"));
}

#[test]
fn the_gnu_target_gets_modules_but_no_library() {
    let (package, gnu) = (Package::simple(), [("TARGET", "x86_64-pc-windows-gnu")]);
    package.run_with(&gnu, ONE).ok();
    package.run_with(&gnu, "archs=80 library=ops file=a.cu").fails_with(&["`-msvc` target"]);
}

#[test]
fn the_probe_gives_the_types_of_host_functions() {
    let cuda = "struct Made { Made(int); int x; }; struct Batch { const float* rows; long count; };
        extern \"C\" __declspec(dllexport) Made make(const Batch* batch, size_t n) { return 1; }";
    let c = "int in_c(void* p, double x) { int* q = p; return *q; }";
    let package = Package::new(&[("a.cu", &format!("{KERNEL}{LAUNCH}{cuda}")), ("b.c", c)]);
    package.run("archs=80 library=ops file=a.cu file=b.c").ok().never_says(&["warning"]);
    let interface = package.manifest().libraries.remove(0).interface.unwrap();
    let expected = [
        "int in_c(void* p, double x)",
        "int launch(float* x)",
        "Made make(const Batch* batch, size_t n)",
    ];
    assert_eq!(Vec::from_iter(interface.functions.iter().map(Function::declaration)), expected);
    assert_eq!(interface.records["Batch"].body.fields()[1].ty.to_string(), "i32");
    let make = interface.functions[2].signature.as_ref().unwrap();
    assert_eq!(
        (make.convention, make.footprint(2).unwrap().form),
        (Convention::Windows, Form::InMemory)
    );
}
