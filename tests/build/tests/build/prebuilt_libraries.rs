//! Libraries from a prebuilt folder: what a user links, and what is refused on either side.

use std::fs;
use std::path::Path;
use std::process::Command;

use cuda_fatbin::{Binary, Decoder};
use serde_json::Value;
use test_support::Ran;

use crate::harness::*;
use crate::libraries::{CALLEE, CALLER, LAUNCHES, SCALE, program};
use crate::prebuilt::prebuild_with;

const CALLS: &str = "prebuilt=prebuilt library=ops glob=*.c* supports=80+PTX,90a";
const NO_NVCC: (&str, &str) = ("CUDA_EMBED_NVCC", "off");
const WITH_RUNTIME: (&str, &str) = ("WITH_RUNTIME", "1");

/// The target and the bytes of each image in a program. Link-time IR cannot be read.
fn images(program: &Path) -> Vec<(String, Vec<u8>)> {
    let (bytes, mut decoder) = (fs::read(program).unwrap(), Decoder::new());
    let binary = Binary::parse(&bytes).unwrap();
    binary
        .entries()
        .map(|it| (it.target().to_string(), decoder.decode(it).unwrap_or_default().to_vec()))
        .collect()
}

fn edit_record(package: &Package, edit: impl FnOnce(&mut Value)) {
    let path = files_of_type(&package.dir.join("prebuilt"), "json").remove(0);
    let mut record: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
    edit(&mut record);
    fs::write(path, record.to_string()).unwrap();
}

#[test]
fn a_user_with_no_toolkit_links_the_code_of_a_source_build() {
    let streams = "#include <iostream>\n#include <memory>\nextern \"C\" void greet() { std::cout << *std::make_shared<int>(42); }";
    let mut package = Package::new(&[("a.cu", SCALE), ("b.cpp", streams)]);
    prebuild_with(&package, &[WITH_RUNTIME], CALLS).ok().says(&[
        "glibc 2.",
        "libstdc++ GLIBCXX_3.4",
        "older",
    ]);
    let types = package.manifest().libraries;
    let main =
        "int launch(float*); void greet(void); int main() { greet(); return launch(0) == 0; }";
    let asked = [("CUDA_EMBED_ARCHS", "86 90"), ("CUDA_EMBED_WHOLE_FILES", "1")];
    let compiled =
        package.run_with(&[asked[0], asked[1], ("CUDA_EMBED_FROM_SOURCE", "1")], CALLS).ok();
    let expected = images(&program(&package, &compiled.says(&["nvcc: Some"]), main));
    assert_eq!(Vec::from_iter(expected.iter().map(|it| &*it.0)), ["sm_80", "sm_90a"]);

    fs::rename(&package.dir, package.outside("moved")).unwrap();
    package.dir = package.outside("moved");
    // The C++ compiler must not be needed either.
    let ran = package.run_with(&[asked[0], NO_NVCC, ("CXX", "/none")], CALLS).ok();
    let ran = ran.never_says(&["warning"]).says(&["nvcc: None", "cuda_has=\"ops\""]);
    let program = program(&package, &ran, main);
    assert!(images(&program) == expected);
    assert_eq!(Ran::of(&mut Command::new(program)).ok().text, "42");
    assert_eq!(package.manifest().libraries, types);
    let private = [package.outside("package"), toolkit_root().to_owned()];
    for file in files(&package.dir.join("prebuilt")) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(
            private.iter().all(|dir| !text.contains(dir.to_str().unwrap())),
            "{}",
            file.display()
        );
    }
}

#[test]
fn a_device_linked_library_is_split_by_target_too() {
    let package = Package::new(&[("a.cu", CALLER), ("b.cu", CALLEE)]);
    for option in ["rdc", "lto"] {
        let calls = format!("{CALLS} {option}");
        prebuild_with(&package, &[WITH_RUNTIME], &calls).ok();
        let build = |variable| {
            let ran = package.run_with(&[("CUDA_EMBED_ARCHS", "90"), variable], &calls).ok();
            let program = program(&package, &ran, LAUNCHES);
            Ran::of(&mut Command::new(&program)).ok();
            images(&program)
        };
        let (prebuilt, compiled) = (build(NO_NVCC), build(("CUDA_EMBED_FROM_SOURCE", "1")));
        assert!(
            prebuilt.len() == 3 && prebuilt.iter().all(|(target, _)| target == "sm_90a"),
            "{option}"
        );
        assert!(prebuilt == compiled && prebuilt.iter().any(|it| !it.1.is_empty()), "{option}");
    }
}

#[test]
fn what_users_could_not_run_is_refused_before_anything_is_written() {
    let nested = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }\n";
    let package = Package::new(&[("a.cu", nested)]);
    let calls = "prebuilt=prebuilt archs=80 library=ops file=a.cu rdc";
    prebuild_with(&package, &[], calls).fails_with(&["cannot be prebuilt", "libcudadevrt.a"]);
    let tuned = if cfg!(target_arch = "x86_64") { "-march=native" } else { "-mcpu=native" };
    prebuild_with(&package, &[], &format!("{calls} host_flag={tuned}"))
        .fails_with(&[tuned, "CXXFLAGS"]);
    assert!(!package.dir.join("prebuilt").exists());
}

#[test]
fn the_users_runtime_must_be_of_the_same_major_version() {
    let package = Package::new(&[("a.cu", SCALE)]);
    let calls = "prebuilt=prebuilt archs=80 library=ops file=a.cu";
    prebuild_with(&package, &[], calls).ok();
    let own = package.run(calls).ok().never_says(&["warning"]).says(&["nvcc: None"]);
    let runtime = package.out.join("cuda-embed/lib/libcudart_static.a").canonicalize().unwrap();
    Ran::of(&mut Command::new(program(&package, &own, LAUNCHES))).ok();
    let without_nvcc =
        |dir: &Path| package.run_with(&[NO_NVCC, ("LIBRARY_PATH", dir.to_str().unwrap())], calls);
    without_nvcc(&package.dir).fails_with(&["needs the runtime of CUDA", "--with-runtime"]);
    without_nvcc(runtime.parent().unwrap()).ok();

    edit_record(&package, |record| record["nvcc"] = "11.8.89".into());
    without_nvcc(runtime.parent().unwrap())
        .fails_with(&["runtime of CUDA 11.8", "this machine's is 1"]);
    package.run(calls).ok().says(&["it is for CUDA 11", "It was compiled instead"]);
    let other = package.run_with(&[NO_NVCC, ("TARGET", "riscv64gc-unknown-linux-gnu")], calls);
    other.fails_with(&["and not for riscv64gc"]);
}

#[test]
fn objects_that_need_a_newer_system_are_never_linked() {
    // GCC 13.1 makes such an object: it counts on the library to construct `std::cerr`.
    let source =
        "extern char stream asm(\"_ZSt4cerr\");\nextern \"C\" char* get() { return &stream; }";
    let package = Package::new(&[("a.cpp", source)]);
    let calls = "prebuilt=prebuilt archs=80 library=ops file=a.cpp";
    prebuild_with(&package, &[WITH_RUNTIME], calls).ok().says(&["GLIBCXX_3.4.32"]);
    let library = Ran::of(Command::new("cc").arg("-print-file-name=libstdc++.so")).text;
    let is_new =
        String::from_utf8_lossy(&fs::read(library.trim()).unwrap()).contains("GLIBCXX_3.4.32");
    match package.run_with(&[NO_NVCC], calls) {
        ran if is_new => ran.ok(),
        ran => {
            ran.fails_with(&["it needs libstdc++ GLIBCXX_3.4.32", "std::ios_base_library_init()"])
        }
    };
    edit_record(&package, |record| {
        record["host"]["imports"] = serde_json::json!({ "later": "GLIBC_2.99" })
    });
    package.run_with(&[NO_NVCC], calls).fails_with(&["it needs glibc 2.99", "lack `later`"]);
    package.run(calls).ok().says(&["glibc 2.99", "It was compiled instead"]);
}

#[test]
fn verify_passes_in_another_folder_and_names_what_the_sources_do_not_give() {
    let mut package = Package::new(&[("a.cu", SCALE), ("m.cu", KERNEL)]);
    let calls = "prebuilt=prebuilt archs=80,90 library=ops file=a.cu module=m file=m.cu";
    let dist = package.outside("dist");
    let mut prebuild = package.command(calls);
    prebuild
        .env("CUDA_EMBED_PREBUILD", format!("{}:1", package.dir.display()))
        .env("CUDA_EMBED_ARCHS", "80");
    Ran::of(
        prebuild
            .env("CUDA_EMBED_PREBUILD_PACKS", dist)
            .env("CUDA_EMBED_PREBUILD_WITH_RUNTIME", "1"),
    )
    .ok();
    fs::rename(&package.dir, package.outside("moved")).unwrap();
    (package.dir, package.cache) = (package.outside("moved"), package.outside("other cache"));
    prebuild_with(&package, &[("VERIFY", "1")], calls).fails_with(&["the folder lacks m-sm_80-"]);
    let calls = &format!("prebuilt_url=../dist {calls}");
    let verify = || prebuild_with(&package, &[("VERIFY", "1")], calls);
    verify().ok().says(&["library `ops`: the sources give its types and its 3 packs"]);

    let objects = files_of_type(&package.dir.join("prebuilt"), "pack").remove(0);
    let bytes = fs::read(&objects).unwrap();
    fs::write(&objects, "other").unwrap();
    verify().fails_with(&["is damaged"]);
    fs::write(&objects, bytes).unwrap();
    edit_record(&package, |record| record["packs"]["sm_80"]["hash"] = "0".repeat(64).into());
    verify().fails_with(&["the device code differs for: sm_80", "made with nvcc"]);
}

/// The first release with format 2 wrote this folder. Never write it again.
#[test]
fn a_folder_of_format_2_still_opens_whole() {
    let mut package = Package::new(&[]);
    package.dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("stored/format-2");
    let calls = fs::read_to_string(package.dir.join("calls.txt")).unwrap();
    package.run_with(&[("DOCS_RS", "1")], &calls).ok().never_says(&["does not match"]);
    let manifest = package.manifest();
    let functions =
        manifest.libraries.iter().flat_map(|it| &it.interface.as_ref().unwrap().functions);
    let declarations = Vec::from_iter(functions.map(|function| function.declaration()));
    assert_eq!(
        declarations,
        ["int first_of(Pair pair)", "int launch(float* y)", "int launch_linked(float* y)"]
    );
    assert_eq!(manifest.modules[0].interface.as_ref().unwrap().kernels[0].symbol, "fill");

    if !cfg!(target_arch = "x86_64") || !package.run("toolkit").text.contains("version: 13.") {
        return test_support::skip("the stored objects need x86-64 and the runtime of CUDA 13");
    }
    let ran = package.run(&calls).ok().says(&["nvcc: None"]).never_says(&["warning"]);
    assert_eq!(package.module().targets(), "sm_80 sm_90a compute_80");
    let main = "struct Pair { int first; float second; }; int first_of(struct Pair), launch(float*), launch_linked(float*);
                int main() { launch(0); launch_linked(0); return first_of((struct Pair){7, 1}) != 7; }";
    let program = program(&package, &ran, main);
    Ran::of(&mut Command::new(&program)).ok();
    assert_eq!(images(&program).len(), 5);
}

#[test]
fn every_byte_of_embedded_data_counts_and_so_does_a_header_that_shadows_the_systems() {
    let source =
        "#include <limits.h>\nasm(\".incbin \\\"data/blob.bin\\\"\");\nint longest = PATH_MAX;\n";
    let package =
        Package::new(&[("a.cpp", source), ("data/blob.bin", "a\r\nb"), ("include/other.h", "")]);
    let calls = "prebuilt=prebuilt archs=80 include=include library=ops file=a.cpp";
    prebuild_with(&package, &[WITH_RUNTIME], calls).ok();
    package.write("a.cpp", source.replace('\n', "\r\n"));
    package.write("include/unrelated.h", "");
    package.run_with(&[NO_NVCC], calls).ok();
    package.write("data/blob.bin", "a\nb");
    package.write("include/linux/limits.h", "#define PATH_MAX 7");
    let changes =
        ["data/blob.bin has changed", "include/linux/limits.h is new, and would be included"];
    package.run_with(&[NO_NVCC], calls).fails_with(&changes);
}
