//! What `inspect` prints for people.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use cuda_fatbin::{Entry, EntryKind, Format, Gpu, ImageKind, Module, Origin, Version};

use super::coverage::{Coverage, Ignored, Runs};
use super::kernels::{self, Kernels};
use super::marks;
use super::table::Table;
use crate::output::{BAD, BOLD, CAUTION, GOOD, escape};

/// Stands for the GPUs that are yet to come.
const LATER: Gpu = Gpu::new(999, 9);

pub fn write(
    out: &mut dyn Write,
    file: &str,
    coverage: &Coverage,
    kernels: Option<&Kernels>,
) -> io::Result<()> {
    let binary = coverage.binary;
    let format = match binary.format() {
        Format::Image(ImageKind::Ptx) => "PTX".to_owned(),
        Format::Image(_) | Format::Archive => binary.format().to_string(),
        host => format!("{} file", host.to_string().to_uppercase()),
    };
    let entries = binary.entries().count();
    if entries == 0 {
        writeln!(out, "{file}: no device code in this {format}")?;
        if matches!(binary.format(), Format::Elf | Format::Pe) {
            writeln!(out, "The linker may drop a module that the program never uses.")?;
        }
        return Ok(());
    }
    writeln!(
        out,
        "{BOLD}{file}{BOLD:#}: {format}, {}, {}, {} stored, {} unpacked\n",
        count(marks::runs(binary).len(), "module", "modules"),
        count(entries, "entry", "entries"),
        size(binary.entries().map(Entry::stored_size).sum()),
        size(binary.entries().map(Entry::size).sum()),
    )?;
    write_entries(out, coverage)?;
    if let Some(kernels) = kernels {
        write_kernels(out, coverage, kernels)?;
    }
    if binary.modules().len() > 1 {
        write_totals(out, coverage)?;
    }
    write_gpus(out, coverage)?;
    marks::write_notes(out, binary)
}

fn write_entries(out: &mut dyn Write, coverage: &Coverage) -> io::Result<()> {
    let mut table = Table::new([
        ">Module",
        "Kind",
        "Target",
        "Version",
        ">Stored",
        ">Unpacked",
        "Compression",
        "Notes",
    ]);
    for run in marks::runs(coverage.binary) {
        let (index, images) = (run.start, &coverage.binary.modules()[run.clone()]);
        let module = &images[0];
        if module.entries().is_empty() {
            let mut cells: [String; 8] = Default::default();
            (cells[0], cells[7]) = (index.to_string(), "empty".to_owned());
            table.row(cells);
        }
        for (at, entry) in module.entries().iter().enumerate() {
            let is_ptx = entry.kind() == EntryKind::Ptx;
            let same_target = || images.iter().map(|image| &image.entries()[at]);
            table.row([
                if run.len() > 1 { format!("{index}-{}", run.end - 1) } else { index.to_string() },
                entry.kind().to_string(),
                entry.target().to_string(),
                if is_ptx { entry.version().to_string() } else { String::new() },
                size(same_target().map(Entry::stored_size).sum()),
                size(same_target().map(Entry::size).sum()),
                entry.compression().to_string(),
                notes(module, entry, coverage.ignored[index]),
            ]);
        }
    }
    table.write(out)
}

fn notes(module: &Module, entry: &Entry, ignored: Option<Ignored>) -> String {
    let mut notes = Vec::new();
    if let EntryKind::Unknown(number) = entry.kind() {
        notes.push(format!("kind {number:#x}"));
    }
    let facts = [
        (entry.is_grouped(), "grouped"),
        (entry.is_debug(), "debug"),
        (module.origin() == Origin::Relocatable, "relocatable"),
        (module.origin() == Origin::Data, "found in data"),
        (ignored == Some(Ignored::Linked), "already linked"),
        (ignored == Some(Ignored::Stub), "no kernels"),
    ];
    notes.extend(facts.iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_string()));
    let names = [module.member(), entry.identifier()];
    notes.extend(names.iter().flatten().map(|name| escape(name).into_owned()));
    notes.join(", ")
}

fn write_kernels(out: &mut dyn Write, coverage: &Coverage, kernels: &Kernels) -> io::Result<()> {
    let demangled = kernels::demangle(kernels);
    let modules = coverage.binary.modules().iter().enumerate();
    let entries =
        modules.flat_map(|(index, module)| module.entries().iter().map(move |e| (index, e)));
    for ((module, entry), kernels) in entries.zip(kernels) {
        write!(out, "\nModule {module}, {} {}: ", entry.kind(), entry.target())?;
        let Some(kernels) = kernels else {
            writeln!(out, "kernels cannot be listed for this kind")?;
            continue;
        };
        writeln!(out, "{}", count(kernels.len(), "kernel", "kernels"))?;
        let mut table = Table::new([
            ">Registers",
            ">Shared",
            ">Constant",
            ">Stack",
            "Parameter sizes",
            "Kernel",
        ]);
        for kernel in kernels {
            let name = demangled[kernel.name()].as_deref().unwrap_or(kernel.name());
            table.row([
                figure(kernel.registers()),
                figure(kernel.shared_bytes()),
                figure(kernel.constant_bytes()),
                figure(kernel.stack_bytes()),
                join(kernel.params().iter().map(|param| param.size()), " "),
                escape(name).into_owned(),
            ]);
        }
        if !kernels.is_empty() {
            table.write(out)?;
        }
    }
    Ok(())
}

fn write_totals(out: &mut dyn Write, coverage: &Coverage) -> io::Result<()> {
    let mut totals = BTreeMap::<_, (usize, u64, u64)>::new();
    for entry in coverage.binary.entries() {
        let total = totals.entry((entry.kind().to_string(), entry.target())).or_default();
        *total = (total.0 + 1, total.1 + entry.stored_size(), total.2 + entry.size());
    }
    let mut table = Table::new(["Kind", "Target", ">Entries", ">Stored", ">Unpacked"]);
    for ((kind, target), (entries, stored, unpacked)) in totals {
        table.row([kind, target.to_string(), entries.to_string(), size(stored), size(unpacked)]);
    }
    writeln!(out)?;
    table.write(out)
}

fn write_gpus(out: &mut dyn Write, coverage: &Coverage) -> io::Result<()> {
    let needed = coverage.needed().count();
    let mut table = Table::new(["GPU", "Such as", "Runs", "Oldest driver", "Code"]);
    for gpu in coverage.gpus().into_iter().chain([LATER]) {
        let support = coverage.support(gpu);
        let (runs, style) = match support.runs {
            Runs::Native => ("native", GOOD),
            Runs::Jit => ("JIT", CAUTION),
            Runs::No => ("no", BAD),
        };
        let code = match support.missing.len() {
            0 => join(&support.targets, " "),
            missing if missing < needed => format!("none in {missing} of {needed} modules"),
            _ => String::new(),
        };
        let cells = [
            if gpu == LATER { "later".to_owned() } else { gpu.to_string() },
            join(gpu.products().iter().take(2), ", "),
            runs.to_owned(),
            support.oldest_driver.filter(|_| gpu != LATER).map(driver).unwrap_or_default(),
            code,
        ];
        table.styled_row(cells, style);
    }
    writeln!(out)?;
    table.write(out)?;
    if needed > 1 && coverage.needed().any(|(_, module)| module.origin() == Origin::Data) {
        writeln!(
            out,
            "\nThis table counts every image found in data; the program may need only some."
        )?;
    }
    if coverage.binary.entries().any(|entry| entry.kind() == EntryKind::TileIr) {
        writeln!(out, "\nThis table leaves out Tile IR, which a recent driver may compile.")?;
    }
    Ok(())
}

pub fn driver(version: Version) -> String {
    match version.driver_branch() {
        Some(branch) => format!("{version} (r{branch})"),
        None => version.to_string(),
    }
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn figure(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn size(bytes: u64) -> String {
    let (unit, name) = match bytes {
        ..1024 => return format!("{bytes} B"),
        1024..0x10_0000 => (1 << 10, "KiB"),
        _ => (1 << 20, "MiB"),
    };
    format!("{:.1} {name}", bytes as f64 / f64::from(unit))
}
