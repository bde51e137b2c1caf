//! A finished module.

use std::collections::BTreeSet;

use cuda_embed_manifest::{Interface, json_object};
use cuda_fatbin::{Image, Target};

use crate::preprocess::Reach;

pub(crate) struct Compiled {
    pub fatbin: Vec<u8>,
    pub facts: Facts,
}

#[derive(Clone)]
pub(crate) struct Facts {
    pub interface: Interface,
    pub warnings: Vec<String>,
    pub reach: Reach,
}

json_object!(Facts: interface, warnings, reach);

pub(crate) fn targets_of(fatbin: &[u8]) -> BTreeSet<Target> {
    let Ok(image) = Image::parse(fatbin) else { return BTreeSet::new() };
    image.entries().iter().map(|entry| entry.target()).collect()
}
