//! Names and structs of the sizes that libraries have.

use std::fs;

use test_support::Project;

const THRUST_AND_CUB: &str = "#include <cub/device/device_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/functional.h>
#include <thrust/transform.h>

void run(float* x, float* y, int n, void* storage, size_t bytes) {
    thrust::transform(thrust::device, x, x + n, y, thrust::negate<float>());
    cub::DeviceReduce::Sum(storage, bytes, x, y, n);
}";

#[test]
fn kernels_of_thrust_and_cub_have_short_names_and_can_be_documented() {
    let project = Project::new("types-thrust");
    project.file("k.cu", THRUST_AND_CUB);
    project.build_script(r#".archs("compute_80").std("c++17").module_per_file(["k.cu"])"#);
    project.file("src/lib.rs", "cuda_embed_runtime::embed!(); cuda_embed_runtime::bind!(\"k\");");
    project.cargo("doc --no-deps").ok().never_says(&["(lib doc) generated"]);

    let index = fs::read_to_string(project.target_dir().join("doc/types_thrust/all.html")).unwrap();
    let links =
        index.split("href=\"").filter_map(|rest| rest.split_once('"')).map(|(link, _)| link);
    let pages =
        Vec::from_iter(links.filter(|link| link.contains("fn.") || link.contains("struct.")));
    assert!(
        pages.iter().any(|page| page.contains("fn.DeviceReduceSingleTileKernel")),
        "{pages:#?}"
    );
    assert!(pages.iter().filter(|page| page.contains("fn.")).count() >= 4, "{pages:#?}");
    // A path has no version of a library and no target in it, so it outlasts both.
    assert!(pages.iter().all(|page| page.len() < 110 && !page.contains("_SM")), "{pages:#?}");
}

#[test]
fn wide_structs_are_derived_and_compared() {
    let cpp = |name: &str, count: usize| {
        let fields = String::from_iter((0..count).map(|n| format!("float coeff_{n}; ")));
        format!("struct {name} {{ {fields}}};\n")
    };
    let rust = |name: &str, count: usize, word: &str, ty: &str| {
        let fields = String::from_iter((0..count).map(|n| format!("{word}_{n}: {ty}, ")));
        format!("#[derive(DeviceType)] #[repr(C)] struct {name} {{ {fields}}}\n")
    };
    let kernel = "__global__ void k(Renamed* a, Wide* b) { a->coeff_0 = b->coeff_0; }";
    let main = |renamed: &str| {
        rust("Renamed", 200, "coefficient", renamed)
            + &rust("Wide", 4000, "coeff", "f32")
            + "#[cuda_kernel] unsafe fn k(a: &mut [Renamed], b: &mut [Wide]);
               use cuda_embed_runtime::*; embed!(); fn main() {}"
    };
    let project = Project::new("types-wide");
    project.file("k.cu", cpp("Renamed", 200) + &cpp("Wide", 4000) + kernel);
    project.build_script(r#".archs("75").module_per_file(["k.cu"])"#);
    project.file("src/main.rs", main("f32")).cargo("check").ok().never_says(&["a long time"]);
    project.file("src/main.rs", main("i32")).cargo("check").fails_with(&[
        "`a[_].coefficient_99` is i32 in Rust but f32",
        "more differ from kernel `k`",
    ]);
}
