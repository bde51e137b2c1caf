use crate::harness::*;

#[test]
fn a_syntax_error_has_its_file_line_and_targets() {
    let package = Package::new(&[
        ("a.cu", "// one\n#include \"inc/b.h\"\n"),
        ("inc/b.h", "\n\n__global__ void k() { oops; }\n"),
    ]);
    let ran = package.run("archs=80,86,90 module=m file=a.cu");
    let ran = ran.fails_with(&[
        "a.cu (module `m`) does not compile for sm_80, sm_86, sm_90",
        "inc/b.h:3: error",
    ]);
    assert_eq!(ran.text.matches("is undefined").count(), 1);
    ran.never_says(&["min_arch", "cargo::"]);
}

#[test]
fn a_failure_of_old_targets_only_suggests_min_arch() {
    for source in [
        "__global__ void k(unsigned* x) { *x = __reduce_add_sync(~0u, *x); }",
        "__global__ void k() { asm(\"cp.async.commit_group;\"); }",
        "#if __CUDA_ARCH__ < 800\n#error old\n#endif",
    ] {
        let ran = Package::new(&[("a.cu", source)]).run("archs=75,80 module=m file=a.cu");
        ran.fails_with(&["does not compile for sm_75\n", ".min_arch(\"80\")"]);
    }
}

#[test]
fn an_error_in_a_template_shows_where_it_was_instantiated() {
    let source = "template <class T> __device__ void f(T x) {\n\n x.no();\n}\n\n__global__ void k() { f(1); }";
    Package::new(&[("a.cu", source)]).run(ONE).fails_with(&["a.cu:3: error", "at a.cu:6"]);
}

#[test]
fn an_inline_kernels_error_has_the_line_of_the_rust_file() {
    let rust = "fn other() {}\n\n#[cuda_kernel]\nunsafe fn k(x: &mut [f32]) {\n    r#\"x[0] = 1;\n       x[1] = oops;\"#\n}\n";
    let package = Package::new(&[("src/main.rs", rust)]);
    package.run("archs=80 module=m inline=src/main.rs").fails_with(&[
        "src/main.rs:6: error",
        "oops",
        "`.force_include`",
    ]);
    package.run("archs=80 module=m file=src/main.rs").fails_with(&["`.inline`"]);
    // rustc has to run, since it says better which bracket is open.
    package.write("src/main.rs", format!("fn open( {{}}\n{rust}"));
    package
        .run("archs=80 module=m inline=src/main.rs")
        .ok()
        .says(&["warning=src/main.rs: an unclosed"]);
    assert!(package.module().kernels().is_empty());
}

#[test]
fn a_missing_header_says_where_to_get_it() {
    let package = Package::new(&[("a.cu", "#include \"nowhere.h\"")]);
    package.run(ONE).fails_with(&["a.cu:1", "nowhere.h", "`.include`"]);
    package.write("a.cu", "#include <curand_not_there.h>");
    package.run(ONE).fails_with(&["toolkit install --with curand"]);
}

#[test]
fn bad_settings_name_the_cause() {
    let package = Package::new(&[("a.cu", KERNEL), ("k/a.cu", KERNEL)]);
    for (calls, phrase) in [
        ("", "no modules"),
        ("module=m", "no sources"),
        ("per_file=", "empty list"),
        ("module=m file=b.cu", "b.cu does not exist"),
        ("module=m file=k", "is a folder"),
        ("module=m glob=*.cuda", "no file matches"),
        ("module=m glob=k/[", "not a valid pattern"),
        ("module=m file=a.cu exclude=*.cu", "leaves it no sources"),
        ("module=m file=a.cu module=m file=k/a.cu", "two modules are named `m`"),
        ("per_file=a.cu,k/a.cu", "two modules are named `a`"),
        ("module=a-b file=a.cu module=A_b file=a.cu", "cuda_modules::A_B"),
        ("archs=80 module=m file=a.cu compile module=m file=a.cu", "two modules are named `m`"),
        ("module=~ file=a.cu", "letter or digit"),
        ("module=m file=a.cu include=inc", "include folder"),
        ("module=m file=a.cu define=A~B=1", "not a macro's name"),
        ("module=m file=a.cu flag=-arch=sm_80", "`.archs`"),
        ("module=m file=a.cu flag=--no-such-flag", "Unknown option '--no-such-flag'"),
        ("module=m file=a.cu std=c++99", "c++99"),
        ("module=m file=a.cu min_arch=new", "`.min_arch`"),
    ] {
        package.run(calls).fails_with(&[phrase]);
    }
    for (name, value) in
        [("CUDA_EMBED_JOBS", "0"), ("CUDA_EMBED_FLAGS", "'-O3"), ("CUDA_EMBED_CACHE_SIZE", "9")]
    {
        package.run_with(&[(name, value)], ONE).fails_with(&[name]);
    }
    package
        .run_with(&[("NVCC_APPEND_FLAGS", "-arch=sm_90")], ONE)
        .fails_with(&["NVCC_APPEND_FLAGS"]);
}

#[test]
fn control_characters_of_a_source_never_reach_the_terminal() {
    let ran = Package::new(&[("a.cu", "#error \x1b[2J")]).run(ONE);
    ran.fails_with(&["#error"]).never_says(&["\x1b"]);
}
