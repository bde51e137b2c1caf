//! Limits on registers, spills, stack and shared memory.

use crate::harness::*;

/// With 32 registers, `heavy` spills and `tile` does not.
const SOURCE: &str = r#"
extern "C" __global__ void heavy(float* p, int n) {
    float a[48];
    _Pragma("unroll") for (int i = 0; i < 48; i++) a[i] = p[i * n + threadIdx.x];
    _Pragma("unroll 1") for (int j = 0; j < n; j++) {
        _Pragma("unroll") for (int i = 0; i < 48; i++) a[i] = a[i] * a[(i + 7) % 48] + j;
    }
    _Pragma("unroll") for (int i = 0; i < 48; i++) p[i] = a[i];
}
namespace img {
template <class T> __global__ void tile(T* p, int n) {
    __shared__ T shared[250];
    shared[threadIdx.x] = p[threadIdx.x];
    __syncthreads();
    *p = shared[n];
}
template __global__ void tile<float>(float*, int);
}
"#;
const TWO: &str = "archs=80~90 flag=-maxrregcount=32 module=m file=a.cu";

fn package() -> Package {
    let package = Package::new(&[("a.cu", SOURCE), ("b.cu", KERNEL)]);
    settle();
    package
}

#[test]
fn an_excess_names_the_kernel_the_target_and_both_figures() {
    let mut package = package();
    package.spy();
    let with = |budget: &str| package.run(&format!("{TWO} budget={budget}"));
    with("heavy/registers=32").ok().never_says(&["warning"]);
    package.compilers_run();
    with("h*/registers=31").fails_with(&[
        "`heavy` of module `m` for sm_80 has 32 registers, and the budget for `h*` allows 31",
        "for sm_90 has 32 registers",
    ]);
    with("h*/registers=31/archs=90").fails_with(&["sm_90"]).never_says(&["sm_80"]);
    with("*/spills=0")
        .fails_with(&["`heavy`", "bytes of spills", "allows 0"])
        .never_says(&["tile"]);
    with("heavy/stack=8").fails_with(&["bytes of stack", "allows 8"]);
    with("tile/shared=999").fails_with(&["`img::tile<float>`", "sm_90 has 1000 bytes of shared"]);
    with("img::*/shared=1000/spills=0/stack=0").ok();
    assert_eq!(package.compilers_run(), [0; 3], "a new limit compiles nothing");
}

#[test]
fn a_budget_that_matches_nothing_or_limits_nothing_is_an_error() {
    let package = package();
    let both = "module=m file=a.cu module=n file=b.cu";
    let run = |calls: &str| package.run(&format!("archs=80 {calls}"));
    run(&format!("budget=k/spills=0 {both}")).ok();
    run(&format!("budget=gemm*/spills=0 {both}")).fails_with(&["`gemm*` matches no kernel"]);
    run(&format!("{both} budget=heavy/spills=0")).fails_with(&["no kernel", "module `n`"]);
    run(&format!("{both} budget=k/spills=0/archs=90")).fails_with(&["for its targets"]);
    run(&format!("{both} budget=k")).fails_with(&["sets no limit"]);
    for calls in [format!("budget=typo/spills=0 {both}"), format!("{both} budget=typo/spills=0")] {
        let ran = package.run_with(&[("CUDA_EMBED_ARCHS", "80")], &format!("archs=80 {calls}"));
        ran.ok().says(&["`typo` matches no kernel", "CUDA_EMBED_ARCHS"]);
    }
}

#[test]
fn linked_code_is_held_to_its_budget() {
    let package = package();
    for options in ["", "lto=true"] {
        let calls = format!("archs=80 module=m file=a.cu file=b.cu {options} budget=tile/shared=8");
        package.run(&calls).fails_with(&["has 1000 bytes of shared memory"]);
    }
}

#[test]
fn a_static_kernel_of_linked_code_is_matched_by_its_own_name() {
    let source = "__global__ void gemm_small(float* p) { *p = 1; }
        static __global__ void gemm_big(float* p) { __shared__ volatile float s[250]; *p = s[int(*p)]; }
        void* used = (void*)gemm_big;";
    let package = Package::new(&[("a.cu", source), ("b.cu", KERNEL)]);
    for product in ["module=m file=b.cu", "library=l rdc=true"] {
        let calls = format!("archs=80 {product} file=a.cu budget=gemm*/shared=8");
        package.run(&calls).fails_with(&["`gemm_big` of", "has 1000 bytes"]);
    }
}

#[test]
fn a_budget_and_only_take_any_spelling_of_a_name() {
    let source = "enum class Mode { Sum, Max };
        namespace img { template <class T, short N, Mode M = Mode::Max> __global__ void fill(T*) {}
        template __global__ void fill<unsigned, 4>(unsigned*);
        template __global__ void fill<float, 4>(float*); }";
    let package = Package::new(&[("a.cu", source)]);
    for name in
        ["fill<unsigned,4>", "fill<u32,0x4,Mode::Max>", "img::fill<uint32_t,*,1>", "fill(u32*)"]
    {
        let ran = package.run(&format!("{ONE} budget={name}/registers=1"));
        ran.fails_with(&["`img::fill<unsigned int,"]).never_says(&["<float"]);
        package.run(&format!("{ONE} only={name}")).ok();
        let kept = package.manifest().modules.remove(0).interface.unwrap().kernels;
        let names = Vec::from_iter(kept.iter().map(|kernel| kernel.name()));
        assert_eq!(names, ["img::fill<unsigned int, (short)4, Mode::Max>"]);
    }
    package
        .run(&format!("{ONE} budget=fil/spills=0"))
        .fails_with(&["the nearest names are `img::"]);
}

#[test]
fn recursion_meets_no_limit_on_the_stack_and_its_spills_count() {
    let source = "__device__ int walk(int* p, int n) { return n ? walk(p, n - 1) * p[n] + walk(p, n / 2) : 1; }
        __global__ void k(int* p, int n) { *p = walk(p, n); }";
    let package = Package::new(&[("a.cu", source)]);
    package
        .run(&format!("{ONE} budget=k/stack=100000"))
        .fails_with(&["cannot be held", "recursion"]);
    package
        .run(&format!("{ONE} budget=k/spills=0"))
        .fails_with(&["bytes of spills, and the budget"]);
}

#[test]
fn a_library_is_held_to_its_budget() {
    let package = package();
    for options in ["", "rdc=true"] {
        let calls = format!("archs=80 library=l file=a.cu {options} budget=tile/shared=8");
        let ran = package.run(&calls).fails_with(&["library `l` for sm_80 has 1000 bytes"]);
        assert_eq!(ran.text.matches("has 1000 bytes").count(), 1);
    }
}

#[test]
fn a_draft_and_a_downloaded_crate_only_warn() {
    let package = package();
    let calls = format!("{ONE} budget=tile/shared=8");
    package.run_with(&[("CUDA_EMBED_DRAFT", "1")], &calls).ok().says(&["budgets are not checked"]);
    package.write(".cargo-ok", "");
    package.run(&calls).ok().says(&["cargo::warning=`img::tile<float>` of module `m`"]);
}

#[test]
fn a_prebuilt_folder_holds_only_code_that_met_its_budgets() {
    let package = package();
    let prebuild = [("CUDA_EMBED_PREBUILD", &*format!("{}:1", package.dir.display()))];
    let calls = |bytes: u32| format!("prebuilt=prebuilt {ONE} budget=tile/shared={bytes}");
    package.run_with(&prebuild, &calls(8)).fails_with(&["allows 8"]);
    assert!(!package.dir.join("prebuilt").exists());
    package.run_with(&prebuild, &calls(1000)).ok();
    package.run(&calls(1000)).ok().says(&["nvcc: None"]);
    package.run(&calls(8)).fails_with(&["allows 8"]);
}
