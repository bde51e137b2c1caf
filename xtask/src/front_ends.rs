//! Measures which architectures get the same PTX from an nvcc. `cuda-build` keeps the answers in
//! `toolkit/front_ends.rs`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::Args;

use crate::bench::measure;
use crate::corpus::{self, FLAGS};
use crate::shell::{read, target_dir};

/// Only members of one family are compared.
const FAMILIES: [&[u32]; 2] = [&[80, 86, 87, 89], &[100, 103, 110, 120, 121]];

#[derive(Args)]
pub struct FrontEnds {
    /// The compiler to measure
    nvcc: PathBuf,
}

impl FrontEnds {
    pub fn run(self) -> Result<()> {
        let known: String = read(Command::new(&self.nvcc).arg("--list-gpu-arch"))?;
        let is_known = |arch: &u32| known.lines().any(|line| line == format!("compute_{arch}"));
        let mut groups: Vec<Vec<u32>> = Vec::new();
        for family in FAMILIES {
            let mut by_ptx: BTreeMap<String, Vec<u32>> = BTreeMap::new();
            for arch in family.iter().copied().filter(is_known) {
                by_ptx.entry(corpus_ptx(&self.nvcc, arch, family[0])?).or_default().push(arch);
            }
            groups.extend(by_ptx.into_values().filter(|group| group.len() > 1));
        }
        groups.sort();
        println!("{groups:?}");
        Ok(())
    }
}

/// The PTX for `arch` of the text that `text_arch` sees, without its `.target` lines.
fn corpus_ptx(nvcc: &Path, arch: u32, text_arch: u32) -> Result<String> {
    let (sources, dir) = (corpus::sources()?, target_dir().join("front-ends"));
    fs::create_dir_all(&dir)?;
    let output = |source: &PathBuf| dir.join(corpus::stem(source));
    let compile = |source: &PathBuf| {
        let mut nvcc = Command::new(nvcc);
        nvcc.args(FLAGS).args(["-ptx", &format!("-arch=compute_{arch}")]);
        for name in ["__CUDA_ARCH__", "__CUDA_ARCH_LIST__"] {
            nvcc.arg(format!("-Xcompiler=-U{name},-D{name}={text_arch}0"));
        }
        nvcc.arg(source).arg("-o").arg(output(source));
        nvcc
    };
    measure::all(
        sources.iter().map(compile).collect(),
        std::thread::available_parallelism()?.into(),
    )?;
    let mut all = String::new();
    for source in &sources {
        all += &fs::read_to_string(output(source))?.replace(&format!(".target sm_{arch}\n"), "");
    }
    Ok(all)
}
