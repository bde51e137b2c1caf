//! `status`: what Cargo hides of each crate's last build.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use cuda_embed_manifest::{
    Marks, SOURCES_FILE, SourceGroup, Sources, TIMINGS_FILE, Timings, WARNINGS_FILE,
};
use cuda_fatbin::Target;
use serde::Serialize;

use crate::Result;
use crate::builds::{LastBuild, Selection};
use crate::files::input::Input;
use crate::files::json::{SCHEMA, Text};
use crate::files::marks;
use crate::files::report::join;
use crate::files::table::Table;
use crate::output::{self, BOLD, CAUTION, escape};

#[derive(clap::Args)]
pub struct Status {
    /// A package's folder, or a program that it built; by default this package
    path: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    schema: u32,
    packages: Vec<PackageRow>,
}

#[derive(Serialize)]
struct PackageRow {
    package: String,
    version: String,
    /// Why the last build left no code, such as a failure or a check-only build.
    problem: Option<String>,
    products: Vec<ProductRow>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ProductRow {
    name: String,
    kind: &'static str,
    targets: Vec<Text<Target>>,
    state: &'static str,
}

/// One fatbin of a build, by the name of its module or library.
struct Image {
    product: String,
    marks: Marks,
    targets: Vec<Target>,
}

impl Status {
    pub fn run(self) -> Result<ExitCode> {
        let (_, builds) = self.selection.last_builds(self.path.as_deref())?;
        builds.iter().for_each(LastBuild::warn_if_stale);
        let packages = builds.iter().map(package_row).collect::<Result<Vec<_>>>()?;
        match self.json {
            true => output::json(&Listing { schema: SCHEMA, packages })?,
            false => {
                output::text(|out| packages.iter().try_for_each(|row| write_package(out, row)))?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn package_row(build: &LastBuild) -> Result<PackageRow> {
    let (sources, timings) = (build.read::<Sources>(SOURCES_FILE)?, build.read(TIMINGS_FILE)?);
    let images = build.failure().map_or_else(|| images(build), |failure| Err(failure.into()));
    let row = |group| product_row(group, images.as_deref().ok(), &timings);
    let warnings = fs::read_to_string(build.dir.join(WARNINGS_FILE)).unwrap_or_default();
    Ok(PackageRow {
        package: build.package.clone(),
        version: build.version.clone(),
        products: sources.groups.iter().map(row).collect(),
        problem: images.err().map(|why| why.to_string()),
        warnings: warnings.lines().map(str::to_owned).collect(),
    })
}

fn images(build: &LastBuild) -> Result<Vec<Image>> {
    let mut images = Vec::new();
    for file in build.binaries(&build.manifest()?)? {
        let input = Input { file, search: false };
        let bytes = input.open()?;
        for module in input.parse(&*bytes)?.modules() {
            let (label, marks) = marks::of(module);
            let targets = module.entries().iter().map(|entry| entry.target()).collect();
            images.push(Image { product: marks::split_label(&label).1.to_owned(), marks, targets });
        }
    }
    Ok(images)
}

fn product_row(group: &SourceGroup, images: Option<&[Image]>, timings: &Timings) -> ProductRow {
    let own = || images.into_iter().flatten().filter(|image| image.product == group.stem);
    let is_prebuilt =
        timings.steps.iter().any(|it| it.product == group.name && it.step == "prebuilt");
    let has_device_code = !group.is_library || group.files.len() > group.host_files.len();
    let state = match () {
        _ if images.is_none() => "not built",
        _ if own().next().is_none() && has_device_code => "left out",
        _ if is_prebuilt => "prebuilt",
        _ if own().any(|image| image.marks.partial) => "partial",
        _ if own().any(|image| image.marks.draft) => "draft",
        _ => "compiled",
    };
    let targets = BTreeSet::from_iter(own().flat_map(|image| &image.targets));
    ProductRow {
        name: group.name.clone(),
        kind: if group.is_library { "library" } else { "module" },
        targets: targets.into_iter().copied().map(Text).collect(),
        state,
    }
}

fn write_package(out: &mut dyn Write, row: &PackageRow) -> io::Result<()> {
    writeln!(out, "{BOLD}{} {}{BOLD:#}", escape(&row.package), escape(&row.version))?;
    let mut table = Table::new(["Name", "Kind", "State", "Targets"]);
    for ProductRow { name, kind, targets, state } in &row.products {
        let targets = join(targets.iter().map(|target| target.0), " ");
        table.row([escape(name).into_owned(), kind.to_string(), state.to_string(), targets]);
    }
    table.write(out)?;
    for line in row.problem.iter().chain(&row.warnings) {
        writeln!(out, "{CAUTION}warning{CAUTION:#}  {}", escape(line))?;
    }
    writeln!(out)
}
