//! Finding nvcc and cl.exe, and the plans that the tests on Linux read.

use std::fs;

use test_support::{Ran, root};

use crate::harness::*;
use crate::{cl, in_developer_prompt, plain_nvcc};

#[test]
fn a_developer_prompt_is_used_and_without_it_the_cure_is_named() {
    let package = Package::simple();
    let hidden = [("ProgramFiles", r"C:\none"), ("ProgramFiles(x86)", r"C:\none")];
    package.run_with(&hidden, ONE).fails_with(&["cl.exe", "Visual Studio"]);
    Ran::of(in_developer_prompt(package.command(ONE)).envs(hidden)).ok();
    let mut named = package.command(ONE);
    Ran::of(named.envs(hidden).env("NVCC_CCBIN", cl().get_program()))
        .fails_with(&["developer prompt"]);
}

#[test]
fn another_host_compiler_is_refused() {
    Package::simple().run_with(&[("NVCC_CCBIN", "cmd")], ONE).fails_with(&["only cl.exe"]);
}

#[test]
fn a_toolkit_whose_folder_nvcc_cannot_spell_is_refused() {
    let ran = Package::simple().run_with(&[("CUDA_EMBED_NVCC", r"C:\CUDA 日本")], ONE);
    ran.fails_with(&["CUDA 日本", "code page", "CUDA_EMBED_NVCC"]);
}

#[test]
fn the_recorded_plans_are_nvccs() {
    let package = Package::simple();
    let compare = |name: &str, bytes: &[u8]| {
        // Wine's code page agrees with Unicode on the letters that occur.
        let text = String::from_iter(bytes.iter().map(|byte| char::from(*byte)));
        // These depend on the machine.
        let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("#$ PATH="));
        let text = String::from_iter(lines).replace(package.dir.to_str().unwrap(), r"C:\package");
        let file = root().join("tests/windows/plans").join(name);
        if std::env::var_os("RECORD_PLANS").is_some() {
            test_support::write(&file, &text);
        }
        assert_eq!(fs::read_to_string(file).unwrap(), text, "see `--record`");
    };
    for (name, args) in [
        ("module.txt", &["-fatbin", "-DTEXT=\"a b\"", "unit.cu"][..]),
        ("library.txt", &["-c", "-rdc=true", "unit.cu"]),
        ("link.txt", &["-dlink", "unit.obj"]),
    ] {
        let output = plain_nvcc(&package.dir).args(["--dryrun", "--keep"]).args(args).output();
        let output = output.unwrap();
        compare(name, &[output.stdout, output.stderr].concat());
    }
    let options = "a_dlink.sm_80.cubin.optf";
    compare(options, &fs::read(package.dir.join(options)).unwrap());
}
