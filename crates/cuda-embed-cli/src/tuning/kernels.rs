//! `kernels`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use cuda_fatbin::occupancy::{Block, Multiprocessor, Occupancy};
use cuda_fatbin::{Gpu, Target};
use serde::Serialize;

use super::figures::{Figures, cell};
use super::scan::{self, Entries, Found, Query};
use super::subject::{SubjectOptions, pattern_and_file};
use crate::Result;
use crate::files::json::{SCHEMA, Text};
use crate::files::report::join;
use crate::files::table::Table;
use crate::output::{self, CAUTION, PLAIN, escape};

const DEFAULT_BLOCK_THREADS: u32 = 256;

#[derive(clap::Args)]
pub struct Kernels {
    /// A kernel's name, in which * and ? are wildcards
    pattern: Option<OsString>,
    /// A binary, or a package's folder; by default this package's last build
    file: Option<OsString>,
    #[command(flatten)]
    subject: SubjectOptions,
    /// Only these targets: sm_90, 8.6. Repeat it, or use commas
    #[arg(long = "arch", value_name = "TARGET", value_delimiter = ',')]
    archs: Vec<Target>,
    /// Only the code that this GPU would run, with the occupancy on it: h100, sm_86
    #[arg(long, conflicts_with = "archs")]
    gpu: Option<Gpu>,
    /// Threads in a block, for the occupancy: 128, 16x16. Default: 256, or the launch bounds if less
    #[arg(long, value_name = "THREADS", value_parser = block_threads)]
    block: Option<u32>,
    /// Dynamic shared memory of a block, for the occupancy
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

fn block_threads(text: &str) -> std::result::Result<u32, &'static str> {
    let mut sides = text.split(['x', 'X', ',', '*']).map(|side| side.trim().parse::<u32>().ok());
    let threads = sides.try_fold(1_u32, |threads, side| threads.checked_mul(side?));
    let threads = threads.filter(|threads| (1..=1024).contains(threads));
    threads.ok_or("a block has 1 to 1024 threads; write 256 or 16x16")
}

#[derive(Serialize)]
struct Listing<'a> {
    schema: u32,
    file: &'a str,
    kernels: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    symbol: &'a str,
    module: &'a str,
    package: Option<&'a str>,
    target: Text<Target>,
    #[serde(flatten)]
    figures: Figures,
    barriers: Option<u32>,
    max_threads: Option<u32>,
    #[serde(serialize_with = "occupancy_as_json")]
    occupancy: Option<Occupancy>,
}

fn occupancy_as_json<S: serde::Serializer>(
    occupancy: &Option<Occupancy>,
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    let object = |Occupancy { block_threads, blocks, warps, max_warps, limited_by }: &Occupancy| {
        let limits = Vec::from_iter(limited_by.iter().map(|limit| limit.name().replace(' ', "_")));
        serde_json::json!({ "block_threads": block_threads, "blocks": blocks, "warps": warps, "max_warps": max_warps, "limited_by": limits })
    };
    occupancy.as_ref().map(object).serialize(to)
}

impl Kernels {
    pub fn run(mut self) -> Result<ExitCode> {
        let (pattern, file) = pattern_and_file(self.pattern.take(), self.file.take());
        let subject = self.subject.open(file.as_deref())?;
        let entries = self.gpu.map_or(Entries::MachineCode(&self.archs), Entries::ChosenFor);
        let query = Query { pattern: pattern.as_deref(), entries, hashes_code: false };
        let found = scan::scan(&subject, &query)?;
        let kernels: Vec<_> = found.iter().map(|found| self.row(found)).collect();
        if self.json {
            output::json(&Listing { schema: SCHEMA, file: &subject.name, kernels })?;
        } else if !found.is_empty() {
            output::text(|out| write_table(out, &kernels, &subject.name))?;
        }
        if found.is_empty() {
            output::error(&scan::explain_nothing(&subject, &query)?);
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn row<'a>(&self, found: &'a Found) -> Row<'a> {
        let kernel = &found.kernel;
        Row {
            name: &found.name,
            symbol: kernel.name(),
            module: &found.module,
            package: found.package.as_deref(),
            target: Text(found.entry.target()),
            figures: Figures::of(kernel),
            barriers: kernel.barriers(),
            max_threads: kernel.max_threads(),
            occupancy: self.occupancy(found),
        }
    }

    fn occupancy(&self, Found { kernel, entry, .. }: &Found) -> Option<Occupancy> {
        let number = entry.target().arch().number();
        let gpu = self.gpu.unwrap_or(Gpu::new(number / 10, number % 10));
        let default = kernel.max_threads().unwrap_or(u32::MAX).clamp(1, DEFAULT_BLOCK_THREADS);
        Some(Multiprocessor::of(gpu)?.occupancy(Block {
            threads: self.block.unwrap_or(default).into(),
            registers: kernel.registers()?.into(),
            shared_bytes: kernel.own_shared_bytes()?.saturating_add(self.shared.into()),
            barriers: kernel.barriers()?.into(),
            max_threads: kernel.max_threads().map(u64::from),
        }))
    }
}

fn write_table(out: &mut dyn Write, rows: &[Row], subject: &str) -> io::Result<()> {
    let mut table = Table::new([
        "Target",
        ">Registers",
        ">Spills",
        ">Stack",
        ">Shared",
        ">Constant",
        ">Code",
        ">Block",
        ">Occupancy",
        "Limited by",
        "Crate",
        "Module",
        "Kernel",
    ]);
    let has_several_modules = rows.iter().any(|row| row.module != rows[0].module);
    // A program's name or a package's own makes the crate plain, if there is no other.
    let has_other_crate = |row: &Row| {
        row.package != rows[0].package || row.package.is_some_and(|it| !subject.contains(it))
    };
    let shows_crates = rows.iter().any(has_other_crate);
    for row in rows {
        let [registers, spills, stack, shared, constant, code] = row.figures.columns().map(cell);
        let [block, occupancy, limits] = row.occupancy.as_ref().map(cells).unwrap_or_default();
        let cells = [
            row.target.0.to_string(),
            registers,
            spills,
            stack,
            shared,
            constant,
            code,
            block,
            occupancy,
            limits,
            escape(row.package.filter(|_| shows_crates).unwrap_or_default()).into_owned(),
            if has_several_modules { escape(row.module).into_owned() } else { String::new() },
            escape(row.name).into_owned(),
        ];
        let style = if row.figures.spill_store_bytes > Some(0) { CAUTION } else { PLAIN };
        table.styled_row(cells, style);
    }
    table.write(out)?;
    if rows.iter().any(|row| row.target.0.is_virtual()) {
        writeln!(out, "\nPTX has no figures until it is compiled. Build for an sm_ target too.")?;
    }
    Ok(())
}

fn cells(occupancy: &Occupancy) -> [String; 3] {
    let Occupancy { block_threads, warps, max_warps, limited_by, .. } = occupancy;
    let limits = limited_by.iter().filter(|_| warps < max_warps).map(|limit| limit.name());
    let percent = (warps * 100 + max_warps / 2) / max_warps;
    [block_threads.to_string(), format!("{percent}%"), join(limits, ", ")]
}
