//! Published crates with CUDA host code, moved to `Library` and compared with their own builds.

mod bench;
pub mod catalog;
mod compare;
mod cutlass;
mod own_build;
mod ported;
mod prebuilt;
mod script;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

pub use self::bench::BenchLibrary;
use self::catalog::{ALL, Port, QUICK};
use self::compare::{DeviceCode, Symbols, ensure_same};
pub use self::cutlass::headers as cutlass_headers;
use self::own_build::OwnBuild;
use self::ported::Ported;
use crate::fetch;

#[derive(Args)]
pub struct Ports {
    /// The crates to port; by default all five, which takes an hour of CPU time
    #[arg(value_parser = ALL.map(|port| port.name))]
    names: Vec<String>,
    /// Port a few files of the crates, and build the CUTLASS example
    #[arg(long, conflicts_with = "names")]
    quick: bool,
    /// Compile only the host code of the slowest files, on both sides
    #[arg(long)]
    fewer_kernels: bool,
    /// Only make the crates' own builds, which later runs compare with
    #[arg(long)]
    own_builds: bool,
    /// Prebuild and package the crates, and time their users' builds; by default the two attention crates
    #[arg(long, conflicts_with_all = ["quick", "own_builds"])]
    prebuilt: bool,
    /// With --prebuilt, run each crate's own build now, and do not take the one that was kept
    #[arg(long, requires = "prebuilt")]
    run_own_build: bool,
}

impl Ports {
    pub fn run(self) -> Result<()> {
        if self.prebuilt {
            return self.run_prebuilt();
        }
        let ports: &[&Port] = if self.quick { &QUICK } else { &ALL };
        for port in ports
            .iter()
            .filter(|port| self.names.is_empty() || self.names.iter().any(|name| name == port.name))
        {
            let port = &port.with_fewer_kernels(self.fewer_kernels);
            if self.own_builds {
                let own = OwnBuild::kept(port)?;
                own.assembled_ptx(port)?;
                println!("{}: {:.0} s of CPU time", port.name, own.time.cpu);
                continue;
            }
            check(port).with_context(|| format!("the port of {}", port.name))?;
        }
        if self.names.is_empty() && !self.own_builds { cutlass::check() } else { Ok(()) }
    }

    fn run_prebuilt(self) -> Result<()> {
        let is_wanted = |port: &&Port| match self.names.is_empty() {
            true => port.name.ends_with("-attn"),
            false => self.names.iter().any(|name| name == port.name),
        };
        for port in ALL.into_iter().filter(is_wanted) {
            prebuilt::check(&port.with_fewer_kernels(self.fewer_kernels), self.run_own_build)
                .with_context(|| format!("the prebuilt {}", port.name))?;
        }
        prebuilt::scaling(&catalog::PAGED_ATTN)
    }
}

fn check(port: &Port) -> Result<()> {
    println!("{}", port.id());
    let own = OwnBuild::kept(port)?;
    let (own_archive, own_cubins) = (own.archive()?, own.assembled_ptx(port)?);
    let own_symbols = Symbols::of(&own_archive)?;
    let ported = Ported::compile(port, &own_symbols)?;

    ported.adopt_the_check()?;
    for mismatch in port.mismatches {
        println!("  the check reports: {mismatch}");
    }
    ported.link_and_start()?;
    println!("  a program with all {} C functions links and starts", own_symbols.c_functions.len());
    ported.prove_the_check()?;
    println!("  #[{}] covers {} declarations", port.attribute, port.functions);

    let archive = archive_of(&ported.out_dir, &own_archive)?;
    let (ours, theirs) = (Symbols::of(&archive)?.defined, own_symbols.defined);
    ensure_same("symbols", &(&ours - &theirs), &(&theirs - &ours))?;
    println!("  all {} symbols are those of its own build", ours.len());

    let ours = DeviceCode::of(
        &[vec![archive], files_in(&ported.out_dir.join("cuda-embed"), "fatbin")?].concat(),
    )?;
    let functions = ours.same_as(&DeviceCode::of(&[vec![own_archive], own_cubins].concat())?)?;
    println!("  the machine code of all {functions} device functions equals nvcc's");
    Ok(())
}

/// The `bin` folder of the toolkit that both sides build with.
fn toolkit() -> Result<PathBuf> {
    match std::env::var_os("CUDA_EMBED_NVCC") {
        Some(nvcc) => Ok(PathBuf::from(nvcc).with_file_name("")),
        None => fetch::toolkit(),
    }
}

/// The archive that cuda-build wrote in the place of the crate's `own`.
fn archive_of(out_dir: &Path, own: &Path) -> Result<PathBuf> {
    let name = own.file_name().unwrap_or_default().to_string_lossy().replacen("lib", "_", 1);
    let mut archives = files_in(&out_dir.join("cuda-embed/lib"), "a")?.into_iter();
    let archive = archives.find(|archive| archive.to_string_lossy().ends_with(&name));
    archive.with_context(|| format!("cuda-build wrote no archive that ends in {name}"))
}

/// The files of `dir` with this extension, in order.
fn files_in(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    Ok(files)
}
