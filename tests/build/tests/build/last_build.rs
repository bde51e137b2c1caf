//! The commands that work from a package's last build, and not from a file.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use test_support::{Project, Ran, cli, without_settings};

use crate::harness::KERNEL;

fn run(project: &Project, args: &str) -> Ran {
    let mut command = Command::new(cli());
    without_settings(&mut command).args(args.split(' ')).current_dir(project.dir());
    command.env("CARGO_TARGET_DIR", project.target_dir()).env("CARGO_INCREMENTAL", "0");
    Ran::of(command.env("CUDA_EMBED_CACHE", project.dir().with_file_name("cache")))
}

fn database(project: &Project) -> Vec<Value> {
    let text = fs::read_to_string(project.dir().join("compile_commands.json")).unwrap();
    serde_json::from_str(&text).unwrap()
}

/// Its runs of the build script from earlier tests would count as this one's.
fn without_old_builds(project: Project, name: &str) -> Project {
    let runs = fs::read_dir(project.target_dir().join("debug/build")).into_iter().flatten();
    let is_old = |run: &fs::DirEntry| run.file_name().to_string_lossy().starts_with(name);
    runs.flatten().filter(is_old).for_each(|run| fs::remove_dir_all(run.path()).unwrap());
    project
}

#[test]
fn a_package_with_a_module_and_a_library_goes_through_each_command() {
    const ODD_NAME: &str = "<b>&x.cu";
    let project = without_old_builds(Project::new("workbench"), "workbench-");
    let template = "enum Op { Add }; template <Op, int = 2> __global__ void t() {}
        template __global__ void t<Add>();";
    project
        .file("src/main.rs", "fn main() {}")
        .file(ODD_NAME, [KERNEL, template].concat())
        .file("inc/a.h", "");
    project.file("ops.cu", "__global__ void op() {}\nextern \"C\" void go() { op<<<1, 1>>>(); }");
    project.file("plain.c", "int plain(void) { return 1; }").file("o.txt", "-DFROM_FILE=2");
    project.build_script(&format!(
        r#".archs("80").include("inc").define("TILE", "4").flag("--expt-relaxed-constexpr")
           .flag("-optf o.txt").module(Module::new("m").file({ODD_NAME:?}))
           .library(Library::new("ops").file("ops.cu").file("plain.c").rdc(true))"#
    ));
    for args in ["kernels", "asm k", "timings", "expand"] {
        run(&project, args).fails_with(&["no build of workbench", "cargo check"]);
    }

    project.file("compile_commands.json", "[{");
    run(&project, "compile-commands").fails_with(&["cannot merge", "Repair or delete"]);
    let theirs = json!({ "directory": "/elsewhere", "file": "x.c", "command": "cc x.c" });
    let stale = json!({ "directory": project.dir(), "file": "ops.cu", "command": "nvcc ops.cu" });
    project.file("compile_commands.json", format!("\u{feff}[{theirs},\r\n{stale}]"));
    run(&project, "compile-commands").ok().says(&["Wrote 3 sources", "kept 1 other entry"]);
    let entries = database(&project);
    assert_eq!((entries.len(), &entries[0]), (4, &theirs));
    let arguments = |file: &str| {
        let entry = entries.iter().find(|it| it["file"].as_str().unwrap().ends_with(file));
        Ran { success: true, text: entry.unwrap()["arguments"].to_string() }
    };
    arguments(ODD_NAME)
        .says(&["\"--cuda-gpu-arch=sm_80\"", "/inc\"", "\"-DTILE=4\"", "\"-DFROM_FILE=2\""])
        .never_says(&["expt", "optf", "gencode", "rdc"]);
    arguments("ops.cu").says(&["-fgpu-rdc"]);
    arguments("plain.c").says(&["\"-x\",\"c\""]).never_says(&["-std=c++"]);
    // A newer build of another checkout, in the same target directory, is not this one's.
    let other = project.target_dir().join("debug/build/workbench-0");
    let sources = r#"{"package_dir": "/another/checkout", "groups": []}"#;
    test_support::write(&other.join("out/cuda-embed/sources.json"), sources);
    run(&project, "compile-commands --no-check").ok();
    assert_eq!(database(&project), entries);
    fs::remove_dir_all(other).unwrap();

    let listing: Value = run(&project, "kernels --json").ok().text.parse().unwrap();
    let names = listing["kernels"].as_array().unwrap().iter().map(|it| it["name"].clone());
    assert_eq!(Vec::from_iter(names), ["k", "t<(Op)0, 2>", "op"]);
    run(&project, "kernels t<Add>").ok().says(&["t<(Op)0, 2>"]);
    run(&project, "timings --html=page.html").ok();
    let page = fs::read_to_string(project.dir().join("page.html")).unwrap();
    assert!(page.contains("&lt;b&gt;&amp;x.cu") && !page.contains("<b>"), "{page}");
    let timings: Value = run(&project, "timings --json").ok().text.parse().unwrap();
    let steps = timings["packages"][0]["steps"].as_array().unwrap();
    assert!(steps.iter().any(|it| it["step"] == "host code" && it["why"] == "first build"));

    project.file("ops.cu", "");
    run(&project, "kernels").ok().says(&["ops.cu has changed since the last build"]);
    damaged_records_are_named(&project);
}

fn damaged_records_are_named(project: &Project) {
    let runs = fs::read_dir(project.target_dir().join("debug/build")).unwrap().flatten();
    let ours = runs.filter(|run| run.file_name().to_string_lossy().starts_with("workbench-"));
    let dir = ours.map(|run| run.path().join("out/cuda-embed")).find(|dir| dir.exists()).unwrap();
    for (file, args) in [
        ("timings.json", "timings"),
        ("sources.json", "compile-commands --no-check"),
        ("manifest.json", "kernels"),
        ("expansions/a", "expand"),
    ] {
        for bytes in [&b"{\"steps\": [{"[..], b"[1]", b"\x7fELF\xff\xfe"] {
            test_support::write(&dir.join(file), bytes);
            run(project, args).fails_with(&["error: ", file]);
        }
    }
}

#[test]
fn an_application_shows_the_kernels_and_the_warnings_of_its_dependencies() {
    let dependency = |name: &str, source: &str, calls: &str| {
        let project = without_old_builds(Project::new(name), name);
        project.file("src/lib.rs", "cuda_embed_runtime::embed!();\npub fn size() -> usize { cuda_modules::OPS.bytes().len() + std::hint::black_box(cuda_modules::OPS.bytes())[0] as usize }");
        project
            .file("k.cu", source)
            .build_script(&format!(r#"{calls}.module(Module::new("ops").file("k.cu"))"#));
        project
    };
    let near = dependency("team-near", KERNEL, r#".archs("80")"#);
    let far =
        dependency("team-far", "__global__ void distant() { int unused; }", r#".archs("90")"#);
    // Cargo leaves this file in a crate that it has downloaded.
    far.file(".cargo-checksum.json", "{}");
    let lines = format!(
        "team-near = {{ path = {:?} }}\nteam-far = {{ path = {:?} }}",
        near.dir(),
        far.dir()
    );
    let application = Project::with("team-application", "", &lines);
    application
        .file("src/main.rs", "fn main() { print!(\"{}\", team_near::size() + team_far::size()); }");
    Ran::of(application.command("build").env("CUDA_EMBED_DRAFT", "1")).ok();

    let status: Value = run(&application, "status --json").ok().text.parse().unwrap();
    let row = |name: &str, target: &str, state: &str| json!([name, [{ "name": "ops", "kind": "module", "targets": [target], "state": state }]]);
    let rows = status["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["package"], it["products"]]));
    assert_eq!(
        Vec::from_iter(rows),
        [row("team-far", "sm_90", "compiled"), row("team-near", "sm_80", "draft")]
    );
    run(&application, "status").ok().says(&["team-far 0.1.0", "\"unused\" was declared"]);
    run(&application, "kernels").ok().says(&["Crate", "team-near", "team-far", "distant"]);
    run(&application, "kernels -p team-near").ok().never_says(&["distant"]);
    run(&application, "timings").ok().says(&["team-near: ", "team-far: "]);
    run(&application, "check --gpu a100").fails_with(&["optimisation in team-near/ops"]);
    run(&application, "inspect").ok().says(&["team-near/ops", "team-far/ops"]);
    run(&application, "check --gpu a100")
        .fails_with(&["(team-far/ops)"])
        .never_says(&["(team-near"]);
    run(&application, "check --gpu a100 --optional team_far/ops").ok();
    run(&application, "check --gpu a100 --optional team-near/ops").fails_with(&["(team-far/ops)"]);
}

#[test]
fn check_fails_on_a_module_that_the_program_uses_and_the_build_left_out() {
    let project = Project::new("lacking");
    let main = "cuda_embed_runtime::embed!();\n\
        fn main() { std::hint::black_box([&cuda_modules::PLAIN, &cuda_modules::HOPPER]); }";
    project.file("k.cu", KERNEL).file("src/main.rs", main).build_script(
        r#".archs("80").module(Module::new("plain").file("k.cu"))
           .module(Module::new("hopper").file("k.cu").supports("90a"))"#,
    );
    project.cargo("build").ok();
    run(&project, "check --gpu a100")
        .fails_with(&["lacking/hopper has no code: it supports sm_90a"]);
    run(&project, "check --gpu a100 --optional hopper").ok();
    run(&project, "status").ok().says(&["left out"]);
}

fn edit_manifest(project: &Project, from: &str, to: &str) {
    let manifest = fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    project.file("Cargo.toml", manifest.replace(from, to));
}

#[test]
fn the_code_of_an_earlier_build_does_not_pass_for_that_of_a_failed_one() {
    let project = without_old_builds(Project::new("relapse"), "relapse-");
    project.file("k.cu", KERNEL).file("src/main.rs", "fn main() {}");
    project.build_script(r#".archs("80").module(Module::new("m").file("k.cu"))"#);
    let has_failed = || {
        let said = "the last build of relapse failed";
        run(&project, "status").ok().says(&["not built", said]).never_says(&["compiled"]);
        for args in ["kernels", "asm k", "diff . --fail-on change"] {
            run(&project, args).fails_with(&[said]);
        }
    };
    project.cargo("check").ok();
    // This one fails before the script has recorded anything.
    Ran::of(project.command("check").env("CUDA_EMBED_CACHE_SIZE", "9")).fails_with(&[]);
    has_failed();
    project.cargo("check").ok();
    run(&project, "status").ok().says(&["compiled"]).never_says(&["failed"]);
    project.file("k.cu", "no C++").cargo("check").fails_with(&[]);
    has_failed();
}

#[test]
fn the_last_build_is_the_one_that_cargo_last_linked_and_not_the_editors() {
    let project = without_old_builds(Project::new("switching"), "switching-");
    edit_manifest(&project, "[workspace]", "[features]\nbig = []\neditor = []\n[workspace]");
    project.file("k.cu.in", "__global__ void NAME() {}").file("src/main.rs", "fn main() {}").file(
        "build.rs",
        r#"use cuda_build::*;
        fn main() {
            println!("cargo::rerun-if-changed=k.cu.in");
            let source = std::env::var("OUT_DIR").unwrap() + "/k.cu";
            std::fs::copy("k.cu.in", &source).unwrap();
            let name = if std::env::var("CARGO_FEATURE_BIG").is_ok() { "big" } else { "small" };
            Build::new().archs("80").define("NAME", name).module(Module::new("m").file(source)).compile();
        }"#,
    );
    for (args, kernel) in
        [("build --features=big", "big"), ("build", "small"), ("build --features=big", "big")]
    {
        project.cargo(args).ok();
        run(&project, &format!("kernels {kernel}")).ok();
    }
    // A feature gives this run a folder of its own, as the editor's target directory does.
    Ran::of(project.command("check --features=editor").env("CUDA_EMBED_CHECK_ONLY", "1")).ok();
    run(&project, "kernels big").ok().never_says(&["has changed"]);
    project.file("k.cu.in", "");
    run(&project, "kernels").ok().says(&["k.cu.in has changed"]);
}

#[test]
fn two_versions_of_a_crate_are_told_apart() {
    let version = |version: &str, body: &str| {
        let project = without_old_builds(Project::new("twin-ops"), "twin-ops-");
        edit_manifest(&project, "0.1.0", version);
        project.file("src/lib.rs", "cuda_embed_runtime::embed!();\npub fn code() -> &'static [u8] { cuda_modules::OPS.bytes() }");
        project.file("k.cu", format!("__global__ void put(int* y) {{ {body} }}"));
        project.build_script(
            r#".archs("80").line_info(true).module(Module::new("ops").file("k.cu"))"#,
        );
        project
    };
    let shares = "__shared__ volatile int s[64]; s[*y] = 22; *y = s[0];";
    let (one, two) = (version("1.0.0", "*y = 11;"), version("2.0.0", shares));
    let line = |name, it: &Project| {
        format!("{name} = {{ package = \"twin-ops\", path = {:?} }}\n", it.dir())
    };
    let application = Project::with("twins", "", &(line("one", &one) + &line("two", &two)));
    application.file("k.cu", "the application's own file");
    application
        .file("src/main.rs", "fn main() { std::hint::black_box([two::code(), one::code()]); }");
    application.cargo("build").ok();
    let program = application.binary("debug").display().to_string();

    for args in ["kernels", "timings"] {
        run(&application, args).ok().says(&["twin-ops@1.0.0", "twin-ops@2.0.0"]);
    }
    run(&application, "asm put").fails_with(&["twin-ops@1.0.0/ops", "twin-ops@2.0.0/ops"]);
    run(&application, &format!("asm put {program}")).fails_with(&["-p NAME@VERSION"]);
    run(&application, "asm put --module twin-ops@2.0.0/ops").ok().says(&["s[*y] = 22"]);
    run(&application, "asm put -p twin_ops@1 --module twin-ops/ops").ok().says(&["*y = 11"]);
    run(&application, "status -p one").fails_with(&["-p takes twin-ops@1.0.0, twin-ops@2.0.0"]);
    for args in [format!("diff {program}"), format!("diff . {program}")] {
        run(&application, &format!("{args} --fail-on change")).ok().says(&["2 the same"]);
    }
    run(&application, "check --gpu a100").ok().says(&[&format!("reading {program}")]);
}
