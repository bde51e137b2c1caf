//! Set-ups and files as they are on other people's machines.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::harness::*;

#[test]
fn a_launcher_and_flags_may_surround_nvcc_in_its_variable() {
    let package = Package::new(&[("a.cu", "extern \"C\" __global__ void NAME() {}")]);
    let launcher = package.shell_script("ccache", "exec \"$@\"");
    let value = format!("{launcher} {} -DNAME=named", nvcc().display());
    package.run_with(&[("CUDA_EMBED_NVCC", ""), ("NVCC", &value)], ONE).ok();
    assert_eq!(package.module().kernels(), ["named"]);
}

#[test]
fn zig_and_a_cross_compiler_in_cxx_are_passed_over_for_a_module_and_named_for_a_library() {
    let package = Package::simple();
    let zig = package.shell_script("zigcxx-x86_64-unknown-linux-gnu.sh", "echo clang version 19");
    let cross = package.shell_script("riscv64-linux-gnu-g++", "echo riscv64-linux-gnu");
    for (compiler, cause) in [(&zig, "is zig"), (&cross, "builds for riscv64")] {
        package.run_with(&[("CXX", compiler)], ONE).ok();
        assert_eq!(package.module().symbols(), [["k"]]);
        let library = package.run_with(&[("CXX", compiler)], "archs=80 library=ops file=a.cu");
        library.fails_with(&[cause, "NVCC_CCBIN"]);
    }
}

#[test]
fn the_device_runtime_is_found_through_library_path() {
    let source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }";
    let mut package = Package::new(&[("a.cu", source)]);
    let copy = package.toolkit_copy("toolkit");
    let platform = format!("targets/{}-linux/lib", std::env::consts::ARCH);
    let mut moved = None;
    for dir in ["lib", "lib64", &platform].map(|dir| copy.join(dir)) {
        let Ok(real) = dir.canonicalize() else { continue };
        fs::remove_file(&dir).unwrap();
        fs::create_dir(&dir).unwrap();
        for file in fs::read_dir(real).unwrap().map(Result::unwrap) {
            match file.file_name() == "libcudadevrt.a" {
                true => moved = Some(file.path()),
                false => {
                    std::os::unix::fs::symlink(file.path(), dir.join(file.file_name())).unwrap()
                }
            }
        }
    }
    fs::create_dir(package.outside("libs")).unwrap();
    fs::copy(moved.unwrap(), package.outside("libs/libcudadevrt.a")).unwrap();
    package.set("CUDA_EMBED_NVCC", copy.join("bin/nvcc"));
    let calls = "archs=80 rdc module=m file=a.cu";
    package.run_with(&[("LIBRARY_PATH", "")], calls).fails_with(&["libcudadevrt", "LIBRARY_PATH"]);
    package.set("LIBRARY_PATH", package.outside("libs")).run(calls).ok();
    assert_eq!(package.module().targets(), "sm_80");
}

#[test]
fn a_c_library_newer_than_the_toolkit_is_named_as_the_cause() {
    // The shape of glibc 2.41's clash: its header declares a function that CUDA declared otherwise.
    let package = Package::new(&[
        ("a.cu", "extern \"C\" double newer(double);\n#include <bits/mathcalls_2_41.h>"),
        ("libc/bits/mathcalls_2_41.h", "extern \"C\" double newer(double) noexcept(true);"),
    ]);
    package
        .run(&format!("include=libc {ONE}"))
        .fails_with(&["newer than the toolkit", "NVCC_CCBIN"]);
}

#[test]
fn a_file_name_that_is_not_utf8_matters_only_if_the_pattern_takes_it() {
    let package = Package::new(&[("kernels/a.cu", KERNEL)]);
    let write = |name| fs::write(package.dir.join(OsStr::from_bytes(name)), "").unwrap();
    let calls = "archs=80 module=m glob=kernels/*.cu";
    write(b"kernels/caf\xe9.txt");
    assert_eq!(package.build(calls).kernels(), ["k"]);
    write(b"kernels/caf\xe9.cu");
    package.run(calls).fails_with(&["caf", "rename", "UTF-8"]);
}

#[test]
fn a_source_or_header_in_utf16_is_named() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let package = Package::new(&[("b.cu", "#include \"h.h\"")]);
    for mark in ["\u{feff}", ""] {
        package.write("a.cu", utf16(&format!("{mark}{KERNEL}")));
        package.write("h.h", utf16(&format!("{mark}#define N 1\n")));
        package.run(ONE).fails_with(&["a.cu is saved as UTF-16", "UTF-8"]);
        package.run("archs=80 module=m file=b.cu").fails_with(&["h.h is saved as UTF-16"]);
    }
}

#[test]
fn a_script_that_adds_rdc_to_nvcc_is_refused() {
    let package = Package::simple();
    let script =
        package.shell_script("nvcc", &format!("exec '{}' -rdc=true \"$@\"", nvcc().display()));
    package.run_with(&[("CUDA_EMBED_NVCC", &script)], ONE).fails_with(&["unlinked", ".rdc(true)"]);
}

/// Windows gives a main thread 1 MiB, and Cargo does not optimise a build script.
#[test]
fn a_build_does_not_depend_on_the_stack_of_the_main_thread() {
    let package = Package::simple();
    let script = package.command("archs=80 library=ops file=a.cu rdc=true");
    test_support::Ran::of(&mut under(&["prlimit", "--stack=524288"], &script)).ok();
    assert!(package.manifest().libraries[0].interface.is_some());
}
