//! The macros in whole projects, as their builds and settings change.

use test_support::{Project, Ran};

const SAXPY: &str =
    "extern \"C\" __global__ void saxpy(unsigned n, float a, const float* x, float* y) {}";

const MAIN: &str = "
use cuda_embed_runtime::*;
embed!();
#[cuda_kernel]
pub unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);
fn main() {}
";

fn saxpy_project(name: &str) -> Project {
    let project = Project::new(name);
    project.file("math.cu", SAXPY).file("src/main.rs", MAIN);
    project.build_script(r#".archs("75").module_per_file(["math.cu"])"#);
    project
}

#[test]
fn changing_a_parameter_in_a_cu_file_turns_the_next_check_red() {
    let project = saxpy_project("types-edit");
    project.cargo("check").ok();
    project.file("math.cu", SAXPY.replace("float a", "double a"));
    project
        .cargo("check")
        .fails_with(&["`a` is f32 in Rust but f64 in kernel `saxpy` (math.cu:1)"]);
}

#[test]
fn narrowing_the_targets_keeps_the_declarations_of_newer_kernels() {
    let project = Project::with("types-narrow", r#""f16""#, "half = \"2\"");
    let source = "#include <cuda_bf16.h>\n#if __CUDA_ARCH__ >= 800\n\
                  extern \"C\" __global__ void twice(__nv_bfloat16* x) { *x += *x; }\n#endif\n";
    let main = "use cuda_embed_runtime::*; embed!(); mod all { super::bind!(\"k\"); pub use twice as bound; }
                #[cuda_kernel] unsafe fn twice(x: &mut [half::bf16]); fn main() {}";
    project.file("k.cu", source).build_script(r#".archs("75 80").module_per_file(["k.cu"])"#);
    let check = |main: &str| {
        Ran::of(project.file("src/main.rs", main).command("check").env("CUDA_EMBED_ARCHS", "75"))
    };
    check(main).ok();
    check(&main.replace("half::bf16", "half::f16")).fails_with(&["`x[_]` is f16 in Rust but bf16"]);
}

#[test]
fn a_check_only_build_with_no_toolkit_accepts_declarations_but_cannot_bind() {
    let project = saxpy_project("types-check-only");
    let check = |more: &str| {
        project.file("src/main.rs", format!("{MAIN}{more}"));
        Ran::of(
            project
                .command("check")
                .env("CUDA_EMBED_CHECK_ONLY", "1")
                .env("CUDA_EMBED_NVCC", "off"),
        )
    };
    check("#[cuda_global] static G: Global<f32>; #[cuda_kernel] unsafe fn inline(n: u32) { \"\" }")
        .ok();
    check("#[cuda_kernel] unsafe fn k(text: String);")
        .fails_with(&["`String` is not a type that a kernel can take"]);
    check("bind!(\"math\");")
        .fails_with(&["`bind!` needs the kernels' types", "prebuild --types-only"]);
}

#[test]
fn a_missing_or_newer_manifest_is_explained() {
    let project = Project::new("types-manifest");
    project.file("src/main.rs", MAIN);
    project
        .cargo("check")
        .fails_with(&["build script compiled no CUDA module", "[build-dependencies]"]);

    let script = r#"fn main() {
        println!("cargo::rustc-env=CUDA_EMBED_MANIFEST={}/manifest.json", env!("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-env=CUDA_EMBED_MANIFEST_ID=0");
    }"#;
    project
        .file("build.rs", script)
        .file("manifest.json", r#"{"version": 2, "modules": "reshaped"}"#);
    project.cargo("check").fails_with(&["has format 2", "cargo update cuda-embed-runtime"]);
    project.file("manifest.json", r#"{"version": 1, "modu"#);
    project.cargo("check").fails_with(&["the manifest is damaged"]);
}

#[test]
fn a_launcher_refuses_the_modules_of_another_package() {
    let library = saxpy_project("types-library");
    let strict = "//! Docs.\n#![forbid(unsafe_code)]\n#![deny(warnings, missing_docs)]\ncuda_embed_runtime::embed!(pub);";
    library.file("src/lib.rs", strict).file("math.cu", SAXPY.replace("{}", "{ *y = 0; }"));
    let borrowing = MAIN.replace("embed!();", "use types_library::cuda_modules;");
    library.file("src/main.rs", &borrowing).cargo("check").ok();

    let other = Project::with(
        "types-borrower",
        "",
        &format!("types-library = {{ path = {:?} }}", library.dir()),
    );
    other.file("math.cu", SAXPY).file("src/main.rs", borrowing);
    other.build_script(r#".archs("75").module_per_file(["math.cu"])"#);
    other.cargo("check").fails_with(&["`crate::cuda_modules` was embedded by another package"]);
}

#[test]
fn lints_see_a_launcher_as_the_users_own_function() {
    let project = saxpy_project("types-lints");
    let check = |lint: &str| {
        project
            .file("src/main.rs", format!("#![{lint}]{}", MAIN.replace("pub ", "")))
            .cargo("check")
    };
    check("forbid(unsafe_code)").fails_with(&["declaration of an `unsafe` function"]);
    check("deny(dead_code)").fails_with(&["function `saxpy` is never used"]);
}
