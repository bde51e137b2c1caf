//! Products that have no code in a build, and CUDA as an option.

use std::fs;
use std::process::Command;

use cuda_embed_manifest::Code;
use test_support::{Project, Ran, cli};

use crate::harness::*;
use crate::libraries::{LAUNCHES, SCALE, program};
use crate::programs::Crate;

#[test]
fn a_product_with_no_match_costs_nothing_and_a_call_fails_with_the_cause() {
    let mut package = Package::new(&[("a.cu", SCALE), ("m.cu", "this is never read")]);
    package.set("CUDA_EMBED_NVCC", "off").set("CUDA_EMBED_ARCHS", "86");
    let ran = package.run("supports=90a library=ops file=a.cu module=m file=m.cu").ok();
    let cause = "it supports sm_90a, and CUDA_EMBED_ARCHS asks for sm_86";
    let ran =
        ran.says(&[cause, "cfg(cuda_has, values(\"ops\"))"]).never_says(&["rustc-cfg=cuda_has"]);
    let program = program(&package, &ran, LAUNCHES);
    Ran::of(&mut Command::new(&program))
        .fails_with(&["`launch` was called, but library `ops` of package has no code", cause]);
    let check = |args: &[&str]| {
        Ran::of(Command::new(cli()).args(["check", "--gpu=h100"]).arg(&program).args(args))
    };
    check(&[]).fails_with(&["package/ops has no code", cause]);
    check(&["--optional=ops"]).never_says(&["package/ops", "no module is named"]);
    let code = package.manifest().modules.remove(0).code;
    assert_eq!(code, Code::Absent { cause: cause.into(), is_check_only: false });
}

#[test]
fn min_arch_and_check_only_read_a_librarys_types_and_run_no_device_compiler() {
    let mut package = Package::new(&[("a.cu", SCALE)]);
    package.spy();
    for (variable, cause) in [
        (
            ("CUDA_COMPUTE_CAP", "86"),
            "it needs sm_90 or later, and CUDA_COMPUTE_CAP asks for sm_86",
        ),
        (("CUDA_EMBED_CHECK_ONLY", "1"), "built with CUDA_EMBED_CHECK_ONLY set"),
    ] {
        let ran = package.run_with(&[variable], "library=ops file=a.cu min_arch=90").ok();
        assert_eq!(package.compilers_run()[1..], [0, 0]);
        let types = package.manifest().libraries.remove(0).interface.unwrap();
        assert_eq!(types.functions[0].declaration(), "int launch(float* y)");
        Ran::of(&mut Command::new(program(&package, &ran, LAUNCHES))).fails_with(&[cause]);
    }
}

#[test]
fn a_stub_never_mixes_with_another_crates_function() {
    let source = [("a.c", "int which(void) { return 80; }")];
    let left_out = Crate::new("x", &source, "library=ops file=a.c supports=90a");
    let present = Crate::new("y", &source, "library=ops file=a.c");
    let refusal = present.link(&[&left_out], &["which"], &[]).unwrap_err();
    refusal
        .fails_with(&["only_one_crate_may_define_the_function__which", "cuda_x_1_2_3_ops_stubs"]);
    let versioned = Crate::new("z", &source, "library=ops file=a.c supports=90a versioned");
    Ran::of(&mut present.link(&[&versioned], &["which"], &[]).ok().unwrap()).ok().says(&["80"]);
}

#[test]
fn off_is_no_toolkit_and_only_an_optional_build_goes_on() {
    let package = Package::simple();
    let run = |calls: &str| {
        Ran::of(package.command(calls).env_remove("CUDA_EMBED_NVCC").env("NVCC", " OFF"))
    };
    run(ONE).fails_with(&["NVCC is \"OFF\""]);
    run(&format!("optional {ONE}"))
        .ok()
        .says(&["module `m` is left out", "rerun-if-env-changed=NVCC"]);
    package.write("a.cu", "wrong");
    package.run(&format!("optional {ONE}")).fails_with(&["does not compile"]);
}

#[test]
fn a_library_is_left_out_for_macos() {
    let package = Package::new(&[("a.cu", SCALE)]);
    let ran = package.run_with(&[("TARGET", "aarch64-apple-darwin")], "library=ops file=a.cu");
    ran.ok().says(&["nvcc: None"]).never_says(&["rustc-cfg=cuda_has"]);
}

/// The recipe of docs/optional.md.
#[test]
fn an_optional_crate_works_without_a_toolkit_and_notices_one() {
    const MAIN: &str = r#"
        mod bound { cuda_embed_runtime::bind!("ops"); }
        #[cuda_embed_runtime::cuda_extern]
        unsafe extern "C" { fn made_by_macro() -> i32; }
        fn seven() -> i32 { if cfg!(cuda_has = "ops") { unsafe { bound::seven() } } else { 7 } }
        fn main() {
            let code = cuda_embed_runtime::cuda_library!("ops");
            let gpus = [(7, 5), (8, 6), (12, 0), (99, 0)].map(|gpu| code.runs_on(gpu));
            println!("{} {code:?} {gpus:?}", seven());
            println!("{}", unsafe { made_by_macro() });
        }
        #[test] fn on_the_cpu() { assert_eq!(seven(), 7); }"#;
    let source =
        "#define MAKE(name) extern \"C\" int name() { return 7; }\nMAKE(seven) MAKE(made_by_macro)";
    let project = Project::new("optional");
    project.file("kernels/a.cu", format!("{KERNEL}{source}")).file("src/main.rs", MAIN).build_script(
        r#".optional(true).prebuilt("types").library(Library::new("ops").file("kernels/a.cu").supports("80+PTX"))"#,
    );
    let mut prebuild = Command::new(cli());
    prebuild.args(["prebuild", "--types-only"]).current_dir(project.dir());
    test_support::without_settings(&mut prebuild).env("CARGO_TARGET_DIR", project.target_dir());
    Ran::of(prebuild.env("CARGO_INCREMENTAL", "0")).ok().says(&["library `ops`: its types"]);
    assert_eq!(files(&project.dir().join("types")).len(), 1);

    let bin = project.dir().with_file_name("bin");
    fs::create_dir(&bin).unwrap();
    let rustc_dir = std::path::Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("{}:{}:/usr/bin:/bin", bin.display(), rustc_dir.display());
    let cargo = |args: &str| {
        let mut cargo = project.command(args);
        hide_toolkits(cargo.env("XDG_DATA_HOME", &bin), &path, &bin);
        cargo
    };
    let cause = "`made_by_macro` was called, but library `ops` of optional has no code";
    let off = Ran::of(cargo("run --quiet").env("CUDA_EMBED_NVCC", "off"));
    off.fails_with(&["7 [] [false, false, false, false]", cause]).never_says(&["unexpected `cfg`"]);
    for args in ["test --quiet", "doc --no-deps"] {
        Ran::of(cargo(args).env("CUDA_EMBED_NVCC", "off")).ok();
    }
    Ran::of(&mut cargo("run --quiet")).fails_with(&["the build found no CUDA toolkit"]);
    fs::write(bin.join("text"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", nvcc().display()))
        .unwrap();
    Ran::of(Command::new("install").arg(bin.join("text")).arg(bin.join("nvcc"))).ok();
    let found = Ran::of(&mut cargo("run --quiet")).ok();
    found.says(&["7 [\"sm_80\", \"compute_80\"] [false, true, true, true]\n7\n"]);

    fs::remove_dir_all(project.dir().join("types")).unwrap();
    project.file(
        "src/main.rs",
        MAIN.replace("cuda_embed_runtime::bind!(\"ops\");", "pub unsafe fn seven() -> i32 { 7 }"),
    );
    let unknown = Ran::of(cargo("run --quiet").env("CUDA_EMBED_ARCHS", "75"));
    unknown.fails_with(&["a function was called, but library `ops`", "asks for sm_75"]);
}

#[test]
fn two_versions_of_a_versioned_library_share_a_program() {
    let versions = ["1", "2"].map(|major| {
        let project = Project::new("two-versions");
        let manifest = fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
        let ops = format!(
            "{KERNEL}int calls; int helper();\n\
             extern \"C\" int version() {{ k<<<1, 1>>>(0); return helper() * 10 + ++calls; }}"
        );
        project.file("Cargo.toml", manifest.replace("0.1.0", &format!("{major}.0.0")));
        project.file("ops.cu", ops).file(
            "helper.cpp",
            format!("__attribute__((weak)) int helper() {{ return {major}; }}"),
        );
        project.build_script(
            r#".archs("80").library(Library::new("ops").file("ops.cu").versioned(true))
               .library(Library::new("helper").file("helper.cpp").versioned(true))"#,
        );
        project.file(
            "src/lib.rs",
            r#"pub mod bound { cuda_embed_runtime::bind!("ops"); }
               #[cuda_embed_runtime::cuda_extern]
               unsafe extern "C" { #[link_name = "version"] pub fn declared() -> i32; }"#,
        );
        project
    });
    let line = |name: &str, it: &Project| {
        format!("{name} = {{ package = \"two-versions\", path = {:?} }}\n", it.dir())
    };
    let user = Project::with(
        "both-versions",
        "",
        &(line("one", &versions[0]) + &line("two", &versions[1])),
    );
    let calls = "[one::bound::version(), two::bound::version(), one::declared(), two::declared()]";
    user.file(
        "src/main.rs",
        format!("fn main() {{ println!(\"{{:?}}\", unsafe {{ {calls} }}); }}"),
    );
    user.cargo("run --quiet").ok().says(&["[11, 21, 12, 22]"]);
}
