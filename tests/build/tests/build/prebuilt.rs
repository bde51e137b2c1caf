use std::fs;
use std::path::Path;

use cuda_embed_manifest::Code;
use stand_in_driver::{Gpu, Machine};
use test_support::Ran;

use crate::harness::*;

const RUST: &str = "#[cuda_kernel]\nunsafe fn scale(n: u32, y: &mut [f32]) {\n    r#\"if (n)\n  y[0] *= 2;\"#\n}\n";
const CALLS: &str = "prebuilt=prebuilt archs=80+PTX,90 include=first include=second define=N=1 \
                     module=m file=src/a.cu module=inline inline=src/lib.rs";

/// `options` are those of the command, such as `("VERIFY", "1")`.
pub fn prebuild_with(package: &Package, options: &[(&str, &str)], calls: &str) -> Ran {
    let mut command = package.command(calls);
    command.env("CUDA_EMBED_PREBUILD", format!("{}:1", package.dir.display()));
    Ran::of(
        command.envs(options.iter().map(|(name, it)| (format!("CUDA_EMBED_PREBUILD_{name}"), it))),
    )
}

fn prebuilt() -> Package {
    let source = format!("#include \"h.h\"\n{KERNEL}");
    let package = Package::new(&[
        ("src/a.cu", &source),
        ("first/x.h", ""),
        ("second/h.h", "// h\n"),
        ("src/lib.rs", RUST),
    ]);
    prebuild_with(&package, &[], CALLS).ok();
    package
}

#[test]
fn a_prebuilt_folder_needs_no_toolkit_and_survives_a_move_and_crlf() {
    let mut package = prebuilt();
    let compiled = package.modules();
    let json = fs::read_to_string(package.dir.join("prebuilt/m.json")).unwrap();
    assert!(!json.contains("\"/") && json.contains("\"format\": 2"), "{json}");
    fs::rename(&package.dir, package.outside("moved")).unwrap();
    package.dir = package.outside("moved");
    for path in ["src/a.cu", "second/h.h", "src/lib.rs", "prebuilt/m.json", "prebuilt/inline.json"]
    {
        let text = fs::read_to_string(package.dir.join(path)).unwrap();
        package.write(path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let ran = package.run_without_toolkit(&[], CALLS);
    ran.ok().never_says(&["warning"]).says(&["nvcc: None", "code=sm_90", "/second/h.h\n"]);
    assert!(package.modules() == compiled);

    package.write("src/lib.rs", format!("fn more() {{}}\n{RUST}"));
    package.run_without_toolkit(&[("CUDA_EMBED_ARCHS", "90")], CALLS).ok().never_says(&["warning"]);
    assert_eq!(package.module().targets(), "sm_90");
    assert_eq!(package.modules()[1].interface.kernels[0].location.as_ref().unwrap().line, 3);
}

#[test]
fn any_change_is_named_without_a_toolkit_and_compiled_with_one() {
    let package = prebuilt();
    let refuses = |env: &[(&str, &str)], calls: &str, phrase: &str| {
        package.run_without_toolkit(env, calls).fails_with(&[phrase, "nvcc was not found"]);
    };
    refuses(&[], &CALLS.replace("N=1", "N=2"), "define: prebuilt with `N=1`, now `N=2`");
    refuses(&[], &format!("{CALLS} fast_math"), "--use_fast_math");
    refuses(&[], &format!("{CALLS} module=new file=src/a.cu"), "there is no prebuilt/new.json");
    refuses(&[("CUDA_EMBED_ARCHS", "75")], CALLS, "targets: prebuilt with");
    for (variable, value) in [
        ("CUDA_EMBED_ARCHS", "native"),
        ("CUDA_COMPUTE_CAP", "75"),
        ("CUDA_EMBED_FLAGS", "-lineinfo"),
    ] {
        refuses(
            &[(variable, value)],
            &CALLS.replace("archs=80+PTX,90", ""),
            &format!("try with {variable} unset"),
        );
    }
    let pack = files_of_type(&package.dir.join("prebuilt"), "pack").pop().unwrap();
    let json = fs::read_to_string(package.dir.join("prebuilt/m.json")).unwrap();
    for (path, new, phrase) in [
        ("second/h.h", "int x;".to_owned(), "second/h.h has changed"),
        ("first/h.h", String::new(), "first/h.h is new"),
        ("src/lib.rs", RUST.replace("*= 2", "*= 3"), "src/lib.rs has changed"),
        (pack.to_str().unwrap(), String::new(), ".pack is damaged"),
        ("prebuilt/m.json", json.replace("\"m-sm", "\"../m-sm"), "prebuilt/m.json is damaged"),
        ("prebuilt/m.json", "{".to_owned(), "prebuilt/m.json is damaged"),
        ("prebuilt/m.json", "{\"format\": 3}".to_owned(), "needs a newer cuda-build"),
    ] {
        let old = fs::read(package.dir.join(path));
        package.write(path, new);
        refuses(&[], CALLS, phrase);
        old.map_or_else(
            |_| fs::remove_file(package.dir.join(path)).unwrap(),
            |old| package.write(path, old),
        );
    }
    package.run_with(&[("CUDA_EMBED_KEEP", "kept")], CALLS).ok();
    assert!(
        package.dir.join("kept/m/m.sm_90.cubin").exists(),
        "there is nothing to keep without a compile"
    );
    package.write("second/h.h", "__global__ void added() {}");
    package.run(CALLS).ok().says(&["second/h.h has changed", "cargo cuda-embed prebuild"]);
    assert_eq!(package.module().kernels(), ["added", "k"]);
}

#[test]
fn check_only_needs_no_toolkit_and_takes_the_types_from_a_prebuilt_folder() {
    let package = prebuilt();
    for (variable, calls, has_types) in
        [("CUDA_EMBED_CHECK_ONLY", CALLS, true), ("DOCS_RS", "module=m file=src/a.cu", false)]
    {
        let ran = package.run_with(&[(variable, "1"), ("CUDA_EMBED_NVCC", "/none")], calls);
        ran.ok().says(&[
            &format!("warning={variable} is set"),
            &format!("rerun-if-env-changed={variable}"),
        ]);
        let module = package.manifest().modules.remove(0);
        assert!(
            matches!(module.code, Code::Absent { cause, is_check_only: true } if cause.contains(variable))
        );
        assert_eq!(module.interface.is_some(), has_types);
    }
}

#[test]
fn a_folder_is_used_whenever_it_covers_the_gpus_that_are_asked_for() {
    let (package, calls) =
        (Package::simple(), "prebuilt=prebuilt archs=80,89+PTX module=m file=a.cu");
    prebuild_with(&package, &[], calls).ok();
    for (asked, expected) in
        [("89", "sm_89"), ("86", "sm_80"), ("90a", "compute_89"), ("89+PTX", "sm_89 compute_89")]
    {
        package
            .run_with(&[("CUDA_EMBED_ARCHS", asked)], calls)
            .ok()
            .says(&["nvcc: None"])
            .never_says(&["warning"]);
        assert_eq!(package.module().targets(), expected);
    }
    let on = |machine: Machine| {
        Ran::from(machine.run(package.command(calls).env("CUDA_EMBED_ARCHS", "native")).output).ok()
    };
    on(Machine::new(&[Gpu::H100])).says(&["nvcc: None", "code=compute_89"]);
    on(Machine::new(&[Gpu::T4])).says(&["does not serve sm_75", "It was compiled instead"]);
    package
        .run_with(&[("CUDA_EMBED_ARCHS", "80+PTX")], calls)
        .ok()
        .says(&["does not serve compute_80"]);
    package
        .run_with(&[("CUDA_EMBED_FROM_SOURCE", "1")], calls)
        .ok()
        .says(&["nvcc: Some"])
        .never_says(&["warning"]);

    prebuild_with(&package, &[], &calls.replace("80,89+PTX", "89"))
        .ok()
        .says(&["its targets differ"]);
    assert_eq!(files(&package.dir.join("prebuilt")).len(), 2, "the old packs are removed");
}

/// The folder in `stored/` was written by the first release. Never write it again.
#[test]
fn a_folder_of_format_1_still_opens_whole() {
    let mut package = Package::new(&[]);
    package.dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("stored/format-1");
    let calls = fs::read_to_string(package.dir.join("calls.txt")).unwrap();
    package.run_with(&[("CUDA_EMBED_NVCC", "/none")], &calls).ok().never_says(&["warning"]);
    let [every_setting, inline] = &package.modules()[..] else { panic!("not two modules") };
    assert_eq!(every_setting.targets(), "sm_80 compute_80");
    assert_eq!(every_setting.kernels(), ["fill<float, 4>", "step"]);
    assert_eq!((every_setting.interface.globals.len(), inline.kernels()), (1, vec!["mixed"]));
    for module in [every_setting, inline] {
        let stored: serde_json::Value =
            fs::read_to_string(package.dir.join(format!("prebuilt/{}.json", module.name)))
                .unwrap()
                .parse()
                .unwrap();
        let kernels: serde_json::Value =
            cuda_embed_manifest::json::compact(&module.interface.kernels).parse().unwrap();
        assert_eq!(kernels[0]["params"], stored["interface"]["kernels"][0]["params"]);
    }
}

/// The second release wrote this folder. Never write it again.
#[test]
fn a_later_folder_of_format_1_opens_whole_and_serves_single_gpus() {
    let mut package = Package::new(&[]);
    package.dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("stored/format-1-later");
    package.set("CUDA_EMBED_NVCC", "off");
    let calls = fs::read_to_string(package.dir.join("calls.txt")).unwrap();
    package.run(&calls).ok().never_says(&["warning"]);
    let Module { fatbin, interface, .. } = package.module();
    assert!(fatbin == fs::read(package.dir.join("prebuilt/later.fatbin")).unwrap());
    assert_eq!((&*interface.kernels[0].symbol, &*interface.exports[0].name), ("widen", "Params"));
    assert_eq!(interface.constants[0].bytes, [16, 0, 0, 0]);
    package.run_with(&[("CUDA_EMBED_ARCHS", "86")], &calls).ok();
    assert_eq!(package.module().targets(), "sm_80");
}
