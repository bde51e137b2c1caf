//! The modules and libraries that a program names, but that its build left without code.

use cuda_embed_manifest::LeftOut;

pub fn find(bytes: &[u8]) -> Vec<LeftOut<'_>> {
    let starts = memchr::memmem::find_iter(bytes, LeftOut::START);
    let mut found = Vec::from_iter(starts.filter_map(|at| LeftOut::read(&bytes[at..])));
    found.sort_by_key(|it| it.label);
    found.dedup_by_key(|it| it.label);
    found
}
