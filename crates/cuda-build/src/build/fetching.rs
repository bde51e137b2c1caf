//! The build script's part of `cargo cuda-embed fetch`.

use std::path::Path;

use super::offer::{Shelf, device_packs, served_targets};
use super::origins::{Absence, Origin, types};
use super::pipeline::Pipeline;
use crate::base::env;
use crate::base::error::{Error, ErrorKind, Result};
use crate::output::prebuilt::{Found, Pack, replace_file, take_turn};
use crate::product::matching::why_left_out;
use crate::spec::Spec;
use crate::spec::mirror::FETCH_VARIABLE;

/// Puts into `dir` what a build of the product would download. Nothing is compiled.
pub(super) fn fetch(
    pipeline: &mut Pipeline,
    shelf: Option<&Shelf>,
    spec: &Spec,
    dir: &Path,
) -> Result<Origin> {
    let found = shelf.and_then(|shelf| shelf.folder.find(spec, pipeline.watch).ok());
    if why_left_out(spec).is_none() {
        let uses_folder = !env::switch("CUDA_EMBED_FROM_SOURCE")?;
        match shelf
            .zip(found.as_ref().filter(|_| uses_folder).and_then(|it| needed_packs(spec, it)))
        {
            Some((shelf, packs)) => copy_packs(pipeline, shelf, &packs, dir)?,
            None => spec.headers.iter().try_for_each(|it| it.fetch(pipeline.package).map(drop))?,
        }
    }
    let cause = format!("this program was built with {FETCH_VARIABLE} set. Rebuild without it");
    let absence = Absence { cause, is_check_only: true, ..Absence::default() };
    Ok(Origin::Absent(absence, types(spec, found, || false)))
}

/// `None` if the product would be compiled. The machine that builds may have no CUDA runtime.
fn needed_packs<'a>(spec: &Spec, found: &'a Found) -> Option<Vec<&'a Pack>> {
    let mut packs = device_packs(&found.record, &served_targets(spec, found).ok()?);
    packs.extend(found.record.host.iter().flat_map(|host| &host.cudart));
    Some(packs)
}

fn copy_packs(pipeline: &mut Pipeline, shelf: &Shelf, packs: &[&Pack], dir: &Path) -> Result<()> {
    let has = |dir: &Path, pack: &Pack| matches!(pack.read_in(dir), Ok(Some(_)));
    let packs = Vec::from_iter(
        packs.iter().copied().filter(|it| !has(&shelf.folder.dir, it) && !has(dir, it)),
    );
    let gathered = shelf.supply.gather(&packs, &shelf.folder.dir, pipeline.watch);
    let mut gathered = gathered.map_err(|why| Error::new(why).or_kind(ErrorKind::Fetch))?;
    gathered.packs.extend(shelf.supply.download(&Vec::from_iter(&gathered.missing), &shelf.cargo)?);
    let _turn = take_turn(dir)?;
    packs
        .iter()
        .try_for_each(|pack| replace_file(&dir.join(&pack.file), &gathered.packs[&pack.hash]))
}
