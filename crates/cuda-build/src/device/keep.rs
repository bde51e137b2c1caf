//! `CUDA_EMBED_KEEP`: copies of the intermediate files, for people.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use cuda_fatbin::Target;

use super::preprocess::{Unit, Units};
use super::{Compilation, Mode, Stage};
use crate::base::error::{Cannot, Result};
use crate::exec::{Blob, Command, try_join_all};

const COMMANDS: &str = "commands.txt";

impl Compilation<'_> {
    fn keep_dir(&self) -> Option<PathBuf> {
        Some(self.session.keep.as_ref()?.join(self.spec.file_stem()))
    }

    /// Makes the folder, and empties its list of commands.
    pub(super) fn begin_keeping(&self) -> Result<()> {
        let Some(dir) = self.keep_dir() else { return Ok(()) };
        fs::create_dir_all(&dir)
            .and_then(|()| fs::write(dir.join(COMMANDS), ""))
            .cannot("write to", &dir)
    }

    pub fn keep_command(&self, command: &Command) -> Result<()> {
        let Some(path) = self.keep_dir().map(|dir| dir.join(COMMANDS)) else { return Ok(()) };
        let file = File::options().append(true).open(&path);
        file.and_then(|mut file| writeln!(file, "{command}")).cannot("write", &path)
    }

    /// `name` may be a source's label.
    pub fn keep_file(&self, name: &str, blob: &Blob) -> Result<()> {
        let Some(dir) = self.keep_dir() else { return Ok(()) };
        let name = name.replace(['/', ':'], "_");
        fs::copy(&blob.path, dir.join(name.trim_start_matches('.')))
            .map(drop)
            .cannot("write to", &dir)
    }

    pub fn keep_image(&self, target: Target, image: &Blob) -> Result<()> {
        let extension = if target.is_virtual() { "ptx" } else { "cubin" };
        self.keep_file(&format!("{}.{target}.{extension}", self.spec.file_stem()), image)
    }

    /// Writes each source's PTX with the source's lines in it.
    pub async fn keep_listings(&self, units: &Units) -> Result<()> {
        let list = async |unit: &Unit, text: &Blob| {
            let purpose =
                self.purpose(Some(unit.source), vec![unit.arch], Stage::Listing, unit.weight);
            let step = self.front_end_step(
                self.front_end_command(Mode::Listing, unit.arch)?,
                unit.source,
                text,
            )?;
            // The listing quotes the sources as they are on disk, comments included.
            let listing = self.run(step.uncached(), &purpose).await?.first()?;
            self.keep_file(
                &format!("{}.compute_{}.ptx", self.spec.sources[unit.source].label, unit.arch),
                &listing,
            )
        };
        let built = self.targets.built_archs();
        let listed = units.values().filter(|unit| built.contains(&unit.arch));
        try_join_all(listed.filter_map(|unit| Some(list(unit, unit.quotable.as_ref()?))))
            .await
            .map(drop)
    }
}
