//! `sim test` and `sim run` in a user's crate, which does not change for them.

use std::process::Command;

use test_support::{Project, Ran, root, sim};

/// The code blocks of one language in the manual's page.
fn blocks(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(root().join("docs/simulator.md")).unwrap();
    let blocks =
        page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.map(str::to_owned).collect()
}

#[test]
fn the_manuals_racy_kernel_goes_from_its_report_to_a_pass() {
    let (kernel, test, report) = (&blocks("cuda")[0], &blocks("rust")[0], &blocks("console")[0]);
    let project = Project::new("sim-manual");
    project.build_script(r#".module(Module::new("math").file("kernels/reverse.cu"))"#);
    project.file("kernels/reverse.cu", kernel).file("src/lib.rs", test);
    let lines = Vec::from_iter(report.lines().filter(|line| !line.starts_with("$ ")));
    assert!(!Ran::of(&mut project.sim("test")).says(&lines).success);
    Ran::of(&mut project.sim("test --lib --no-race-check")).never_says(&["has a race"]);

    project.file(
        "kernels/reverse.cu",
        kernel.replace("    data[i] = tile", "    __syncthreads();\n    data[i] = tile"),
    );
    Ran::of(&mut project.sim("test")).ok().says(&["1 passed"]).never_says(&["skipped", "note:"]);
    Ran::of(&mut project.sim("exec cargo test --lib"))
        .ok()
        .says(&["1 passed"])
        .never_says(&["skipped"]);
    // Plain Cargo neither finds the simulator nor the simulated build.
    let mut plain = project.command("test --lib");
    Ran::of(plain.env("CUDA_VISIBLE_DEVICES", ""))
        .ok()
        .says(&["skipped"])
        .never_says(&["cuda-embed-sim/"]);
}

#[test]
fn a_fault_fails_the_command_though_its_test_ignores_it_and_spares_other_tests() {
    let project = Project::new("sim-ignored");
    project.build_script(r#".archs("89").module(Module::new("math").file("k.cu"))"#);
    project.file("k.cu", "__global__ void put(float* y, int i) {\n    y[i] = 1;\n}\n");
    let tests = "cuda_embed_runtime::embed!();
        #[cuda_embed_runtime::cuda_kernel] unsafe fn put(y: &mut [f32], i: i32);
        fn run(i: i32) -> bool {
            let stream = cuda_embed_runtime::testing::gpu().unwrap().default_stream();
            let mut y = stream.alloc_zeros(4).unwrap();
            unsafe { put(&stream, cuda_embed_runtime::Launch::new(1, 1), &mut y, i) }.is_ok()
        }
        #[test] fn first() { assert!(!run(1_000_000)); }
        #[test] fn second() { assert!(run(3)); }";
    project.file("src/lib.rs", tests);
    let words = ["2 passed", "--> k.cu:2 ", "the simulator made 1 report"];
    Ran::of(&mut project.sim("test --lib -- --test-threads=1")).fails_with(&words);
    Ran::of(project.sim("test second --seed=3 --lib").env("CUDA_VISIBLE_DEVICES", ""))
        .ok()
        .says(&["with seed 3"]);

    Ran::of(project.sim("test").env("CUDA_EMBED_REQUIRE_GPU", "1"))
        .fails_with(&["asks for a real GPU"]);
    let mut configured = project.sim("test --lib second --config env.CUDA_EMBED_REQUIRE_GPU='1'");
    assert!(!Ran::of(&mut configured).says(&["this one is simulated"]).success);
}

#[test]
fn each_kind_of_product_runs_the_very_image_that_the_gpu_would_get() {
    let project = Project::new("sim-images");
    let kernel = |name: &str| {
        format!(
            "__device__ int arch(); extern \"C\" __global__ void {name}(int* out) {{ *out = arch(); }}\n"
        )
    };
    let arch = "__device__ int arch() {\n#ifdef __CUDA_ARCH__\nreturn __CUDA_ARCH__;\n#endif\n}\n";
    for name in ["whole", "sharded"] {
        project.file(&format!("{name}.cu"), kernel(name) + arch);
    }
    for name in ["linked", "optimised"] {
        project.file(&format!("{name}.cu"), kernel(name));
    }
    let launcher = |name: &str| {
        kernel(name)
            + &format!("extern \"C\" void call_{name}(int* out) {{ {name}<<<1, 1>>>(out); }}")
    };
    project.file("arch.cu", arch);
    project.file("plain.cu", launcher("plain") + "\n#include \"arch.cu\"\n");
    project.build_script(
        r#".archs("75+PTX 80 86")
        .module(Module::new("whole").file("whole.cu"))
        .module(Module::new("sharded").file("sharded.cu").incremental(true))
        .module(Module::new("linked").files(["linked.cu", "arch.cu"]))
        .module(Module::new("optimised").files(["optimised.cu", "arch.cu"]).lto(true))
        .library(Library::new("plain").file("plain.cu"))
        .library(Library::new("apart").files(["apart.cu", "apart_arch.cu"]).rdc(true))
        .library(Library::new("merged").files(["merged.cu", "merged_arch.cu"]).lto(true))"#,
    );
    for name in ["apart", "merged"] {
        let own = format!("#define arch {name}_arch\n");
        project.file(&format!("{name}.cu"), own.clone() + &launcher(name));
        project.file(&format!("{name}_arch.cu"), own + "#include \"arch.cu\"\n");
    }
    let main = "use cuda_embed_runtime::{Launch, cuda_kernel};
        use cudarc::driver::DevicePtr;
        cuda_embed_runtime::embed!();
        #[cuda_kernel] unsafe fn whole(out: &mut [i32]);
        #[cuda_kernel] unsafe fn sharded(out: &mut [i32]);
        #[cuda_kernel] unsafe fn linked(out: &mut [i32]);
        #[cuda_kernel] unsafe fn optimised(out: &mut [i32]);
        unsafe extern \"C\" { fn call_plain(out: u64); fn call_apart(out: u64); fn call_merged(out: u64); }
        fn main() {
            let (stream, one) = (cuda_embed_runtime::context(0).unwrap().default_stream(), Launch::new(1, 1));
            let mut out = stream.alloc_zeros::<i32>(7).unwrap();
            let start = out.device_ptr(&stream).0;
            unsafe {
                whole(&stream, one, &mut out.slice_mut(0..)).unwrap();
                sharded(&stream, one, &mut out.slice_mut(1..)).unwrap();
                linked(&stream, one, &mut out.slice_mut(2..)).unwrap();
                optimised(&stream, one, &mut out.slice_mut(3..)).unwrap();
                (call_plain(start + 16), call_apart(start + 20), call_merged(start + 24));
            }
            println!(\"{:?}\", stream.clone_dtoh(&out).unwrap());
        }";
    project.file("src/main.rs", main);
    for (gpu, arch) in [("l4", 860), ("A100", 800), ("h100", 750)] {
        Ran::of(&mut project.sim(&format!("run -q --gpu {gpu}")))
            .ok()
            .says(&[&format!("{:?}", [arch; 7])])
            .never_says(&["note:"]);
    }
}

#[test]
fn a_launch_has_the_limits_of_the_machine_code() {
    let project = Project::new("sim-limits");
    project.build_script(r#".archs("89+PTX").module(Module::new("math").file("k.cu"))"#);
    let kernel = "__global__ void hungry(volatile float* x) {
        float kept[120];
        _Pragma(\"unroll\") for (int i = 0; i < 120; i++) kept[i] = x[i];
        _Pragma(\"unroll\") for (int i = 0; i < 120; i++) x[0] = kept[119 - i];
    }";
    let main = "cuda_embed_runtime::embed!();
        #[cuda_embed_runtime::cuda_kernel] unsafe fn hungry(x: &mut [f32]);
        fn main() {
            let stream = cuda_embed_runtime::context(0).unwrap().default_stream();
            let mut x = stream.alloc_zeros(120).unwrap();
            for threads in [256, 1024] {
                let result = unsafe { hungry(&stream, cuda_embed_runtime::Launch::new(1, threads), &mut x) };
                println!(\"{threads}: {:?}\", result.map_err(|error| error.kind()));
            }
        }";
    project.file("k.cu", kernel).file("src/main.rs", main);
    // The second GPU gets PTX, whose registers only ptxas can count.
    for gpu in ["l4", "h100"] {
        Ran::of(&mut project.sim(&format!("run -q --gpu {gpu}")))
            .ok()
            .says(&["256: Ok(())", "1024: Err(TooManyThreads)"]);
    }
}

#[test]
fn a_prebuilt_folder_runs_with_no_toolkit() {
    let empty = tempfile::tempdir().unwrap();
    let mut run = sim("run --quiet --package=prebuilt-library");
    run.current_dir(root()).env("CUDA_EMBED_NVCC", empty.path().join("nvcc"));
    Ran::of(run.env("CARGO_TARGET_DIR", test_support::target_dir().join("projects")))
        .ok()
        .says(&["are right"]);
}

#[test]
fn nvidias_static_runtime_is_refused_by_name() {
    let project = Project::new("sim-static");
    project.build_script(r#".archs("89+PTX").library(Library::new("ops").file("k.cu"))"#);
    project.file("k.cu", "extern \"C\" int start() { return cudaFree(0); }");
    project.file(
        "src/main.rs",
        "unsafe extern \"C\" { fn start() -> i32; } fn main() { unsafe { start() }; }",
    );
    project.cargo("build").ok();
    Ran::of(sim("exec").arg(project.binary("debug")))
        .fails_with(&["NVIDIA's static CUDA runtime (in `sim-static`)"]);
    Ran::of(&mut project.sim("run")).ok();
    let simulated = project.target_dir().join("cuda-embed-sim/debug/sim-static");
    assert!(!Ran::of(&mut Command::new(simulated)).says(&["libcuda_embed_sim.so"]).success);
}

#[test]
fn a_new_target_directory_is_tagged_as_cargos() {
    let project = Project::new("sim-first");
    project.file("src/main.rs", "fn main() {}");
    Ran::of(project.sim("exec true").env_remove("CARGO_TARGET_DIR")).ok();
    for dir in ["target", "target/cuda-embed-sim"] {
        assert!(project.dir().join(dir).join("CACHEDIR.TAG").is_file(), "{dir}");
    }
}

#[test]
fn bad_options_name_their_fix() {
    for (args, words) in [
        ("test --gpu v100", "choose from T4 (sm_75)"),
        ("test --gpu toaster", "toaster"),
        ("test --seed one", "whole number"),
        ("run --max-memory 5", "with a unit"),
        ("exec", "name the program"),
        ("exec --gup l4 true", "'--gup'"),
        ("exec ./missing", "cannot run ./missing"),
    ] {
        Ran::of(&mut sim(args)).fails_with(&[words]);
    }
    Ran::of(&mut sim("exec echo --gpu=x -- --help"))
        .ok()
        .says(&["--gpu=x -- --help\n", "simulated L4 (sm_89)"]);
}

#[test]
fn prebuilt_libraries_compute_their_results_from_some_packs_with_no_toolkit() {
    const SUM: &str = r#"#include <cub/device/device_reduce.cuh>
        extern "C" int sum_to(int n) {
            int* values;
            cudaMallocManaged(&values, (n + 1) * sizeof(int));
            for (int i = 0; i < n; i++) values[i] = i + 1;
            void* scratch = nullptr;
            size_t bytes = 0;
            cub::DeviceReduce::Sum(scratch, bytes, values, values + n, n);
            cudaMalloc(&scratch, bytes);
            cub::DeviceReduce::Sum(scratch, bytes, values, values + n, n);
            return cudaDeviceSynchronize() ? -1 : values[n];
        }"#;
    let types =
        format!("cuda-embed-types = {{ path = {:?} }}", root().join("crates/cuda-embed-types"));
    let project = Project::with("prebuilt-host-library", "", &types);
    let example = |file: &str| {
        std::fs::read_to_string(root().join("examples/host-library").join(file)).unwrap()
    };
    let main = example("src/main.rs").replace(
        "    Ok(())\n}\n",
        "    println!(\"sum {}\", unsafe { sum_to(1000) });\n    Ok(())\n}\n",
    );
    project.file("src/main.rs", main + "cuda_embed_types::bind!(\"sum\");");
    project.file("scale.cu", example("kernels/scale.cu")).file("sum.cu", SUM).build_script(
        r#".prebuilt("prebuilt").supports("80+PTX 90a")
           .library(Library::new("ops").file("scale.cu").versioned(true).rdc(true))
           .library(Library::new("sum").file("sum.cu"))"#,
    );
    let mut prebuild = Command::new(test_support::cli());
    test_support::without_settings(prebuild.arg("prebuild").current_dir(project.dir()));
    Ran::of(prebuild.env("CARGO_TARGET_DIR", project.target_dir()).env("CARGO_INCREMENTAL", "0"))
        .ok();
    let mut run = project.sim("run --quiet");
    Ran::of(run.env("CUDA_EMBED_NVCC", "off").env("CUDA_EMBED_ARCHS", "89"))
        .ok()
        .says(&["all 1000 results are right", "sum 500500"]);
}
