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
    emptied.ok().says(&["module `m` is built empty"]);
    assert_eq!((package.module().targets().as_str(), package.module().kernels().len()), ("", 2));
}

#[test]
fn a_type_that_differs_on_any_shipped_target_is_an_error() {
    let real =
        "#if __CUDA_ARCH__ == 860\ntypedef double real;\n#else\ntypedef float real;\n#endif\n";
    for (code, what) in [
        ("extern \"C\" __global__ void k(real* x) { *x = 1; }", "kernel `k`"),
        ("struct P { real* to; }; __global__ void k(P p) { *p.to = 1; }", "kernel `k`"),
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
