//! An edit to a library's host code, which must not optimise its kernels again.

use std::collections::BTreeSet;
use std::fs;

use cuda_embed_manifest::{TIMINGS_FILE, Timings, json};

use crate::harness::{Package, settle};

const LIBRARY: &str = "archs=90+PTX library=ops file=a.cu flag=--extended-lambda";
const SOURCE: &str = r#"
extern "C" __host__ __device__ int printf(const char*, ...);
constexpr int LIMIT = 40;
__constant__ int table[2] = {1, 2};
extern "C" int before() { return 1; }
template <int N> __global__ void __maxnreg__(LIMIT) fill(int* out) {
    int local[2] = {N, table[*out]};
    printf("%d\n", local[*out]);
}
template <class F> __global__ void apply(F f, int* out) { *out = f(); }
extern "C" int launch(int* out) {
    fill<3><<<1, 32>>>(out);
    apply<<<1, 1>>>([] __device__() { return 5; }, out);
    return cudaGetLastError();
}
"#;

fn archive(package: &Package) -> Vec<u8> {
    fs::read(package.out.join("cuda-embed/lib/libcuda_package_1_2_3_ops.a")).unwrap()
}

#[test]
fn only_an_edit_that_reaches_the_device_runs_the_optimiser_or_ptxas() {
    let (mut package, mut text) = (Package::new(&[("a.cu", SOURCE)]), SOURCE.to_owned());
    package.spy();
    package.run(LIBRARY).ok();
    let mut runs_after = |from: &str, to: &str| {
        assert!(text.contains(from), "{from}");
        text = text.replace(from, to);
        package.write("a.cu", &text);
        package.compilers_run();
        package.run(LIBRARY).ok();
        let [_, cicc, ptxas] = package.compilers_run();
        // One run of cicc is the planning pass.
        ([cicc - 1, ptxas], text.clone())
    };
    let longer = "{\n dim3 d(2);\n return printf(\"%d\", dim3(d).x); }";
    assert_eq!(runs_after("{ return 1; }", longer).0, [0, 0]);
    assert_eq!(runs_after("fill<3>", "fill<4>").0, [1, 1]);
    assert_eq!(runs_after("return 5", "return 6").0, [1, 1]);
    assert_eq!(runs_after("{1, 2}", "{1, 3}").0, [1, 1]);
    // nvcc's lowered C does not show this one.
    assert_eq!(runs_after("LIMIT = 40", "LIMIT = 48").0, [1, 1]);
    let (runs, text) = runs_after("return printf", "int unused;\n return 1 + printf");
    assert_eq!(runs, [0, 0]);

    let cold = Package::new(&[("a.cu", &text)]);
    cold.run(LIBRARY).ok();
    assert!(archive(&package) == archive(&cold));
}

#[test]
fn an_edit_to_one_source_runs_no_step_for_the_others_and_keeps_their_warnings_and_headers() {
    const CALLS: &str = "archs=80 library=ops rdc file=a.cu file=b.cpp";
    let kernel = "#include \"value.h\"\n__global__ void k(int* x) { int spare; *x = VALUE; }\n";
    let host = |value: u32| format!("extern \"C\" int host() {{ return {value}; }}\n");
    let package =
        Package::new(&[("a.cu", kernel), ("value.h", "#define VALUE 1\n"), ("b.cpp", &host(1))]);
    let files_with_steps = || {
        let text = fs::read_to_string(package.out.join("cuda-embed").join(TIMINGS_FILE)).unwrap();
        let steps = json::parse::<Timings>(&text).unwrap().steps;
        Vec::from_iter(BTreeSet::from_iter(steps.into_iter().filter_map(|step| step.file)))
    };
    settle();
    package.run(CALLS).ok();

    package.write("b.cpp", host(2));
    settle();
    package.run(CALLS).ok().says(&["variable \"spare\" was declared", "value.h"]);
    assert_eq!(files_with_steps(), ["b.cpp"]);

    let before = archive(&package);
    package.write("value.h", "#define VALUE 2\n");
    package.run(CALLS).ok();
    assert_eq!(files_with_steps(), ["a.cu"]);
    assert!(archive(&package) != before);
}
