//! Finding device code in programs, objects and archives.

use cuda_fatbin::{Binary, ErrorKind, Format, Origin};

use crate::{build, sample};

fn images<'a>(binary: &Binary<'a>) -> Vec<(Origin, &'a [u8])> {
    binary.modules().iter().map(|module| (module.origin(), module.image().bytes())).collect()
}

#[test]
fn a_program_with_no_device_code_has_no_modules() {
    let bytes =
        build::elf(&[(".rodata", b"\x7fELF .version \x50\xED\x55\xBA\x01\x00\x10\x00 and so on")]);
    let binary = Binary::parse(&bytes).unwrap();
    assert_eq!((binary.format(), binary.modules().len()), (Format::Elf, 0));
}

#[test]
fn images_among_ordinary_data_are_found_whole() {
    let (fatbin, cubin) = (sample("tiny-13.0-default.fatbin"), sample("tiny-13.5-sm100f.cubin"));
    let ptx = String::from_utf8(sample("attrs-12.1-sm90.ptx")).unwrap();
    let body = &ptx.as_bytes()[ptx.find(".version").unwrap()..];
    let data =
        [b"odd", &*fatbin, b"x", &cubin, ptx.as_bytes(), body, b"called `unwrap` {"].concat();
    let bytes = build::elf(&[(".rodata", &data)]);
    let expected = [&fatbin, &cubin, body, body].map(|image| (Origin::Data, image));
    assert_eq!(images(&Binary::parse(&bytes).unwrap()), expected);
}

#[test]
fn the_data_of_a_program_from_nvcc_is_searched_only_on_request() {
    let (ready, hidden) = (sample("tiny-12.1-all.fatbin"), sample("second-13.5-size.fatbin"));
    let bytes =
        build::elf(&[(".rodata", &hidden), (".nv_fatbin", &ready), (".nvFatBinSegment", &[0; 24])]);
    let both = [(Origin::Section, &ready[..]), (Origin::Data, &hidden[..])];
    assert_eq!(images(&Binary::parse(&bytes).unwrap()), both[..1]);
    assert_eq!(images(&Binary::parse_searching(&bytes).unwrap()), both);
}

#[test]
fn an_archive_gives_the_modules_of_each_member() {
    let fatbin = sample("tiny-12.1-all.fatbin");
    let bytes = build::archive(&[
        ("notes.txt", b"odd"),
        ("a.o", &sample("host-13.5-rdc.o")),
        ("b.obj", &build::coff(".nv_fatbin", &fatbin)),
        ("c.cubin", &sample("tiny-12.1-sm90a.cubin")),
    ]);
    let binary = Binary::parse(&bytes).unwrap();
    let found = binary.modules().iter().map(|m| format!("{} {}", m.member().unwrap(), m.origin()));
    assert_eq!(found.collect::<Vec<_>>(), ["a.o relocatable", "b.obj section", "c.cubin file"]);
    for module in binary.modules() {
        assert!(bytes[module.offset()..].starts_with(module.image().bytes()));
    }
    assert_eq!(Binary::parse(b"!<thin>\n").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn fatbins_may_follow_each_other_but_nothing_else_may() {
    let fatbin = sample("tiny-12.1-all.fatbin");
    let two = [&*fatbin, &[0; 24], &fatbin].concat();
    assert_eq!(Binary::parse(&two).unwrap().modules().len(), 2);
    let error = Binary::parse(&[&*two, b"junk"].concat()).unwrap_err();
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Corrupt, two.len()));
}

#[test]
fn data_that_is_all_false_leads_is_refused() {
    let data = b"\x50\xED\x55\xBA\x01\x00\x10\x00".repeat(2000);
    let error = Binary::parse(&build::elf(&[(".rodata", &data)])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
}
