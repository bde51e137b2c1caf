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
    assert_eq!((size_of::<facts::Owner>(), offset_of!(facts::Owner, len)), (16, 8));
}

#[test]
fn exported_types_of_one_name_are_named_after_their_namespaces() {
    assert_eq!((facts::RowsCount::MAX, facts::ColumnsCount::MAX), (i16::MAX, u32::MAX));
    assert_eq!(size_of_val(&facts::RowsCell { row: 0 }), 4);
    assert_eq!(size_of_val(&facts::ColumnsCell { column: 0.0 }), 8);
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
