//! The runtime under cudarc features other than this workspace's, and with none of its own.

use std::process::Command;

use test_support::Project;

use crate::*;

const VERSIONS: [u32; 14] = [
    12000, 12010, 12020, 12030, 12040, 12050, 12060, 12080, 12090, 13000, 13010, 13020, 13030,
    13040,
];

fn project(name: &str, cudarc_features: &str) -> Project {
    let project = Project::new(name);
    let manifest = std::fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    let (manifest, _build_dependencies) = manifest.split_once("[build-dependencies]").unwrap();
    let manifest = manifest.replace("\"cuda-12000\"", cudarc_features);
    project.file("Cargo.toml", manifest + "[profile.dev]\ndebug = false\n[workspace]\n");
    let main = format!(
        "use cuda_embed_runtime::*;
        fn main() -> Result<(), Error> {{
            let (module, stream) = (Module::from_bytes({PTX:?})?, context(0)?.default_stream());
            unsafe {{ module.kernel(\"k\")?.launch(&stream, Launch::new(1, 1), args![7u32]) }}
        }}"
    );
    project.file("src/main.rs", main);
    project
}

/// candle turns on `dynamic-linking`. The version is not this workspace's, so the runtime cannot
/// have named one, and the oldest driver has all that the program calls.
#[test]
fn the_newest_bindings_with_dynamic_linking_launch_on_the_oldest_driver() {
    let project = project("linked-driver", r#""cuda-13040", "dynamic-linking""#);
    std::os::unix::fs::symlink(stand_in_driver::library("dev"), project.dir().join("libcuda.so"))
        .unwrap();
    project.file(
        "build.rs",
        r#"fn main() { println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR")); }"#,
    );
    project.cargo("build").ok();
    let run =
        Machine::new(&[Gpu::T4]).driver(12000).run(&mut Command::new(project.binary("debug")));
    assert!(run.output.status.success(), "{:?}", run.output);
    assert_eq!(run.launches()[0].args, [7u32.to_ne_bytes()]);
}

#[test]
fn a_static_program_is_told_that_it_cannot_load_the_driver() {
    let project = project("static-program", r#""cuda-12000""#);
    project.cargo("rustc -- -Ctarget-feature=+crt-static").ok();
    let run = Machine::new(&[Gpu::T4]).run(&mut Command::new(project.binary("debug")));
    assert_eq!(run.output.status.code(), Some(1), "{:?}", run.output);
    test_support::Ran::from(run.output).fails_with(&["linked statically", "+crt-static"]);
}

#[test]
#[ignore = "compiles cudarc 14 times; `cargo xtask test --cudarc` runs it"]
fn the_runtime_compiles_under_every_cudarc_version_from_12_0() {
    for version in VERSIONS {
        project("each-version", &format!("\"cuda-{version}\""))
            .cargo("check")
            .ok()
            .never_says(&["warning"]);
    }
}

#[test]
fn a_named_version_builds_beside_an_nvcc_that_cudarc_does_not_know() {
    let project = project("newer-nvcc", r#""cuda-12080""#);
    let lines = "nvcc\nCopyright\nBuilt\nCuda compilation tools, release 99.9, V99.9.0\nBuild";
    project.file("bin/nvcc", format!("#!/bin/sh\necho '{lines}'\n"));
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.dir().join("bin/nvcc"), executable).unwrap();
    let path = format!("{}/bin:{}", project.dir().display(), std::env::var("PATH").unwrap());
    test_support::Ran::of(project.command("check").env("PATH", path)).ok();
}
