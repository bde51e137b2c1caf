//! What only the real Cargo can show.

use std::fs;
use std::process::Command;

use stand_in_driver::{Gpu, Machine};
use test_support::{Project, Ran, cli};

use crate::documented::quick_start;
use crate::harness::{KERNEL, settle};

const MAIN: &str = "cuda_embed_runtime::embed!();\nfn main() { cuda_modules::M.kernels().for_each(|k| print!(\"{k} \")); }";

fn has_rerun(project: &Project, env: &[(&str, &str)]) -> bool {
    settle();
    let ran = Ran::of(project.command("build --verbose").envs(env.iter().copied())).ok();
    ran.text.contains("build-script-build`")
}

#[test]
fn cargo_reruns_the_script_for_every_input_and_for_nothing_else() {
    let project = Project::new("reruns");
    project.build_script(r#".archs("80").include(".").include("inc").module(Module::new("m").glob("kernels/**/*.cu"))"#);
    project.file("src/main.rs", MAIN).file("kernels/a.cu", format!("#include \"top.h\"\n{KERNEL}"));
    project.file("top.h", "").file("inc/other.h", "");
    // The usual place, where `.include(".")` holds it.
    std::os::unix::fs::symlink(project.target_dir(), project.dir().join("target")).unwrap();
    let kernels = || Ran::of(&mut Command::new(project.binary("debug"))).ok().text;

    assert!(has_rerun(&project, &[]));
    project.file("notes.txt", "");
    assert!(!has_rerun(&project, &[("UNRELATED", "1")]));
    // PATH chooses the host compiler.
    assert!(has_rerun(&project, &[("PATH", &format!("{}:/more", std::env::var("PATH").unwrap()))]));
    assert!(has_rerun(&project, &[]));
    project.file("top.h", "extern \"C\" __global__ void header() {}");
    assert!(has_rerun(&project, &[]) && kernels() == "header k ");
    project.file("kernels/deep/b.cu", "extern \"C\" __global__ void added() {}");
    assert!(has_rerun(&project, &[]) && kernels() == "added header k ");
    project.file("inc/new.h", "");
    assert!(has_rerun(&project, &[]));
    project.file("kernels/top.h", "");
    assert!(has_rerun(&project, &[]) && kernels() == "added k ");
    assert!(
        has_rerun(&project, &[("NVCC_APPEND_FLAGS", "-Dk=renamed")])
            && kernels() == "added renamed "
    );
    let keep = [("CUDA_EMBED_KEEP", "inc/kept")];
    assert!(has_rerun(&project, &keep) && !has_rerun(&project, &keep));
    // Cargo cannot watch a glob's folder that the script writes to.
    let keep = [("CUDA_EMBED_KEEP", "kernels/kept")];
    assert!(has_rerun(&project, &keep) && has_rerun(&project, &keep));

    project.file("kernels/a.cu", "broken");
    for _ in 0..2 {
        project.cargo("build").fails_with(&["kernels/a.cu:1: error"]);
    }
}

#[test]
fn a_source_that_is_moved_back_is_noticed_in_any_folder_and_a_script_that_writes_there_is_told() {
    let project = Project::new("moved-back");
    let script = |sources: &str, more: &str| {
        let build = format!("Build::new().archs(\"80\").library(Library::new(\"ops\"){sources})");
        project.file(
            "build.rs",
            format!("use cuda_build::*;\nfn main() {{ {build}.compile(); {more} }}"),
        );
    };
    let main = "unsafe extern \"C\" { safe fn f() -> i32; safe fn g() -> i32; }\n\
                fn main() { print!(\"<{}{}>\", f(), g()); }";
    project.file("src/main.rs", main);
    for (name, folder) in [("f", "src"), ("g", ".")] {
        let source = |value: u32| format!("int {name}(void) {{ return {value}; }}");
        project
            .file(&format!("../{name}.c"), source(2))
            .file(&format!("{folder}/{name}.c"), source(1));
    }
    let restore = |name: &str, folder: &str| {
        settle();
        let dir = project.dir();
        fs::rename(dir.with_file_name(name), dir.join(folder).join(name)).unwrap();
    };
    script(r#".files(["src/f.c", "g.c"])"#, "");
    project.cargo("run").ok().says(&["<11>"]);
    assert!(!has_rerun(&project, &[]));
    restore("g.c", ".");
    project.cargo("run").ok().says(&["<12>"]);
    project.file("more/g.c", "int g(void) { return 3; }");
    script(r#".files(["src/f.c", "more/g.c"])"#, "");
    project.cargo("run").ok().says(&["<13>"]);
    restore("f.c", "src");
    project.cargo("run").ok().says(&["<23>"]);

    let writes = r#"std::fs::write("src/bindings.rs", "").unwrap();"#;
    script(r#".files(["src/f.c", "more/g.c"])"#, writes);
    project.cargo("build").ok().never_says(&["warning"]);
    assert!(!has_rerun(&project, &[]));
    script(r#".glob("src/*.c").file("more/g.c")"#, writes);
    project
        .cargo("build")
        .ok()
        .says(&["src/bindings.rs changed while the build script ran", "OUT_DIR"]);
}

#[test]
fn out_dir_can_be_copied_with_its_links_followed() {
    let package =
        crate::harness::Package::new(&[("a.cu", KERNEL), ("b.c", "int f(void) { return 1; }")]);
    package.run("archs=80 module=m file=a.cu library=ops file=b.c").ok();
    Ran::of(Command::new("cp").arg("-rL").arg(&package.out).arg(package.outside("copy"))).ok();
}

#[test]
fn a_stripped_release_binary_stands_alone_and_cuobjdump_lists_its_targets() {
    let project = quick_start("alone");
    let mut build = project.command("build --release");
    Ran::of(
        build.env("CARGO_PROFILE_RELEASE_LTO", "fat").env("CARGO_PROFILE_RELEASE_STRIP", "symbols"),
    )
    .ok();
    let elsewhere = tempfile::tempdir().unwrap();
    let binary = elsewhere.path().join("alone");
    Ran::of(Command::new("cp").arg(project.binary("release")).arg(&binary)).ok();
    project.cargo("clean --release --package alone").ok();
    drop(project);

    let listed = Ran::of(Command::new("cuobjdump").args(["-lelf", "-lptx"]).arg(&binary)).ok();
    let cubins = [75, 80, 86, 89, 90, 100, 120].map(|number| format!("sm_{number}.cubin"));
    listed.says(&cubins.each_ref().map(String::as_str)).says(&["sm_75.ptx", "sm_120.ptx"]);
    Ran::of(Command::new("ldd").arg(&binary)).ok().never_says(&["libcuda", "libnv"]);
    for gpu in Gpu::ALL {
        let ran = Machine::new(&[gpu]).run(&mut Command::new(&binary));
        assert_eq!(ran.launches()[0].args[..2], [1000u32.to_ne_bytes(), 2f32.to_ne_bytes()]);
    }
    Ran::from(Machine::without_driver().run(&mut Command::new(&binary)).output)
        .fails_with(&["driver"]);
    Ran::from(Machine::new(&[]).run(&mut Command::new(&binary)).output).fails_with(&["no GPU"]);
}

#[test]
fn a_prebuilt_library_survives_cargo_package_and_stays_checked_without_a_toolkit() {
    let library = Project::new("shipped");
    let manifest = fs::read_to_string(library.dir().join("Cargo.toml")).unwrap();
    library.build_script(r#".archs("80+PTX").module(Module::new("m").file("a.cu"))"#);
    library
        .file("a.cu", KERNEL)
        .file("src/lib.rs", "cuda_embed_runtime::embed!();\ncuda_embed_runtime::bind!(\"m\");\n");
    let prebuild =
        || {
            let mut prebuild = Command::new(cli());
            prebuild.arg("prebuild").current_dir(library.dir());
            Ran::of(prebuild.envs(
                library.command("").get_envs().filter_map(|(name, value)| Some((name, value?))),
            ))
        };
    prebuild().fails_with(&["names no prebuilt folder"]);
    library.build_script(
        r#".archs("80+PTX").prebuilt("prebuilt").module(Module::new("m").file("a.cu"))"#,
    );
    prebuild().ok().says(&["Wrote "]);

    // `cargo package` wants versions, and lists the files without looking them up.
    library.file("Cargo.toml", manifest.replace("path = ", "version = \"0.1\", path = "));
    let packaged = Project::new("unpacked");
    for file in library
        .cargo("package --list --quiet")
        .ok()
        .text
        .lines()
        .filter(|file| !file.starts_with("Cargo."))
    {
        packaged.file(file, fs::read(library.dir().join(file)).unwrap());
    }
    let without_toolkit = |args: &str, env: &[(&str, &str)]| {
        Ran::of(packaged.command(args).env("CUDA_EMBED_NVCC", "/no/nvcc").envs(env.iter().copied()))
    };
    without_toolkit("build", &[]).ok().never_says(&["warning"]);
    for (args, variable) in
        [("clippy -- -Dwarnings", "CUDA_EMBED_CHECK_ONLY"), ("doc --no-deps", "DOCS_RS")]
    {
        without_toolkit(args, &[(variable, "1")]).ok().says(&[variable]);
    }
    packaged.file("src/lib.rs", "cuda_embed_runtime::embed!();\n#[cuda_embed_runtime::cuda_kernel]\npub unsafe fn k(x: &mut [u32]);");
    without_toolkit("build", &[]).fails_with(&["u32", "a.cu:1"]);
}

#[test]
fn two_libraries_with_a_module_of_one_name_live_in_one_binary() {
    let library = |name: &str, ty: (&str, &str)| {
        let library = Project::new(name);
        library.build_script(r#".archs("80").module(Module::new("math").file("a.cu"))"#);
        library.file("a.cu", format!("extern \"C\" __global__ void k({} x) {{}}", ty.0));
        let declaration =
            format!("#[cuda_embed_runtime::cuda_kernel] pub unsafe fn k(x: {});", ty.1);
        library.file("src/lib.rs", format!("cuda_embed_runtime::embed!();\n{declaration}"));
        library
    };
    let (left, right) = (library("left", ("char", "u8")), library("right", ("double", "f64")));
    let dependencies =
        format!("left = {{ path = {:?} }}\nright = {{ path = {:?} }}", left.dir(), right.dir());
    let both = Project::with("both", "", &dependencies);
    let main = "fn main() -> Result<(), cuda_embed_runtime::Error> {
        let stream = cuda_embed_runtime::context(0)?.default_stream();
        let launch = cuda_embed_runtime::Launch::new(1, 1);
        unsafe { left::k(&stream, launch, 7)?; right::k(&stream, launch, 0.5) }
    }";
    both.file("src/main.rs", main).cargo("build").ok();
    let ran = Machine::new(&[Gpu::A100]).run(&mut Command::new(both.binary("debug")));
    let args = Vec::from_iter(ran.launches().iter().map(|launch| launch.args.concat()));
    assert_eq!(args, [vec![7], 0.5f64.to_ne_bytes().to_vec()]);
    let listed = Ran::of(Command::new("cuobjdump").arg("-lelf").arg(both.binary("debug"))).ok();
    assert_eq!(listed.text.matches("sm_80").count(), 2);
}
