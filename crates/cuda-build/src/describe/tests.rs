//! What needs no compiler. `tests/types` checks the rest against nvcc's real output.

use cuda_embed_manifest::{Interface, Type, json};
use serde_json::json;

use super::{Part, Subject, instantiation, names};

fn merge(parts: Vec<Interface>) -> Result<Interface, String> {
    super::merge(parts.into_iter().map(|interface| Part { archs: [].into(), interface }).collect())
}

fn read(ptx: &str) -> Result<Interface, String> {
    super::read(Subject::Declarations, "", ptx).map(|description| description.interface)
}

fn part(symbol: &str, ty: &str, records: serde_json::Value) -> Interface {
    let kernel = json!({"symbol": symbol, "archs": [], "params": [{"ty": ty, "cpp": ty}]});
    json::parse(&json!({"kernels": [kernel], "records": records}).to_string()).unwrap()
}

fn holding(ty: &str) -> serde_json::Value {
    json!({"size": 8, "body": {"struct": [{"name": "x", "offset": 0, "ty": ty}]}})
}

#[test]
fn namespaces_come_from_the_symbol() {
    for (symbol, own, name) in [
        ("_ZN3img4fillIfLi4EEEvPT_", Some("fill<float,4>"), "img::fill<float, 4>"),
        ("_Z4step6Params", Some("step"), "step"),
        ("_ZN30_GLOBAL__N__030ac9c7_4_a_cu_ck4anonEi", Some("anon"), "anon"),
        ("__nv_static_18__11bf6629_4_b_cu_g__ZN1n1sEi", Some("s"), "n::s"),
        ("_ZN27_INTERNAL_11bf6629_4_b_cu_g1n2svE", None, "n::sv"),
        ("saxpy", None, "saxpy"),
    ] {
        assert_eq!(names::qualified(symbol, own), name);
    }
    assert_eq!(names::of_host_symbol("?scale@inner@ops@@YAHH@Z"), "ops::inner::scale");
    assert_eq!(names::unqualified(Some("_ZN1WIiE4Mode4FastE")), Some("Fast"));
    assert_eq!(names::unqualified(Some("_ZN2ns1DUt_E")), None);
}

#[test]
fn an_instance_is_named_by_its_types_and_not_their_typedefs() {
    for (symbol, dwarf, name) in [
        (
            "_ZN2fi1kILj16E6__halfS1_iEEvPT0_",
            "fi::k<16U, Out, Out, Id>",
            "fi::k<16U, __half, __half, int>",
        ),
        (
            "_Z1eIL1C0ELb1ELin3ELc97EN1n1WIPKNS1_1QEEEEvv",
            "e<C::R, true, -3, 'a', W<const Q*>>",
            "e<C::R, true, -3, 'a', n::W<n::Q const*>>",
        ),
        ("_Z1vIJifEEvDpT_", "v<I, F>", "v<int, float>"),
    ] {
        assert_eq!(names::of_instance(symbol, dwarf)[..2], [name, dwarf]);
    }
}

#[test]
fn a_kernel_without_debug_information_is_described_by_size() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n\
               .visible .entry k(.param .u32 a, .param .align 8 .b8 b[24])\n{\nret;\n}\n";
    let types: Vec<_> = read(ptx).unwrap().kernels[0].params.iter().map(|p| p.ty.clone()).collect();
    assert_eq!(types, [Type::Bytes(4), Type::Bytes(24)]);
    let truncated = format!("{ptx}.section .debug_info\n{{\n.b32 100\n.b8 2,0\n}}\n");
    assert!(read(&truncated).unwrap_err().contains("update cuda-build"));
}

#[test]
fn a_struct_that_only_one_target_looks_into_is_filled_in() {
    let blind = part("k", "*mut @Outer", json!({"Outer": holding("*mut void")}));
    let records = json!({"Outer": holding("*mut @Inner"), "Inner": holding("*mut @Outer")});
    let seeing = part("k", "*mut @Outer", records);
    let mut bare = part("k", "*mut void", json!({}));
    bare.kernels[0].params[0].cpp = seeing.kernels[0].params[0].cpp.clone();
    assert_eq!(merge(vec![bare.clone(), blind.clone(), seeing.clone()]).unwrap(), seeing);
    assert_eq!(merge(vec![seeing.clone(), blind, bare]).unwrap(), seeing);
}

#[test]
fn two_files_may_each_have_a_struct_of_one_name() {
    let file = |symbol, field| part(symbol, "@P", json!({"P": holding(field)}));
    let merged = merge(vec![file("a", "f64"), file("b", "i64"), file("c", "i64")]).unwrap();
    let types: Vec<_> = merged.kernels.iter().map(|k| k.params[0].ty.to_string()).collect();
    assert_eq!(types, ["@P", "@P#2", "@P#2"]);
}

#[test]
fn one_kernel_cannot_have_two_signatures() {
    let error = merge(vec![part("k", "f32", json!({})), part("k", "f16", json!({}))]).unwrap_err();
    assert!(error.contains("k(f32)") && error.contains("k(f16)"), "{error}");
    let target = |field| part("k", "@P", json!({"P": holding(field)}));
    assert!(merge(vec![target("f64"), target("i64")]).unwrap_err().contains("two definitions"));
}

#[test]
fn an_instance_can_only_be_a_name_with_arguments() {
    for text in ["fill", "", "<int>", "f<int>; int x = g<int>", "f<int> // >", "f<\"a\">", "f<{}>"]
    {
        assert!(instantiation(&[text.to_owned()]).is_err(), "{text}");
    }
    let once = instantiation(&["img::fill<float, 4>".to_owned()]);
    assert_eq!(
        instantiation(&[" img::fill<float,4>\r\n".to_owned(), "img::fill<float,  4 >".to_owned()]),
        once
    );
}
