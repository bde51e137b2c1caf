//! `expand`. Each `bind!` leaves a copy of its output in `OUT_DIR`, so nothing is compiled here.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use cuda_embed_manifest::{EXPANSIONS_DIR, Expansion, json};
use serde::Serialize;

use super::subject::pattern_and_file;
use crate::Result;
use crate::builds::{LastBuild, Selection};
use crate::files::json::SCHEMA;
use crate::output::{self, escape, shown};
use crate::package::{children, modified};

#[derive(clap::Args)]
pub struct Expand {
    /// Only the `bind!` of this module or library
    name: Option<OsString>,
    /// A package's folder, or a program that it built; by default this package
    path: Option<OsString>,
    #[command(flatten)]
    selection: Selection,
    /// Print JSON in place of Rust
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    schema: u32,
    expansions: Vec<Row>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    file: String,
    line: u32,
    name: String,
    rust: String,
}

impl Expand {
    pub fn run(self) -> Result<ExitCode> {
        let (wanted, path) = pattern_and_file(self.name, self.path);
        let (workspace, builds) = self.selection.last_builds(path.as_deref())?;
        let mut expansions = Vec::new();
        // Dependencies count only if they are all that there is.
        let is_member = |build: &LastBuild| workspace.member(&build.package).is_some();
        let is_shown = |build: &&LastBuild| is_member(build) || !builds.iter().any(is_member);
        for path in builds
            .iter()
            .filter(is_shown)
            .flat_map(|build| children(&build.dir.join(EXPANSIONS_DIR)))
        {
            let failure = |why: String| format!("{}: {why}; run `cargo clean`", shown(&path));
            let text = fs::read_to_string(&path).map_err(|why| failure(why.to_string()))?;
            let (heading, rust) = text.split_once('\n').unwrap_or((&text, ""));
            let Expansion { name, file, line } =
                json::parse(heading).map_err(|why| failure(why.to_string()))?;
            // A call that has since moved or gone leaves its copy behind.
            let source = modified(&workspace.workspace_root.join(&file));
            let is_current = source.is_some() && source <= modified(&path);
            if is_current && wanted.as_ref().is_none_or(|wanted| *wanted == name) {
                let rust = formatted(rust).unwrap_or_else(|| rust.to_owned());
                expansions.push(Row { file, line, name, rust });
            }
        }
        expansions.sort();
        if expansions.is_empty() {
            let call = wanted.map_or("bind!".to_owned(), |name| format!("bind!({name:?})"));
            output::error(&format_args!(
                "no `{call}` has been compiled since its file last changed; run `cargo check`"
            ));
            return Ok(ExitCode::FAILURE);
        }
        if self.json {
            output::json(&Listing { schema: SCHEMA, expansions })?;
            return Ok(ExitCode::SUCCESS);
        }
        output::text(|out| {
            for Row { file, line, name, rust } in &expansions {
                writeln!(out, "// {}:{line}: bind!({name:?})", escape(file))?;
                rust.lines().try_for_each(|line| writeln!(out, "{}", escape(line)))?;
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// `None` if rustfmt is not installed.
fn formatted(rust: &str) -> Option<String> {
    let program = std::env::var_os("RUSTFMT").map_or(PathBuf::from("rustfmt"), PathBuf::from);
    let mut rustfmt = Command::new(program);
    rustfmt.args(["--edition", "2024"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = rustfmt.stderr(Stdio::null()).spawn().ok()?;
    // rustfmt reads all of its input before it writes, so this cannot block for good.
    let written = child.stdin.take()?.write_all(rust.as_bytes());
    let output =
        child.wait_with_output().ok().filter(|it| written.is_ok() && it.status.success())?;
    String::from_utf8(output.stdout).ok()
}
