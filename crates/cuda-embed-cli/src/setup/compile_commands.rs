//! `compile-commands`: tells clangd how each source of the workspace is compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use cuda_build::__private::EditorToolkit;
use cuda_embed_manifest::{ArchFlags, SOURCES_FILE, Sources};
use cuda_fatbin::{Arch, Target};
use serde_json::{Value, json};

use super::clang::{self, STAND_IN_DIR, STAND_IN_HEADERS};
use super::features::Features;
use crate::Result;
use crate::builds::Runs;
use crate::files::report::count;
use crate::output::{self, shown};
use crate::package::{Workspace, cargo};

/// The newest architecture that every clangd since 16 knows.
const NEWEST_SAFE_ARCH: u32 = 90;

#[derive(clap::Args)]
pub struct CompileCommands {
    /// The architecture to parse for, where a module has it. Default: its newest up to sm_90
    #[arg(long, value_name = "TARGET")]
    arch: Option<Target>,
    /// Use the last build, without running `cargo check` first
    #[arg(long)]
    no_check: bool,
    /// A Cargo.toml of the workspace
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    #[command(flatten)]
    features: Features,
}

impl CompileCommands {
    pub fn run(self) -> Result<()> {
        let workspace = Workspace::read(self.manifest_path.as_deref())?;
        let database = workspace.workspace_root.join("compile_commands.json");
        let mut entries = read_entries(&database)?;
        if !self.no_check {
            self.check()?;
        }
        let stand_ins = workspace.target_directory.join(STAND_IN_DIR);
        let mut ours = BTreeMap::new();
        let runs = Runs::of(&workspace);
        for build in workspace.packages.iter().filter_map(|it| runs.newest(&it.name)) {
            for (file, entry) in self.entries(&build.read(SOURCES_FILE)?, &stand_ins)? {
                // clangd uses one command for a file, even if several modules have it.
                ours.entry(file).or_insert(entry);
            }
        }
        if ours.is_empty() {
            return Err(
                "no build script of this workspace has compiled a CUDA source. If a feature \
                        turns that on, name it with --features"
                    .into(),
            );
        }
        for name in STAND_IN_HEADERS {
            let written =
                fs::create_dir_all(&stand_ins).and_then(|()| fs::write(stand_ins.join(name), ""));
            written.map_err(|why| format!("cannot write to {}: {why}", shown(&stand_ins)))?;
        }
        entries.retain(|entry| !is_replaced(entry, &ours));
        let (kept, written) = (entries.len(), ours.len());
        entries.extend(ours.into_values());
        write_entries(&database, &entries)
            .map_err(|why| format!("cannot write {}: {why}", shown(&database)))?;
        output::text(|out| {
            write!(out, "Wrote {} to {}", count(written, "source", "sources"), shown(&database))?;
            match kept {
                0 => writeln!(out),
                _ => writeln!(out, ", and kept {}", count(kept, "other entry", "other entries")),
            }
        })
    }

    /// Runs the build scripts. They record their sources first, so a failure does not matter.
    fn check(&self) -> Result<()> {
        let mut check = cargo("check", self.manifest_path.as_deref());
        check.args(["--workspace", "--keep-going"]);
        self.features.pass_to(&mut check);
        if !check.status().map_err(|why| format!("cannot run cargo: {why}"))?.success() {
            output::warning(&"`cargo check` failed; going on with what the build scripts recorded");
        }
        Ok(())
    }

    fn entries(&self, sources: &Sources, stand_ins: &Path) -> Result<Vec<(PathBuf, Value)>> {
        let Sources { package_dir, groups, .. } = sources;
        let temp_dir = tempfile::tempdir()?;
        let toolkit = EditorToolkit::find(package_dir.as_ref(), temp_dir.path())?;
        let mut entries = Vec::new();
        for group in groups {
            let Some((arch, flags)) = self.choose(&group.archs, &toolkit) else { continue };
            let nvcc = toolkit.preprocessing(arch, flags)?;
            for file in &group.files {
                let arguments = clang::arguments(file, group, arch, &nvcc, stand_ins);
                let entry =
                    json!({ "directory": package_dir, "file": file, "arguments": arguments });
                entries.push((PathBuf::from(file), entry));
            }
        }
        Ok(entries)
    }

    fn choose<'a>(
        &self,
        archs: &'a [ArchFlags],
        toolkit: &EditorToolkit,
    ) -> Option<(Arch, &'a [String])> {
        let parsed =
            archs.iter().filter_map(|it| Some((it.arch.parse::<Arch>().ok()?, &*it.flags)));
        let known = parsed.clone().filter(|(arch, _)| toolkit.has(*arch));
        let wanted = known.clone().find(|(arch, _)| Some(*arch) == self.arch.map(Target::arch));
        let safe = known.clone().rfind(|(arch, _)| arch.number() <= NEWEST_SAFE_ARCH);
        // If nvcc has none of them, its error will say so.
        wanted.or(safe).or(known.chain(parsed).next())
    }
}

fn read_entries(database: &Path) -> Result<Vec<Value>> {
    let failure = |why: &dyn std::fmt::Display| {
        format!("cannot merge with {}: {why}. Repair or delete it", shown(database))
    };
    let text = match fs::read_to_string(database) {
        Err(why) if why.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.map_err(|why| failure(&why))?,
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Vec::new()),
        json => Ok(serde_json::from_str(json).map_err(|why| failure(&why))?),
    }
}

/// Whether an entry is for one of our files, or one that we wrote for a file that is gone.
fn is_replaced(entry: &Value, ours: &BTreeMap<PathBuf, Value>) -> bool {
    let text = |field: &str| entry[field].as_str().unwrap_or_default();
    let file = Path::new(text("directory")).join(text("file"));
    let spellings =
        BTreeSet::from_iter([file.canonicalize().ok(), Some(file)].into_iter().flatten());
    let mut arguments =
        entry["arguments"].as_array().into_iter().flatten().filter_map(Value::as_str);
    spellings.iter().any(|file| ours.contains_key(file))
        || arguments.any(|it| it.ends_with(STAND_IN_DIR))
}

/// Replaces the file in one step, so that an interruption loses no entry.
fn write_entries(database: &Path, entries: &[Value]) -> std::io::Result<()> {
    // CMake's users often link this name to a file in their build folder.
    let path = database.canonicalize().unwrap_or(database.to_owned());
    let partial = path.with_extension("json.partial");
    let mut file = fs::File::create(&partial)?;
    writeln!(file, "{}", serde_json::to_string_pretty(entries)?)?;
    drop(file);
    fs::rename(partial, path)
}
