//! Constants, exported types and layouts, as `bind!` writes them.

use std::mem::offset_of;

use cuda_embed_runtime::{DeviceAddr, Launch};
use stand_in_driver::last_launch;
use test_support::{Project, Ran};
use type_tests::shared::{constants_alone, facts};

use crate::on_stream;

#[test]
fn each_constant_has_its_cpp_type_and_value() {
    let numbers: (i32, f32, usize, f64) =
        (facts::TILE, facts::GAIN, facts::TILE_BYTES, facts::NO_LIMIT);
    assert_eq!(numbers, (4, 0.75, 64, f64::NEG_INFINITY));
    assert_eq!((facts::NAME, facts::TAPS), ("box", [1i16, -2, 3]));
    assert_eq!((facts::DEFAULT_EDGE, facts::DEFAULT_EDGE.0), (facts::Edge::Wrap, 7));
    let facts::Filter { edge, bias } = facts::DEFAULT_FILTER;
    assert_eq!((edge, bias), (facts::Edge::Wrap, 0.5));
    assert_eq!(size_of::<[u8; constants_alone::TILE_BYTES]>(), 64);
}

#[test]
fn an_exported_type_has_its_cpp_layout() {
    use facts::Header;

    assert_eq!(
        (size_of::<Header>(), align_of::<Header>(), offset_of!(Header, filter)),
        (32, 16, 8)
    );
    assert_eq!(facts::Index::MAX, u16::MAX);
}

#[test]
fn two_modules_share_one_rust_struct() {
    on_stream(|stream| unsafe {
        let inner = type_tests::bound::Inner { id: 1, weight: 2.0 };
        let params = facts::Params { on: true, inner, matrix: [[0.0; 2]; 2] };
        facts::weight_of(stream, Launch::new(1, 1), &mut DeviceAddr::null(), params.inner).unwrap();
        assert_eq!(last_launch().args[1][8..], 2f64.to_le_bytes());
    });
}

#[test]
fn members_that_share_their_bytes_are_bound() {
    use facts::{EmptyFirst, InPadding};

    assert_eq!((size_of::<EmptyFirst>(), offset_of!(EmptyFirst, count)), (4, 0));
    let offsets = (offset_of!(InPadding, narrow), offset_of!(InPadding, tucked));
    assert_eq!((size_of::<InPadding>(), offsets), (8, (4, 5)));
}

#[test]
fn rust_is_held_to_the_layout_of_the_code_where_sizeof_disagrees() {
    let source = "template <int> struct F {};
        struct A { long long a; [[no_unique_address]] F<0> e; };
        struct B { A in; int x; };
        __global__ void k(const B* p, int* out) { *out = p[1].x; }";
    let main = "use cuda_embed_runtime::*; embed!(); fn main() {}
        mod bound { super::bind!(\"k\"); }
        #[derive(DeviceType)] #[repr(C)] struct A { a: i64 }
        #[derive(DeviceType)] #[repr(C)] struct B { r#in: A, x: i32 }
        #[cuda_kernel] unsafe fn k(p: &[B], out: &mut [i32]);";
    let project = Project::new("types-overlaid");
    project.file("k.cu", source).file("src/main.rs", main);
    let ran = project.build_script(r#".archs("75").module_per_file(["k.cu"])"#).cargo("check");
    if ran.text.contains("gives `B` 24 bytes") {
        ran.fails_with(&["`p[_].in` is 8 bytes in Rust but 16 bytes"])
            .never_says(&["cannot mirror"]);
    } else {
        ran.ok();
    }
}

#[test]
fn a_check_only_build_has_the_constants_of_its_prebuilt_folder() {
    let project = Project::new("types-prebuilt-constants");
    project.file("k.cu", "#define TILE_DIM 16\nenum Mode { Fast, Exact };\n");
    project.build_script(
        r#".archs("75").prebuilt("prebuilt").constant("TILE", "TILE_DIM").export_type("Mode")
           .module_per_file(["k.cu"])"#,
    );
    project.file(
        "src/lib.rs",
        "cuda_embed_runtime::embed!(); cuda_embed_runtime::bind!(\"k\");
         const _: () = assert!(TILE == 16 && Mode::Exact.0 == 1);",
    );
    let write = format!("{}:1", project.dir().display());
    Ran::of(project.command("check").env("CUDA_EMBED_PREBUILD", write)).ok();
    let mut check = project.command("check");
    Ran::of(check.env("CUDA_EMBED_CHECK_ONLY", "1").env("CUDA_EMBED_NVCC", "no-such-nvcc"))
        .ok()
        .says(&["no device code was built"]);
}
