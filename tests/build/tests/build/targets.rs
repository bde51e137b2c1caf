use std::path::Path;

use stand_in_driver::{Gpu, Machine};
use test_support::Ran;

use crate::harness::*;

#[test]
fn the_default_is_every_generation_with_ptx_at_both_ends() {
    let package = Package::simple();
    package.run("module=m file=a.cu").ok().never_says(&["warning"]).says(&[
        "gencode: -gencode=arch=compute_75,code=sm_75 ",
        "-gencode=arch=compute_120,code=compute_120\n",
    ]);
    let module = package.module();
    assert_eq!(
        module.targets(),
        "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120 compute_75 compute_120"
    );
    assert!(module.symbols().iter().all(|symbols| symbols == &["k"]));

    package
        .run_with(&[("CARGO_CFG_TARGET_ARCH", "aarch64")], "min_arch=8.7 module=m file=a.cu")
        .ok();
    let targets = package.module().targets();
    assert!(
        targets.starts_with("sm_87 sm_89 ") && targets.ends_with("compute_87 compute_120"),
        "{targets}"
    );
}

#[test]
fn a_list_gives_exactly_its_targets() {
    let module = Package::simple().build("archs=8.6;90A,120f~compute_80 module=m file=a.cu");
    assert_eq!(module.targets(), "sm_86 sm_90a sm_120f compute_80");
}

#[test]
fn the_environment_replaces_the_builds_list_but_not_a_modules() {
    let package = Package::simple();
    let targets = |env: &[(&str, &str)], calls: &str| {
        package.run_with(env, calls).ok();
        Vec::from_iter(package.modules().iter().map(Module::targets))
    };
    let (archs, cap) = (("CUDA_EMBED_ARCHS", " SM_86 "), ("CUDA_COMPUTE_CAP", "89"));
    assert_eq!(
        targets(&[archs, cap], "archs=80 module=m file=a.cu module=n archs=80 file=a.cu"),
        ["sm_86", "sm_80"]
    );
    assert_eq!(targets(&[cap], "min_arch=89 module=m file=a.cu"), ["sm_89"]);
    assert_eq!(targets(&[cap, ("CUDA_EMBED_ARCHS", "")], ONE), ["sm_80"]);
}

#[test]
fn narrowing_keeps_every_declaration_and_says_where_a_kernel_exists() {
    let kernel = |condition: &str, name: &str| {
        format!("#if {condition}\n__global__ void {name}(int) {{}}\n#endif\n")
    };
    let source = kernel("__CUDA_ARCH__ >= 900", "newer")
        + &kernel("__CUDA_ARCH__ == 860", "middle")
        + KERNEL;
    let package = Package::new(&[("a.cu", &source)]);
    package.run_with(&[("CUDA_EMBED_ARCHS", "86")], "archs=80,90 module=m file=a.cu").ok();
    let module = package.module();
    assert_eq!(module.kernels(), ["k", "middle", "newer"]);
    let archs =
        Vec::from_iter(module.interface.kernels.iter().map(|kernel| kernel.archs.join(" ")));
    assert_eq!(archs, ["90", "86", "80 86 90"]);

    let emptied =
        package.run_with(&[("CUDA_EMBED_ARCHS", "75")], "archs=90 min_arch=90 module=m file=a.cu");
    emptied.ok().says(&["module `m` is left out: it needs sm_90 or later"]);
    assert_eq!(package.manifest().modules[0].interface.as_ref().unwrap().kernels.len(), 2);
}

#[test]
fn a_type_that_differs_on_any_shipped_target_is_an_error() {
    let real =
        "#if __CUDA_ARCH__ == 860\ntypedef double real;\n#else\ntypedef float real;\n#endif\n";
    for (code, what) in [
        ("extern \"C\" __global__ void k(real* x) { *x = 1; }", "kernel `k`"),
        ("struct P { real* to; }; __global__ void k(P p) { *p.to = 1; }", "kernel `k`"),
        ("struct alignas(sizeof(real)) P { int a, b; }; __global__ void k(P) {}", "kernel `k`"),
        ("__device__ real total;", "variable `total`"),
    ] {
        let package = Package::new(&[("a.cu", &format!("{real}{code}"))]);
        package.run("archs=80,86,89 module=m file=a.cu").fails_with(&[
            &format!("{what} has different types"),
            "(a.cu:6) for sm_80, sm_89\n",
            "(a.cu:6) for sm_86\n",
        ]);
    }
}

#[test]
fn text_that_an_older_target_refuses_is_still_described_for_the_shipped_one() {
    let source = "__global__ void __cluster_dims__(2, 1, 1) k(float* x) { *x = 1; }";
    let package = Package::new(&[("a.cu", source)]);
    package.run_with(&[("CUDA_EMBED_ARCHS", "90")], "archs=80,90 module=m file=a.cu").ok();
    assert_eq!(package.module().interface.kernels[0].archs, ["90"]);
}

#[test]
fn parameters_that_trade_places_on_one_target_are_an_error() {
    let source = "#if __CUDA_ARCH__ == 860\n__global__ void k(int h, int w) {}\n\
                  #else\n__global__ void k(int w, int h) {}\n#endif\n";
    let ran = Package::new(&[("a.cu", source)]).run("archs=80,86 module=m file=a.cu");
    ran.fails_with(&["k(int w, int h)", "k(int h, int w)"]);
}

#[test]
fn a_target_that_is_not_shipped_cannot_fail_the_build() {
    let source = format!("#if __CUDA_ARCH__ < 800\n#error too old\n#endif\n{KERNEL}");
    let package = Package::new(&[("a.cu", &source)]);
    let ran = package.run_with(&[("CUDA_EMBED_ARCHS", "80")], "archs=75,80 module=m file=a.cu");
    ran.ok().says(&["would not compile for sm_75", "too old"]);
    assert_eq!(package.module().kernels(), ["k"]);
}

#[test]
fn bad_targets_are_refused_with_the_good_ones() {
    let package = Package::simple();
    package.run("archs=35 module=m file=a.cu").fails_with(&[
        "sm_35",
        "It has: ",
        "sm_80, sm_86",
        "sm_90a",
    ]);
    let hidden = package.run_with(&[("CUDA_EMBED_ARCHS", "80")], "archs=80,68 module=m file=a.cu");
    hidden.ok().says(&["warning=`.archs` names sm_68"]);
    package.run("archs=80a module=m file=a.cu").fails_with(&["sm_80a", "It has: "]);
    package.run("archs=~ module=m file=a.cu").fails_with(&["empty list"]);
    package.run("archs=100,100f module=m file=a.cu").fails_with(&["both sm_100 and sm_100f"]);
    package.run("archs=75 min_arch=80 module=m file=a.cu").fails_with(&["no targets", ".min_arch"]);
    package
        .run_with(&[("CUDA_EMBED_ARCHS", "h100")], ONE)
        .fails_with(&["CUDA_EMBED_ARCHS", "\"h100\""]);
}

#[test]
fn native_takes_every_gpu_from_the_driver() {
    let package = Package::simple();
    let on = |machine: Machine| {
        Ran::from(machine.run(&mut package.command("archs=native module=m file=a.cu")).output)
    };
    on(Machine::new(&[Gpu::H100, Gpu::T4, Gpu::T4])).ok();
    assert_eq!(package.module().targets(), "sm_75 sm_90");
    on(Machine::new(&[Gpu::T4, Gpu::Future])).fails_with(&["GPU 1 (", "too old for it"]);
    on(Machine::new(&[])).fails_with(&["`native`", "no GPU", "Name the targets"]);
    on(Machine::without_driver()).fails_with(&["`native`", "no GPU driver"]);
    on(Machine::stub()).fails_with(&["stub"]);
}

const WGMMA: &str = "__global__ void k() {\n#ifdef __CUDA_ARCH__\n#if __CUDA_ARCH__ == 900\n\
                     asm(\"wgmma.fence.sync.aligned;\");\n#endif\n#endif\n}\n";

/// The targets of all products, as the script learns them.
fn built_targets(ran: Ran) -> String {
    let ran = ran.ok();
    let flags = ran.text.lines().find_map(|line| line.strip_prefix("gencode:")).unwrap();
    Vec::from_iter(flags.split_whitespace().filter_map(|flag| flag.rsplit('=').next())).join(" ")
}

#[test]
fn supports_takes_the_best_match_for_modules_and_libraries() {
    let package = Package::new(&[("a.cu", WGMMA)]);
    for product in ["module", "library"] {
        let calls = format!("{product}=p file=a.cu supports=80+PTX,90a");
        for (asked, expected) in [
            ("", "sm_80 sm_90a compute_80"),
            ("90", "sm_90a"),
            ("86 89", "sm_80"),
            ("120", "compute_80"),
        ] {
            let ran = package.run_with(&[("CUDA_EMBED_ARCHS", asked)], &calls);
            let ran =
                ran.says(&["cargo::rustc-cfg=cuda_has=\"p\"", "has: p"]).never_says(&["warning"]);
            assert_eq!(built_targets(ran), expected, "{product} {asked}");
        }
    }
    let calls = "archs=75,86 module=p file=a.cu supports=80 module=q file=a.cu supports=90a";
    assert_eq!(built_targets(package.run(calls).says(&["has: p\n"])), "sm_80");
    package.run("module=p file=a.cu supports=native").fails_with(&["`.supports`", "a number"]);
}

#[test]
fn a_target_that_the_toolkit_lacks_is_left_out_unless_it_is_asked_for() {
    let (package, calls) = (Package::simple(), "module=m file=a.cu supports=990a");
    package.run(calls).ok().says(&["module `m` is left out: it supports sm_990a, and nvcc"]);
    package.run_with(&[("CUDA_EMBED_ARCHS", "990")], calls).fails_with(&["sm_990a", "It has: "]);
}

#[test]
fn a_bare_number_takes_the_suffix_of_the_authors_list() {
    let package = Package::new(&[("a.cu", WGMMA)]);
    let ran = package.run_with(&[("CUDA_EMBED_ARCHS", "90")], "archs=80,90a module=m file=a.cu");
    assert_eq!(built_targets(ran), "sm_90a");
}

#[test]
fn cuda_compute_cap_means_what_it_means_to_cudaforge() {
    let mut package = Package::simple();
    package.set("CUDA_EMBED_NVCC", "off");
    for (cap, target) in [
        ("89", "89"),
        ("90", "90a"),
        ("9", "90a"),
        ("sm_100", "100a"),
        ("120", "120a"),
        ("121", "121f"),
        ("100f", "100f"),
    ] {
        package
            .run_with(&[("CUDA_COMPUTE_CAP", cap)], "targets")
            .says(&[&format!("targets: [sm_{target}]")]);
    }
}

#[test]
fn a_gpu_that_gets_no_code_is_named() {
    let package = Package::simple();
    let run = |calls: &str| package.run_with(&[("CUDA_EMBED_ARCHS", "80 120")], calls).ok();
    run("library=ops file=a.cu archs=80")
        .says(&["library `ops` has no code for sm_120", "`.supports`"]);
    run("library=ops file=a.cu supports=80").says(&["no code for sm_120", "it supports sm_80"]);
}

#[test]
fn the_gpu_that_min_arch_names_gets_code() {
    let module = Package::simple().build("min_arch=103 module=m file=a.cu");
    assert_eq!(module.targets(), "sm_103 sm_120 compute_103 compute_120");
}

#[test]
fn native_or_falls_back_only_without_a_gpu() {
    let package = Package::simple();
    let on = |machine: Machine, more: &str| {
        let calls = format!("archs=native~or~80+PTX module=m file=a.cu {more}");
        built_targets(machine.run(&mut package.command(&calls)).output.into())
    };
    assert_eq!(on(Machine::new(&[Gpu::T4]), ""), "sm_75");
    assert_eq!(on(Machine::new(&[]), ""), "sm_80 compute_80");
    assert_eq!(on(Machine::without_driver(), ""), "sm_80 compute_80");
    assert_eq!(on(Machine::new(&[Gpu::Future]), "supports=80+PTX"), "compute_80");
}

#[test]
fn a_script_learns_the_toolkit_and_the_targets_and_hands_on_its_headers() {
    let mut package = Package::new(&[("a.cu", KERNEL), ("include/a.h", "")]);
    let ran = package.run(&format!("toolkit targets {ONE}")).ok();
    let line =
        |start: &str| Vec::from_iter(ran.text.lines().filter_map(|it| it.strip_prefix(start)));
    let has =
        |start: &str, file: &str| line(start).iter().any(|dir| Path::new(dir).join(file).is_file());
    assert!(
        has("include: ", "cuda_runtime.h") && has("lib: ", "libcudart_static.a"),
        "{}",
        ran.text
    );
    assert!(line("nvcc: ")[0].contains(line("version: ")[0]));
    ran.says(&["targets: [sm_75, sm_80, "]);
    package
        .run_with(&[("CUDA_EMBED_NVCC", "off")], "toolkit")
        .says(&["NoToolkit", "rerun-if-env-changed=CUDA_EMBED_NVCC"]);

    let calls = format!("include=include export_headers {ONE}");
    package.run(&calls).says(&["`links = \"name\"`"]).never_says(&["metadata=include"]);
    let exported = format!("cargo::metadata=include={}\n", package.dir.join("include").display());
    package.set("CARGO_MANIFEST_LINKS", "ops").run(&calls).ok().says(&[&exported]);
}
