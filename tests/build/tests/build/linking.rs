use crate::harness::*;

const CALLER: &str = "__device__ float twice(float);\nextern \"C\" __global__ void k(float* x) { *x = twice(*x); }\n";
const CALLEE: &str = "__device__ float twice(float x) { return 2 * x; }\n";
const BOTH: &str = "module=m file=a.cu file=b.cu";

fn pair(a: &str, b: &str) -> Package {
    Package::new(&[("a.cu", a), ("b.cu", b)])
}

#[test]
fn a_linked_module_has_ptx_with_the_same_kernels_as_its_cubins() {
    let extras = r#"
        #include <cassert>
        #include <cstdio>
        __constant__ float scale[4];
        static __global__ void hidden(float* x) { assert(*x > 0); printf("%f", scale[0]); }
        namespace { __global__ void unnamed(float (*f)(float), float* x) { *x = f(*x); } }
    "#;
    let module =
        pair(CALLER, &format!("{CALLEE}{extras}")).build(&format!("archs=80+PTX,90 {BOTH}"));
    assert_eq!(module.targets(), "sm_80 sm_90 compute_80");
    assert_eq!(module.kernels(), ["hidden", "k", "unnamed"]);
    let described =
        Vec::from_iter(module.interface.kernels.iter().map(|kernel| kernel.symbol.clone()));
    assert_eq!(module.symbols(), vec![described; 3]);
    let ptx = module.text("compute_80");
    assert!(ptx.contains("scale[16]") && !ptx.contains("_Z5twicef"), "{ptx}");
}

#[test]
fn an_undefined_symbol_is_named_with_its_file() {
    let package = pair(CALLER, "");
    for options in ["archs=80+PTX", "archs=compute_80", "archs=80 lto"] {
        package.run(&format!("{options} {BOTH}")).fails_with(&[
            "twice(float)",
            "a.cu",
            "add the source",
        ]);
    }
    package.run(ONE).fails_with(&["twice(float)", "a.cu"]);
    package.write("a.cu", "extern __device__ int count;\n__global__ void k() { count++; }");
    for options in ["archs=80", "archs=compute_80"] {
        package.run(&format!("{options} {BOTH}")).fails_with(&["'count'", "a.cu"]);
    }
}

#[test]
fn a_kernel_in_a_header_of_two_files_suggests_a_module_for_each() {
    let package = pair("#include \"k.h\"", "#include \"k.h\"");
    package.write("k.h", "__global__ void shared(int*) {}");
    for options in ["archs=80+PTX", "archs=80 lto"] {
        package.run(&format!("{options} {BOTH}")).fails_with(&[
            "shared(int*)",
            "a.cu",
            "b.cu",
            "module_per_file",
        ]);
    }
}

#[test]
fn lto_inlines_across_files_and_keeps_the_a_of_sm_90a() {
    let wgmma = CALLER.replace("*x = ", "asm volatile(\"wgmma.fence.sync.aligned;\"); *x = ");
    let package = pair(&wgmma, CALLEE);
    let module = package.build(&format!("archs=90a+PTX lto {BOTH}"));
    assert!(module.text("compute_90a").contains(".target sm_90a"));
    assert!(!module.text("sm_90a").contains("_Z5twicef"));
    assert!(package.build(&format!("archs=90a {BOTH}")).text("sm_90a").contains("_Z5twicef"));
}

#[test]
fn dynamic_parallelism_links_and_says_that_it_has_no_ptx() {
    let package = Package::new(&[(
        "a.cu",
        "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }",
    )]);
    package.run(ONE).fails_with(&[".rdc(true)"]);
    for options in ["rdc", "rdc lto"] {
        let ran = package.run(&format!("archs=80+PTX {options} module=m file=a.cu"));
        ran.ok().says(&["no PTX fallback"]).never_says(&["<<<>>>"]);
        let module = package.module();
        assert_eq!(
            (module.targets().as_str(), module.kernels()),
            ("sm_80", vec!["child", "parent"])
        );
        assert!(module.symbols()[0].len() > 2, "the device runtime's kernels are linked in");
    }
    package.run("archs=compute_80 rdc module=m file=a.cu").fails_with(&["dynamic parallelism"]);
}

#[test]
fn a_linked_debug_module_has_ptx() {
    let package = pair(CALLER, CALLEE);
    let module = package.build(&format!("archs=80+PTX device_debug {BOTH}"));
    assert!(
        module.text("sm_80").contains(".debug_info")
            && module.text("compute_80").contains(".entry k")
    );
    package.run(&format!("device_debug lto {BOTH}")).fails_with(&["cannot combine"]);
}

#[test]
fn the_loss_of_setmaxnreg_is_shown() {
    let source = "__global__ void __launch_bounds__(128, 1) k() { asm volatile(\"setmaxnreg.dec.sync.aligned.u32 24;\"); }";
    pair(source, "")
        .run(&format!("archs=90a {BOTH}"))
        .ok()
        .says(&["warning=ptxas", "Potential Performance Loss"]);
}

#[test]
fn a_symbol_that_holds_the_list_of_targets_is_the_same_for_all() {
    let source = "#define JOIN(a, b) at_##a##_##b\n#define NAME(...) JOIN(__VA_ARGS__)\n\
                  extern \"C\" __global__ void NAME(__CUDA_ARCH_LIST__)() {}";
    let module = Package::new(&[("a.cu", source)]).build("archs=80,90 module=m file=a.cu");
    assert_eq!(module.symbols(), [["at_800_900"]; 2]);
}

#[test]
fn floating_point_options_hold_in_merged_ptx_and_under_lto() {
    let package = pair(
        "__device__ float f(float);\n__global__ void k(float* x) { x[0] = f(x[1]) * x[2] + x[3]; }",
        "__device__ float f(float x) { return sqrtf(x) / (x + 3); }",
    );
    let cases: [(&str, &[&str], &[&str]); 3] = [
        ("", &["div.rn.f32", "sqrt.rn.f32", "fma.rn.f32"], &[".ftz"]),
        ("fast_math", &["div.approx.ftz", "sqrt.approx.ftz", "fma.rn.ftz"], &["div.rn"]),
        ("flag=-fmad=false flag=-prec-sqrt=false", &["div.rn.f32", "sqrt.approx.f32"], &["fma."]),
    ];
    for (options, wanted, unwanted) in cases {
        // Under LTO the cubin is assembled from this PTX.
        let calls = format!("archs=80+PTX lto {options} module=m file=a.cu file=b.cu");
        let ptx = package.build(&calls).text("compute_80");
        assert!(wanted.iter().all(|word| ptx.contains(word)), "{options}: {ptx}");
        assert!(!unwanted.iter().any(|word| ptx.contains(word)), "{options}: {ptx}");
    }
    let linked = package.build("archs=80+PTX fast_math module=m file=a.cu file=b.cu");
    assert!(linked.text("compute_80").contains("fma.rn.ftz"));
}
