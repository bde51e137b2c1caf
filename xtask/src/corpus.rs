//! Real input: candle's kernels, unmodified, in one binary.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;

use crate::fetch;
use crate::shell::{read, run};
use test_support::Project;

pub const ARCHS: &str = "80 86 89 90 100 120+PTX";
pub const FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];
const MOST_BYTES: usize = 6_500_000;

/// The files that candle itself builds as PTX.
pub fn sources() -> Result<Vec<PathBuf>> {
    let dir: PathBuf = fetch::krate("candle-kernels", "0.11.1")?.join("src");
    let mut files: Vec<PathBuf> =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|e| e == "cu") && !file.ends_with("mmvq_gguf.cu")
    });
    files.sort();
    ensure!(files.len() == 11, "expected 11 sources, found {files:?}");
    Ok(files)
}

/// Copies `sources`, and the headers beside them, into a package's `src`.
pub fn copy(sources: &[PathBuf], package: &Path) -> Result<()> {
    for entry in fs::read_dir(sources[0].with_file_name(""))? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if sources.contains(&path) || path.extension().is_some_and(|e| e == "cuh") {
            test_support::write(&package.join("src").join(name), fs::read(&path)?);
        }
    }
    Ok(())
}

pub fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

#[derive(Args)]
pub struct Corpus {
    /// Build only two of the eleven files
    #[arg(long)]
    pub quick: bool,
}

const MAIN: &str = r#"
#![deny(warnings)]
use cuda_embed_runtime::{Launch, Null, cuda_kernel};

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn affine_f32(numel: usize, num_dims: usize, info: Option<&[usize]>, inp: &[f32], out: &mut [f32], mul: f32, add: f32);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().any(|arg| arg == "list") {
        println!("{}", cuda_embed_runtime::device_count());
        println!("{}", MODULES.iter().map(|module| module.bytes().len()).sum::<usize>());
        MODULES.iter().flat_map(|module| module.kernels()).for_each(|kernel| println!("{kernel}"));
        return Ok(());
    }
    let stream = cuda_embed_runtime::context(0)?.default_stream();
    let (x, mut y) = (stream.clone_htod(&[1.0f32, 2.0, 3.0])?, stream.alloc_zeros::<f32>(3)?);
    unsafe { affine_f32(&stream, Launch::for_elements(3), 3, 0, Null, &x, &mut y, 2.0, 0.5)? };
    println!("{:?}", stream.clone_dtoh(&y)?);
    Ok(())
}
"#;

impl Corpus {
    pub fn run(self) -> Result<()> {
        let bin: PathBuf = fetch::toolkit()?;
        let mut files: Vec<PathBuf> = sources()?;
        files.retain(|file| !self.quick || ["affine", "fill"].contains(&&*stem(file)));
        let project = Project::with("corpus", r#""f16", "f8""#, "");
        let flags: String = FLAGS.map(|flag| format!(".flag({flag:?})")).concat();
        project.build_script(&format!(".archs({ARCHS:?}){flags}.module_per_file([\"src/*.cu\"])"));
        copy(&files, project.dir())?;
        let names: Vec<String> = files.iter().map(|file| stem(file)).collect();
        let statics = String::from_iter(
            names.iter().map(|name| format!("&cuda_modules::{},", name.to_uppercase())),
        );
        let bindings = String::from_iter(
            names
                .iter()
                .map(|name| format!("mod {name} {{ cuda_embed_runtime::bind!({name:?}); }}\n")),
        );
        project.file(
            "src/main.rs",
            format!(
                "{MAIN}{bindings}static MODULES: &[&cuda_embed_runtime::Module] = &[{statics}];"
            ),
        );
        run(project.command("build --quiet").env("CUDA_EMBED_NVCC", bin.join("nvcc")))?;
        let binary: PathBuf = project.binary("debug");

        let listing: String = read(Command::new(&binary).arg("list"))?;
        let mut lines = listing.lines();
        let (gpus, bytes): (usize, usize) =
            (lines.next().unwrap_or("").parse()?, lines.next().unwrap_or("").parse()?);
        let ours: BTreeSet<&str> = lines.collect();
        let symbols: String =
            read(Command::new(bin.join("cuobjdump")).arg("-symbols").arg(&binary))?;
        let entries =
            symbols.lines().filter(|line| line.split_whitespace().any(|word| word == "ENTRY"));
        let theirs: BTreeSet<&str> =
            entries.filter_map(|line| line.split_whitespace().last()).collect();
        ensure!(!ours.is_empty() && ours == theirs, "the kernels differ: {:?}", &ours ^ &theirs);
        println!("{} files, {} kernels, the same as cuobjdump finds", files.len(), ours.len());
        println!("the fatbins total {bytes} bytes");
        ensure!(bytes <= MOST_BYTES, "that is over {MOST_BYTES}");
        launch(&project, &bin.join("nvcc"), gpus > 0)
    }
}

fn launch(project: &Project, nvcc: &Path, has_gpu: bool) -> Result<()> {
    let (mut command, place) = match has_gpu {
        true => (Command::new(project.binary("debug")), "this machine's GPU"),
        false => (project.sim("run --quiet"), "the simulator"),
    };
    let result = read(command.env("CUDA_EMBED_NVCC", nvcc))?;
    ensure!(result.trim() == "[2.5, 4.5, 6.5]", "affine_f32 gave {result}");
    println!("affine_f32 gives the right result on {place}");
    Ok(())
}
