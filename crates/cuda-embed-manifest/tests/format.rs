//! Prebuilt folders hold manifests, so the text below must stay readable for good.

use cuda_embed_manifest::{Kernel, Manifest, Type, json};

const VERSION_1: &str = r#"{"version":1,"modules":[
{"name":"math","code":{"fatbin":{"file":"math.fatbin","len":16}},"interface":{
"kernels":[{"symbol":"_Z1k1PPKf","names":["k"],"location":{"file":"k.cu","line":3},"archs":["80"],
"params":[{"name":"p","ty":"@P","cpp":"P","align":8},{"ty":"*const f32"},{"ty":"bytes:8"}]}],
"globals":[{"symbol":"c","name":"c","ty":"[2][3]bf16","cpp":"__nv_bfloat16[2][3]"}],
"records":{"B#2":{"size":4,"body":"opaque"},"E":{"size":1,"body":{"enum":[["A",-1]]}},
"P":{"size":8,"body":{"struct":[{"name":"next","offset":0,"ty":"*mut void"}]}},
"U":{"size":128,"body":{"union":[{"offset":0,"ty":"CUtensorMap"}]}}}}},
{"name":"untyped","code":{"fatbin":{"file":"untyped.fatbin","len":8}},"interface":null}]}"#;

#[test]
fn version_1_is_read_and_written_back_unchanged() {
    let manifest = Manifest::from_json(VERSION_1).unwrap();
    assert_eq!(json::compact(&manifest), VERSION_1.replace('\n', ""));
    assert_eq!(Manifest::from_json(&VERSION_1.replace('\n', "\r\n")).unwrap(), manifest);
}

#[test]
fn libraries_constants_and_exports_are_read_and_written_back_unchanged() {
    let text = r#"{"version":1,"modules":[{"name":"m","code":{"absent":{"cause":"V","is_check_only":true}},"interface":{
"kernels":[],"globals":[{"symbol":"c","name":"c","ty":"i32","cpp":"const int","is_read_only":true}],
"records":{"P":{"size":16,"align":16,"body":"opaque"}},
"constants":[{"name":"TILE","expression":"TILE_DIM","ty":"u16","bytes":[32,0]}],
"exports":[{"name":"ns::P","ty":"@P"}]}}],
"libraries":[{"name":"ops","interface":{"functions":[
{"symbol":"_Z1gv","name":"g","is_extern_c":false},
{"symbol":"f","name":"f","is_extern_c":true,"location":{"file":"f.cu","line":2},
"signature":{"params":[{"name":"n","ty":"u32"}],"result":{"ty":"void"},"is_variadic":true,
"convention":"aarch64","footprints":[null,{"bytes":"ii.","align":1,"member_align":1,"form":"misaligned"}]}}]}},
{"name":"unbuilt","interface":null}]}"#;
    let manifest = Manifest::from_json(text).unwrap();
    assert_eq!(json::compact(&manifest), text.replace('\n', ""));
    let functions = &manifest.libraries[0].interface.as_ref().unwrap().functions;
    let packed = manifest.clone().into_packed("1");
    assert_eq!(Manifest::from_packed(&packed, "1").unwrap().0, manifest);
    assert_eq!(functions[1].declaration(), "void f(u32 n, ...)");
}

#[test]
fn fields_from_a_later_release_are_ignored() {
    let later = VERSION_1.replace(r#""name":"#, r#""added":[1],"name":"#);
    assert_eq!(Manifest::from_json(&later), Manifest::from_json(VERSION_1));
}

#[test]
fn a_newer_version_is_refused_even_if_it_parses() {
    let newer = VERSION_1.replace(r#""version":1"#, r#""version":2"#);
    assert!(Manifest::from_json(&newer).unwrap_err().contains("cargo update cuda-embed-runtime"));
}

#[test]
fn text_that_is_no_type_is_an_error() {
    for text in ["", "f31", "*const", "*mut ", "[x]f32", "[4]", "bytes:-1"] {
        assert!(text.parse::<Type>().is_err(), "{text}");
    }
}

#[test]
fn any_name_survives_both_layouts() {
    let mut manifest = Manifest::from_json(VERSION_1).unwrap();
    let odd = "C:\\a \"b\"\n\t\0\u{1b}\u{7f} é 🦀";
    let interface = manifest.modules[0].interface.as_mut().unwrap();
    interface.kernels[0].params[0].ty = Type::Record(odd.into());
    interface.records.insert(odd.into(), interface.records["E"].clone());
    manifest.modules[1].name = odd.into();
    for text in [json::compact(&manifest), json::pretty(&manifest)] {
        assert_eq!(Manifest::from_json(&text).unwrap(), manifest);
    }
}

#[test]
fn damage_is_an_error() {
    let cut = (0..VERSION_1.len()).map(|len| VERSION_1[..len].to_owned());
    let edits = [
        ("opaque", "clear"),
        ("union", "onion"),
        ("fatbin\":", "x\":"),
        ("-1", "1,2"),
        ("archs", "a"),
    ];
    let edited = edits.map(|(old, new)| VERSION_1.replace(old, new));
    for text in cut.chain(edited).chain(["[".repeat(1 << 20)]) {
        assert!(Manifest::from_json(&text).unwrap_err().contains("is damaged"), "{text}");
    }
}

#[test]
fn the_packed_copy_gives_the_same_manifest_or_none() {
    let mut manifest = Manifest::from_json(VERSION_1).unwrap();
    let kernels = &mut manifest.modules[0].interface.as_mut().unwrap().kernels;
    let mut other = kernels[0].clone();
    other.params.reverse();
    (other.block_size, other.archs) = (Some([128, 2, 1]), vec!["90a".into(), "100".into()]);
    other.names.push("n::k<float, 4>".into());
    other.location.as_mut().unwrap().file = "a\tb\n.cu".into();
    kernels.extend([other, Kernel { symbol: "bare".into(), ..Kernel::default() }]);

    let text = manifest.clone().into_packed("1234");
    let (read, shared) = Manifest::from_packed(&text, "1234").unwrap();
    assert_eq!(read, manifest);
    assert_eq!(shared[0].lists, ["0 1 2 ", "2 1 0 ", ""]);
    assert_eq!(Manifest::from_packed(&text, "5678"), None);
    for len in 0..text.len() - 1 {
        assert_eq!(Manifest::from_packed(&text[..len], "1234"), None, "{len}");
    }
}
