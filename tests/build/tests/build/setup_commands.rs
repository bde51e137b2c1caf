//! `cargo cuda-embed doctor`, `toolkit` and `cache`.

use std::fs;
use std::process::Command;

use stand_in_driver::{Gpu, Machine};
use test_support::{Ran, cli, without_settings};

use crate::harness::*;

fn command(package: &Package, args: &str) -> Command {
    let mut command = Command::new(cli());
    without_settings(&mut command).args(args.split(' ')).current_dir(&package.dir);
    command.env("CUDA_EMBED_CACHE", &package.cache).env("XDG_DATA_HOME", package.outside("data"));
    command.env("CUDA_EMBED_NVCC", nvcc());
    command
}

#[test]
fn doctor_shows_each_part_and_the_cure_for_each_mismatch() {
    let package = Package::simple();
    let on = |machine: Machine| Ran::from(machine.run(&mut command(&package, "doctor")).output);
    on(Machine::new(&[Gpu::A100, Gpu::Future]).driver(11080)).ok().says(&[
        "CUDA_EMBED_NVCC names it",
        "host compiler",
        "built and linked sm_",
        "supports CUDA 11.8, so it cannot load any code",
        "Update the driver",
        ", sm_80",
        "too old for it",
    ]);
    let broken = Machine::without_driver().env("NVCC_CCBIN", "/no/g++");
    on(broken).fails_with(&["host compiler", "NVCC_CCBIN", "no GPU driver"]);
    let lacks_launcher = Machine::without_driver().env("CUDA_EMBED_WRAPPER", "no-such-launcher");
    on(lacks_launcher).says(&["warning launcher", "no-such-launcher"]);
    let json = Ran::of(command(&package, "doctor --json").env("CUDA_EMBED_NVCC", "/no/nvcc"))
        .fails_with(&[]);
    let json: serde_json::Value = json.text.parse().unwrap();
    assert!(
        json["ok"] == false
            && json["checks"][0]["topic"] == "toolkit"
            && json["checks"][0]["status"] == "error"
    );
}

#[test]
fn the_cache_is_shown_and_cleared_but_not_the_files_beside_it() {
    let package = Package::simple();
    package.build(ONE);
    test_support::write(&package.cache.join("mine.txt"), "");
    let entries = |args: &str| {
        let json: serde_json::Value =
            Ran::of(&mut command(&package, args)).ok().text.parse().unwrap();
        json["entries"].as_u64().unwrap()
    };
    assert!(entries("cache --json") > 0);
    Ran::of(&mut command(&package, "cache"))
        .ok()
        .says(&[package.cache.to_str().unwrap(), "5120 MiB"]);
    assert_eq!(entries("cache clear --json"), 0);
    assert!(package.cache.join("mine.txt").exists());
}

#[test]
fn a_cache_setting_that_no_shell_has_expanded_makes_no_stray_folder() {
    let package = Package::simple();
    let cache = |value: &str| {
        Ran::of(command(&package, "cache").env("HOME", "/home/me").env("CUDA_EMBED_CACHE", value))
    };
    cache("~/kernels").ok().says(&["/home/me/kernels"]);
    cache("$HOME/kernels").fails_with(&["no shell has expanded"]);
    assert_eq!(cache("None").text, cache("off").text);
}

/// `cargo xtask` does the real install. Here pip is a script, so that it can be interrupted.
#[test]
fn an_interrupted_install_is_never_taken_for_a_whole_one() {
    let package = Package::simple();
    let install = |args: &str, then: &str| {
        let pip = format!(
            r#"until [ "$1" = --target ]; do shift; done
            mkdir -p "$2/nvidia/cu13" && cd "$2/nvidia/cu13" && mkdir -p bin nvvm/bin include lib
            touch bin/nvcc bin/ptxas bin/nvlink bin/cuobjdump nvvm/bin/cicc
            case "$*" in *curand==*) touch include/curand_kernel.h lib/libcurand.so.10; esac
            case "$*" in *nvtx==*) mkdir include/nvtx3; touch include/nvtx3/nvToolsExt.h; esac
            case "$*" in *cublas==*) touch include/cublas_v2.h lib/libcublas.so.13; esac
            {then}"#
        );
        package.shell_script("python/python3", &pip);
        let path = format!("{}:/usr/bin:/bin", package.outside("python").display());
        Ran::of(command(&package, &format!("toolkit install{args}")).env("PATH", path))
    };
    let path = || Ran::of(&mut command(&package, "toolkit path"));
    install("", "kill -9 $PPID").fails_with(&[]);
    install("", "exit 1").fails_with(&["pip failed"]);
    path().fails_with(&["no toolkit is installed"]);

    install(" --with CURAND", "").ok();
    install(" --with cublas", "kill -9 $PPID").fails_with(&[]);
    let root = std::path::PathBuf::from(path().ok().text.trim());
    let names = |dir: &str| fs::read_dir(root.join(dir)).unwrap().count();
    assert_eq!((names("include"), names("lib")), (1, 1));

    install(" --with cublas", "").ok();
    assert_eq!(names("include"), 2, "what was installed before stays");
    install(" --with curand,cublas", "exit 1").ok();
    install(
        " --with nvtx,driver-stub",
        "echo 'CUresult CUDAAPI cuMemAlloc_v2(void*);' > include/cuda.h",
    )
    .ok();
    let stub = Ran::of(
        Command::new("readelf").args(["-d", "--dyn-syms"]).arg(root.join("lib/stubs/libcuda.so")),
    );
    stub.ok().says(&["[libcuda.so.1]", " cuMemAlloc_v2\n"]);
    assert!(root.join("include/nvtx3").is_dir());
    install(" --with cufft", "").fails_with(&["curand, cublas, nvtx and driver-stub"]);
}
