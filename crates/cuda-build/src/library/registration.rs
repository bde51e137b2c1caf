//! The C++ by which a host object registers its kernels. It names the device code, and holds none.

use std::collections::{BTreeSet, HashMap};

use super::device_object::places_symbol;
use crate::base::digest::Key;
use crate::base::sorted::map_of;
use crate::exec::{Blob, FunctionInput, Step};
use crate::kernels::placement::Placement;
use crate::product::Product;

const ONE_FATBIN: &str = include_str!("one_fatbin.h");
const SHARDS: &str = include_str!("shards.h");

/// The name of a source's device code. Objects for MSVC are never renamed, so it has the version.
pub(super) fn device_symbol(product: &Product, source: usize) -> String {
    let mut key = Key::new("device code");
    key.add(product.module_id(source)).add(&product.session.package.version);
    format!("cuda_embed_fatbin_{}", &key.hex()[..16])
}

/// This takes the place of the C file that fatbinary would write.
pub(super) fn registration_text(symbol: &str, has_shards: bool) -> String {
    let text = if has_shards { SHARDS } else { ONE_FATBIN };
    text.replace("FATBINS", symbol).replace("PLACES", &places_symbol(symbol))
}

/// Whether each shard can have a fatbin of its own. The runtime sets up managed variables through
/// the one fatbin that it expects.
pub(super) fn can_register_shards(stub: &str) -> bool {
    !stub.contains("__cudaRegisterManagedVariable(")
}

/// The symbols in the stub's calls such as `__cudaRegisterEntry(__T0, ((void (*)(int))k), _Z1ki, (-1));`.
pub(super) fn registered_kernels(stub: &str) -> BTreeSet<String> {
    let calls =
        stub.split("__cudaRegisterEntry(").skip(1).filter_map(|rest| rest.split(';').next());
    calls.filter_map(|call| Some(call.rsplit(',').nth(1)?.trim().to_owned())).collect()
}

/// The table that `shards.h` reads.
pub(super) fn places(placement: &Placement) -> Vec<u8> {
    let shards = map_of(placement.starts.iter().copied().zip(0..));
    let mut words = vec![shards.len() as u32, placement.offsets.len() as u32];
    words.extend(&placement.starts);
    let (mut names, first_name) = (Vec::new(), 4 * (words.len() + 2 * placement.offsets.len()));
    for (symbol, offset) in &placement.offsets {
        words.extend([(first_name + names.len()) as u32, shards[offset]]);
        names.extend(symbol.bytes().chain([0]));
    }
    words.into_iter().flat_map(u32::to_le_bytes).chain(names).collect()
}

/// Takes out of cicc's stub what an edit to a kernel's body would change: the numbers of its
/// temporaries, and the lines of the compact text.
pub(super) fn steady_stub_step(stub: &Blob) -> Step {
    let steady = |input: &FunctionInput| Ok(vec![steady_stub(&input.text(0)).into()]);
    Step::function("steady stub", steady, [stub.clone()], Vec::new())
}

fn steady_stub(stub: &str) -> String {
    let is_marker = |line: &str| {
        let number = line.strip_prefix("# ").or(line.strip_prefix("#line "));
        number.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let stub = String::from_iter(stub.split_inclusive('\n').filter(|line| !is_marker(line)));
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut parts, mut numbers) = (stub.split("__T"), HashMap::new());
    let mut steady = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = &part[..part.len() - rest.len()];
        if number.is_empty() || steady.ends_with(is_in_word) || rest.starts_with(is_in_word) {
            steady.extend(["__T", part]);
        } else {
            let next = numbers.len();
            steady += &format!("__T{}{rest}", numbers.entry(number).or_insert(next));
        }
    }
    steady
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_temporaries_are_numbered_again() {
        let stub = "# 41 \"a.cu\"\n#define A\nf(void **__T93) { g(__T93, __T7, a__T5, __T5a); }";
        assert_eq!(
            super::steady_stub(stub),
            "#define A\nf(void **__T0) { g(__T0, __T1, a__T5, __T5a); }"
        );
    }
}
