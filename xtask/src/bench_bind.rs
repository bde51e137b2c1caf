//! `cargo xtask bench-bind`: `bind!` over published crates of kernels, and what it adds to `cargo check`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use cuda_embed_manifest::{
    Body, Interface, Manifest, PACKED_FILE, PATH_VARIABLE, Type, static_name,
};
use serde_json::Value;
use test_support::{Project, Ran};

use crate::shell::target_dir;
use crate::{fetch, ports};

const RUNS: usize = 3;
const HEADER: &str = "//! Bindings.\n#![deny(warnings, missing_docs)]\n";
const EMBED: &str = "cuda_embed_runtime::embed!(pub);\n";

/// One launcher for candle's `affine_f32`, `affine_bf16` and the rest. Each is checked.
const AFFINE: &str = r#"
use cuda_embed_runtime::__private::{F8E4M3, bf16, f16};

/// # Safety
/// As candle's kernel requires.
#[cuda_embed_runtime::cuda_kernel(name = "affine_{T}", types = [F8E4M3 = "f8_e4m3"])]
pub unsafe fn affine<T>(numel: usize, num_dims: usize, info: Option<&[usize]>, inp: Option<&[T]>, out: &mut [T], mul: T, add: T);

const fn covered<T: AffineKernel>() {}
"#;

const GEMM: &str = "#include <cutlass/gemm/device/gemm.h>
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Gemm = cutlass::gemm::device::Gemm<Half, Rows, Half, Rows, float, Rows>;
void run(const Gemm::Arguments& arguments) { Gemm()(arguments); }";

/// These names are what a user writes, so they must not change.
const GEMM_USE: &str = "
/// The launcher.
pub use gemm_cu::cutlass::Kernel_Gemm;
/// The first matrix.
pub fn lhs(params: gemm_cu::KernelGemmParams) -> cuda_embed_runtime::DeviceAddr<cuda_embed_runtime::__private::f16> {
    params.ref_A.ptr_
}";

#[derive(clap::Args)]
pub struct Options {
    /// Binds the kernels of dfdx and mistralrs-paged-attn, and times nothing
    #[arg(long)]
    others: bool,
    /// Binds and documents a GEMM of CUTLASS, and times nothing
    #[arg(long, conflicts_with = "others")]
    cutlass: bool,
    /// Times `.constant` on two large arrays
    #[arg(long, conflicts_with_all = ["others", "cutlass"])]
    constants: bool,
}

pub fn run(options: Options) -> Result<()> {
    if options.cutlass {
        return bind_cutlass();
    }
    if options.constants {
        return time_constants();
    }
    if options.others {
        let dfdx = fetch::krate("dfdx", "0.13.0")?.join("src/tensor_ops");
        let files = sources(&dfdx, |_| true)?;
        bind("dfdx", &files, &format!(r#".archs("80").include({:?})"#, dfdx.join("utilities")))?;

        // The attention files are left out for their build time.
        let mistral = fetch::krate("mistralrs-paged-attn", "0.8.1")?.join("src/cuda");
        let files = sources(&mistral, |name| {
            !name.starts_with("pagedattention") && !name.contains("sinks")
        })?;
        let flags = r#".archs("80").define("ENABLE_FP8", "1").flag("--expt-extended-lambda")"#;
        return bind("mistralrs", &files, flags).map(drop);
    }

    let candle = fetch::krate("candle-kernels", "0.11.1")?.join("src");
    let mut files = sources(&candle, |name| name != "mmvq_gguf.cu")?;
    files.retain(|file| file.parent() == Some(&candle));
    let (project, path) = bind("candle", &files, r#".archs("120").flag("-O3")"#)?;
    let mut manifest = read_manifest(&path)?;
    check_affine_family(&project, &manifest)?;
    println!("\n`cargo check` after an edit, not incremental; the least of {RUNS} runs");
    println!("{:>8}  {:<24}{:>8}{:>8}", "kernels", "crate", "wall s", "CPU s");
    time_checks(&project, &manifest)?;

    // The macros read only the manifest, so ten times the kernels need no more compiling.
    for interface in manifest.modules.iter_mut().filter_map(|module| module.interface.as_mut()) {
        let copies = (0..10)
            .flat_map(|copy| interface.kernels.iter().map(move |kernel| (copy, kernel.clone())));
        let renamed = copies.map(|(copy, mut kernel)| {
            (kernel.symbol, kernel.names) = (format!("{}_copy{copy}", kernel.symbol), Vec::new());
            kernel
        });
        interface.kernels = renamed.collect();
    }
    let larger = path.with_file_name("tenfold.json");
    fs::write(path.with_file_name(PACKED_FILE), manifest.clone().into_packed("10"))?;
    fs::write(&larger, cuda_embed_manifest::json::compact(&manifest))?;
    let variables = format!(
        "cargo::rustc-env={PATH_VARIABLE}={}\ncargo::rustc-env=CUDA_EMBED_MANIFEST_ID=10",
        larger.display()
    );
    project.file("build.rs", format!("fn main() {{ println!(\"{{}}\", {variables:?}); }}"));
    time_checks(&project, &manifest)?;
    time_derives(&project)
}

fn bind_cutlass() -> Result<()> {
    let (include, source) =
        (ports::cutlass_headers()?.join("include"), target_dir().join("gemm.cu"));
    fs::write(&source, GEMM)?;
    let settings = format!(r#".archs("compute_80").include({include:?})"#);
    let (project, path) = bind("cutlass", &[source], &settings)?;
    let source = bindings(&read_manifest(&path)?) + GEMM_USE;
    succeed(project.file("src/lib.rs", source).cargo("doc --no-deps"))?;
    let pages = fs::read_dir(project.target_dir().join("doc/bind_cutlass/gemm_cu"))?;
    let names = pages.map(|page| Ok(page?.file_name().len())).collect::<Result<Vec<_>>>()?;
    println!(
        "`cargo doc` works; its longest file name has {} bytes",
        names.iter().max().unwrap_or(&0)
    );
    Ok(())
}

/// The `.cu` files under `dir` whose names are `wanted`.
fn sources(dir: &Path, wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if path.is_dir() {
            files.extend(sources(&path, wanted)?);
        } else if name.ends_with(".cu") && wanted(&name) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Builds `files`, and checks that binding them all gives no warning. Returns the manifest's path too.
fn bind(name: &str, files: &[PathBuf], settings: &str) -> Result<(Project, PathBuf)> {
    let project = Project::with(&format!("bind-{name}"), r#""f16", "f8""#, "");
    let common = r#".std("c++17").flag("--expt-relaxed-constexpr")"#;
    project
        .build_script(&format!("{common}{settings}.module_per_file({files:?})"))
        .file("src/lib.rs", "");
    let built = succeed(project.cargo("check --message-format=json"))?;
    let messages = built.text.lines().filter_map(|line| line.parse::<Value>().ok());
    let mut variables =
        messages.flat_map(|message| message["env"].as_array().cloned().unwrap_or_default());
    let variable =
        variables.find(|pair| pair[0] == PATH_VARIABLE).context("no manifest was written")?;
    let path = PathBuf::from(variable[1].as_str().unwrap_or_default());

    let manifest = read_manifest(&path)?;
    succeed(project.file("src/lib.rs", bindings(&manifest)).cargo("clippy"))?;
    let by_size: usize = interfaces(&manifest).map(checked_by_size).sum();
    println!(
        "{name}: {} files, {} kernels bound with no warning, {} structs and enums, {by_size} types known by \
         size alone; the manifest has {} bytes",
        files.len(),
        kernel_count(&manifest),
        interfaces(&manifest).map(|interface| interface.records.len()).sum::<usize>(),
        fs::metadata(&path)?.len(),
    );
    ensure!(by_size == 0, "some types were not described");
    Ok((project, path))
}

fn checked_by_size(interface: &Interface) -> usize {
    let params = interface.kernels.iter().flat_map(|kernel| &kernel.params).map(|param| &param.ty);
    let fields =
        interface.records.values().flat_map(|record| record.body.fields()).map(|field| &field.ty);
    let opaque = interface.records.values().filter(|record| record.body == Body::Opaque);
    params.chain(fields).filter(|ty| matches!(ty, Type::Bytes(_))).count() + opaque.count()
}

fn bindings(manifest: &Manifest) -> String {
    let bind = |name: &String| {
        let module = static_name(name).to_lowercase();
        format!("/// Kernels.\npub mod {module}_cu {{ cuda_embed_runtime::bind!({name:?}); }}\n")
    };
    [HEADER, EMBED].concat()
        + &manifest.modules.iter().map(|module| bind(&module.name)).collect::<String>()
}

/// Names the first kernel of each of ten modules.
fn ten_bindings(manifest: &Manifest) -> String {
    let first_kernels = manifest.modules.iter().filter_map(|module| {
        Some((&module.name, module.interface.as_ref()?.kernels.first()?.name()))
    });
    first_kernels.take(10).fold([HEADER, EMBED].concat(), |source, (module, kernel)| {
        format!("{source}/// Kernels.\npub mod {module}_cu {{ cuda_embed_runtime::bind!({module:?}, only = [{kernel:?}]); }}\n")
    })
}

fn check_affine_family(project: &Project, manifest: &Manifest) -> Result<()> {
    let kernels = interfaces(manifest).flat_map(|interface| &interface.kernels);
    let types = Vec::from_iter(kernels.filter_map(|kernel| kernel.symbol.strip_prefix("affine_")));
    let uses =
        types.iter().map(|name| format!("covered::<{}>();", name.replace("f8_e4m3", "F8E4M3")));
    let source = format!("{HEADER}{EMBED}{AFFINE}const _: () = {{ {} }};", String::from_iter(uses));
    succeed(project.file("src/lib.rs", source).cargo("check"))?;
    println!("one generic launcher covers `affine` for {}", types.join(", "));
    Ok(())
}

fn time_checks(project: &Project, manifest: &Manifest) -> Result<()> {
    let crates = [
        ("empty", HEADER.to_owned()),
        ("embed!", [HEADER, EMBED].concat()),
        ("embed! and bind! of ten", ten_bindings(manifest)),
        ("embed! and bind!", bindings(manifest)),
    ];
    let mut times = Vec::new();
    for (name, source) in crates {
        let (wall, cpu) = time_check(project, &source)?;
        println!("{:>8}  {name:<24}{wall:>8.2}{cpu:>8.2}", kernel_count(manifest));
        times.push(cpu);
    }
    println!("ten against all, in CPU time: {:.3}", times[2] / times[3]);
    Ok(())
}

fn time_derives(project: &Project) -> Result<()> {
    println!("\n{:>8}  {:<24}{:>8}{:>8}", "fields", "crate", "wall s", "CPU s");
    for count in [500, 1000, 2000, 4000] {
        let fields = String::from_iter((0..count).map(|number| format!("pub f{number}: f32,")));
        let source = format!(
            "#[derive(cuda_embed_runtime::DeviceType)] #[repr(C)] pub struct Wide {{ {fields} }}"
        );
        let (wall, cpu) = time_check(project, &source)?;
        println!("{count:>8}  {:<24}{wall:>8.2}{cpu:>8.2}", "derive(DeviceType)");
    }
    Ok(())
}

/// Each run changes the array, so the build script, nvcc and `bind!` all do their work.
fn time_constants() -> Result<()> {
    let project = Project::new("bind-constants");
    let module = r#"cuda_build::Module::new("m").file("table.cu").constant("TABLE", "table")"#;
    project.build_script(&format!(r#".archs("80").module({module})"#));
    project.file("src/lib.rs", format!("{EMBED}cuda_embed_runtime::bind!(\"m\");"));
    let mut salt = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 1_000_000;
    let mut time = |len: u64| {
        salt += 1;
        let numbers = String::from_iter((0..len).map(|number| format!("{},", number * 7 + salt)));
        project.file("table.cu", format!("constexpr int table[] = {{{numbers}}};"));
        let before = children_cpu_seconds()?;
        succeed(project.cargo("check"))?;
        Ok(children_cpu_seconds()? - before)
    };
    time(1)?;
    let mut least =
        |len| (0..RUNS).try_fold(f64::MAX, |least, _| time(len).map(|it| least.min(it)));
    let [small, large]: [Result<f64>; 2] = [least(6_554), least(65_536)];
    let (small, large) = (small?, large?);
    println!(
        "`cargo check` after an edit to a `.constant` array; the least CPU time of {RUNS} runs"
    );
    println!(
        "6,554 elements: {small:.2} s; 65,536: {large:.2} s; ratio {:.2}, goal 12",
        large / small
    );
    Ok(())
}

/// The least seconds on the clock and of CPU time.
fn time_check(project: &Project, source: &str) -> Result<(f64, f64)> {
    let (mut wall, mut cpu) = (f64::MAX, f64::MAX);
    for run in 0..RUNS {
        project.file("src/lib.rs", format!("{source}// {run}\n"));
        let (started, before) = (Instant::now(), children_cpu_seconds()?);
        succeed(project.cargo("check"))?;
        wall = wall.min(started.elapsed().as_secs_f64());
        cpu = cpu.min(children_cpu_seconds()? - before);
    }
    Ok((wall, cpu))
}

/// `cutime` and `cstime`, fields 16 and 17 in proc(5), which count hundredths of a second.
fn children_cpu_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat").context("this benchmark needs Linux")?;
    let from_third = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(from_third.skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

fn read_manifest(path: &Path) -> Result<Manifest> {
    Manifest::from_json(&fs::read_to_string(path)?).map_err(anyhow::Error::msg)
}

fn interfaces(manifest: &Manifest) -> impl Iterator<Item = &Interface> {
    manifest.modules.iter().filter_map(|module| module.interface.as_ref())
}

fn kernel_count(manifest: &Manifest) -> usize {
    interfaces(manifest).map(|interface| interface.kernels.len()).sum()
}

fn succeed(ran: Ran) -> Result<Ran> {
    let lines: Vec<_> = ran.text.lines().filter(|line| !line.starts_with('{')).collect();
    ensure!(ran.success, "cargo failed:\n{}", lines.join("\n"));
    Ok(ran)
}
