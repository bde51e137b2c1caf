//! `CUDA_EMBED_KEEP`: copies of the intermediate files, for people.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::manifest::file_stem;
use crate::base::error::{Cannot, Result};
use crate::compile::Round;
use crate::job::Job;
use crate::plan::{Action, StepId, Units};
use crate::toolkit::Command;

const COMMANDS: &str = "commands.txt";

/// Empties the list of commands, to which each round adds its own.
pub(crate) fn begin(dir: &Path, module: &str) -> Result<()> {
    let dir: PathBuf = dir.join(file_stem(module));
    fs::create_dir_all(&dir)
        .and_then(|()| fs::write(dir.join(COMMANDS), ""))
        .cannot("write to", &dir)
}

pub(crate) fn copy(dir: &Path, round: &Round, jobs: &[&Job], units: &[Units]) -> Result<()> {
    for (module, (job, outputs)) in jobs.iter().zip(&round.outputs).enumerate() {
        let stem: String = file_stem(&job.spec.name);
        let dir: PathBuf = dir.join(&stem);
        let copy = |step: StepId, name: String| match round.outcomes[step].done() {
            Some(result) => {
                fs::copy(&result.blob.path, dir.join(name)).map(drop).cannot("write to", &dir)
            }
            None => Ok(()),
        };
        for (target, (image, _)) in &outputs.images {
            copy(
                *image,
                format!("{stem}.{target}.{}", if target.is_virtual() { "ptx" } else { "cubin" }),
            )?;
        }
        for ((source, arch), listing) in &outputs.listings {
            let source: String = job.spec.sources[*source].label.replace(['/', ':'], "_");
            copy(*listing, format!("{}.compute_{arch}.ptx", source.trim_start_matches('.')))?;
        }

        let path: PathBuf = dir.join(COMMANDS);
        let mut file = File::options().append(true).open(&path).cannot("write", &path)?;
        let is_first_round: bool = file.metadata().cannot("read", &path)?.len() == 0;
        let preprocessing =
            units[module].values().filter(|_| is_first_round).map(|unit| &unit.command);
        let tools = round.steps.iter().filter_map(|step| match &step.action {
            Action::Tool { command, .. } if step.about.module == module => Some(&**command),
            _ => None,
        });
        file.write_all(String::from_iter(preprocessing.chain(tools).map(line)).as_bytes())
            .cannot("write", &path)?;
    }
    Ok(())
}

/// For reading only: no shell ever runs these.
fn line(command: &Command) -> String {
    let program = command.program.to_string_lossy();
    let words = std::iter::once(&*program).chain(command.args.iter().map(String::as_str));
    shlex::try_join(words).unwrap_or_default() + "\n"
}
