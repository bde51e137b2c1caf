//! Mistakes where Rust calls a `.cu` file, and exceptions that cross back.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use test_support::{Project, Ran};

use crate::project;

const SIGABRT: i32 = 6;
const SOURCE: &str = r#"#include <cstdint>
extern "C" void resize(float* y, uint32_t n) {}
int forgotten(int x) { return x; }
#if WITH_BITS
extern "C" void repack(void* weights, int bits) {}
#else
extern "C" void repack(void* weights) {}
#endif
extern "C" void fails() { throw 1; }
"#;

fn with_source(name: &str, options: &str) -> Project {
    let project = project(name, "0.1.0", "");
    set_options(project.file("ops.cu", SOURCE), options);
    project
}

fn set_options(project: &Project, options: &str) {
    project.build_script(&format!(
        r#".archs("80").library(Library::new("ops").file("ops.cu"){options})"#
    ));
}

fn check(project: &Project, declaration: &str) -> Ran {
    let main = format!(
        "#[cuda_embed_types::cuda_extern] unsafe extern \"C\" {{ {declaration} }} fn main() {{}}"
    );
    project.file("src/main.rs", main).cargo("check")
}

#[test]
fn a_wrong_declaration_is_refused_with_both_sides() {
    let project = with_source("host-wrong", "");
    let cpp = ["(ops.cu:2)", "void resize(float* y, uint32_t n)"];
    check(&project, "fn resize(y: *mut f32, n: u32);").ok();
    check(&project, "fn resize(y: *mut f32, n: usize);")
        .fails_with(&["src/main.rs:1", "`n` is usize in Rust but u32"])
        .says(&cpp);
    check(&project, "fn resize(y: *mut f32, n: u32, more: u32);")
        .fails_with(&["src/main.rs:1", "3 parameters in Rust but 2"])
        .says(&cpp);
    check(&project, "fn forgotten(x: i32) -> i32;")
        .fails_with(&["(ops.cu:3) has C++ linkage", "put `extern \"C\"` before it"]);
    check(&project, "safe fn fails();").fails_with(&["extern \"C-unwind\""]);
}

#[test]
fn a_function_is_compared_with_the_branch_that_was_compiled() {
    let project = with_source("host-branches", "");
    let (one, two) = ("fn repack(weights: *mut u8);", "fn repack(weights: *mut u8, bits: i32);");
    check(&project, one).ok();
    check(&project, two).fails_with(&["2 parameters in Rust but 1", "ops.cu:7"]);
    set_options(&project, r#".define("WITH_BITS", 1)"#);
    check(&project, two).ok();
    check(&project, one).fails_with(&["in Rust but 2", "ops.cu:5"]);
}

#[test]
fn an_exception_runs_rusts_destructors_and_then_aborts() {
    let project = with_source("host-exception", "");
    let main = r#"
        #[cuda_embed_types::cuda_extern]
        unsafe extern "C-unwind" { safe fn fails(); }
        mod bound { cuda_embed_types::bind!("ops"); }

        struct Announces;
        impl Drop for Announces { fn drop(&mut self) { print!("dropped\n") } }

        fn main() {
            let _guard = Announces;
            if std::env::args().any(|arg| arg == "safe") { fails() } else { unsafe { bound::fails() } }
            println!("returned");
        }"#;
    project.file("src/main.rs", main).cargo("build").ok();
    for way in ["safe", "bound"] {
        let output = Command::new(project.binary("debug")).arg(way).output().unwrap();
        assert_eq!((output.status.signal(), &*output.stdout), (Some(SIGABRT), &b"dropped\n"[..]));
    }
}

#[test]
fn a_missing_library_stops_the_build_before_the_link() {
    let project = with_source("host-missing-link", r#".link("cublasMissing")"#);
    project
        .file("src/main.rs", "fn main() {}")
        .cargo("build")
        .fails_with(&["needs the library `cublasMissing`", "toolkit install --with cublas"])
        .never_says(&["linking with"]);
}
