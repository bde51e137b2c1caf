use std::fs;
use std::path::Path;

use cuda_embed_manifest::Code;

use crate::harness::*;

const RUST: &str = "#[cuda_kernel]\nunsafe fn scale(n: u32, y: &mut [f32]) {\n    r#\"if (n)\n  y[0] *= 2;\"#\n}\n";
const CALLS: &str = "prebuilt=prebuilt archs=80+PTX,90 include=first include=second define=N=1 \
                     module=m file=src/a.cu module=inline inline=src/lib.rs";

fn prebuild(package: &Package, calls: &str) {
    package
        .run_with(&[("CUDA_EMBED_PREBUILD", &format!("{}:1", package.dir.display()))], calls)
        .ok();
}

fn prebuilt() -> Package {
    let source = format!("#include \"h.h\"\n{KERNEL}");
    let package = Package::new(&[
        ("src/a.cu", &source),
        ("first/x.h", ""),
        ("second/h.h", "// h\n"),
        ("src/lib.rs", RUST),
    ]);
    prebuild(&package, CALLS);
    package
}

#[test]
fn a_prebuilt_folder_needs_no_toolkit_and_survives_a_move_and_crlf() {
    let mut package = prebuilt();
    let compiled = package.modules();
    let json = fs::read_to_string(package.dir.join("prebuilt/m.json")).unwrap();
    assert!(!json.contains("\"/") && json.contains("\"format\": 1"), "{json}");
    fs::rename(&package.dir, package.outside("moved")).unwrap();
    package.dir = package.outside("moved");
    for path in ["src/a.cu", "second/h.h", "src/lib.rs", "prebuilt/m.json", "prebuilt/inline.json"]
    {
        let text = fs::read_to_string(package.dir.join(path)).unwrap();
        package.write(path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let Some(ran) = package.run_without_toolkit(&[], CALLS) else { return };
    ran.ok().never_says(&["warning"]).says(&["nvcc: None", "code=sm_90", "/second/h.h\n"]);
    assert!(package.modules() == compiled);

    package.write("src/lib.rs", format!("fn more() {{}}\n{RUST}"));
    package
        .run_without_toolkit(&[("CUDA_EMBED_ARCHS", "90")], CALLS)
        .unwrap()
        .ok()
        .says(&["more targets"]);
    assert_eq!(package.modules()[1].interface.kernels[0].location.as_ref().unwrap().line, 3);
}

#[test]
fn any_change_is_named_without_a_toolkit_and_compiled_with_one() {
    let package = prebuilt();
    let refuses = |env: &[(&str, &str)], calls: &str, phrase: &str| {
        package
            .run_without_toolkit(env, calls)
            .map(|ran| ran.fails_with(&[phrase, "nvcc was not found"]));
    };
    refuses(&[], &CALLS.replace("N=1", "N=2"), "define: prebuilt with `N=1`, now `N=2`");
    refuses(&[], &format!("{CALLS} fast_math"), "--use_fast_math");
    refuses(&[], &format!("{CALLS} module=new file=src/a.cu"), "there is no prebuilt/new.json");
    refuses(&[("CUDA_EMBED_ARCHS", "75")], CALLS, "targets: prebuilt with");
    for (variable, value) in [
        ("CUDA_EMBED_ARCHS", "native"),
        ("CUDA_COMPUTE_CAP", "87"),
        ("CUDA_EMBED_FLAGS", "-lineinfo"),
    ] {
        refuses(
            &[(variable, value)],
            &CALLS.replace("archs=80+PTX,90", ""),
            &format!("try with {variable} unset"),
        );
    }
    for (path, new, phrase) in [
        ("second/h.h", "int x;".to_owned(), "second/h.h has changed"),
        ("first/h.h", String::new(), "first/h.h is new"),
        ("src/lib.rs", RUST.replace("*= 2", "*= 3"), "src/lib.rs has changed"),
        ("prebuilt/m.fatbin", String::new(), "prebuilt/m.fatbin is damaged"),
        ("prebuilt/m.json", "{".to_owned(), "prebuilt/m.json is damaged"),
        ("prebuilt/m.json", "{\"format\": 2}".to_owned(), "needs a newer cuda-build"),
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
        assert_eq!(
            (module.code, module.interface.is_some()),
            (Code::Absent { variable: variable.into() }, has_types)
        );
    }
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
