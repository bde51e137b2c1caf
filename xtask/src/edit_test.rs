//! Edits published kernels at random, and compares each warm build with a cold one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cuda_embed_manifest::{TIMINGS_FILE, Timings, json};
use test_support::Ran;
use test_support::edits::{Editor, Kind};

use crate::fetch;
use crate::shell::target_dir;
use crate::subjects::{self, Subject};

#[derive(Args)]
pub struct EditTest {
    /// Sources such as `llama/norm`, as for `same-code`
    #[arg(default_values = ["candle/reduce", "candle/quantized", "quant/gemv/gemv", "paged/copy_blocks_kernel", "llama/norm", "llama/getrows"])]
    sources: Vec<String>,
    /// How often each kind of edit is made to each source
    #[arg(long, default_value_t = 1)]
    rounds: usize,
    /// Make a cold build only after this many edits, and after the last
    #[arg(long, default_value_t = 1)]
    every: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Build each source as a library
    #[arg(long)]
    library: bool,
    /// Build with no switch. An incremental build has smaller shards, and so tests more fingerprints
    #[arg(long)]
    default_mode: bool,
}

/// One source, and how to build it.
struct Trial<'a> {
    subject: Subject,
    script: &'a Path,
    nvcc: &'a Path,
    options: &'a EditTest,
}

#[derive(Default)]
struct Tally {
    edits: usize,
    changed_code: usize,
    /// The builds in which the cache served some shard, or the whole source, by its fingerprint.
    trusted: usize,
}

/// What a build made, and whether it trusted a fingerprint.
type Built = (Vec<u8>, bool);

impl EditTest {
    pub fn run(self) -> Result<()> {
        let folder = target_dir().join("edit-test").join(std::process::id().to_string());
        let (script, nvcc) = (subjects::script(&folder)?, fetch::toolkit()?.join("nvcc"));
        let (mut editor, mut tallies) = (Editor::new(self.seed), BTreeMap::<Kind, Tally>::new());
        for name in subjects::expand(&self.sources)? {
            let subject = Subject::new(&name, &folder)?;
            Trial { subject, script: &script, nvcc: &nvcc, options: &self }
                .run(&mut editor, &mut tallies)?;
        }
        println!("\n| Edit | Made | Changed the code | Trusted a fingerprint |\n|---|--:|--:|--:|");
        for (kind, Tally { edits, changed_code, trusted }) in tallies {
            println!("| {kind:?} | {edits} | {changed_code} | {trusted} |");
        }
        Ok(fs::remove_dir_all(folder)?)
    }
}

impl Trial<'_> {
    fn run(&self, editor: &mut Editor, tallies: &mut BTreeMap<Kind, Tally>) -> Result<()> {
        let (Subject { name, dir, .. }, options) = (&self.subject, self.options);
        let mut warm = self.build("warm")?.map_err(anyhow::Error::msg)?.0;
        let (mut unchecked, mut edits, mut compared) = (Vec::new(), 0, 0);
        let kinds = Vec::from_iter((0..options.rounds).flat_map(|_| editor.round()));
        for (index, &kind) in kinds.iter().enumerate() {
            if let Some((code, trusted)) = self.edit(kind, editor)? {
                let tally = tallies.entry(kind).or_default();
                tally.edits += 1;
                tally.changed_code += usize::from(code != warm);
                tally.trusted += usize::from(trusted);
                warm = code;
                unchecked.push(kind);
            }
            if unchecked.len() >= options.every
                || (index + 1 == kinds.len() && !unchecked.is_empty())
            {
                let _ = fs::remove_dir_all(dir.join("cold"));
                ensure!(
                    self.build("cold")?.is_ok_and(|(cold, _)| cold == warm),
                    "after {unchecked:?}, `warm` and `cold` differ in {}",
                    dir.display()
                );
                (edits, compared) = (edits + unchecked.len(), compared + 1);
                eprintln!(
                    "{name}: {edits} edits, and {compared} cold builds that equal the warm ones"
                );
                unchecked.clear();
            }
        }
        Ok(fs::remove_dir_all(dir)?)
    }

    /// The build after an edit that compiles, if one is found in a few tries.
    fn edit(&self, kind: Kind, editor: &mut Editor) -> Result<Option<Built>> {
        let source = self.subject.dir.join(&self.subject.source);
        let files = Vec::<&PathBuf>::from_iter([&source].into_iter().chain(&self.subject.headers));
        for file in files.into_iter().flat_map(|file| [file; 2]) {
            let before = fs::read_to_string(file).with_context(|| file.display().to_string())?;
            let Some(after) = editor.edit(kind, &before) else { continue };
            fs::write(file, after)?;
            match self.build("warm")? {
                Ok(built) => return Ok(Some(built)),
                Err(_) => fs::write(file, before)?,
            }
        }
        Ok(None)
    }

    /// An error holds the compiler's messages. `state` holds the output and the cache.
    fn build(&self, state: &str) -> Result<Result<Built, String>> {
        let EditTest { library, default_mode, .. } = *self.options;
        let mut calls = vec!["archs=89+PTX", if library { "library=m" } else { "module=m" }];
        calls.extend((!default_mode).then_some("incremental"));
        let ran = Ran::of(&mut self.subject.ours(self.script, self.nvcc, state, &calls)?);
        if !ran.success {
            return Ok(Err(ran.text));
        }
        ensure!(!ran.text.contains("compiled whole"), "this tests no fingerprint:\n{}", ran.text);
        let read =
            |file: &str| fs::read(self.subject.dir.join(state).join("cuda-embed").join(file));
        let code = match library {
            true => read("lib/libcuda_subject_1_0_0_m.a")?,
            false => [read("m.fatbin")?, read("m.places").unwrap_or_default()].concat(),
        };
        let Timings { steps, notes, .. } = json::parse(&String::from_utf8(read(TIMINGS_FILE)?)?)?;
        let ran = steps.iter().filter(|it| ["shard", "front end"].contains(&&*it.step)).count();
        let all = notes.iter().find_map(|note| {
            note.text.strip_suffix(" shards ran")?.rsplit(' ').next()?.parse().ok()
        });
        Ok(Ok((code, ran < all.unwrap_or(1))))
    }
}
