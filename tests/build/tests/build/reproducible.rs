use std::process::Command;

use test_support::Ran;

use crate::harness::*;

#[test]
fn another_folder_gives_the_same_bytes_and_no_path_is_left() {
    let source = r#"
        #include <cassert>
        #include <cuda/std/__algorithm/max.h>
        #include <cuda_fp16.h>
        #include "generated.h"
        #include "../common/shared.h"
        #include "own.h"
        namespace { __global__ void unnamed(half* x) { assert(x); *x = hsin(*x); generated(x); shared(x); own(x); } }
        static __global__ void hidden(int* x) { *x = cuda::std::max(x[1], x[2]); }
    "#;
    let function = |name: &str| {
        format!("static __device__ void {name}(void* x) {{ assert(x != (void*)8); }}\n")
    };
    let build = |folder: &str| {
        let package = Package::named(
            folder,
            &[("a.cu", source), ("b.cu", ""), ("inc/own.h", &function("own"))],
        );
        package.write("../common/shared.h", function("shared"));
        test_support::write(&package.out.join("generated.h"), function("generated"));
        let mut command = package.command(
            "archs=80+PTX line_info module=whole file=a.cu module=linked file=a.cu file=b.cu",
        );
        let includes = [&package.out, &package.dir.join("inc")]
            .map(|dir| format!("include={}", dir.display()));
        let calls = Vec::from_iter(command.get_args().map(|arg| arg.to_owned()));
        command = package.command("");
        Ran::of(command.args(includes).args(calls)).ok();
        for module in package.modules() {
            for text in [module.text("sm_80"), module.text("compute_80")] {
                for path in [&package.outside(""), toolkit_root()] {
                    assert!(!text.contains(path.to_str().unwrap()), "{} has {path:?}", module.name);
                }
            }
        }
        package.modules()
    };
    assert!(build("here") == build("deeper/and elsewhere"));
}

#[test]
fn shared_front_ends_give_nvccs_own_cubins() {
    // nvcc 13.0 and 13.5 each compile these loops in two ways for Blackwell, split differently.
    let source = r#"
        __global__ void k(const size_t* shape, size_t rank, size_t n, float* x, double* y) {
            const size_t* steps = shape + rank;
            for (unsigned i = threadIdx.x; i < n; i += blockDim.x) {
                unsigned rest = i, at = 0;
                for (unsigned d = rank; d-- > 0; rest /= shape[d])
                    if (shape[d] > 1) at += rest % shape[d] * steps[d];
                x[i] = sinf(x[at]) / fmaxf(x[2], x[3]);
                y[i] = normcdf(y[at]);
            }
        }
    "#;
    let package = Package::new(&[("a.cu", source)]);
    let module = package.build("archs=all module=m file=a.cu");
    let targets = module.targets();
    let compared = Vec::from_iter(targets.split(' ').filter(|target| target.starts_with("sm_")));
    assert!(compared.contains(&"sm_89"), "{targets}");
    for target in compared {
        let mut nvcc = Command::new(nvcc());
        Ran::of(nvcc.args(["-cubin", "a.cu", "-arch", target]).current_dir(&package.dir)).ok();
        assert!(
            module.image(target) == std::fs::read(package.dir.join("a.cubin")).unwrap(),
            "{target}"
        );
    }
}
