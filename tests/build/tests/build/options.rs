use std::fs;
use std::os::unix::fs::PermissionsExt;

use cuda_fatbin::{Compression, Image};

use crate::harness::*;

const PTX: &str = "archs=80+PTX module=m file=a.cu";

#[test]
fn lists_add_up_and_a_modules_setting_wins() {
    let source = r#"
        #include "one.h"
        #include <two.h>
        static_assert(ONE + TWO + FORCED + FLAG + FROM_ENV == 5 && WINNER == 2 && __cplusplus > 201703L);
        static_assert(sizeof(TEXT) == sizeof("a, b $(c) `d` 'e' \\"));
        #if (__CUDA_ARCH__ == 860) != defined(ONLY_86)
        #error flag_for
        #endif
        extern "C" __global__ void k(float* x) { *x = x[1] / x[2]; }"#;
    let package = Package::new(&[
        ("a.cu", source),
        ("in, $one/one.h", "#define ONE 1"),
        ("two/two.h", "#define TWO 1"),
        ("forced.h", "#define FORCED 1"),
    ]);
    let calls = r#"archs=80+PTX,86 std=c++17 fast_math=false include=in,~$one define=WINNER=1 flag=-DFLAG
        module=m file=a.cu std=C++20 fast_math include=two force_include=forced.h define=WINNER=2
        define=TEXT="a,~b~$(c)~`d`~'e'~\\" flag_for=8.6=-DONLY_86"#;
    package
        .run_with(&[("CUDA_EMBED_FLAGS", "-DFROM_ENV=1 -Xptxas '-v'")], calls)
        .ok()
        .says(&["registers"]);
    assert!(package.module().text("compute_80").contains("div.approx"));
}

#[test]
fn compression_is_on_unless_turned_off() {
    let package = Package::simple();
    let used = |call: &str| {
        let module = package.build(&format!("{PTX} {call}"));
        Vec::from_iter(
            Image::parse(&module.fatbin).unwrap().entries().iter().map(|e| e.compression()),
        )
    };
    assert!(!used("").contains(&Compression::None));
    assert_eq!(used("compression=none"), [Compression::None; 2]);
    assert_eq!(used("compression=speed"), [Compression::Lz4; 2]);
    assert_eq!(used("compression=size"), [Compression::Zstd; 2]);
}

#[test]
fn line_information_has_true_lines_and_relative_paths() {
    let package = Package::new(&[("é/a.cu", &format!("\n\n// three\n{KERNEL}"))]);
    let ptx = package.build("archs=80+PTX line_info module=m file=é/a.cu").text("compute_80");
    assert!(ptx.contains(".loc\t1 4 ") && ptx.contains(r#""\303\251/a.cu""#), "{ptx}");
    let debug = package.build("archs=80+PTX device_debug module=m file=é/a.cu");
    assert!(debug.text("sm_80").contains(".debug_info"));
}

#[test]
fn raw_strings_and_line_builtins_keep_their_meaning() {
    let source = "static_assert(sizeof(R\"(a\n\n# 1 \"b\"\n)\") == 12);\n\n\nstatic_assert(__builtin_LINE() == 7);\n";
    assert_eq!(Package::new(&[("a.cu", source)]).build(ONE).kernels(), [""; 0]);
}

#[test]
fn globs_are_sorted_and_filtered_and_each_file_can_be_a_module() {
    let package = Package::named(
        "odd [name]",
        &[
            ("k/b.cu", KERNEL),
            ("k/deep/a-1.cu", KERNEL),
            ("k/old_c.cu", "broken"),
            ("k/skip/d.cu", "broken"),
            ("k/.#b.cu", "broken"),
        ],
    );
    package.run(r"archs=80 exclude=old_*.cu exclude=k/skip per_file=.\k\**\*.cu compile archs=80 module=last glob=k/b*.cu").ok();
    assert_eq!(
        Vec::from_iter(package.modules().into_iter().map(|module| module.name)),
        ["b", "a-1", "last"]
    );
}

#[test]
fn templates_are_instantiated_where_they_are_defined() {
    let template =
        "namespace img { template <class T, int N> __global__ void fill(T* x) { *x = N; } }";
    let package = Package::new(&[("a.cu", KERNEL), ("b.cu", template)]);
    let module =
        package.build("archs=80+PTX module=m file=a.cu file=b.cu instantiate=img::fill<float,4>");
    assert_eq!(module.kernels(), ["img::fill<float, 4>", "k"]);
    assert_eq!(module.symbols(), [["_ZN3img4fillIfLi4EEEvPT_", "k"]; 2]);
    package
        .run("archs=80 module=m file=a.cu file=b.cu instantiate=nope<int>")
        .fails_with(&["no source", "nope<int>"]);
}

#[test]
fn a_warning_comes_once_with_its_line_also_from_the_cache() {
    let source =
        "__global__ void k() {\n int unused;\n}\n#warning look\nvoid host() { k<<<1, 1>>>(); }\n";
    let package = Package::new(&[("a.cu", source)]);
    for (prefix, line) in [("", 2), ("", 2), ("// one\n\n", 4)] {
        package.write("a.cu", format!("{prefix}{source}"));
        settle();
        let text = package.run("archs=80,90 module=m file=a.cu").ok().text;
        for warning in [
            &format!("warning=a.cu:{line}: warning #177-D"),
            "warning: #warning look",
            "with <<<>>>",
        ] {
            assert_eq!(text.matches(warning).count(), 1, "{warning} in {text}");
        }
    }
}

#[test]
fn odd_paths_crlf_a_bom_and_a_read_only_tree_build() {
    let source = format!("\u{feff}#include \"tête 1.h\"\r\n{}", KERNEL.replace('\n', "\r\n"));
    let mut package = Package::named(
        "mon projet $été",
        &[("mes noyaux/-ä b.cu", &source), ("mes noyaux/tête 1.h", "\u{feff}\r\n"), ("-b.cu", "")],
    );
    let temp = package.outside("tëmp dir");
    fs::create_dir(&temp).unwrap();
    package.set("TMPDIR", temp);
    let set_mode = |mode| {
        ["", "mes noyaux"].map(|dir| {
            fs::set_permissions(package.dir.join(dir), fs::Permissions::from_mode(mode)).unwrap()
        })
    };
    set_mode(0o555);
    let module = package.build("archs=80+PTX module=m file=mes~noyaux\\-ä~b.cu file=-b.cu");
    set_mode(0o755);
    let location = module.interface.kernels[0].location.clone().unwrap();
    assert_eq!((location.file.as_str(), location.line), ("mes noyaux/-ä b.cu", 2));
    assert_eq!(fs::read_dir(&package.dir).unwrap().count(), 2, "nothing is written to the sources");
}

#[test]
fn keep_copies_listings_cubins_and_commands_without_changing_the_code() {
    let package = Package::simple();
    let plain = package.build(PTX);
    package.run_with(&[("CUDA_EMBED_KEEP", "kept")], PTX).ok();
    assert!(package.module() == plain);
    let kept = |name: &str| fs::read(package.dir.join("kept/m").join(name)).unwrap();
    assert_eq!(kept("m.sm_80.cubin"), plain.image("sm_80"));
    assert!(String::from_utf8(kept("a.cu.compute_80.ptx")).unwrap().contains("*x = 1;"));
    assert!(String::from_utf8(kept("commands.txt")).unwrap().contains("ptxas"));
}

#[test]
fn draft_mode_says_so_and_is_not_taken_for_the_real_thing() {
    let package = Package::new(&[(
        "a.cu",
        "__global__ void k(int* x) { for (int i = 0; i < 4; i++) x[i] *= i; }",
    )]);
    package.run_with(&[("CUDA_EMBED_DRAFT", "True")], ONE).ok().says(&["CUDA_EMBED_DRAFT"]);
    let draft = package.module();
    let real = package.build(ONE);
    assert!(draft.fatbin != real.fatbin && draft.interface == real.interface);
    package.run_with(&[("CUDA_EMBED_DRAFT", "maybe")], ONE).fails_with(&["1 or 0"]);
}

#[test]
fn every_image_has_the_names_of_its_crate_and_its_module() {
    let package = Package::new(&[("a.cu", KERNEL)]);
    for option in ["", "line_info", "rdc"] {
        let module = package.build(&format!("archs=80+PTX module=math file=a.cu {option}"));
        let image = cuda_fatbin::Image::parse(&module.fatbin).unwrap();
        let names = Vec::from_iter(image.entries().iter().map(|entry| entry.identifier().unwrap()));
        assert_eq!(names, ["package/math"; 2], "{option}");
    }
}
