//! `extract`.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cuda_fatbin::{Decoder, EntryKind, Target};
use serde::Serialize;

use super::input::Input;
use super::json::{SCHEMA, Text};
use super::report::count;
use crate::Result;
use crate::output::{self, escape};

#[derive(clap::Args)]
pub struct Extract {
    #[command(flatten)]
    input: Input,
    /// The folder to write to; it is made if need be
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Only this target: sm_90a, compute_80. Repeat it, or use commas
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<Target>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    schema: u32,
    file: Cow<'a, str>,
    files: Vec<Written>,
}

#[derive(Serialize)]
struct Written {
    path: String,
    entry: usize,
    kind: Text<EntryKind>,
    target: Text<Target>,
    size: usize,
}

impl Extract {
    pub fn run(self) -> Result<ExitCode> {
        let input = &self.input;
        let bytes = input.open()?;
        let binary = input.parse(&*bytes)?;
        let mut decoder = Decoder::new();
        let (mut cubins, mut ptx, mut others) = (0, 0, 0);
        let mut files = Vec::new();
        for (index, entry) in binary.entries().enumerate() {
            let (number, extension) = match entry.kind() {
                EntryKind::Elf => (&mut cubins, "cubin"),
                EntryKind::Ptx => (&mut ptx, "ptx"),
                _ => {
                    others += 1;
                    continue;
                }
            };
            *number += 1;
            if !self.targets.is_empty() && !self.targets.contains(&entry.target()) {
                continue;
            }
            let data = decoder.decode(entry).map_err(|why| input.failure(why))?;
            // As cuobjdump names them. Nothing here is text from inside the file.
            let mut name = input.file.file_stem().unwrap_or_default().to_owned();
            name.push(format!(".{number}.sm_{}.{extension}", entry.target().arch()));
            let path = self.out.join(name);
            fs::create_dir_all(&self.out)
                .map_err(|why| cannot("make the folder", &self.out, why))?;
            fs::write(&path, data).map_err(|why| cannot("write", &path, why))?;
            files.push(Written {
                path: path.to_string_lossy().into_owned(),
                entry: index,
                kind: Text(entry.kind()),
                target: Text(entry.target()),
                size: data.len(),
            });
        }

        let wrote_any = !files.is_empty();
        if self.json {
            output::json(&Outcome { schema: SCHEMA, file: input.file.to_string_lossy(), files })?;
        } else {
            output::text(|out| {
                files.iter().try_for_each(|f| writeln!(out, "{}", escape(&f.path)))
            })?;
        }
        if wrote_any {
            return Ok(ExitCode::SUCCESS);
        }
        output::error(&input.failure(match (cubins + ptx, others) {
            (0, 0) => "no device code".to_owned(),
            (0, _) => format!(
                "no cubin and no PTX, only {}",
                count(others, "other entry", "other entries")
            ),
            _ => "no entry has such a target; `cargo cuda-embed inspect` lists them".to_owned(),
        }));
        Ok(ExitCode::FAILURE)
    }
}

fn cannot(action: &str, path: &Path, why: std::io::Error) -> String {
    format!("cannot {action} {}: {why}", escape(&path.to_string_lossy()))
}
