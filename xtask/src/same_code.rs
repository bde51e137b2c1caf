//! Compares every kernel's instructions with nvcc's, and the cost of the two builds.

use std::collections::{BTreeMap, btree_map};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use cuda_embed_manifest::{TIMINGS_FILE, Timings, json};
use cuda_fatbin::{Binary, Decoder};
use regex_lite::Regex;

use crate::bench::measure;
use crate::fetch;
use crate::shell::{read, target_dir};
use crate::subjects::{self, Subject};
use crate::test::Toolkit;

#[derive(Args)]
pub struct SameCode {
    /// Sources such as `llama/norm`, or whole projects: `candle`, `paged`, `quant`, `flash`, `llama`
    #[arg(default_values = ["candle", "paged", "quant", "llama"])]
    sources: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "89")]
    archs: Vec<String>,
    #[arg(long, value_enum, default_value = "13.0")]
    toolkit: Toolkit,
    /// Build a library, beside `nvcc -c`
    #[arg(long)]
    library: bool,
    #[arg(long)]
    incremental: bool,
    /// Take nvcc's output and times from an earlier run, where there is one
    #[arg(long)]
    reuse_nvcc: bool,
}

/// A kernel's code, its registers and shared memory, and the cubin that holds it with its symbol there.
struct Code {
    bytes: Vec<u8>,
    usage: (Option<u32>, Option<u64>, Option<u32>),
    cubin: std::rc::Rc<Vec<u8>>,
    symbol: String,
}

/// By target and C++ signature, since the symbol of a private kernel has an id of its build.
type Kernels = BTreeMap<(String, String), Code>;

/// How many kernels have nvcc's very bytes, and how many its instructions with other addresses.
#[derive(Default)]
pub struct Tally {
    pub same: usize,
    pub other_addresses: usize,
    pub different: Vec<String>,
}

impl SameCode {
    pub fn run(self) -> Result<()> {
        let (bin, folder) = (fetch::toolkit()?, target_dir().join("same-code"));
        let (nvcc, script) = (self.toolkit.nvcc(&bin)?, subjects::script(&folder)?);
        println!(
            "| Source | Kernels | Other addresses | Different | Shards | CPU, ours | CPU, nvcc | Ratio | Wall time, ratio | Peak memory, ours | nvcc |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
        let (mut different, mut cpu) = (Vec::new(), [0.0; 2]);
        for name in subjects::expand(&self.sources)? {
            let subject = Subject::new(&name, &folder.join(std::process::id().to_string()))?;
            different.extend(self.compare(&subject, &bin, &nvcc, &script, &mut cpu)?);
        }
        println!(
            "| all | | | | | {:.1} s | {:.1} s | {:.2} | | | |",
            cpu[0],
            cpu[1],
            cpu[0] / cpu[1]
        );
        fs::remove_file(script)?;
        ensure!(different.is_empty(), "these differ from nvcc's:\n{}", different.join("\n"));
        Ok(())
    }

    /// Prints one row, and returns the kernels that differ. Only then are the files kept.
    fn compare(
        &self,
        subject: &Subject,
        bin: &Path,
        nvcc: &Path,
        script: &Path,
        total_cpu: &mut [f64; 2],
    ) -> Result<Vec<String>> {
        let Ok((theirs, [cpu, wall, peak])) = self.by_nvcc(subject, nvcc) else {
            println!("| {} | skipped: nvcc does not compile it |", subject.name);
            return Ok(Vec::new());
        };
        let archs = format!("archs={}", self.archs.join(" "));
        let mut calls = vec![&*archs, if self.library { "library=m" } else { "module=m" }];
        calls.extend(self.incremental.then_some("incremental"));
        let time = measure::all(vec![subject.ours(script, nvcc, "ours", &calls)?], 1)?;
        let out = subject.dir.join("ours/cuda-embed");
        let timings = json::parse::<Timings>(&fs::read_to_string(out.join(TIMINGS_FILE))?)?;
        let ours =
            out.join(if self.library { "lib/libcuda_subject_1_0_0_m.a" } else { "m.fatbin" });
        let Tally { same, other_addresses, different } =
            compare(&ours, &theirs, bin, self.incremental)?;
        *total_cpu = [total_cpu[0] + time.cpu, total_cpu[1] + cpu];
        let own_peak = timings.steps.iter().filter_map(|step| step.peak_bytes).max().unwrap_or(0);
        println!(
            "| {} | {} | {other_addresses} | {} | {} | {:.1} s | {cpu:.1} s | {:.2} | {:.2} | {} MiB | {peak:.0} MiB |",
            subject.name,
            same + other_addresses + different.len(),
            different.len(),
            timings.steps.iter().filter(|step| step.step == "shard").count(),
            time.cpu,
            time.cpu / cpu,
            time.wall / wall,
            own_peak >> 20,
        );
        let is_usual = |note: &str| note.ends_with("shards ran") || note.ends_with("it is light");
        timings
            .notes
            .iter()
            .filter(|it| !is_usual(&it.text))
            .for_each(|it| eprintln!("  {}", it.text));
        if different.is_empty() {
            fs::remove_dir_all(&subject.dir)?;
        }
        Ok(different.into_iter().map(|kernel| format!("{}: {kernel}", subject.name)).collect())
    }

    /// nvcc's output, with its CPU time, its wall time and the peak of its largest process in MiB.
    fn by_nvcc(&self, subject: &Subject, nvcc: &Path) -> Result<(PathBuf, [f64; 3])> {
        let kind = if self.library { "-c" } else { "-fatbin" };
        let version = read(Command::new(nvcc).arg("--version"))?;
        let version =
            version.split(", V").nth(1).and_then(|it| it.lines().next()).context("no version")?;
        let name = format!("{version}/{}-{}{kind}", subject.name, self.archs.join("-"));
        let output = target_dir().join("same-code/nvcc").join(name);
        let figures = output.with_added_extension("json");
        if !(self.reuse_nvcc && figures.exists()) {
            fs::create_dir_all(output.with_file_name(""))?;
            let mut command =
                subject.nvcc(nvcc, &Vec::from_iter(self.archs.iter().map(String::as_str)));
            command.args([kind, "-w", "-o"]).arg(&output);
            let (time, peak) = measure::with_peak_of_children(&mut command)?;
            fs::write(&figures, serde_json::to_string(&[time.cpu, time.wall, peak])?)?;
        }
        Ok((output, serde_json::from_str(&fs::read_to_string(figures)?)?))
    }
}

/// Compares two files that hold fatbins. `bin` has nvdisasm.
///
/// Constant bank 4 is an image's table of addresses, and bank 3 holds its `__constant__` variables.
/// The slots of the first may differ, and with `are_apart` those of the second too.
pub fn compare(ours: &Path, theirs: &Path, bin: &Path, are_apart: bool) -> Result<Tally> {
    let scratch = ours.with_added_extension("cubin");
    let (ours, theirs) = (kernels(ours)?, kernels(theirs)?);
    let slot = Regex::new(if are_apart {
        r"(c\[0x[34]\])\[([^\]]*)\]"
    } else {
        r"(c\[0x4\])\[([^\]]*)\]"
    })?;
    let mut listings = BTreeMap::new();
    let mut instructions = |code: &Code| -> Result<Vec<String>> {
        if let btree_map::Entry::Vacant(slot) = listings.entry(code.cubin.as_ptr()) {
            fs::write(&scratch, &*code.cubin)?;
            let listing = read(
                Command::new(bin.join("cuobjdump"))
                    .arg("-sass")
                    .arg(&scratch)
                    .env("NVDISASM_PATH", bin),
            )?;
            slot.insert(listing);
        }
        let mut functions = listings[&code.cubin.as_ptr()].split("Function : ");
        let own =
            functions.find(|it| it.lines().next() == Some(&code.symbol)).context("no listing")?;
        let lines =
            own.lines().filter_map(|line| Some(line.split_once("*/")?.1.split_once(';')?.0));
        Ok(without_slots(lines.map(str::trim), &slot))
    };
    let mut tally = Tally::default();
    tally.different.extend(
        ours.keys().filter(|it| !theirs.contains_key(it)).map(|it| format!("{it:?} is not nvcc's")),
    );
    for (place, theirs) in &theirs {
        match ours.get(place).filter(|ours| ours.usage == theirs.usage) {
            Some(ours) if ours.bytes == theirs.bytes => tally.same += 1,
            Some(ours)
                if ours.bytes.len() == theirs.bytes.len()
                    && instructions(ours)? == instructions(theirs)? =>
            {
                tally.other_addresses += 1
            }
            _ => tally.different.push(format!("{place:?}")),
        }
    }
    Ok(tally)
}

/// `slot` captures a bank and its index. Where that is a register, the number that was moved into it goes too.
fn without_slots<'a>(lines: impl Iterator<Item = &'a str>, slot: &Regex) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for line in lines {
        if let Some(index) = slot.captures(line).map(|found| format!(" {}, ", &found[2]))
            && let Some(mov) = all.iter_mut().rfind(|it| {
                it.contains("MOV")
                    && it.split_once(", ").is_some_and(|it| format!("{}, ", it.0).ends_with(&index))
            })
            && let Some(number) = mov.rfind(", 0x")
        {
            mov.truncate(number);
        }
        all.push(slot.replace_all(line, "$1").into_owned());
    }
    all
}

fn kernels(file: &Path) -> Result<Kernels> {
    let (bytes, mut all) =
        (fs::read(file).with_context(|| file.display().to_string())?, Kernels::new());
    let private_id = Regex::new(r"_INTERNAL_\w+|_GLOBAL__N_\w+")?;
    for entry in Binary::parse(&bytes)?.entries().filter(|entry| !entry.target().is_virtual()) {
        let mut decoder = Decoder::new();
        let listed = decoder.kernels(entry)?.unwrap_or_default();
        let cubin = std::rc::Rc::new(decoder.decode(entry)?.to_vec());
        for kernel in listed {
            let symbol = kernel.name().to_owned();
            let name = cuda_fatbin::cpp_signature(&symbol).filter(|_| private_id.is_match(&symbol));
            let name =
                name.map_or(symbol.clone(), |name| private_id.replace_all(&name, "").into_owned());
            let usage = (kernel.registers(), kernel.shared_bytes(), kernel.stack_bytes());
            let code = Code {
                bytes: cubin[kernel.code_range()].to_vec(),
                usage,
                cubin: cubin.clone(),
                symbol,
            };
            all.insert((entry.target().to_string(), name), code);
        }
    }
    Ok(all)
}
