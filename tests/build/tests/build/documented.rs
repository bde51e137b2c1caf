//! Examples in the docs that need a build script, and so cannot be doctests.

use std::fs;

use test_support::{Project, Ran, root};

/// The code blocks of a file that open with `fence`, without their comment marks.
fn blocks(path: &str, fence: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(path)).unwrap().replace("///", "").replace("//!", "");
    let opened =
        text.split(&format!("```{fence}\n")).skip(1).map(str::to_owned).collect::<Vec<_>>();
    opened.iter().map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// A project of the README's files, each of which names itself in its first line.
pub fn quick_start(name: &str) -> Project {
    with_files_of("README.md", Project::new(name))
}

fn with_files_of(page: &str, project: Project) -> Project {
    for block in [blocks(page, "cuda"), blocks(page, "rust")].concat() {
        if let Some(path) = block.lines().next().unwrap().strip_prefix("// ") {
            project.file(path, &block);
        }
    }
    project
}

#[test]
fn the_example_of_a_library_runs() {
    let types =
        format!("cuda-embed-types = {{ path = {:?} }}", root().join("crates/cuda-embed-types"));
    let project =
        with_files_of("docs/libraries.md", Project::with("documented-library", "", &types));
    let ran = Ran::of(project.command("run").env("CUDA_EMBED_ARCHS", "80")).ok();
    // An empty grid is an error on a GPU too.
    ran.says(&["CUDA returned"]).never_says(&["returned 0", "warning"]);
}

#[test]
fn the_examples_of_the_macros_compile() {
    let project = quick_start("documented");
    let [front_page] = &blocks("crates/cuda-embed-runtime/src/lib.rs", "ignore")[..] else {
        panic!("not one")
    };
    let examples =
        ["crates/cuda-embed-macros/src/lib.rs", "crates/cuda-embed-runtime/src/module/included.rs"];
    let examples = examples.map(|path| blocks(path, "ignore")).concat();
    assert!(examples.len() >= 5);
    let function = |(index, example): (usize, &String)| {
        format!(
            "fn example_{index}(stream: Arc<CudaStream>, x: CudaSlice<f32>, mut y: CudaSlice<f32>) \
             -> Result<(), Error> {{ {example} Ok(()) }}\n"
        )
    };
    let functions = String::from_iter(examples.iter().enumerate().map(function));
    let imports = "use std::sync::Arc; use cuda_embed_runtime::{*, cudarc::driver::*};";
    project.file("src/main.rs", format!("#![allow(unused)]\n{front_page}{imports}\n{functions}"));
    project.file("kernels/coeffs.cu", "__constant__ float coeffs[16];");
    let samples = root().join("crates/cuda-fatbin/tests/samples");
    project.file("kernels/vendor.cubin", fs::read(samples.join("tiny-13.0-sm90a.cubin")).unwrap());
    let script = format!(
        r#"fn main() {{
            std::fs::copy({:?}, std::env::var("OUT_DIR").unwrap() + "/generated.ptx").unwrap();
            let math = cuda_build::Module::new("math").glob("kernels/*.cu").inline("src/main.rs");
            cuda_build::Build::new().archs("80").module(math).compile();
        }}"#,
        samples.join("attrs-12.1-sm90.ptx")
    );
    project.file("build.rs", script).cargo("check").ok();
}
