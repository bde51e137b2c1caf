//! The debug sections at the end of PTX, turned from `.b8 1,2` directives back into bytes.

use std::collections::HashMap;

use super::dwarf::Sections;
use crate::base::text::unescape;

/// The sections, and the paths of the `.file` directives by number.
///
/// It works back from the end, so that the code, which is most of the text, is never looked at.
pub(super) fn read(ptx: &str) -> Result<(Sections, HashMap<u64, String>), String> {
    let (mut sections, mut files) = (Sections::default(), HashMap::new());
    let mut rest = ptx;
    while let Some((before, body)) = rest.rsplit_once('{') {
        let before = before.trim_end();
        let (earlier, header) = before.rsplit_once('\n').unwrap_or(("", before));
        let Some(name) = header.trim_start().strip_prefix(".section") else { break };
        match name.trim() {
            ".debug_abbrev" => sections.abbrev = bytes(body.as_bytes())?,
            ".debug_info" => sections.info = bytes(body.as_bytes())?,
            _ => {}
        }
        rest = earlier;
    }
    for line in rest.lines().rev().map(str::trim).take_while(|&line| line != "}") {
        files.extend(line.strip_prefix(".file").and_then(file));
    }
    Ok((sections, files))
}

/// `1 "/src/caf\303\251.cu"`
fn file(directive: &str) -> Option<(u64, String)> {
    let (number, quoted) = directive.split_once('"')?;
    let (path, _) = quoted.rsplit_once('"')?;
    Some((number.trim().parse().ok()?, unescape(path.as_bytes())))
}

/// This reads megabytes in an unoptimised build script, so it makes one pass and uses no iterators.
/// A symbol stands for an address that only a linker knows, and is read as zero.
fn bytes(mut text: &[u8]) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::with_capacity(text.len() / 4);
    let mut width = 0;
    loop {
        let mut value = 0u64;
        match text {
            [b'0'..=b'9', ..] => {
                while let [digit @ b'0'..=b'9', rest @ ..] = text {
                    value = (value as u128 * 10 + (*digit - b'0') as u128) as u64;
                    text = rest;
                }
            }
            [b',' | b'\n' | b' ' | b'\t' | b'\r', rest @ ..] => {
                text = rest;
                continue;
            }
            [b'.', b'b', b'8', b' ', rest @ ..] => {
                (width, text) = (1, rest);
                continue;
            }
            [b'/', b'/', ..] => {
                while let [byte, rest @ ..] = text
                    && *byte != b'\n'
                {
                    text = rest;
                }
                continue;
            }
            [b'}', ..] => return Ok(bytes),
            [] => return Err("a debug section has no end".to_owned()),
            _ => {
                let start = text;
                while let [byte @ b'!'..=u8::MAX, rest @ ..] = text
                    && *byte != b','
                {
                    text = rest;
                }
                match &start[..start.len() - text.len()] {
                    [] => return Err("a debug section has a control character".to_owned()),
                    [.., b':'] => continue,
                    directive @ (b".b8" | b".b16" | b".b32" | b".b64") => {
                        width = match directive[2] {
                            b'8' => 1,
                            b'1' => 2,
                            b'3' => 4,
                            _ => 8,
                        };
                        continue;
                    }
                    [b'-', digits @ ..] => {
                        let magnitude = str::from_utf8(digits).ok().and_then(|d| d.parse().ok());
                        value = magnitude.map_or(0, u64::wrapping_neg);
                    }
                    _symbol => {}
                }
            }
        }
        if width == 1 {
            bytes.push(value as u8);
        } else {
            bytes.extend_from_slice(&value.to_le_bytes()[..width]);
        }
    }
}
