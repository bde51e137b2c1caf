//! What `kernels` and `diff` make of the functions that a kernel calls and the data that it reads.

use crate::tuning::nvcc;
use crate::*;

const CALLS: &str = r#"
#define BUSY(size) int a[size]; for (int i = 0; i < size; i++) a[i] = p[i * n];
__device__ __noinline__ int leaf(int* p, int n) { BUSY(64) return a[n & 63]; }
__device__ __noinline__ int middle(int* p, int n) { return leaf(p, n) * leaf(p + 1, n); }
__device__ __noinline__ int odd(int* p, int n);
__device__ __noinline__ int even(int* p, int n) { BUSY(8) return n ? odd(p, n - 1) * a[n & 7] : 1; }
__device__ __noinline__ int odd(int* p, int n) { return n ? even(p, n - 1) + even(p, n / 2) : 0; }
__device__ int (*table[2])(int*, int) = {leaf, middle};
extern "C" __global__ void direct(int* p, int n) { *p = middle(p, n); }
extern "C" __global__ void indirect(int* p, int n) { *p = table[n & 1](p, n); }
extern "C" __global__ void recursive(int* p, int n) { BUSY(200) *p = even(p, a[n & 127]); }
extern "C" __global__ void library(double* p) { *p = sin(*p); }
"#;

#[test]
fn saved_registers_are_spills_and_recursion_has_no_known_stack() {
    let dir = holding(CALLS.as_bytes());
    for arch in ["80", "90", "120"] {
        let said = nvcc(dir.path(), &format!("-x cu -cubin -arch=sm_{arch} -Xptxas=-v input -o k"));
        let listing: Value = run_in(dir.path(), "kernels k --json").1.parse().unwrap();
        for row in listing["kernels"].as_array().unwrap() {
            let name = row["name"].as_str().unwrap();
            let report = said.split("Compiling entry function '").find(|it| it.starts_with(name));
            let figures = report.unwrap().split(" bytes spill stores");
            let spills: u64 =
                figures.flat_map(|it| it.rsplit(' ').next()?.parse::<u64>().ok()).sum();
            assert_eq!(row["spill_store_bytes"], spills, "{name} for {arch}");
            assert_eq!(spills == 0, name == "library", "{name} for {arch}");
            assert_eq!(row["stack_bytes"].is_null(), name == "recursive", "{name} for {arch}");
        }
    }
    nvcc(dir.path(), "-x cu -cubin -rdc=true -arch=sm_80 input -o unlinked.cubin");
    nvcc(dir.path(), "-dlink -cubin -arch=sm_80 -cudadevrt=none unlinked.cubin -o k");
    for name in ["direct", "indirect", "recursive"] {
        let listing: Value =
            run_in(dir.path(), &format!("kernels {name} k --json")).1.parse().unwrap();
        assert!(listing["kernels"][0]["spill_store_bytes"].as_u64().unwrap() > 0, "{name}");
    }
}

#[test]
fn diff_sees_ptx_that_has_no_cubin_and_ptx_that_went() {
    let dir = holding(b"__global__ void k(int* p) { *p = __CUDA_ARCH__ < 900 ? 1 : VALUE; }");
    let newer = "-gencode=arch=compute_90,code=compute_90";
    for (name, value, code) in [("old", 2, "[sm_80,compute_80]"), ("new", 3, "sm_80")] {
        let older = format!("-gencode=arch=compute_80,code={code}");
        nvcc(dir.path(), &format!("-x cu -fatbin {older} {newer} -DVALUE={value} input -o {name}"));
    }
    for row in ["\nchanged compute_90 ", "\nremoved sm_80 (PTX for compute_80)\n"] {
        expect(run_in(dir.path(), "diff old new --fail-on change"), 1, row);
    }
}

/// Each `@old|new@` is one edit.
const DATA: &str = r#"
extern "C" __device__ int printf(const char*, ...);
__constant__ float table[4] = {1, 2, @3|5@, 4};
static __device__ int seed = @5|6@;
__device__ int first, second;
__device__ int* chosen = &@first|second@;
__device__ __noinline__ float helper(float x) { return x * @3|7@ + first + second; }
extern "C" __global__ void scale(double* p) { *p = p[1] * @1.1234567891|1.2234567891@; }
extern "C" __global__ void say(int* p) { printf("@one|two@ %d", seed++); }
extern "C" __global__ void __launch_bounds__(@64|128@) look(float* p) { *p = helper(table[*chosen]); }
@__device__|__managed__@ int shared = 3;
"#;

#[test]
fn diff_sees_each_change_to_constants_data_and_callees() {
    let dir = TempDir::new().unwrap();
    let build = |form: &str, edit: Option<usize>, name: &str| {
        let piece = |(at, text): (usize, &'static str)| match text.split_once('|') {
            Some((old, new)) => {
                if edit == Some(at / 2) {
                    new
                } else {
                    old
                }
            }
            None => text,
        };
        let source = String::from_iter(DATA.split('@').enumerate().map(piece));
        fs::write(dir.path().join("k.cu"), source).unwrap();
        nvcc(dir.path(), &format!("{form} -arch=sm_80 k.cu -o {name}.cubin"));
        if form.contains("-rdc") {
            let link = format!("-dlink -cubin -arch=sm_80 -cudadevrt=none {name}.cubin -o {name}");
            nvcc(dir.path(), &link);
        } else {
            fs::rename(dir.path().join(format!("{name}.cubin")), dir.path().join(name)).unwrap();
        }
    };
    let whole = [
        (0, "table"),
        (1, "seed"),
        (2, "chosen"),
        (4, "scale"),
        (5, "$str"),
        (6, "look"),
        (7, "shared"),
    ];
    for (form, edits) in [
        ("-cubin", &whole[..]),
        ("-cubin -rdc=true", &[(3, "helper(float)"), (4, "scale")]),
        ("-ptx", &[(0, "(functions and variables)")]),
    ] {
        build(form, None, "old");
        expect(run_in(dir.path(), "diff old old --fail-on change"), 0, "builds: 3 the same.\n");
        for (edit, name) in edits {
            build(form, Some(*edit), "new");
            let (code, text) = run_in(dir.path(), "diff old new --fail-on change");
            assert_eq!(text.matches("\nchanged ").count(), 1, "{text}");
            expect((code, text), 1, &format!(" {name}\n"));
        }
    }
}
