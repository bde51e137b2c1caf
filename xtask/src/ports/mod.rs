//! Published crates with CUDA host code, moved to `Library` and compared with their own builds.

mod bench;
mod catalog;
mod compare;
mod own_build;
mod ported;
mod script;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use test_support::Ran;

pub use self::bench::BenchLibrary;
use self::catalog::{ALL, Port, QUICK};
use self::compare::{DeviceCode, Symbols, ensure_same};
use self::own_build::OwnBuild;
use self::ported::Ported;
use crate::fetch;
use crate::shell::{cargo, run, target_dir};

#[derive(Args)]
pub struct Ports {
    /// The crates to port; by default all five, which takes an hour of CPU time
    #[arg(value_parser = ALL.map(|port| port.name))]
    names: Vec<String>,
    /// Port a few files of the crates, and build the CUTLASS example
    #[arg(long, conflicts_with = "names")]
    quick: bool,
    /// Only make the crates' own builds, which later runs compare with
    #[arg(long)]
    own_builds: bool,
}

impl Ports {
    pub fn run(self) -> Result<()> {
        let ports: &[&Port] = if self.quick { &QUICK } else { &ALL };
        for port in ports
            .iter()
            .filter(|port| self.names.is_empty() || self.names.iter().any(|name| name == port.name))
        {
            if self.own_builds {
                let own = OwnBuild::kept(port)?;
                own.assembled_ptx(port)?;
                println!("{}: {:.0} s of CPU time", port.name, own.time.cpu);
                continue;
            }
            check(port).with_context(|| format!("the port of {}", port.name))?;
        }
        if self.names.is_empty() && !self.own_builds { cutlass_example() } else { Ok(()) }
    }
}

fn check(port: &Port) -> Result<()> {
    println!("{} {}, for sm_{}", port.name, port.version, port.arch);
    let own = OwnBuild::kept(port)?;
    let (own_archive, own_cubins) = (own.archive()?, own.assembled_ptx(port)?);
    let own_symbols = Symbols::of(&own_archive)?;
    let ported = Ported::compile(port, &own_symbols)?;

    let places = ported.adopt_the_check()?;
    let program = ported.link_and_start()?;
    println!(
        "  #[{}] passes in {places} places, after it reported: {}",
        port.attribute,
        if port.mismatches.is_empty() { "nothing".to_owned() } else { port.mismatches.join(", ") }
    );
    println!(
        "  a program with all {} C functions links and starts: {}",
        own_symbols.c_functions.len(),
        program.display()
    );

    let archive = archive_of(&ported.out_dir, own_archive.file_name().unwrap_or_default())?;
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

/// Builds the example that is outside the workspace, for one target, and runs it.
fn cutlass_example() -> Result<()> {
    let built = target_dir().join("projects");
    let mut build = cargo();
    build.args([
        "build",
        "--quiet",
        "--manifest-path=examples/cutlass-gemm/Cargo.toml",
        "--config=profile.dev.debug=false",
    ]);
    build
        .env("CARGO_TARGET_DIR", &built)
        .env("CARGO_INCREMENTAL", "0")
        .env("CUDA_EMBED_NVCC", toolkit()?.join("nvcc"));
    run(build
        .env("CUDA_EMBED_ARCHS", "80+PTX")
        .env("CUDA_EMBED_HEADERS_CUTLASS", catalog::cutlass()?))?;
    let ran = Ran::of(&mut Command::new(built.join("debug/cutlass-gemm")));
    print!("cutlass-gemm builds, and says:\n{}", ran.text);
    let has_no_gpu =
        ["no NVIDIA driver", "no GPU", "stub"].iter().any(|why| ran.text.contains(why));
    ensure!(ran.success || has_no_gpu, "the example failed");
    if !ran.success {
        println!("Its result is skipped: there is no GPU");
    }
    Ok(())
}

/// The `bin` folder of the toolkit that both sides build with.
fn toolkit() -> Result<PathBuf> {
    match std::env::var_os("CUDA_EMBED_NVCC") {
        Some(nvcc) => Ok(PathBuf::from(nvcc).with_file_name("")),
        None => fetch::toolkit(),
    }
}

/// The archive that cuda-build wrote.
fn archive_of(out_dir: &Path, name: &OsStr) -> Result<PathBuf> {
    let archive = out_dir.join("cuda-embed").join(name);
    ensure!(archive.exists(), "there is no {}", archive.display());
    Ok(archive)
}

/// The files of `dir` with this extension, in order.
fn files_in(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    Ok(files)
}
