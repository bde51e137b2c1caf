//! `#[cuda_extern]` and `bind!` of a library, in a crate that has no cudarc.

use std::fs;

use test_support::{Project, Ran, root};

use crate::ui::check_folder;

const LIBRARIES: &str = r#".archs("75")
    .library(Library::new("ops").file("ops.cpp").constant("LANES", "lanes").export_type("Unused"))
    .library(Library::new("more").file("more.c"))"#;

/// A project with `cuda-embed-types` in place of the runtime.
pub fn without_runtime(name: &str, features: &str) -> Project {
    let types = root().join("crates/cuda-embed-types");
    let dependencies =
        format!("cuda-embed-types = {{ path = {types:?}, features = [{features}] }}\nhalf = \"2\"");
    let project = Project::with(name, "", &dependencies);
    let manifest = fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    let is_kept =
        |line: &&str| !line.starts_with("cuda-embed-runtime") && !line.starts_with("cudarc");
    project.file("Cargo.toml", Vec::from_iter(manifest.lines().filter(is_kept)).join("\n"));
    project
}

#[test]
fn right_declarations_call_their_functions_and_each_wrong_one_is_one_error() {
    let project = without_runtime("types-externs", r#""f16""#);
    check_folder(project.build_script(LIBRARIES), "externs", "use cuda_embed_types::*;\n");
    // The program ends with a C++ exception, which must unwind through Rust and then abort.
    project.cargo("run --bin right").fails_with(&["all calls were right", "unwound through Rust"]);
}

#[test]
fn a_build_that_cannot_serve_the_macro_is_explained() {
    let project = without_runtime("types-externs-settings", r#""f16""#);
    project.file("k.cu", "extern \"C\" __global__ void kernel() {}");
    project.file(
        "ops.cpp",
        "struct __nv_fp8_e4m3 { char bits; };\nextern \"C\" void f(__nv_fp8_e4m3 x) {}",
    );
    let block = |name: &str| {
        format!("#[cuda_embed_types::cuda_extern] unsafe extern \"C\" {{ pub fn {name}(); }}\n")
    };
    let module = r#".archs("75").module_per_file(["k.cu"])"#;
    project.build_script(module).file("src/lib.rs", block("f") + "cuda_embed_types::bind!(\"k\");");
    project.cargo("check").fails_with(&[
        "build script compiled no CUDA library",
        "`k` is a module: bind it with `cuda_embed_runtime::bind!`",
    ]);

    project.build_script(&format!(r#"{module}.library(Library::new("ops").file("ops.cpp"))"#));
    project.file("src/lib.rs", block("kernel") + "cuda_embed_types::bind!(\"ops\");");
    project.cargo("check").fails_with(&["`kernel` is a kernel", "add `features = [\"f8\"]`"]);
    Ran::of(
        project.command("check").env("CUDA_EMBED_CHECK_ONLY", "1").env("CUDA_EMBED_NVCC", "off"),
    )
    .fails_with(&["`bind!` needs the functions' types"])
    .never_says(&["is a kernel"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn values_arrive_whole_or_their_function_is_refused() {
    let project = without_runtime("types-calls", r#""f16""#);
    project.build_script(r#".archs("75").library(Library::new("calls").file("calls.cpp"))"#);
    check_folder(&project, "calls", "use cuda_embed_types::*;\n");
    project.cargo("run --bin right").ok().says(&["all calls were right"]);
}
