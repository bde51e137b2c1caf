//! `Module::only` and `CUDA_EMBED_ONLY`.

use std::process::Command;

use stand_in_driver::{Gpu, Machine};
use test_support::{Project, Ran, cli};

use crate::harness::{KERNEL, Package};
use crate::incremental::{SOURCE, Sharded};

const TWO: &str = "archs=80 module=m file=a.cu module=other file=b.cu";

fn two_files() -> Package {
    Package::new(&[("a.cu", SOURCE), ("b.cu", KERNEL)])
}

#[test]
fn the_method_ships_just_the_kernels_that_match() {
    let package = two_files();
    let calls = "archs=80+PTX module=m file=a.cu only=add only=fill<*> only=hid*";
    let module = package.build(calls);
    assert_eq!(module.kernels(), ["add", "fill<1>", "hidden"]);
    assert_eq!(module.symbols(), [["_Z4fillILi1EEvPi", "_Z6hiddenPi", "add"]; 2]);
    assert!(module.text("compute_80").contains(" table[16]"));
    let ran = package.run(&format!("{calls} only=cuont"));
    ran.fails_with(&["`cuont` in `.only` of module `m` matches no kernel", "is `count`"]);
}

#[test]
fn the_variable_leaves_kernels_out_of_the_code_but_not_of_the_interface() {
    let package = two_files();
    package.run(TWO).ok();
    let interfaces =
        || Vec::from_iter(package.manifest().modules.into_iter().map(|it| it.interface));
    let whole = interfaces();
    let only = |list: &str| package.run_with(&[("CUDA_EMBED_ONLY", list)], TWO);

    only("\u{feff} add;\r\nread_*,").ok().says(&["CUDA_EMBED_ONLY is set", "2 of 9 kernels"]);
    assert_eq!(interfaces(), whole);
    let (m, other) = (Sharded::of(&package, "m"), Sharded::of(&package, "other"));
    assert!(m.place("count").is_none() && other.place("k").is_none());
    let kept = Vec::from_iter(m.beside("add", "sm_80"));
    assert_eq!(kept, ["add", "counter", "primes", "read_counter", "table", "unused"]);

    only("add,prnit").fails_with(&["`prnit` in CUDA_EMBED_ONLY matches no kernel", "is `print`"]);
    only("other/add").fails_with(&["`other/add` in CUDA_EMBED_ONLY", "matches no kernel"]);
    // The variable reaches every crate of a build.
    only("another-package/add").ok().never_says(&["CUDA_EMBED_ONLY is set"]);
    package.write(".cargo-ok", "");
    only("unknown").ok().never_says(&["CUDA_EMBED_ONLY is set"]);
    only("package/k").ok().says(&["1 of 9 kernels"]);
}

#[test]
fn prebuild_refuses_a_partial_build_or_a_draft_and_stores_an_incremental_one_whole() {
    let package = two_files();
    let write = format!("{}:1", package.dir.display());
    let prebuild = |variable: (&str, &str)| {
        let env = [(cuda_build::__private::PREBUILD_VARIABLE, write.as_str()), variable];
        package.run_with(&env, "archs=80 prebuilt=prebuilt incremental module=m file=a.cu")
    };
    prebuild(("CUDA_EMBED_ONLY", "add")).fails_with(&["CUDA_EMBED_ONLY", "partial", "Unset it"]);
    prebuild(("CUDA_EMBED_DRAFT", "1")).fails_with(&["CUDA_EMBED_DRAFT", "draft", "Unset it"]);
    assert!(!package.dir.join("prebuilt").exists());
    prebuild(("CUDA_EMBED_DRAFT", "0")).ok();
    assert_eq!(package.module().symbols()[0].len(), 8);
}

const MAIN: &str = r#"
use cuda_embed_runtime::{Global, Launch, cuda_global};
cuda_embed_runtime::embed!();
mod kernels { cuda_embed_runtime::bind!("m"); }
#[cuda_global]
static COUNTER: Global<u32>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let mut out = stream.alloc_zeros::<u32>(1)?;
    COUNTER.write(&stream, &7)?;
    unsafe { kernels::read_counter(&stream, Launch::new(1, 1), &mut out)? };
    println!("{} kernels, counter {}", cuda_modules::M.kernels().len(), COUNTER.read(&stream)?);
    if std::env::args().len() > 1 {
        cuda_modules::M.preload(stream.context())?;
        let error = cuda_modules::M.kernel("print")?.attributes(stream.context()).err();
        println!("{:?}", error.map(|error| (error.kind(), error.to_string())));
    }
    Ok(())
}
"#;

#[test]
fn a_program_loads_only_the_image_that_it_needs_and_the_tools_say_what_it_is() {
    let project = Project::new("edit-loop");
    project.build_script(r#".archs("80").incremental(true).module(Module::new("m").file("a.cu"))"#);
    project.file("src/main.rs", MAIN).file("a.cu", SOURCE);
    let binary = project.binary("debug");
    let run = |args: &[&str]| {
        let run = Machine::new(&[Gpu::A100]).run(Command::new(&binary).args(args));
        let loads = run.calls.iter().filter(|call| call.name == "cuLibraryLoadData").count();
        (Ran::from(run.output).ok(), loads)
    };
    let tool = |args: &str| Ran::of(Command::new(cli()).args(args.split(' ')).arg(&binary));
    let expansion = || {
        let mut rustc = project.command("rustc --quiet --profile=check -- -Zunpretty=expanded");
        let text = Ran::of(rustc.env("RUSTC_BOOTSTRAP", "edit_loop")).ok().text;
        // These lines have the bytes of the two included files.
        Vec::from_iter(text.lines().filter(|line| !line.contains("b\"")).map(str::to_owned))
    };

    project.cargo("build").ok();
    let (ran, loads) = run(&[]);
    ran.says(&["8 kernels, counter 7"]);
    assert_eq!(loads, 1);
    let (ran, loads) = run(&["all"]);
    ran.says(&["None"]);
    assert_eq!(loads, 7);
    tool("check --gpu 80").ok().never_says(&["note"]);
    tool("inspect").ok().says(&["1 module,", "0-6", "m+shard"]);

    let before = expansion();
    project.file("a.cu", SOURCE.replace("sum * 2", "sum\n* 3 * sum"));
    assert_eq!(expansion(), before);

    let env = [("CUDA_EMBED_ONLY", "read_*"), ("CUDA_EMBED_DRAFT", "1")];
    let built = Ran::of(project.command("build").envs(env)).ok();
    run(&["all"]).0.says(&["8 kernels", "LeftOut", "`print`", "CUDA_EMBED_ONLY"]);
    let checked = tool("check --gpu 80").fails_with(&["FAIL", "This is a partial build"]);
    assert_eq!(checked.text.contains("This is a draft"), !built.text.contains("has no effect"));
}
