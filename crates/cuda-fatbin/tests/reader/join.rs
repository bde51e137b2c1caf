//! Joining fatbins.

use cuda_fatbin::{Decoder, ErrorKind, Fatbin, Target, join};

use crate::sample;

fn contents(bytes: &[u8]) -> Vec<(Target, Vec<u8>)> {
    let fatbin = Fatbin::parse(bytes).unwrap();
    let mut decoder = Decoder::new();
    let entries = fatbin.entries().iter();
    entries.map(|entry| (entry.target(), decoder.decode(entry).unwrap().to_vec())).collect()
}

#[test]
fn a_joined_fatbin_has_the_entries_of_its_parts_in_order() {
    let names = ["tiny-12.1-default.fatbin", "empty-13.5.fatbin", "tiny-13.5-concat.fatbin"];
    let parts = names.map(sample);
    let joined = join(&parts.each_ref().map(Vec::as_slice)).unwrap();
    assert_eq!(contents(&joined), parts.each_ref().map(|part| contents(part)).concat());
    assert_eq!(Fatbin::declared_size(&joined), Ok(joined.len()));
    assert_eq!(join(&[&parts[0]]).unwrap(), parts[0]);
    assert_eq!(join(&[]).unwrap(), parts[1]);
}

#[test]
fn a_part_that_is_not_exactly_one_fatbin_is_refused() {
    let good = sample("tiny-13.0-default.fatbin");
    let refusal = |part: &[u8]| join(&[&good, part]).unwrap_err().kind();
    assert_eq!(refusal(&sample("tiny-13.0-sm90a.cubin")), ErrorKind::Unrecognized);
    assert_eq!(refusal(&good[..good.len() - 8]), ErrorKind::Truncated);
    assert_eq!(refusal(&good.repeat(2)), ErrorKind::Corrupt);
}
