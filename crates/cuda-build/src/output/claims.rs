//! Writes the small object by which the linker checks a library against all others in a program.
//!
//! It is always linked. It has a symbol for each claim, in a section group that is named after the
//! claim's fingerprint. The linker keeps one of two equal groups, and reports the symbols of two
//! different ones as duplicates, with the archives and sections that hold them.

use std::fmt::Write;

use crate::library::symbols::Isolated;

const FUNCTION_PREFIX: &str = "only_one_crate_may_define_the_function__";
const VARIABLE_PREFIX: &str = "only_one_crate_may_define_the_variable__";
const RUNTIME_SYMBOL: &str = "all_crates_must_choose_the_same_CUDA_runtime";

/// The extension and the text of a source file. `runtime` is the CUDA runtime that the library calls.
pub(super) fn source(
    library: &Isolated,
    runtime: Option<&str>,
    is_msvc: bool,
) -> (&'static str, String) {
    let claims = library.claims.iter().map(|claim| {
        let prefix = if claim.is_function { FUNCTION_PREFIX } else { VARIABLE_PREFIX };
        (
            format!("{prefix}{}", plain(&claim.symbol, "")),
            claim.fingerprint.to_hex()[..16].to_owned(),
            &*claim.place,
        )
    });
    let claims = claims
        .chain(runtime.map(|runtime| (RUNTIME_SYMBOL.to_owned(), runtime.to_owned(), runtime)));
    write(&Vec::from_iter(claims), &library.anchors, &library.claims_symbol, is_msvc)
}

/// The same for the stubs of a library that has no code. They equal all other stubs, and no function.
pub(super) fn of_stubs(functions: &[&str], own: &str, is_msvc: bool) -> (&'static str, String) {
    let claim =
        |name: &&str| (format!("{FUNCTION_PREFIX}{name}"), "left_out".to_owned(), "left-out");
    write(&Vec::from_iter(functions.iter().map(claim)), &[], own, is_msvc)
}

/// Each claim has its symbol, its value and its place. `own` is one more symbol to define.
fn write(
    claims: &[(String, String, &str)],
    anchors: &[String],
    own: &str,
    is_msvc: bool,
) -> (&'static str, String) {
    let mut text = String::new();
    if is_msvc {
        claims.iter().for_each(|(symbol, value, _)| {
            _ = writeln!(text, "#pragma detect_mismatch(\"{symbol}\", \"{value}\")")
        });
        for anchor in anchors {
            _ = writeln!(text, "#pragma comment(linker, \"/include:{anchor}\")");
        }
        return ("cpp", text);
    }
    for (symbol, value, place) in claims {
        let section = format!(
            "\".rodata.{}\",\"aG\",%progbits,{symbol}.{value},comdat",
            plain(place, "./:-")
        );
        _ = writeln!(
            text,
            ".section {section}\n.globl {symbol}\n.hidden {symbol}\n{symbol}: .byte 0"
        );
    }
    _ = writeln!(text, ".section .rodata\n.weak {own}\n.hidden {own}\n{own}: .byte 0");
    // An undefined symbol makes the linker take the object that defines it.
    anchors.iter().for_each(|anchor| _ = writeln!(text, ".globl {anchor}"));
    ("s", text + ".section .note.GNU-stack,\"\",%progbits\n")
}

/// Spells `text` with letters, digits, `_` and `allowed` alone.
fn plain(text: &str, allowed: &str) -> String {
    let spell = |c: char| match c.is_ascii_alphanumeric() || c == '_' || allowed.contains(c) {
        true => c.to_string(),
        false => format!("_{:x}_", u32::from(c)),
    };
    text.chars().map(spell).collect()
}
