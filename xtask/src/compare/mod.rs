//! `cargo xtask compare`: holds `inspect` and `extract` to cuobjdump on NVIDIA's own libraries.

#[cfg(target_os = "linux")]
mod bench;
mod listing;
pub mod tuning;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::fetch;
use crate::shell::{cargo, read, run, target_dir};

const WHEELS: [&str; 4] = [
    "--no-deps",
    "nvidia-cuda-cuobjdump==13.5.76",
    "nvidia-nvjpeg==13.3.2.43",
    "nvidia-curand==10.4.0.35",
];
const LIBRARIES: [&str; 2] = ["lib/libnvjpeg.so.13", "lib/libcurand.so.10"];

#[derive(clap::Args)]
pub struct Compare {
    /// Files to use in place of nvJPEG and cuRAND
    files: Vec<PathBuf>,
    /// Timed runs of each command; 0 skips the benchmark
    #[arg(long, default_value_t = 21)]
    rounds: usize,
}

struct Tools {
    cuobjdump: PathBuf,
    cli: PathBuf,
    decompress: PathBuf,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let nvidia = fetch::wheels("compare", &WHEELS)?.join("nvidia/cu13");
        let packages = ["-p", "cuda-embed-cli", "-p", "cuda-fatbin"];
        run(cargo()
            .args(["build", "--release", "--bins", "--example", "decompress"])
            .args(packages))?;
        let tools = Tools {
            cuobjdump: nvidia.join("bin/cuobjdump"),
            cli: target_dir().join("release/cargo-cuda-embed"),
            decompress: target_dir().join("release/examples/decompress"),
        };
        let mut files = self.files;
        if files.is_empty() {
            files.extend(LIBRARIES.map(|library| nvidia.join(library)));
        }
        for file in &files {
            let file = std::path::absolute(file)?;
            println!("{}", file.file_name().unwrap_or_default().display());
            let entries = same_listing(&tools, &file)?;
            same_files(&tools, &file, &entries, &target_dir().join("compare"))?;
            if self.rounds > 0 {
                #[cfg(target_os = "linux")]
                bench::run(&tools, &file, self.rounds)?;
                #[cfg(not(target_os = "linux"))]
                println!("  benchmark of {} skipped: it needs Linux", tools.decompress.display());
            }
        }
        Ok(())
    }
}

fn same_listing(tools: &Tools, file: &Path) -> Result<Vec<listing::Entry>> {
    let json = read(Command::new(&tools.cli).args(["inspect", "--kernels", "--json"]).arg(file))?;
    let ours = listing::ours(&serde_json::from_str(&json)?);
    let options = ["-all", "-symbols", "-res-usage", "-ptx"];
    let theirs =
        listing::cuobjdumps(&read(Command::new(&tools.cuobjdump).args(options).arg(file))?);
    ensure!(
        ours.len() == theirs.len(),
        "we list {} entries, and cuobjdump {}",
        ours.len(),
        theirs.len()
    );
    ensure!(!ours.is_empty(), "there is nothing to compare");
    if let Some(i) = (0..ours.len()).find(|&i| ours[i] != theirs[i]) {
        bail!("entry {i} differs: {}", ours[i].difference(&theirs[i]));
    }
    let kernels: usize = ours.iter().map(|entry| entry.kernels.len()).sum();
    println!("  the same {} entries, and {kernels} kernels with their resources", ours.len());
    Ok(ours)
}

fn same_files(
    tools: &Tools,
    file: &Path,
    entries: &[listing::Entry],
    scratch: &Path,
) -> Result<()> {
    if !entries.iter().any(|entry| entry.kind == "elf" || entry.kind == "ptx") {
        println!("  extraction skipped: there is no cubin and no PTX");
        return Ok(());
    }
    if scratch.exists() {
        fs::remove_dir_all(scratch)?;
    }
    let their_dir = scratch.join("cuobjdump");
    fs::create_dir_all(&their_dir)?;
    let our_log =
        read(Command::new(&tools.cli).arg("extract").arg(file).arg("--out").arg(scratch))?;
    let (mut files, mut bytes) = (0, 0);
    for (kind, option, extension) in [("elf", "-xelf", ".cubin"), ("ptx", "-xptx", ".ptx")] {
        let count = entries.iter().filter(|entry| entry.kind == kind).count();
        if count == 0 {
            continue;
        }
        let mut cuobjdump = Command::new(&tools.cuobjdump);
        let log = read(cuobjdump.current_dir(&their_dir).args(["-all", option, "all"]).arg(file))?;
        // Each line is "Extracting ... 1: name.cubin", and for PTX goes on with its options.
        let name = |line: &str| {
            Some(line.split_once(": ")?.1.split_inclusive(extension).next()?.to_owned())
        };
        let theirs: Vec<_> =
            log.lines().filter(|line| line.starts_with("Extracting")).filter_map(name).collect();
        let ours: Vec<_> =
            our_log.lines().filter(|path| path.ends_with(extension)).take(count).collect();
        if (ours.len(), theirs.len()) != (count, count) {
            bail!(
                "of {count} {kind} entries we extract {}, and cuobjdump {}",
                ours.len(),
                theirs.len()
            );
        }
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            let (data, theirs) = (fs::read(ours)?, their_dir.join(theirs));
            if data != fs::read(&theirs)? {
                bail!("{ours} differs from {}", theirs.display());
            }
            (files, bytes) = (files + 1, bytes + data.len());
        }
    }
    println!("  the same {bytes} bytes in {files} extracted files");
    Ok(fs::remove_dir_all(scratch)?)
}
