//! The default build of a heavy source, whose kernels are optimised in shards.

use std::collections::BTreeMap;
use std::fs;

use cuda_embed_manifest::{TIMINGS_FILE, Timings, json};
use cuda_fatbin::{Binary, Decoder};
use test_support::edits::{Editor, Kind};
use test_support::{Project, Ran};

use crate::harness::{Package, settle};
use crate::incremental::SOURCE;

const MODULE: &str = "archs=80+PTX module=m file=a.cu";

/// Each of these is the smallest that has a trap for shards.
const TRAPS: &str = r#"
struct Counted { float value; __device__ Counted() : value(1) {} };
__device__ __noinline__ float scaled(float x, float by) { return x * by + by; }
__device__ int calls(int add) { static int total; if (add) total += add; return total; }
__device__ float swapped(float x) { __shared__ float tile[32]; tile[threadIdx.x] = x; __syncthreads(); return tile[31 - threadIdx.x]; }
__device__ int doubled(int x) { return 2 * x; }
__global__ void a_scales(float* x) { bulk(); __shared__ float own[7]; own[threadIdx.x] = 1; *x = scaled(swapped(*x), 2) + own[1]; }
__global__ void z_scales(float* x) { bulk(); *x = scaled(*x, 3); }
__global__ void w_swaps(float* x) { bulk(); *x = swapped(*x); }
__shared__ int cells[4];
extern __shared__ __align__(1024) char strict[];
extern __shared__ __align__(4) char lax[];
__global__ void c_splits(int* p) { bulk(); cells[1] = p[3]; __syncthreads(); *p = cells[1] + lax[*p]; }
__global__ void x_indexes(int* p) { bulk(); cells[p[5]] = 2; __syncthreads(); *p = cells[p[6]]; }
__global__ void aligns(int* p) { bulk(); *p = strict[*p]; }
__global__ void b_reads(int* x) { bulk(); *x = calls(0); }
__global__ void y_writes(int* x) { bulk(); calls(*x); }
__global__ void constructs(float* x, int i) { bulk(); Counted all[4]; all[i].value = *x; *x = all[1].value; }
template <int N> __global__ void restricts(float* a, float* b) { bulk(); const float* __restrict__ in = a; float* __restrict__ out = b; out[0] = in[0] * N; out[1] = in[0]; }
template <int N> __global__ void plain(int* x) { bulk(); constexpr auto known = doubled; *x += known(N + *x); }
void* instances[] = {(void*)restricts<1>, (void*)restricts<2>, (void*)plain<1>, (void*)plain<2>};
"#;

/// The part of [`SOURCE`] that defines `bulk`, and then `kernels`.
fn heavy(kernels: &str) -> String {
    SOURCE.split("struct Pair").next().unwrap().to_owned() + kernels
}

fn timings(package: &Package) -> Timings {
    json::parse(&fs::read_to_string(package.out.join("cuda-embed").join(TIMINGS_FILE)).unwrap())
        .unwrap()
}

fn notes(package: &Package) -> String {
    Vec::from_iter(timings(package).notes.into_iter().map(|note| note.text)).join("; ")
}

fn runs(package: &Package, step: &str) -> usize {
    timings(package).steps.iter().filter(|it| it.step == step && it.why.is_some()).count()
}

/// The machine code and the shared memory of each kernel, by its target and symbol.
fn code(file: &[u8]) -> BTreeMap<(String, String), (Vec<u8>, Option<u64>)> {
    let mut all = BTreeMap::new();
    for entry in Binary::parse(file).unwrap().entries().filter(|it| !it.target().is_virtual()) {
        let mut decoder = Decoder::new();
        let kernels = decoder.kernels(entry).unwrap().unwrap();
        let cubin = decoder.decode(entry).unwrap();
        all.extend(kernels.iter().map(|it| {
            let place = (entry.target().to_string(), it.name().to_owned());
            (place, (cubin[it.code_range()].to_vec(), it.shared_bytes()))
        }));
    }
    all
}

fn archive(package: &Package) -> Vec<u8> {
    fs::read(package.out.join("cuda-embed/lib/libcuda_package_1_2_3_ops.a")).unwrap()
}

#[test]
fn shards_give_the_instructions_of_the_whole_file() {
    let package = Package::new(&[("a.cu", &heavy(TRAPS))]);
    let calls = "archs=80 flag=-Werror=all-warnings module=m file=a.cu";
    let whole = code(&package.build(&format!("whole_files {calls}")).fatbin);
    assert_eq!(
        (notes(&package), whole.len()),
        ("compiled whole, since `whole_files` is set".to_owned(), 13)
    );

    let sharded = package.build(calls);
    assert!(notes(&package).contains("3 kernels were optimised again"), "{}", notes(&package));
    assert!(runs(&package, "shard") >= 7 && runs(&package, "ptxas") == 1);
    assert_eq!(sharded.targets(), "sm_80");
    assert_eq!(code(&sharded.fatbin), whole);

    package.run(&format!("incremental {calls}")).ok().never_says(&["compiled whole"]);
    assert_eq!(code(&fs::read(package.out.join("cuda-embed/m.fatbin")).unwrap()), whole);
}

#[test]
fn a_type_is_spelled_as_its_first_use_was_in_every_shard() {
    let kernels = "enum Kind { FIRST = 1, SAME = 1 };\ntemplate <Kind> struct Tagged {};\n\
        template <class T> __device__ constexpr int id() { int h = 0; for (auto s = __PRETTY_FUNCTION__; *s; s++) h += *s; return h; }\n\
        __global__ void a(int* x) { bulk(); constexpr int own = id<Tagged<FIRST>>(); *x = own; }\n\
        __global__ void b(int* x) { bulk(); constexpr int own = id<Tagged<SAME>>(); *x = own; }";
    let package = Package::new(&[("a.cu", &heavy(kernels))]);
    let sharded = package.build(MODULE);
    assert_eq!(notes(&package), "2 of 2 shards ran");
    assert_eq!(
        code(&sharded.fatbin),
        code(&package.build(&format!("whole_files {MODULE}")).fatbin)
    );
}

#[test]
fn a_template_whose_meaning_depends_on_its_first_use_keeps_the_file_whole() {
    let trait_of_completeness = "struct Late;\n\
        template <class T, class = void> struct Size { static constexpr int value = 0; };\n\
        template <class T> struct Size<T, decltype(void(sizeof(T)))> { static constexpr int value = sizeof(T); };\n\
        __global__ void a(int* x) { bulk(); *x = Size<Late>::value; }\n\
        struct Late { int n[3]; };\n\
        __global__ void b(int* x) { bulk(); *x = Size<Late>::value + 1; }";
    let text_of_an_assert = "#include <assert.h>\nenum Kind { FIRST = 1, SAME = 1 };\n\
        template <Kind> __device__ void check(int x) { assert(x); }\n\
        __global__ void a(int* x) { bulk(); check<FIRST>(*x); }\n\
        __global__ void b(int* x) { bulk(); check<SAME>(x[1]); }";
    for (kernels, name) in [(trait_of_completeness, "b"), (text_of_an_assert, "check<")] {
        let package = Package::new(&[("a.cu", &heavy(kernels))]);
        let built = package.build(MODULE);
        let why = format!("compiled whole, since the meaning of `{name}");
        assert!(notes(&package).starts_with(&why), "{}", notes(&package));
        assert!(built.fatbin == package.build(&format!("whole_files {MODULE}")).fatbin);
    }
}

#[test]
fn names_that_a_shard_spells_otherwise_keep_no_file_whole() {
    let kernels = "typedef enum Mode { UP, DOWN } Mode;\n\
        template <class T> using Same = T;\n\
        template <int> struct Unit { typedef unsigned Word; };\n\
        template <class T> __device__ inline __attribute__((__always_inline__)) T twice(T x) { Same<T> y = x; return x + y; }\n\
        __global__ void a(unsigned* x) { bulk(); Same<Unit<1>::Word> n = *x; *x = twice(n); }\n\
        __global__ void b(unsigned* x, Mode m) { bulk(); Same<Unit<2>::Word> n = m == UP; *x = twice(n); }\n\
        template <class... T> __global__ void c(int* x, T... more) { bulk(); int n = *x; *x = (n + ... + more); }\n\
        template __global__ void c(int*, int, int);";
    let package = Package::new(&[("a.cu", &heavy(kernels))]);
    let built = package.build(MODULE);
    assert!(notes(&package).ends_with("shards ran"), "{}", notes(&package));
    let whole = package.build(&format!("whole_files {MODULE}"));
    assert!(code(&built.fatbin) == code(&whole.fatbin));
}

#[test]
fn forced_inlining_counts_as_an_edit() {
    let source = |inlining: &str| {
        heavy(&format!(
            "__device__ {inlining} int sum(int* x) {{ bulk(); return *x; }}\n\
             __global__ void a(int* x) {{ bulk(); *x = sum(x); }}\n\
             __global__ void b(int* x) {{ bulk(); *x = 1; }}"
        ))
    };
    // The spaces keep the columns, so that the attribute is the only change.
    let package = Package::new(&[("a.cu", &source(&format!("__inline__{:31}", "")))]);
    package.run(MODULE).ok();
    package.write("a.cu", source("__forceinline__"));
    package.run(MODULE).ok();
    assert_eq!(runs(&package, "shard"), 1, "{}", notes(&package));
}

#[test]
fn an_edit_runs_one_shard_and_a_warning_shows_once_at_its_line() {
    let text = SOURCE.replace("    out[1] = in[1];", "    int spare;\n    out[1] = in[1];");
    let package = Package::new(&[("a.cu", &text)]);
    package.run(MODULE).ok();
    let text = text
        .replace("counter + 1", "counter\n+ 2")
        .replace("struct Pair {", "int host;\nstruct Pair {");
    package.write("a.cu", &text);
    let ran = package.run(MODULE).ok();
    assert_eq!(notes(&package), "1 of 8 shards ran");
    let line = text.lines().position(|line| line.contains("spare")).unwrap() + 1;
    assert_eq!(ran.text.matches("never referenced").count(), 1, "{}", ran.text);
    ran.says(&[&format!("a.cu:{line}: warning")]).never_says(&["cuda_embed_hash"]);
    assert!(package.module() == Package::new(&[("a.cu", &text)]).build(MODULE));
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_jobs() {
    // The PTX is long enough for ptxas to get threads.
    let kernel = "template <int N> __global__ void k(int* x) { bulk(); asm volatile(\"// PADDING\"); *x = N; }\n\
                  void* both[] = {(void*)k<1>, (void*)k<2>};";
    let text = heavy(&kernel.replace("PADDING", &"-".repeat(600_000)));
    let [one, four] = ["1", "4"].map(|jobs| {
        Package::new(&[("a.cu", &text)])
            .set("NUM_JOBS", jobs)
            .build("archs=80,120 module=m file=a.cu")
            .fatbin
    });
    assert!(one == four);
}

#[test]
fn targets_share_the_kernels_that_have_the_same_text() {
    let kernels = "__global__ void a(int* x) { bulk(); *x = 1; }\n__global__ void b(int* x) { bulk(); *x = 2; }\n\
                   __global__ void c(int* x) { bulk(); *x = __CUDA_ARCH__; }";
    let package = Package::new(&[("a.cu", &heavy(kernels))]);
    let calls = "archs=80,86,89 module=m file=a.cu";
    let shared = package.build(calls);
    assert_eq!(notes(&package), "5 of 5 shards ran");
    assert_eq!(code(&shared.fatbin), code(&package.build(&format!("whole_files {calls}")).fatbin));
}

#[test]
fn a_function_pointer_keeps_the_file_whole_and_timings_names_the_line() {
    let pointer = "__device__ int one() { return 1; }\n// A comment.\n\n__global__ void give(int (**out)()) { *out = one; }";
    let text = format!("{SOURCE}{pointer}");
    let package = Package::new(&[("a.cu", &text)]);
    package.run(MODULE).ok().never_says(&["warning"]);
    let why = "compiled whole, since it takes the address of the function `one`, or has it in a virtual table";
    assert_eq!(notes(&package), format!("{why} (a.cu:{})", text.lines().count()));
}

#[test]
fn a_librarys_warm_build_equals_a_cold_one_and_a_kernels_edit_spares_its_host_code() {
    const CALLS: &str = "archs=80 library=ops incremental file=a.cu";
    let (mut text, mut editor) = (SOURCE.to_owned(), Editor::new(2));
    let package = Package::new(&[("a.cu", &text)]);
    package.run(CALLS).ok();
    text = text.replace("counter + 1", "counter + (out[1] ? out[2] : 3)");
    package.write("a.cu", &text);
    package.run(CALLS).ok();
    // The one run for the host is that of cudafe++.
    assert_eq!(["shard", "ptxas", "host code"].map(|step| runs(&package, step)), [1, 1, 1]);
    for kind in [Kind::Nan, Kind::NewKernel, Kind::Table, Kind::Restrict] {
        let before = archive(&package);
        text = editor.edit(kind, &text).unwrap();
        package.write("a.cu", &text);
        settle();
        package.run(CALLS).ok();
        assert!(archive(&package) != before, "{kind:?}");
    }
    let cold = Package::new(&[("a.cu", &text)]);
    cold.run(CALLS).ok();
    assert!(archive(&package) == archive(&cold));
}

const LAUNCHERS: &str = r#"
__device__ int counter = 5;
__constant__ int step;
template <int N> __global__ void add(int* x) { bulk(); *x += N; }
__global__ void count() { bulk(); counter += step; }
static __global__ void twice(int* x) { bulk(); *x *= 2; }
extern "C" int run() {
    int *x, value = 3, total = 0;
    cudaMalloc(&x, 4);
    cudaMemcpy(x, &value, 4, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(step, &value, 4);
    add<1><<<1, 1>>>(x);
    twice<<<1, 1>>>(x);
    add<10><<<1, 1>>>(x);
    count<<<1, 1>>>();
    cudaMemcpy(&value, x, 4, cudaMemcpyDeviceToHost);
    cudaMemcpyFromSymbol(&total, counter, 4);
    return 100 * value + total;
}
"#;

#[test]
fn a_library_launches_its_kernels_in_every_mode_and_one_that_was_left_out_says_why() {
    let project = Project::new("sharded-library");
    project.build_script(r#".archs("89").library(Library::new("ops").file("a.cu"))"#);
    let main =
        "unsafe extern \"C\" { safe fn run() -> i32; }\nfn main() { println!(\"<{}>\", run()); }";
    project.file("src/main.rs", main).file("a.cu", heavy(LAUNCHERS));
    let run = |env: &[(&str, &str)]| Ran::of(project.sim("run").envs(env.iter().copied()));
    run(&[]).ok().says(&["<1808>"]);
    run(&[("CUDA_EMBED_INCREMENTAL", "1")]).ok().says(&["<1808>"]);
    let ran = run(&[("CUDA_EMBED_INCREMENTAL", "1"), ("CUDA_EMBED_ONLY", "add,count")]);
    ran.says(&[
        "3 of 4 kernels were built",
        "twice",
        "left out of library `ops` by CUDA_EMBED_ONLY",
    ]);
    run(&[("CUDA_EMBED_ONLY", "twise")]).fails_with(&["matches no kernel", "`twice`"]);
}

#[test]
fn only_ships_a_library_without_the_other_kernels_code() {
    let package = Package::new(&[("a.cu", &heavy(LAUNCHERS))]);
    let calls = "archs=80 library=ops file=a.cu";
    package.run(calls).ok();
    let all = code(&archive(&package));
    package.run(&format!("{calls} only=add<1>")).ok();
    let kept = code(&archive(&package));
    assert!(kept.keys().eq(all.keys()));
    let same = kept.iter().filter(|(place, code)| all[*place] == **code);
    assert_eq!(Vec::from_iter(same.map(|((_, symbol), _)| symbol)), ["_Z3addILi1EEvPi"]);
    package
        .run(&format!("{calls} only=cuont"))
        .fails_with(&["`.only` of library `ops`", "`count`"]);
}
