//! Edits published kernels at random, and compares each incremental build with a cold one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use test_support::edits::{Editor, Kind};

use crate::corpus::{self, FLAGS};
use crate::fetch;
use crate::shell::{cargo, run, target_dir};

#[derive(Args)]
pub struct EditTest {
    /// The sources, as `candle/FILE` or `llama/FILE`, without `.cu`
    #[arg(default_values = ["candle/reduce", "candle/quantized", "llama/norm", "llama/getrows"])]
    sources: Vec<String>,
    /// How often each kind of edit is made to each source
    #[arg(long, default_value_t = 1)]
    rounds: usize,
    /// Make a cold build only after this many edits, and after the last
    #[arg(long, default_value_t = 1)]
    every: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// llama.cpp's shared header calls these in host code, which is never compiled here.
const CUBLAS: &str = "typedef int cublasStatus_t;
typedef struct cublasContext* cublasHandle_t;
enum { CUBLAS_STATUS_SUCCESS, CUBLAS_TF32_TENSOR_OP_MATH };
const char* cublasGetStatusString(int);
int cublasCreate(...), cublasSetMathMode(...), cublasSetStream(...);
";

/// A copy of one source with its headers.
struct Subject {
    dir: PathBuf,
    nvcc: PathBuf,
    calls: Vec<String>,
    /// The source, then the headers that are edited if the source has no place for an edit.
    files: Vec<PathBuf>,
}

#[derive(Default)]
struct Tally {
    edits: usize,
    changed_code: usize,
}

impl EditTest {
    pub fn run(self) -> Result<()> {
        run(cargo().args(["build", "--quiet", "--package", "build-tests", "--bin", "script"]))?;
        let (nvcc, mut editor) = (fetch::toolkit()?.join("nvcc"), Editor::new(self.seed));
        let mut tallies = BTreeMap::<Kind, Tally>::new();
        for name in &self.sources {
            let compared = self.test(&Subject::new(name, &nvcc)?, &mut editor, &mut tallies)?;
            println!("{name}: {compared} cold builds equal the incremental ones");
        }
        println!("\n| Edit | Made | Changed the code |\n|---|--:|--:|");
        for (kind, Tally { edits, changed_code }) in tallies {
            println!("| {kind:?} | {edits} | {changed_code} |");
        }
        Ok(())
    }

    fn test(
        &self,
        subject: &Subject,
        editor: &mut Editor,
        tallies: &mut BTreeMap<Kind, Tally>,
    ) -> Result<usize> {
        let mut warm = subject.build("warm")?.map_err(anyhow::Error::msg)?;
        let (mut unchecked, mut compared) = (Vec::new(), 0);
        let kinds = Vec::from_iter((0..self.rounds).flat_map(|_| editor.round()));
        for (index, &kind) in kinds.iter().enumerate() {
            if let Some(code) = subject.edit(kind, editor)? {
                let tally = tallies.entry(kind).or_default();
                tally.edits += 1;
                tally.changed_code += usize::from(code != warm);
                warm = code;
                unchecked.push(kind);
            }
            if unchecked.len() >= self.every || (index + 1 == kinds.len() && !unchecked.is_empty())
            {
                let _ = fs::remove_dir_all(subject.dir.join("cold"));
                ensure!(
                    subject.build("cold")?.is_ok_and(|cold| cold == warm),
                    "after {unchecked:?}, `warm` and `cold` differ in {}",
                    subject.dir.display()
                );
                unchecked.clear();
                compared += 1;
            }
        }
        Ok(compared)
    }
}

impl Subject {
    fn new(name: &str, nvcc: &Path) -> Result<Self> {
        let dir = target_dir().join("edit-test").join(name);
        let _ = fs::remove_dir_all(&dir);
        let (stem, headers, mut calls): (_, &[&str], Vec<String>) = match name.split_once('/') {
            Some(("candle", stem)) => {
                corpus::copy(&corpus::sources()?, &dir)?;
                (stem, &["cuda_utils.cuh"], FLAGS.map(|flag| format!("flag={flag}")).into())
            }
            Some(("llama", stem)) => {
                let ggml = fetch::krate("llama-cpp-sys-2", "0.1.161")?.join("llama.cpp/ggml");
                for folder in ["include", "src", "src/ggml-cuda"] {
                    copy_files(&ggml.join(folder), &dir.join("src"))?;
                }
                copy_files(&ggml.join("src/ggml-cuda/vendors"), &dir.join("src/vendors"))?;
                fs::write(dir.join("src/cublas_v2.h"), CUBLAS)?;
                let calls = ["include=src", "std=c++17", "fast_math", "flag=--extended-lambda"];
                (stem, &["ggml-common.h", "common.cuh"], calls.map(String::from).into())
            }
            _ => bail!("{name} is not `candle/FILE` or `llama/FILE`"),
        };
        let source = format!("{stem}.cu");
        calls.extend(["archs=89+PTX", "incremental", "module=m"].map(String::from));
        calls.push(format!("file=src/{source}"));
        let files = [&*source].into_iter().chain(headers.iter().copied());
        let files = files.map(|file| dir.join("src").join(file)).collect();
        Ok(Self { dir, nvcc: nvcc.to_owned(), calls, files })
    }

    /// The code after an edit that compiles, if one is found in a few tries.
    fn edit(&self, kind: Kind, editor: &mut Editor) -> Result<Option<Vec<u8>>> {
        for file in self.files.iter().flat_map(|file| [file; 2]) {
            let before = fs::read_to_string(file).with_context(|| file.display().to_string())?;
            let Some(after) = editor.edit(kind, &before) else { continue };
            fs::write(file, after)?;
            match self.build("warm")? {
                Ok(code) => return Ok(Some(code)),
                Err(_) => fs::write(file, before)?,
            }
        }
        Ok(None)
    }

    /// The images and their table, or the compiler's messages. `state` holds the output and the cache.
    fn build(&self, state: &str) -> Result<Result<Vec<u8>, String>> {
        let out = self.dir.join(state);
        fs::create_dir_all(&out)?;
        let mut script = Command::new(target_dir().join("debug/script"));
        test_support::without_settings(script.args(&self.calls)).env_remove("CARGO_MAKEFLAGS");
        script.env("CARGO_MANIFEST_DIR", &self.dir).env("OUT_DIR", &out);
        script.env("CUDA_EMBED_CACHE", out.join("cache")).env("CUDA_EMBED_NVCC", &self.nvcc);
        let ran = test_support::Ran::of(&mut script);
        if !ran.success {
            return Ok(Err(ran.text));
        }
        ensure!(!ran.text.contains("compiled whole"), "this tests no fingerprint:\n{}", ran.text);
        let read = |file: &str| fs::read(out.join("cuda-embed").join(file));
        Ok(Ok([read("m.fatbin")?, read("m.places")?].concat()))
    }
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            test_support::write(&to.join(entry.file_name()), fs::read(entry.path())?);
        }
    }
    Ok(())
}
