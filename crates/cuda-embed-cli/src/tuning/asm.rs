//! `asm`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cuda_fatbin::{Decoder, Target};
use serde::Serialize;

use super::disassembler::disassemble;
use super::scan::{self, Entries, Found, Query};
use super::subject::{SubjectOptions, pattern_and_file};
use crate::Result;
use crate::files::json::{SCHEMA, Text};
use crate::files::marks::matches_label;
use crate::files::report::join;
use crate::output::{self, BOLD, GOOD, escape};

/// The kernels that an error lists when several match.
const MAX_LISTED: usize = 20;
/// A larger source is named, but not quoted.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Asm {
    /// The kernel's name or symbol, in which * and ? are wildcards
    kernel: OsString,
    /// A binary, or a package's folder; by default this package's last build
    file: Option<OsString>,
    #[command(flatten)]
    subject: SubjectOptions,
    /// Print PTX in place of machine code
    #[arg(long)]
    ptx: bool,
    /// The target: sm_90, 8.6. Default: the newest
    #[arg(long, value_name = "TARGET")]
    arch: Option<Target>,
    /// The module, if several have a kernel of that name
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    schema: u32,
    file: &'a str,
    name: &'a str,
    symbol: &'a str,
    module: &'a str,
    target: Text<Target>,
    other_targets: Vec<Text<Target>>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    text: String,
    /// Set on the first line that a place in the source gave rise to.
    source: Option<SourceLine>,
}

#[derive(Clone, PartialEq, Serialize)]
struct SourceLine {
    file: String,
    line: usize,
    /// `None` if the file is not on this machine.
    text: Option<String>,
}

impl Asm {
    pub fn run(self) -> Result<ExitCode> {
        let (pattern, file) = match self.file {
            None => (Some(self.kernel.to_string_lossy().into_owned()), None),
            file => pattern_and_file(Some(self.kernel), file),
        };
        let subject = self.subject.open(file.as_deref())?;
        let archs = self.arch.as_slice();
        let wants_ptx = self.ptx || self.arch.is_some_and(Target::is_virtual);
        let entries = if wants_ptx { Entries::Ptx(archs) } else { Entries::MachineCode(archs) };
        let query = Query { pattern: pattern.as_deref(), entries, hashes_code: true };
        let mut found = scan::scan(&subject, &query)?;
        if found.is_empty() {
            output::error(&scan::explain_nothing(&subject, &query)?);
            return Ok(ExitCode::FAILURE);
        }
        if let Some(module) = self.module.as_deref() {
            let modules =
                join(BTreeSet::from_iter(found.iter().map(|it| escape(&it.module))), ", ");
            found.retain(|it| *it.module == *module || matches_label(module, &it.label()));
            if found.is_empty() {
                return Err(
                    format!("that kernel is in {modules}, not in {}", escape(module)).into()
                );
            }
        }
        let (chosen, others) = one_kernel(&found)?;

        let mut decoder = Decoder::new();
        let image = decoder.decode(&chosen.entry)?;
        let dir = || subject.source_dir(chosen.package.as_deref());
        let mut sources = Sources { dir: &dir, read: HashMap::new(), last: None };
        let lines = match chosen.entry.target().is_virtual() {
            true => ptx_lines(image, chosen, &mut sources),
            false => sass_lines(&disassemble(image, chosen.kernel.symbol_index())?, &mut sources),
        };
        let listing = Listing {
            schema: SCHEMA,
            file: &subject.name,
            name: &chosen.name,
            symbol: chosen.kernel.name(),
            module: &chosen.module,
            target: Text(chosen.entry.target()),
            other_targets: others.into_iter().map(Text).collect(),
            lines,
        };
        if self.json { output::json(&listing) } else { output::text(|out| listing.write(out)) }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The newest build of the only kernel that was found, and its other targets.
fn one_kernel<'f, 'a>(found: &'f [Found<'a>]) -> Result<(&'f Found<'a>, BTreeSet<Target>)> {
    let same = |a: &Found, b: &Found| a.module == b.module && a.kernel.name() == b.kernel.name();
    let kernels: Vec<_> = found.chunk_by(same).map(|builds| &builds[0]).collect();
    if let (Some(newest), [_]) = (found.last(), &kernels[..]) {
        let (namesakes, others): (Vec<_>, Vec<_>) =
            found.iter().partition(|it| it.entry.target() == newest.entry.target());
        if namesakes.iter().any(|it| it.code_hash != newest.code_hash) {
            return Err(escape(&format!(
                "several images of {} have different kernels named {}. If they are two versions of \
                 a crate, leave out the file and add -p NAME@VERSION; otherwise `extract` the images",
                newest.label(),
                newest.name
            ))
            .into());
        }
        return Ok((newest, others.iter().map(|other| other.entry.target()).collect()));
    }
    let describe = |found: &&Found| {
        let is_overload =
            |it: &&Found| it.name == found.name && !same(it, found) && it.module == found.module;
        let name = if kernels.iter().any(is_overload) { found.kernel.name() } else { &found.name };
        format!("\n  {}, in module {}", escape(name), escape(&found.module))
    };
    let listed = String::from_iter(kernels.iter().take(MAX_LISTED).map(describe));
    let more = if kernels.len() > MAX_LISTED { "\n  ..." } else { "" };
    let count = kernels.len();
    Err(format!("{count} kernels match; name one, or add --module:{listed}{more}").into())
}

/// Quotes the lines that line information points to.
struct Sources<'a> {
    /// Finds the folder that relative paths count from.
    dir: &'a dyn Fn() -> Option<PathBuf>,
    read: HashMap<String, Vec<String>>,
    last: Option<SourceLine>,
}

impl Sources<'_> {
    /// `None` if the code is still on the line that was last quoted.
    fn move_to(&mut self, file: &str, line: usize) -> Option<SourceLine> {
        let lines = self.read.entry(file.to_owned()).or_insert_with(|| {
            let is_source = |path: &PathBuf| {
                fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES)
            };
            let path = match Path::new(file).is_absolute() {
                true => Some(file.into()),
                false => (self.dir)().map(|dir| dir.join(file)),
            };
            let path = path.filter(is_source);
            let bytes = path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            text.trim_start_matches('\u{feff}')
                .lines()
                .map(|line| line.trim().replace('\t', " "))
                .collect()
        });
        let text = line.checked_sub(1).and_then(|index| lines.get(index)).cloned();
        let source = Some(SourceLine { file: file.to_owned(), line, text });
        (std::mem::replace(&mut self.last, source.clone()) != source).then_some(source)?
    }
}

/// Keeps the instructions, and the labels that they use, of nvdisasm's listing.
fn sass_lines(listing: &str, sources: &mut Sources) -> Vec<Line> {
    let after_backticks = listing.split("`(").skip(1);
    let mut jumped_to = HashSet::<&str>::new();
    jumped_to.extend(after_backticks.filter_map(|rest| rest.split(')').next()));
    // A `switch` jumps through a table, whose labels follow the instruction.
    for rest in listing.split("BRANCH_TARGETS ").skip(1) {
        jumped_to.extend(rest.split('"').next().unwrap_or_default().split(','));
    }
    let is_wanted = |label: &str| !label.starts_with('.') || jumped_to.contains(label);
    let mut lines = Vec::new();
    let mut source = None;
    for line in listing.lines().map(str::trim) {
        let text = if let Some(place) = line.strip_prefix("//## File \"") {
            if let Some((file, number)) = place.split_once("\", line ") {
                let number = number.split(' ').next().and_then(|number| number.parse().ok());
                source = sources.move_to(file, number.unwrap_or(0)).or(source);
            }
            continue;
        } else if let Some((offset, code)) =
            line.strip_prefix("/*").and_then(|it| it.split_once("*/"))
        {
            format!("  {offset}  {}", join(code.split_whitespace(), " "))
        } else if line.strip_suffix(':').is_some_and(is_wanted) {
            line.to_owned()
        } else {
            continue;
        };
        lines.push(Line { text, source: source.take() });
    }
    lines
}

fn ptx_lines(image: &[u8], found: &Found, sources: &mut Sources) -> Vec<Line> {
    let whole = String::from_utf8_lossy(image);
    fn file(line: &str) -> Option<(&str, &str)> {
        let (number, rest) = line.trim_start().strip_prefix(".file")?.split_once('"')?;
        Some((number.trim(), rest.split('"').next()?))
    }
    let files: HashMap<_, _> = whole.lines().filter_map(file).collect();
    let mut lines = Vec::new();
    let mut source = None;
    let code = String::from_utf8_lossy(image.get(found.kernel.code_range()).unwrap_or_default());
    for line in code.lines().map(str::trim).filter(|line| !line.is_empty() && *line != "//") {
        let words: Vec<_> = line.split_whitespace().collect();
        if let [".loc", file, number, ..] = words[..] {
            let place = files.get(file).zip(number.parse().ok());
            source = place.and_then(|(file, number)| sources.move_to(file, number)).or(source);
            continue;
        }
        let is_outer = line.ends_with(':') || line.starts_with(".entry") || line.len() == 1;
        let text = format!("{}{}", if is_outer { "" } else { "  " }, words.join(" "));
        lines.push(Line { text, source: source.take() });
    }
    lines
}

impl Listing<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{BOLD}// {} for {}{BOLD:#}", escape(self.name), self.target.0)?;
        if !self.other_targets.is_empty() {
            let others = join(self.other_targets.iter().map(|target| target.0), " ");
            write!(out, "; --arch also takes {others}")?;
        }
        writeln!(out)?;
        if self.lines.iter().all(|line| line.source.is_none()) {
            writeln!(out, "// Build with `.line_info(true)` or -lineinfo to see source lines.")?;
        }
        for Line { text, source } in &self.lines {
            if let Some(SourceLine { file, line, text }) = source {
                let comment = format!("// {file}:{line}  {}", text.as_deref().unwrap_or_default());
                writeln!(out, "{GOOD}{}{GOOD:#}", escape(comment.trim_end()))?;
            }
            writeln!(out, "{}", escape(text))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_labels_that_a_branch_or_a_jump_table_names_are_kept() {
        let listing = "/*0120*/ BRX R2 -0x130 (*\"BRANCH_TARGETS .L_x_1,.L_x_2\"*);\n\
                       .L_x_1:\n.L_x_2:\n.L_x_3:\n/*0130*/ BRA `(.L_x_4);\n.L_x_4:\n";
        let mut sources = Sources { dir: &|| None, read: HashMap::new(), last: None };
        let lines = sass_lines(listing, &mut sources).into_iter().map(|line| line.text);
        let labels = Vec::from_iter(lines.filter(|text| text.ends_with(':')));
        assert_eq!(labels, [".L_x_1:", ".L_x_2:", ".L_x_4:"]);
    }
}
