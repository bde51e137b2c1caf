//! Damaged, foreign and oversized input.

use cuda_fatbin::{Binary, Decoder, EntryKind, Error, ErrorKind, Fatbin, Image, limits};

use crate::{build, patched, sample, samples};

/// Where the first entry of a fatbin starts.
const ENTRY: usize = Fatbin::HEADER_SIZE;

fn image_error(bytes: &[u8]) -> Error {
    Image::parse(bytes).unwrap_err()
}

fn decode_error(bytes: &[u8]) -> Error {
    Decoder::new().decode(&Fatbin::parse(bytes).unwrap().entries()[0]).unwrap_err()
}

#[test]
fn a_binary_image_cut_anywhere_is_reported_as_truncated() {
    for (name, bytes) in samples(|name| name.ends_with(".fatbin") || name.ends_with(".cubin")) {
        for len in (4..200).chain((200..bytes.len()).rev().step_by(61)).filter(|&n| n < bytes.len())
        {
            let error = image_error(&bytes[..len]);
            assert_eq!(error.kind(), ErrorKind::Truncated, "{name} cut to {len}: {error}");
            assert!(error.offset() <= len && error.to_string().contains("at offset 0x"));
        }
    }
}

#[test]
fn a_host_file_cut_short_is_reported_as_truncated() {
    let archive = build::archive(&[("a.o", &sample("host-13.5-rdc.o"))]);
    for (name, bytes) in
        samples(|name| name.starts_with("host-")).into_iter().chain([("a".into(), archive)])
    {
        for len in [100, bytes.len() / 2] {
            let error = Binary::parse(&bytes[..len]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Truncated, "{name} cut to {len}: {error}");
        }
    }
}

#[test]
fn a_ptx_file_cut_inside_a_kernel_is_reported_as_truncated() {
    let bytes = sample("attrs-12.1-sm90.ptx");
    let error = Binary::parse(&bytes[..bytes.len() - 20]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Truncated);
}

#[test]
fn a_cubin_copied_as_a_string_is_recognised() {
    for (name, bytes) in samples(|name| name.ends_with(".cubin")) {
        let nul = bytes.iter().position(|&byte| byte == 0).unwrap();
        let zero_filled = [&bytes[..nul], &vec![0; bytes.len() - nul]].concat();
        for copy in [&bytes[..nul], &bytes[..=nul], &zero_filled] {
            assert!(image_error(copy).to_string().contains("first NUL"), "{name}");
            assert!(Binary::parse(copy).unwrap_err().to_string().contains("first NUL"), "{name}");
        }
    }
    let fatbin = sample("tiny-12.1-all.fatbin");
    assert!(image_error(&fatbin[..5]).to_string().contains("first NUL"));
}

#[test]
fn a_text_cubin_is_recognised() {
    let text =
        "architecture {sm_10}\nabiversion   {1}\nmodname      {cubin}\ncode {\n\tname = k\n}\n";
    for text in [text.to_owned(), format!("\u{feff}\r\n{text}")] {
        assert!(
            image_error(text.as_bytes()).to_string().contains("text cubin from before CUDA 3.0")
        );
    }
}

#[test]
fn other_files_are_said_to_have_no_device_code() {
    for bytes in [&b""[..], b"\x1b[2J", &sample("tiny.cu")] {
        let error = Binary::parse(bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unrecognized);
        assert!(
            error.to_string().starts_with("no device code") && !error.to_string().contains('\x1b')
        );
    }
    assert!(image_error(&sample("host-rust.so")).to_string().contains("for a CPU"));
}

#[test]
fn a_bad_header_field_is_reported_at_its_offset() {
    let bytes = sample("tiny-12.1-all.fatbin");
    let error = image_error(&patched(bytes.clone(), ENTRY + 4, &[0; 4]));
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Corrupt, ENTRY + 4));
    let error = image_error(&patched(bytes.clone(), 4, &[2]));
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Unsupported, 4));
    assert_eq!(image_error(&patched(bytes, 8, &[0xFF; 8])).kind(), ErrorKind::Corrupt);
}

#[test]
fn damaged_compressed_data_is_an_error_only_when_it_is_asked_for() {
    for file in ["tiny-12.1-all.fatbin", "second-13.5-size.fatbin"] {
        let bytes = sample(file);
        let data = ENTRY + usize::from(bytes[ENTRY + 4]);
        let size = Fatbin::parse(&bytes).unwrap().entries()[0].size();
        for damaged in [
            patched(bytes.clone(), data, &[0; 32]),
            patched(bytes.clone(), ENTRY + 0x38, &(size - 1).to_le_bytes()),
            patched(bytes.clone(), ENTRY + 0x38, &(size + 1).to_le_bytes()),
            patched(bytes.clone(), ENTRY + 0x38, &limits::MAX_ENTRY_BYTES.to_le_bytes()),
        ] {
            let error = decode_error(&damaged);
            assert_eq!(
                (error.kind(), error.offset()),
                (ErrorKind::Corrupt, data),
                "{file}: {error}"
            );
        }
    }
}

#[test]
fn a_fault_inside_an_uncompressed_entry_has_its_offset_in_the_file() {
    let bytes = sample("tiny-13.5-none.fatbin");
    let cubin = ENTRY + usize::from(bytes[ENTRY + 4]);
    let error = decode_error(&patched(bytes, cubin + 0x28, &[0xFF; 4]));
    assert!(error.offset() > cubin && error.to_string().contains("section table"), "{error}");
}

#[test]
fn an_unknown_kind_is_listed_and_scrambled_data_is_not_decoded() {
    let bytes = patched(sample("tiny-12.1-default.fatbin"), ENTRY, &[0x40, 0]);
    let fatbin = Fatbin::parse(&bytes).unwrap();
    let kinds: Vec<_> = fatbin.entries().iter().map(|entry| entry.kind()).collect();
    assert_eq!(kinds, [EntryKind::Unknown(0x40), EntryKind::Elf, EntryKind::Elf]);
    assert_eq!(fatbin.entries()[0].kernels(), Ok(None));
    assert_eq!(decode_error(&sample("tiny-13.5-lto.fatbin")).kind(), ErrorKind::Unsupported);
}

#[test]
fn input_past_a_limit_is_refused_from_its_headers() {
    let claiming = |size: u64| {
        let entry = patched(build::entry("sm_80".parse().unwrap()).to_vec(), 0x29, &[0x80]);
        patched(entry, 0x38, &size.to_le_bytes())
    };
    let kind =
        |entries: Vec<u8>| Fatbin::parse(&build::container(&entries)).err().map(|e| e.kind());
    let (most, refused) = (limits::MAX_ENTRY_BYTES, Some(ErrorKind::TooLarge));
    assert_eq!((kind(claiming(most)), kind(claiming(most + 1))), (None, refused));
    let fit = (limits::MAX_TOTAL_BYTES / most) as usize;
    assert_eq!(
        (kind(claiming(most).repeat(fit)), kind(claiming(most).repeat(fit + 1))),
        (None, refused)
    );
    assert_eq!(kind(claiming(0).repeat(limits::MAX_ENTRIES + 1)), refused);
}
