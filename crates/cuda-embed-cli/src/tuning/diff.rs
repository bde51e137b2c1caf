//! `diff`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use cuda_fatbin::Target;
use serde::Serialize;

use super::figures::{Figures, cell};
use super::scan::{self, Entries, Found, Query};
use super::subject::SubjectOptions;
use crate::Result;
use crate::files::json::{SCHEMA, Text};
use crate::files::marks::{split_label, without_version};
use crate::files::table::Table;
use crate::output::{self, BAD, PLAIN, escape};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;

#[derive(clap::Args)]
pub struct Diff {
    /// A binary, or a package's folder
    old: PathBuf,
    /// The same; by default this package's last build
    new: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectOptions,
    /// Only the kernels of this name, in which * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    kernels: Option<String>,
    /// Only these targets: sm_90, 8.6. Repeat it, or use commas
    #[arg(long = "arch", value_name = "TARGET", value_delimiter = ',')]
    archs: Vec<Target>,
    /// When to exit with 1
    #[arg(long, value_enum, value_name = "WHAT", default_value_t = FailOn::Worse, ignore_case = true)]
    fail_on: FailOn,
    /// Print Markdown, for a pull request's comment
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// A kernel needs more registers, spills, stack or shared memory
    Worse,
    /// A kernel, a function or a variable changed, appeared or went
    Change,
    Never,
}

#[derive(Serialize)]
struct Comparison<'a> {
    schema: u32,
    old: &'a str,
    new: &'a str,
    ok: bool,
    unchanged: usize,
    changes: Vec<Change<'a>>,
    /// Those of variables, and of functions that are not part of a kernel.
    other_changes: Vec<OtherChange<'a>>,
}

#[derive(Serialize)]
struct OtherChange<'a> {
    change: Kind,
    name: &'a str,
    module: &'a str,
    target: Text<Target>,
}

#[derive(Serialize)]
struct Change<'a> {
    change: Kind,
    name: &'a str,
    symbol: &'a str,
    module: &'a str,
    target: Text<Target>,
    old: Option<Figures>,
    new: Option<Figures>,
}

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Worse,
    Changed,
    Added,
    Removed,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Worse, Self::Changed, Self::Added, Self::Removed];

    fn name(self) -> &'static str {
        ["worse", "changed", "added", "removed"][self as usize]
    }
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let (old, new) =
            (self.subject.open(Some(&self.old))?, self.subject.open(self.new.as_deref())?);
        let entries = Entries::EachArch(&self.archs);
        let query = Query { pattern: self.kernels.as_deref(), entries, hashes_code: true };
        let (old_kernels, new_kernels) = (scan::scan(&old, &query)?, scan::scan(&new, &query)?);
        // A check that compared nothing must not pass.
        for (subject, kernels) in [(&new, &new_kernels), (&old, &old_kernels)] {
            let is_filtered = self.kernels.is_some() || !self.archs.is_empty();
            if kernels.is_empty() && (!is_filtered || old_kernels.len() + new_kernels.len() == 0) {
                return Err(scan::explain_nothing(subject, &query)?.into());
            }
        }
        let pairs = pair_up(&old_kernels, &new_kernels);
        let mut changes: Vec<_> = pairs.iter().filter_map(|&(old, new)| change(old, new)).collect();
        changes.sort_by_key(|change| change.change);
        let other_changes = other_changes(&pairs);
        let ok = match self.fail_on {
            FailOn::Worse => changes.iter().all(|change| change.change != Kind::Worse),
            FailOn::Change => changes.is_empty() && other_changes.is_empty(),
            FailOn::Never => true,
        };
        let unchanged = pairs.len() - changes.len();
        let comparison = Comparison {
            schema: SCHEMA,
            old: &old.name,
            new: &new.name,
            ok,
            unchanged,
            changes,
            other_changes,
        };
        match (self.json, self.markdown) {
            (true, _) => output::json(&comparison),
            (_, true) => output::text(|out| comparison.write_markdown(out)),
            _ => output::text(|out| comparison.write_table(out)),
        }?;
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

type Pair<'f> = (Option<&'f Found<'f>>, Option<&'f Found<'f>>);

/// Pairs kernels by name and target, so that one whose parameters or module changed is still itself.
fn pair_up<'f>(old: &'f [Found<'f>], new: &'f [Found<'f>]) -> Vec<Pair<'f>> {
    let mut namesakes = BTreeMap::<_, [Vec<&Found>; 2]>::new();
    for (side, kernels) in [old, new].into_iter().enumerate() {
        for found in kernels {
            namesakes.entry((&*found.name, found.entry.target())).or_default()[side].push(found);
        }
    }
    // Two versions of a crate have the same names, so only their code tells them apart.
    let likenesses: [fn(&Found, &Found) -> bool; 4] = [
        |a, b| place(a) == place(b) && a.code_hash == b.code_hash,
        |a, b| place(a) == place(b),
        |a, b| a.kernel.name() == b.kernel.name(),
        |_, _| true,
    ];
    let mut pairs = Vec::new();
    for [mut old, mut new] in namesakes.into_values() {
        for is_like in likenesses {
            old.retain(|&old| {
                let partner = new.iter().position(|new| is_like(old, new));
                pairs.extend(partner.map(|at| (Some(old), Some(new.remove(at)))));
                partner.is_none()
            });
        }
        pairs.extend(old.into_iter().map(|old| (Some(old), None)));
        pairs.extend(new.into_iter().map(|new| (None, Some(new))));
    }
    pairs
}

/// The crate, the module and the symbol.
fn place<'f>(found: &'f Found) -> (Option<&'f str>, &'f str, &'f str) {
    let package = found.package.as_deref().map(without_version);
    (package, split_label(&found.module).1, found.kernel.name())
}

/// The name, with its module where two crates have a module of that name.
fn name_cell(name: &str, module: &str) -> String {
    let module = split_label(module).0.map(|_| format!(", in {module}"));
    escape(&format!("{name}{}", module.unwrap_or_default())).into_owned()
}

fn change<'f>(old: Option<&'f Found>, new: Option<&'f Found>) -> Option<Change<'f>> {
    let found = new.or(old)?;
    let is_same_code = old.map(|old| old.code_hash) == new.map(|new| new.code_hash);
    let [old, new] = [old, new].map(|found| Some(Figures::of(&found?.kernel)));
    let change = match (old, new) {
        (None, _) => Kind::Added,
        (_, None) => Kind::Removed,
        (Some(old), Some(new)) if new.is_worse_than(old) => Kind::Worse,
        _ if old == new && is_same_code => return None,
        _ => Kind::Changed,
    };
    let (name, symbol, module) = (&*found.name, found.kernel.name(), &*found.module);
    Some(Change { change, name, symbol, module, target: Text(found.entry.target()), old, new })
}

/// Compares the rest of each two images that have a kernel in common. An image does not record
/// which kernel reads which variable.
fn other_changes<'f>(pairs: &[Pair<'f>]) -> Vec<OtherChange<'f>> {
    let (mut compared, mut changes) = (HashSet::new(), BTreeSet::new());
    for (old, new) in pairs.iter().filter_map(|(old, new)| old.zip(*new)) {
        if !compared.insert((Rc::as_ptr(&old.beside), Rc::as_ptr(&new.beside))) {
            continue;
        }
        for name in old.beside.keys().chain(new.beside.keys()) {
            let change = match (old.beside.get(name), new.beside.get(name)) {
                (None, _) => Kind::Added,
                (_, None) => Kind::Removed,
                (old, new) if old == new => continue,
                _ => Kind::Changed,
            };
            changes.insert((change, &**name, new.entry.target(), &*new.module));
        }
    }
    let other =
        |(change, name, target, module)| OtherChange { change, name, module, target: Text(target) };
    changes.into_iter().map(other).collect()
}

impl Change<'_> {
    /// The change, the target, each figure with its difference, and the name.
    fn cells(&self) -> [String; 9] {
        let [old, new] = [self.old.or(self.new), self.new.or(self.old)];
        let [old, new] = [old, new].map(|it| it.map(Figures::columns).unwrap_or_default());
        std::array::from_fn(|column| match column {
            0 => self.change.name().to_owned(),
            1 => self.target.0.to_string(),
            8 => name_cell(self.name, self.module),
            _ => match (old[column - 2], new[column - 2]) {
                (Some(old), Some(new)) if old != new => {
                    format!("{new} ({:+})", i128::from(new) - i128::from(old))
                }
                (_, new) => cell(new),
            },
        })
    }
}

impl Comparison<'_> {
    fn summary(&self) -> String {
        let counted = |kind: Kind| {
            let count = self.changes.iter().filter(|change| change.change == kind).count();
            if count > 0 { format!("{count} {}, ", kind.name()) } else { String::new() }
        };
        let others = match self.other_changes.len() {
            0 => String::new(),
            count => format!(" Variables and functions that differ: {count}."),
        };
        let counts = Kind::ALL.map(counted).concat();
        format!("Kernel builds: {counts}{} the same.{others}", self.unchanged)
    }

    /// Each change's kind, with its cells.
    fn rows(&self) -> Vec<(Kind, [String; 9])> {
        let other = |OtherChange { change, name, module, target }: &OtherChange| {
            let mut cells: [String; 9] = Default::default();
            (cells[0], cells[1]) = (change.name().to_owned(), target.0.to_string());
            cells[8] = name_cell(name, module);
            (*change, cells)
        };
        let kernels = self.changes.iter().map(|change| (change.change, change.cells()));
        kernels.chain(self.other_changes.iter().map(other)).collect()
    }

    fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.rows();
        if !rows.is_empty() {
            let [a, b, c, d, e, f] = Figures::HEADINGS.map(|heading| format!(">{heading}"));
            let mut table = Table::new(["Change", "Target", &a, &b, &c, &d, &e, &f, "Kernel"]);
            for (kind, cells) in rows {
                table.styled_row(cells, if kind == Kind::Worse { BAD } else { PLAIN });
            }
            table.write(out)?;
            writeln!(out)?;
        }
        writeln!(out, "{}", self.summary())
    }

    fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "**{}**", self.summary())?;
        let rows = self.rows();
        if !rows.is_empty() {
            writeln!(out, "\n| Change | Target | {} | Kernel |", Figures::HEADINGS.join(" | "))?;
            writeln!(out, "|---|---|{}---|", "--:|".repeat(Figures::HEADINGS.len()))?;
        }
        let mut written = 0;
        for (index, (_, [cells @ .., name])) in rows.iter().enumerate() {
            let row = format!("| {} | {} |", cells.join(" | "), code_span(name));
            written += row.len() + 1;
            if written > MAX_MARKDOWN_BYTES {
                return writeln!(out, "\n{} more are left out.", rows.len() - index);
            }
            writeln!(out, "{row}")?;
        }
        Ok(())
    }
}

/// Text as code in a table's cell. Nothing in it can end the span or the cell.
fn code_span(text: &str) -> String {
    format!("`{}`", text.replace('`', r"\u{60}").replace('|', r"\u{7c}"))
}
