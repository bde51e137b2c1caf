//! Inputs that a key or a prebuilt folder could miss, and secrets that must stay with their owner.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use test_support::{Project, Ran};

use crate::harness::{KERNEL, ONE, Package, hide_toolkits, settle, toolkit_root};
use crate::programs::Crate;

#[test]
fn a_nan_that_changes_its_sign_is_compiled_again() {
    let source = |sign: &str| {
        format!(
            "#include <limits>\nconstexpr float EMPTY = {sign}std::numeric_limits<float>::quiet_NaN();\n\
         __global__ void k(float* x) {{ *x = EMPTY; }}\n"
        )
    };
    for (product, file) in [
        ("library=ops", "lib/libcuda_package_1_2_3_ops.a"),
        ("module=ops incremental", "ops.fatbin"),
    ] {
        let calls = format!("archs=80 {product} file=a.cu");
        let code = |package: &Package| {
            package.run(&calls).ok();
            fs::read(package.out.join("cuda-embed").join(file)).unwrap()
        };
        let package = Package::new(&[("a.cu", &source(""))]);
        let positive = code(&package);
        package.write("a.cu", source("-"));
        let negative = code(&package);
        assert!(
            negative != positive && negative == code(&Package::new(&[("a.cu", &source("-"))])),
            "{product}"
        );
    }
}

#[test]
fn whatever_a_host_flag_reads_is_watched_and_in_the_key() {
    let plain = "extern \"C\" int f() { return N; }";
    let included = format!("#include <n.h>\n{plain}");
    let assembled = "asm(\".data\\nbyte: .INCBIN \\\"input\\\"\\n.text\"); extern \"C\" char byte;\nextern \"C\" int f() { return byte - '0'; }";
    let in_raw_string = "asm(R\"(.data\nbyte: .incbin \"input\"\n.text)\"); extern \"C\" char byte;\nextern \"C\" int f() { return byte - '0'; }";
    for (flags, source, file, text) in [
        ("@input", plain, "input", "-DN=#"),
        ("-specs input", plain, "input", "*cpp:\n+ -DN=#\n"),
        ("--include-directory=inc", &included, "inc/n.h", "#define N #"),
        ("--imacros=input", plain, "input", "#define N #"),
        ("", assembled, "input", "#"),
        ("", in_raw_string, "input", "#"),
    ] {
        let mut package = Package::new(&[("a.cpp", source)]);
        package.set("CXXFLAGS", flags);
        for value in ["1", "2"] {
            let (start, end) = text.rsplit_once('#').unwrap();
            package.write(file, format!("{start}{value}{end}"));
            settle();
            let program = Crate::of("program", package, "library=ops file=a.cpp");
            assert_eq!(program.output(&[], &["f"]), value, "{flags}");
            package = program.package;
        }
        package.run("archs=80 library=ops file=a.cpp").ok().says(&[&format!("/{file}\n")]);
    }
}

#[test]
#[ignore = "needs clang++ in CLANGXX; `cargo xtask test` fetches it"]
fn a_sanitisers_ignore_list_is_in_the_key() {
    let mut package = Package::new(&[("a.cpp", "extern \"C\" int f(int n) { return n + 1; }")]);
    package.set("NVCC_CCBIN", std::env::var("CLANGXX").unwrap());
    let calls = "archs=80 library=ops file=a.cpp host_flag=-fsanitize=signed-integer-overflow host_flag=-fsanitize-ignorelist=list";
    for (list, is_checked) in [("fun:g", true), ("fun:f", false)] {
        package.write("list", list);
        settle();
        package.run(calls).ok();
        let symbols = Ran::of(
            Command::new("nm").arg(package.out.join("cuda-embed/lib/libcuda_package_1_2_3_ops.a")),
        )
        .ok();
        assert_eq!(symbols.text.contains("__ubsan_handle_add_overflow"), is_checked);
    }
}

#[test]
fn a_prebuilt_folder_yields_to_nvccs_variables_a_new_header_and_another_char() {
    let source = format!("#if __has_include(\"tuned.h\")\n#error tuned\n#endif\n{KERNEL}");
    let package = Package::new(&[
        ("a.cu", &source),
        ("c.cu", "__global__ void k(char* c, int* x) { *x = *c; }"),
    ]);
    let calls = format!("prebuilt=prebuilt {ONE} module=chars file=c.cu");
    package
        .run_with(&[("CUDA_EMBED_PREBUILD", &format!("{}:1", package.dir.display()))], &calls)
        .ok();
    let run = |name: &str, value: &str| package.run_with(&[(name, value)], &calls);
    run("NVCC_PREPEND_FLAGS", "-ccbin=g++ -t 4 -w -allow-unsupported-compiler")
        .ok()
        .says(&["nvcc: None"]);
    run("NVCC_APPEND_FLAGS", "-Dk=other").ok().says(&["-Dk=other", "NVCC_APPEND_FLAGS unset"]);
    assert_eq!(package.module().kernels(), ["other"]);
    run("NVCC_APPEND_FLAGS", "-arch=sm_90 -Dk=other").fails_with(&["-arch=sm_90"]);
    let other = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };
    run("TARGET", &format!("{other}-unknown-linux-gnu"))
        .ok()
        .says(&["`chars` does not match", "char: prebuilt with"])
        .never_says(&["`m` does not match"]);
    package.write("tuned.h", "");
    package.run(&calls).fails_with(&["#error tuned"]);
}

#[test]
fn cargo_notices_a_toolkit_that_is_installed_later_and_a_source_that_is_moved_back() {
    let project = Project::new("installed-later");
    project.build_script(
        r#".archs("80").optional(true).library(Library::new("ops").file("kernels/a.c"))"#,
    );
    project.file(
        "src/main.rs",
        "#![deny(warnings)]\n#[cfg(cuda_has = \"ops\")] unsafe extern \"C\" { safe fn f() -> i32; }\n\
        #[cfg(not(cuda_has = \"ops\"))] fn f() -> i32 { 0 }\nfn main() { print!(\"<{}>\", f()); }",
    );
    project
        .file("kernels/a.c", "int f(void) { return 1; }")
        .file("backup.c", "int f(void) { return 2; }");
    let backup = File::options().write(true).open(project.dir().join("backup.c")).unwrap();
    backup.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    let (home, path) = (Package::new(&[]), std::env::var("PATH").unwrap());
    let run = |check_only: &str| {
        let mut cargo = project.command("run");
        hide_toolkits(&mut cargo, &path, &home.outside("hidden"));
        settle();
        Ran::of(cargo.env("XDG_DATA_HOME", &home.dir).env("CUDA_EMBED_CHECK_ONLY", check_only)).ok()
    };
    run("1").says(&["<0>"]);
    run("0").says(&["<0>"]);
    let installed = home.dir.join("cuda-embed/toolkit-13.0/bin");
    let script = home.shell_script(
        "nvcc",
        &format!("exec '{}' \"$@\"", toolkit_root().join("bin/nvcc").display()),
    );
    fs::create_dir_all(&installed).unwrap();
    fs::rename(script, installed.join("nvcc")).unwrap();
    run("0").says(&["<1>"]);
    fs::rename(project.dir().join("backup.c"), project.dir().join("kernels/a.c")).unwrap();
    run("0").says(&["<2>"]);
}

#[test]
fn a_failed_fetch_shows_no_credentials() {
    let package = Package::simple();
    let place = package.outside("missing").display().to_string();
    let calls = format!("{ONE} headers=h,file://user:secret@{place},{}", "a".repeat(40));
    package
        .run(&calls)
        .fails_with(&["cannot fetch", &format!("file://***@{place}")])
        .never_says(&["secret"]);
}

#[test]
fn a_launcher_gets_its_own_settings_and_only_its_server_gets_the_credentials() {
    let package = Package::simple();
    let (server, client) = (package.outside("server"), package.outside("client"));
    let body = format!(
        "[ \"$1\" = --start-server ] && exec env > '{}'\nenv >> '{}'\nexec \"$@\"",
        server.display(),
        client.display()
    );
    let launcher = package.shell_script("sccache", &body);
    let env = [
        ("CUDA_EMBED_WRAPPER", &*launcher),
        ("SCCACHE_SERVER_PORT", "1234"),
        ("SCCACHE_REDIS_PASSWORD", "hidden"),
        ("SCCACHE_REDIS", "redis://me:hidden@storage"),
        ("AWS_SECRET_ACCESS_KEY", "hidden"),
        ("UNRELATED", "hidden"),
    ];
    package.run_with(&env, ONE).ok();
    let [server, client] = [server, client].map(|path| fs::read_to_string(path).unwrap());
    assert!(
        client.contains("SCCACHE_SERVER_PORT=1234")
            && !client.contains("=hidden")
            && !client.contains(":hidden")
    );
    assert!(server.contains("AWS_SECRET_ACCESS_KEY=hidden"));
}

#[test]
fn a_source_that_is_added_beside_the_target_folder_is_noticed() {
    let project = Project::new("glob-at-the-top");
    project.build_script(r#".archs("80").library(Library::new("ops").glob("*.c"))"#);
    project.file(
        "src/main.rs",
        "unsafe extern \"C\" { safe static n: i32; }\nfn main() { print!(\"<{n}>\"); }",
    );
    project.file("a.c", "int n = 1;").file("target/CACHEDIR.TAG", "");
    project.cargo("run").ok().says(&["<1>", "runs on every build"]);
    project
        .file("b.c", "extern int n; __attribute__((constructor)) static void add(void) { n++; }");
    project.cargo("run").ok().says(&["<2>"]);
}
