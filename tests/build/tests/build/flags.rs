//! nvcc's flags in whole builds. The table itself is tested beside it, in cuda-build.

use cuda_fatbin::Cubin;

use crate::harness::*;

const NAMED: &str = "extern \"C\" __global__ void K() {}\n";

#[test]
fn flags_that_cannot_change_the_code_build_the_same_code() {
    let package = Package::simple();
    let plain = package.build(ONE);
    let keep_dir = package.outside("absent");
    let appended = format!("--keep --keep-dir {} -odir out -time t.csv -v", keep_dir.display());
    let env = [("CUDA_EMBED_FLAGS", "\u{feff}-MD\r\n-MF a.d -g"), ("NVCC_APPEND_FLAGS", &appended)];
    package.run_with(&env, &format!("{ONE} flag=--threads~4 flag=-x~cu flag=-lcublas")).ok();
    assert!(package.module() == plain);
}

#[test]
fn relocatable_code_is_linked_wherever_it_is_asked_for() {
    let package = Package::simple();
    for flags in ["-rdc=true", "--relocatable-device-code true", "-Xptxas -c"] {
        package.run_with(&[("NVCC_APPEND_FLAGS", flags)], ONE).ok();
        let cubin = package.module().image("sm_80");
        assert!(!Cubin::parse(&cubin).unwrap().is_relocatable(), "{flags}");
    }
    let refused = package.run_with(&[("NVCC_PREPEND_FLAGS", "-dc")], ONE);
    refused.fails_with(&["-dc", "NVCC_PREPEND_FLAGS", "`.rdc(true)`"]);
}

#[test]
fn an_edit_of_an_option_file_is_noticed() {
    let package = Package::new(&[("a.cu", NAMED), ("outer.txt", "-optf inner.txt")]);
    let inner = package.dir.join("inner.txt");
    for (flags, names) in [
        (format!("-Xcompiler @{}", inner.display()), ["one", "two"]),
        ("--options-file outer.txt".to_owned(), ["three", "four"]),
    ] {
        for name in names {
            package.write("inner.txt", format!("-DK={name}\r\n"));
            let ran = package.run_with(&[("NVCC_APPEND_FLAGS", &flags)], ONE).ok();
            ran.says(&[&format!("rerun-if-changed={}", inner.display())]);
            assert_eq!(package.module().kernels(), [name]);
        }
    }
}

#[test]
fn optimised_debug_code_keeps_its_types() {
    let package = Package::simple();
    let debug = package.build(&format!("{ONE} flag=-G~-dopt~on~-src-in-ptx"));
    assert!(debug.interface == package.build(ONE).interface);
}

#[test]
fn a_prebuilt_module_ignores_flags_that_change_no_code_but_not_its_own_option_file() {
    let package = Package::new(&[("a.cu", NAMED), ("o.txt", "-DK=one")]);
    let calls = format!("prebuilt=prebuilt {ONE} flag=-optf~o.txt");
    package
        .run_with(&[("CUDA_EMBED_PREBUILD", &format!("{}:1", package.dir.display()))], &calls)
        .ok();
    let run = || package.run_without_toolkit(&[("NVCC_APPEND_FLAGS", "-w -arch=sm_90")], &calls);
    run().ok();
    package.write("o.txt", "-DK=two");
    run().fails_with(&["o.txt has changed"]);
}
