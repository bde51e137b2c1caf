//! What a build that succeeds says, and what it must not leave in its code.

use crate::harness::*;

#[test]
fn the_report_of_ptxas_comes_once_for_each_target() {
    let package = Package::new(&[("a.cu", KERNEL), ("b.cu", "__device__ int one() { return 1; }")]);
    for options in ["", "file=b.cu", "file=b.cu lto=true"] {
        let calls = format!("archs=80+PTX~90 module=m file=a.cu flag=-Xptxas~-v {options}");
        let said = package.run(&calls).ok().text;
        let reports =
            |arch: &str| said.matches(&format!("entry function 'k' for '{arch}'")).count();
        assert_eq!([reports("sm_80"), reports("sm_90")], [1, 1], "{said}");
    }
}

#[test]
fn only_a_launch_in_the_source_itself_gets_a_warning() {
    let header = "__global__ void k() {}\ntemplate <class T> void run() { k<<<1, 1>>>(); }\n";
    let quiet = "#include \"k.cuh\"\nconst char* text = \"<<< a >>>\";\n";
    let package = Package::new(&[("k.cuh", header), ("a.cu", quiet)]);
    package.run(ONE).ok().never_says(&["warning"]);
    package.write("a.cu", format!("{quiet}void go() {{ k<<<1,\n 1>>> (); }}"));
    package.run(ONE).ok().says(&[
        "a.cu launches kernels",
        "`Library`",
        "`.allow_host_launches(true)`",
    ]);
    package.run(&format!("allow_host_launches=true {ONE}")).ok().never_says(&["warning"]);
}

#[test]
fn prebuilding_says_what_it_replaces() {
    let package = Package::simple();
    let prebuild = |define: &str| {
        let variable = [("CUDA_EMBED_PREBUILD", &*format!("{}:1", package.dir.display()))];
        package.run_with(&variable, &format!("prebuilt=prebuilt {ONE} define={define}")).ok()
    };
    prebuild("F16=1").never_says(&["warning"]);
    prebuild("F16=1").never_says(&["warning"]);
    prebuild("F8=1").says(&[
        "the prebuilt module `m` in prebuilt is replaced",
        "prebuilt with `F16=1`, now `F8=1`",
        "a folder of its own",
    ]);
}

#[test]
fn an_assert_outside_the_package_names_no_folder_of_this_machine() {
    // The second check is the `assert` of glibc 2.37 and later.
    let checks =
        "assert(x); if (x > 9) __assert_fail (\"x\", __builtin_FILE (), __builtin_LINE (), \"f\");";
    let function =
        |name: &str| format!("#include <cassert>\n__device__ void {name}(int x) {{ {checks} }}\n");
    let package = Package::new(&[]);
    let outside = |name: &str, text: &str| {
        test_support::write(&package.outside(name), text);
        package.outside(name).display().to_string()
    };
    outside("dep/include/lib/a.cuh", &function("a"));
    let forced = outside("forced/b.cuh", &function("b"));
    let kernel = "#include <lib/a.cuh>\n__global__ void k(int x) { a(x); b(x); c(x); }";
    let source = outside("dep/src/c.cu", &(function("c") + kernel));
    let include = package.outside("dep/include").display().to_string();
    let calls = format!("archs=80 module=m file={source} include={include} force_include={forced}");
    let cubin = package.build(&calls).text("sm_80");
    assert!(["lib/a.cuh\0", "b.cuh\0", "c.cu\0"].iter().all(|name| cubin.contains(name)));
    assert!(!cubin.contains(package.outside("").to_str().unwrap()));
}

#[test]
fn check_accepts_a_module_that_is_relocatable_on_purpose() {
    let package = Package::simple();
    let fatbin = package.outside("m.fatbin");
    std::fs::write(&fatbin, package.build(&format!("{ONE} relocatable")).fatbin).unwrap();
    let mut check = std::process::Command::new(test_support::cli());
    test_support::Ran::of(check.args(["check", "--gpu", "a100"]).arg(fatbin)).ok();
}
