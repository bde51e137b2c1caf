//! PTX in the forms that the ISA allows and that editors leave it in.

use cuda_fatbin::{ErrorKind, Image, Ptx};

use crate::sample;

fn parse(body: &str) -> Ptx {
    Ptx::parse(format!(".version 8.0\n.target sm_80, debug\n.address_size 64\n{body}")).unwrap()
}

#[test]
fn line_endings_a_bom_and_a_final_nul_change_nothing() {
    let clean = String::from_utf8(sample("attrs-13.5-sm100f.ptx")).unwrap();
    let expected = Ptx::parse(&clean).unwrap();
    assert_eq!(
        (expected.target().to_string(), expected.kernels().len()),
        ("compute_100f".into(), 7)
    );
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("{clean}\0\0"),
        clean.trim_end().to_owned(),
    ] {
        let ptx = Ptx::parse(&text).unwrap();
        assert_eq!((ptx.target(), ptx.version()), (expected.target(), expected.version()));
        assert_eq!((ptx.kernels(), ptx.variables()), (expected.kernels(), expected.variables()));
    }
    let marked = format!("\u{feff}{clean}\0");
    assert_eq!(Image::parse(marked.as_bytes()).unwrap().bytes(), clean.as_bytes());
}

#[test]
fn only_defined_kernels_are_listed() {
    let ptx = parse(
        r#".extern .entry declared
           (.param .u32 a);
           // .entry in_a_comment() {
           /* .entry in_a_block() { */
           .file 1 "C:\\odd { name // .entry in_a_string"
           .func (.param .b32 r) helper(.param .u64 .ptr .global p) { ret; }
           .weak .entry weak() { { nested; } /* } */ .pragma "}"; // }
           }
           .entry local_$1 .pragma "nounroll"; { ret; }
           .section .debug_info { .b8 1 }"#,
    );
    let names: Vec<_> = ptx.kernels().iter().map(|kernel| kernel.name()).collect();
    assert_eq!(names, ["weak", "local_$1"]);
    assert_eq!(ptx.variables(), []);
}

#[test]
fn a_body_ends_at_its_own_brace_wherever_that_falls() {
    for padding in 0..24 {
        let pad = "x".repeat(padding);
        let ptx = parse(&format!(
            ".entry a() {{{pad}ý¢¯|~{{{pad}\"}}\"}}{pad}//}}\n{pad}}} .entry b() {{}}"
        ));
        assert_eq!(ptx.kernels().len(), 2, "{padding}");
    }
}

#[test]
fn a_pointees_alignment_is_not_the_parameters() {
    let ptx = parse(
        ".entry k(.param .u64 .ptr.global.align 16 a, .param .align 64 .b8 b[0x80], .param .f16 c) .reqntid 8, 4 {}",
    );
    let kernel = &ptx.kernels()[0];
    let params: Vec<_> = kernel.params().iter().map(|p| (p.size(), p.align().unwrap())).collect();
    assert_eq!((params, kernel.max_threads()), (vec![(8, 8), (128, 64), (2, 2)], Some(32)));
}

#[test]
fn variables_have_their_declared_size() {
    let ptx = parse(
        ".extern .global .u32 elsewhere;
         .visible .global .v4 .f32 vector;
         .const .s16 grid[2][3] = {{1, 2, 3}, {4}};
         .global .u32 open[] = {1, 2, 3}, second;
         .global .u64 pointer = generic(vector);
         .shared .u32 scratch[4];",
    );
    let sizes: Vec<_> = ptx.variables().iter().map(|v| (v.name(), v.size())).collect();
    assert_eq!(sizes, [("vector", 16), ("grid", 12), ("open", 12), ("second", 4), ("pointer", 8)]);
}

#[test]
fn a_fault_is_reported_with_its_line_and_offset() {
    let text = ".version 8.0\n.target sm_80\n.entry k(.param .u32 a)\n{\nret;\n";
    let error = Ptx::parse(text).unwrap_err();
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Truncated, text.find('{').unwrap()));
    assert!(error.to_string().contains("line 4"), "{error}");

    let error = Ptx::parse(".version 8.0\n.target gfx90a\n").unwrap_err();
    assert!(
        error.to_string().ends_with("expected a target such as sm_80, found `gfx90a`"),
        "{error}"
    );

    let error = Ptx::parse(".version 8.0\n.target sm_80\n\0.entry k() {}").unwrap_err();
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Corrupt, 27));
    let error = Image::parse(b"// Generated\0\n.version 8.0\n.target sm_80\n").unwrap_err();
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Corrupt, 12));
}
