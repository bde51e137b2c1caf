use std::fs;

use crate::harness::*;

/// A g++ that defines `HOST` as its own name.
fn compiler(package: &Package, name: &str) -> String {
    package.shell_script(&format!("{name}/g++"), &format!("exec g++ -DHOST={name} \"$@\""))
}

#[test]
fn the_host_compiler_is_chosen_in_order_and_no_flag_of_cxx_leaks() {
    let package = Package::new(&[(
        "a.cu",
        "#ifdef LEAKED\n#error\n#endif\nextern \"C\" __global__ void HOST() {}",
    )]);
    let [named, ccbin, cxx, other] =
        ["named", "ccbin", "cxx", "other"].map(|name| compiler(&package, name));
    let chosen = |env: &[(&str, &str)], call: &str| {
        package.run_with(env, &format!("{ONE} {call}")).ok().never_says(&["warning"]);
        package.module().kernels()[0].to_owned()
    };
    let cxx = format!("sccache {cxx} -DLEAKED -march=nonsense");
    let cxx = [("CXX", &*cxx), ("CC", "sccache gcc"), ("CXXFLAGS", "-DLEAKED")];
    assert_eq!(chosen(&cxx, ""), "cxx");
    assert_eq!(chosen(&[cxx[0], ("NVCC_CCBIN", &ccbin)], ""), "ccbin");
    assert_eq!(chosen(&[("NVCC_CCBIN", &ccbin)], &format!("host_compiler={named}")), "named");

    let prepended = format!("-ccbin={other}");
    assert_eq!(chosen(&[cxx[0], ("NVCC_PREPEND_FLAGS", &prepended)], ""), "other");
    assert_eq!(
        chosen(&[("NVCC_PREPEND_FLAGS", &prepended)], &format!("host_compiler={named}")),
        "named"
    );
    let wrapper =
        package.shell_script("nvcc", &format!("exec '{}' -ccbin {other} \"$@\"", nvcc().display()));
    assert_eq!(chosen(&[cxx[0], ("CUDA_EMBED_NVCC", &wrapper)], ""), "other");
}

#[test]
fn a_missing_or_too_new_host_compiler_names_the_setting() {
    let package = Package::simple();
    package.run(&format!("{ONE} host_compiler=g++-none")).fails_with(&[
        "\"g++-none\"",
        "missing",
        ".host_compiler",
    ]);
    package
        .run_with(&[("NVCC_CCBIN", "/no/g++")], ONE)
        .fails_with(&["NVCC_CCBIN", ".host_compiler"]);
    fs::create_dir(package.outside("empty")).unwrap();
    let bare = [("PATH", package.outside("empty")), ("CUDA_EMBED_NVCC", nvcc().to_owned())];
    let bare = bare.each_ref().map(|(name, path)| (*name, path.to_str().unwrap()));
    package.run_with(&bare, ONE).fails_with(&["host compiler is missing", ".host_compiler"]);

    let future = package.shell_script("future/g++", "exec g++ -U__GNUC__ -D__GNUC__=99 \"$@\"");
    package
        .run(&format!("{ONE} host_compiler={future}"))
        .fails_with(&["too new for nvcc", ".host_compiler"]);
}
