//! `check`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::process::ExitCode;

use cuda_embed_manifest::LeftOut;
use cuda_fatbin::{
    Binary, Cubin, Decoder, Entry, EntryKind, Gpu, Origin, Refusal, Target, Version,
};
use serde::Serialize;

use super::coverage::{Coverage, Runs};
use super::exceptions::Exceptions;
use super::input::InputOrProgram;
use super::json::{SCHEMA, Text};
use super::report::{driver, join};
use super::{left_out, marks};
use crate::Result;
use crate::output::{self, BAD, GOOD, escape};

/// Module numbers that one line of text lists before it gives only a count.
const MAX_LISTED: usize = 8;

const UNLINKED: &str = "has not been through the device linker. Build it with `.rdc(true)` or \
    `nvcc -dlink`; if the program links it at run time, build it with `.relocatable(true)` or \
    name it with --relocatable";

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    input: InputOrProgram,
    /// A GPU that it must run on: sm_86, 8.6, h100, "RTX 4090". Repeat it, or use commas
    #[arg(long = "gpu", value_name = "GPU", required = true, value_delimiter = ',')]
    gpus: Vec<Gpu>,
    /// The driver that it must run under: 12.4, or 550.54. Default: one that is new enough
    #[arg(long, value_name = "VERSION")]
    driver: Option<Version>,
    /// Fail also where the driver would have to compile PTX
    #[arg(long)]
    no_jit: bool,
    #[command(flatten)]
    exceptions: Exceptions,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    schema: u32,
    file: Cow<'a, str>,
    ok: bool,
    gpus: Vec<Verdict>,
    /// The names of the modules that are such builds.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    partial: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    draft: BTreeSet<String>,
}

#[derive(Serialize)]
struct Verdict {
    gpu: Text<Gpu>,
    ok: bool,
    runs: Runs,
    targets: Vec<Text<Target>>,
    oldest_driver: Option<Text<Version>>,
    problems: Vec<Problem>,
    /// The optional modules that would not run.
    without: Vec<usize>,
}

#[derive(Serialize)]
struct Problem {
    /// Empty if the problem is with the whole file.
    modules: Vec<usize>,
    reason: String,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let input = self.input.find()?;
        let bytes = input.open()?;
        let binary = input.parse(&*bytes)?;
        let left_out = left_out::find((*bytes).as_ref());
        self.exceptions.validate(&binary, &left_out).map_err(|why| input.failure(why))?;
        let gpus = Coverage::new(&binary).and_then(|coverage| {
            self.gpus.iter().map(|&gpu| self.verdict(&coverage, &left_out, gpu)).collect()
        });
        let gpus: Vec<Verdict> = gpus.map_err(|why| input.failure(why))?;
        let ok = gpus.iter().all(|verdict| verdict.ok);
        if self.json {
            output::json(&Outcome {
                schema: SCHEMA,
                file: input.file.to_string_lossy(),
                ok,
                gpus,
                partial: marks::names(&binary, |it| it.partial),
                draft: marks::names(&binary, |it| it.draft),
            })?;
        } else {
            output::text(|out| {
                gpus.iter().try_for_each(|verdict| verdict.write(out, &binary))?;
                marks::write_notes(out, &binary)
            })?;
        }
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn verdict(
        &self,
        coverage: &Coverage,
        left_out: &[LeftOut],
        gpu: Gpu,
    ) -> std::result::Result<Verdict, cuda_fatbin::Error> {
        let mut reasons = BTreeMap::<String, Vec<usize>>::new();
        let (binary, mut without) = (coverage.binary, Vec::new());
        if binary.entries().next().is_none() {
            reasons.insert("the file has no device code".to_owned(), Vec::new());
        } else {
            let mut decoder = Decoder::new();
            for (index, module) in coverage.needed() {
                let reason = match coverage.select(module, gpu, self.driver) {
                    Ok(_) if marks::of(module).1.partial => marks::PARTIAL.to_owned(),
                    Ok(entry) if self.no_jit && entry.needs_jit() => format!(
                        "it would need JIT from {}, which --no-jit forbids. Build it for {gpu} too",
                        entry.target()
                    ),
                    // The driver tries no other entry if the chosen one is damaged.
                    Ok(entry) => {
                        decoder.kernels(entry)?;
                        // An object's relocatable section is waiting for the device linker.
                        let may_be_unlinked = module.origin() == Origin::Relocatable
                            || marks::of(module).1.relocatable
                            || self.exceptions.is_relocatable(binary, index);
                        let is_unlinked = entry.kind() == EntryKind::Elf
                            && Cubin::parse(decoder.decode(entry)?)?.is_relocatable();
                        if may_be_unlinked || !is_unlinked {
                            continue;
                        }
                        format!("its {} cubin {UNLINKED}", entry.target())
                    }
                    Err(_) if self.exceptions.is_optional(binary, index, gpu) => {
                        without.push(index);
                        continue;
                    }
                    Err(refusal) => format!("{refusal}. {}", cure(&refusal, module.entries(), gpu)),
                };
                reasons.entry(reason).or_default().push(index);
            }
        }
        for LeftOut { label, cause } in
            left_out.iter().filter(|it| !self.exceptions.allows(it, gpu))
        {
            let reason = format!(
                "{label} has no code: {cause}. If the program does without it, name it with --optional"
            );
            reasons.insert(escape(&reason).into_owned(), Vec::new());
        }
        if let Some((given, first)) = self.driver.zip(gpu.first_driver()).filter(|(d, f)| d < f) {
            let reason =
                format!("this GPU needs a driver for CUDA {} or later, not {given}", driver(first));
            reasons.insert(reason, Vec::new());
        }
        let mut problems: Vec<_> =
            reasons.into_iter().map(|(reason, modules)| Problem { modules, reason }).collect();
        problems.sort_by_key(|problem| problem.modules.first().copied());
        let support = coverage.support_without(gpu, &without, self.driver);
        Ok(Verdict {
            gpu: Text(gpu),
            ok: problems.is_empty(),
            runs: support.runs,
            targets: support.targets.into_iter().map(Text).collect(),
            oldest_driver: support.oldest_driver.map(Text),
            problems,
            without,
        })
    }
}

fn cure(refusal: &Refusal, entries: &[Entry], gpu: Gpu) -> String {
    let only = |kind| !entries.is_empty() && entries.iter().all(|entry| entry.kind() == kind);
    match refusal {
        Refusal::DriverTooOld { cause: cuda_fatbin::Requirement::Jetson, .. } => {
            format!("Require that driver, or build it for {gpu} too")
        }
        Refusal::DriverTooOld { .. } => {
            "Require that driver, or build with an older toolkit".to_owned()
        }
        _ if only(EntryKind::Lto) => {
            "Its LTO IR must go through the device linker first".to_owned()
        }
        _ if only(EntryKind::TileIr) => {
            "There is no rule here for where its Tile IR runs".to_owned()
        }
        _ if gpu < Gpu::new(7, 5) => {
            format!("Build it for {gpu} too, with a toolkit older than CUDA 13")
        }
        _ => format!("Build it for {gpu} too"),
    }
}

impl Verdict {
    fn write(&self, out: &mut dyn Write, binary: &Binary) -> io::Result<()> {
        let gpu = self.gpu.0;
        let name = match gpu.products() {
            [] => gpu.to_string(),
            products => format!("{gpu} ({})", join(products.iter().take(2), ", ")),
        };
        if self.ok {
            write!(out, "{GOOD}ok{GOOD:#}    {name}: ")?;
            if let Some(Text(oldest)) = self.oldest_driver {
                let how = if self.runs == Runs::Jit { "JIT" } else { "native" };
                let targets = join(self.targets.iter().map(|target| target.0), " ");
                write!(out, "{how}, from {targets}; driver {} or later", driver(oldest))?;
            } else {
                write!(out, "no code")?;
            }
            if let Some(modules) = describe_modules(&self.without, binary) {
                write!(out, "; without the optional {modules}")?;
            }
            return writeln!(out);
        }
        for Problem { modules, reason } in &self.problems {
            let modules = describe_modules(modules, binary).map(|text| text + ": ");
            writeln!(out, "{BAD}FAIL{BAD:#}  {name}: {}{reason}.", modules.unwrap_or_default())?;
        }
        Ok(())
    }
}

/// Such as "modules 0 (math), 2". `None` if there are none.
fn describe_modules(indices: &[usize], binary: &Binary) -> Option<String> {
    let named = |index: &usize| match binary.modules()[*index]
        .entries()
        .iter()
        .find_map(|entry| entry.identifier())
    {
        Some(name) => format!("{index} ({})", escape(&name)),
        None => index.to_string(),
    };
    // The first image of an incremental module stands for the rest.
    let (runs, mut indices) = (marks::runs(binary), indices.to_vec());
    indices.dedup_by_key(|index| runs.partition_point(|run| run.end <= *index));
    Some(match indices.as_slice() {
        [] => return None,
        [only] => format!("module {}", named(only)),
        few if few.len() <= MAX_LISTED => format!("modules {}", join(few.iter().map(named), ", ")),
        many => format!("{} modules, from module {}", many.len(), named(&many[0])),
    })
}
