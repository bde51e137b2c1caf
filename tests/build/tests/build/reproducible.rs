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

#[test]
fn an_unknown_release_shares_the_same_front_ends_by_its_probe() {
    let mut package = Package::simple();
    let log = package.outside("runs");
    let note =
        format!("grep -qs 'Shows how cicc' *.ii || echo \"${{1##*/}}\" >> '{}'", log.display());
    let wrapper = package.shell_script("wrap", &format!("{note}\nexec \"$@\""));
    let real = nvcc().display();
    let future = package.shell_script(
        "nvcc",
        &format!(
            "[ \"$1\" != --version ] && exec '{real}' \"$@\"\n'{real}' --version | sed 's/, V/, V9/'"
        ),
    );
    package.set("CUDA_EMBED_WRAPPER", wrapper);
    // Every measured release compiles sm_100, sm_103 and sm_120 in two ways.
    let known = Ran::of(Command::new(nvcc()).arg("--list-gpu-code")).ok().text;
    let archs = ["80", "89", "100", "103", "120"].into_iter().filter(|arch| known.contains(arch));
    let calls = format!("archs={} module=m file=a.cu", Vec::from_iter(archs).join(","));
    let front_ends = |env: &[(&str, &str)]| {
        std::fs::write(&log, "").unwrap();
        let ran = package.run_with(env, &calls).ok();
        assert_eq!(ran.text.contains("Some(\"91"), !env.is_empty(), "{}", ran.text);
        (std::fs::read_to_string(&log).unwrap().matches("cicc").count(), package.module())
    };
    let (measured, probed) = (front_ends(&[]), front_ends(&[("CUDA_EMBED_NVCC", &future)]));
    assert_eq!(probed.0, measured.0);
    assert!(probed.1 == measured.1);
}
