//! candle's own CUDA tests, unedited. Only the build script of candle-kernels is ours.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use test_support::Ran;

use super::sim;
use crate::fetch;
use crate::shell::{root, run, target_dir};

const VERSION: &str = "0.11.1";
const CRATES: [&str; 3] = ["candle-core", "candle-nn", "candle-kernels"];
const BUILD_SCRIPT: &str = include_str!("../../../tests/sim/candle/build.rs");
/// The test files of the short run, which need neither the quantised kernels nor the host library.
const QUICK: [&str; 4] =
    ["--test=pool_tests", "--test=conv_tests", "--test=layout_tests", "--test=ops"];
/// A test that runs on the GPU has one of these in its name.
const FILTERS: [&str; 2] = ["gpu", "cuda"];
const LOADER: &str = "src/cuda_backend/device.rs";
/// candle loads one text for each source. These edits make it load the shard that has the kernel.
const LOAD_SHARDS: [(&str, &str); 2] = [
    (
        "mdl.index()].as_ref()",
        "mdl.index()].as_ref().filter(|it| it.load_function(fn_name).is_ok())",
    ),
    (
        "mdl.ptx()",
        r#"mdl.ptx().split('\x0c').find(|it| it.contains(&format!(".entry {fn_name}("))).unwrap()"#,
    ),
];

#[derive(clap::Args)]
pub struct Candle {
    /// Only four of the test files
    #[arg(long)]
    quick: bool,
    /// Build the kernels incrementally, with an image for each shard
    #[arg(long)]
    incremental: bool,
    /// More arguments for `sim test`, such as --gpu=a100 or --seed=1
    #[arg(last = true)]
    args: Vec<String>,
}

impl Candle {
    pub fn run(self) -> Result<()> {
        let dir = workspace(self.incremental)?;
        let stand_ins = build_stand_ins(&dir)?;
        let test = || -> Result<Command> {
            let mut test = sim(
                &dir,
                &["test", "--features=cuda", "--no-fail-fast", "-pcandle-core", "-pcandle-nn"],
            )?;
            test.args(if self.quick { &QUICK[..] } else { &["--lib", "--tests"] }).args(&self.args);
            test.env("CUDARC_CUDA_VERSION", "13000").env("CANDLE_QUICK", self.quick.to_string());
            test.envs(self.incremental.then_some(("CUDA_EMBED_INCREMENTAL", "1")));
            test.env("LIBRARY_PATH", &stand_ins)
                .env("LD_LIBRARY_PATH", &stand_ins)
                .env_remove("CARGO_TARGET_DIR");
            Ok(test)
        };
        run(test()?.arg("--no-run"))?;
        let started = Instant::now();
        let ran = Ran::of(test()?.arg("--").args(FILTERS));
        print!("{}", ran.text);
        let count = |verdict: &str| {
            ran.text
                .lines()
                .filter(|line| line.starts_with("test ") && line.ends_with(verdict))
                .count()
        };
        let (passed, seconds) = (count("... ok"), started.elapsed().as_secs_f64());
        println!(
            "candle on the simulator: {passed} passed, {} failed, in {seconds:.0} s",
            count("... FAILED")
        );
        ensure!(ran.success && passed > 0, "a test failed, or the simulator made a report");
        Ok(())
    }
}

/// Lets a `sim` command build a program that depends on candle, with the kernels of the short run.
/// They are copied to `dir`, and `source` is where their build script gets our crates.
pub fn serve(command: &mut Command, dir: &Path, source: &str) -> Result<()> {
    let _ = fs::remove_dir_all(dir);
    run(Command::new("cp").arg("-R").arg(fetch::krate("candle-kernels", VERSION)?).arg(dir))?;
    fs::write(dir.join("Cargo.toml"), kernels_manifest(|_| source.to_owned())?)?;
    fs::write(dir.join("build.rs"), BUILD_SCRIPT)?;
    let stand_ins = build_stand_ins(dir)?;
    command.arg(format!("--config=patch.crates-io.candle-kernels.path={dir:?}"));
    command.env("CUDARC_CUDA_VERSION", "13000").env("CANDLE_QUICK", "true");
    command.env("LIBRARY_PATH", &stand_ins).env("LD_LIBRARY_PATH", &stand_ins);
    Ok(())
}

/// The manifest of candle-kernels, with two of our crates as its build dependencies.
fn kernels_manifest(source_of: impl Fn(&str) -> String) -> Result<String> {
    let manifest = fs::read_to_string(fetch::krate("candle-kernels", VERSION)?.join("Cargo.toml"))?;
    let (before, _) = manifest.split_once("[build-dependencies").unwrap_or((&manifest, ""));
    let ours =
        ["cuda-build", "cuda-fatbin"].map(|name| format!("{name} = {{ {} }}\n", source_of(name)));
    Ok(format!("{before}[build-dependencies]\n{}", ours.concat()))
}

/// A workspace of the three crates, in which candle-kernels has our build script.
fn workspace(is_incremental: bool) -> Result<PathBuf> {
    let dir = fetch::once("candle-on-the-simulator", |dir| {
        fs::create_dir_all(dir)?;
        for name in CRATES {
            run(Command::new("cp")
                .arg("-R")
                .arg(fetch::krate(name, VERSION)?)
                .arg(dir.join(name)))?;
        }
        Ok(())
    })?;
    let manifest =
        kernels_manifest(|name| format!("path = {:?}", root().join("crates").join(name)))?;
    let patches = CRATES.map(|name| format!("{name}.path = {name:?}\n")).concat();
    let mut loader = fs::read_to_string(fetch::krate("candle-core", VERSION)?.join(LOADER))?;
    for (from, to) in LOAD_SHARDS.iter().filter(|_| is_incremental) {
        loader = loader.replace(from, to);
    }
    let files = [
        (&*format!("candle-core/{LOADER}"), loader),
        ("candle-kernels/Cargo.toml", manifest),
        ("candle-kernels/build.rs", BUILD_SCRIPT.to_owned()),
        (
            "Cargo.toml",
            format!(
                "[workspace]\nresolver = \"3\"\nmembers = {CRATES:?}\n[profile.dev]\ndebug = false\n[patch.crates-io]\n{patches}"
            ),
        ),
    ];
    for (name, text) in files {
        if fs::read_to_string(dir.join(name)).ok().as_ref() != Some(&text) {
            fs::write(dir.join(name), text)?;
        }
    }
    Ok(dir)
}

/// candle links four of NVIDIA's libraries, and calls two. One library of ours has all four names.
fn build_stand_ins(dir: &Path) -> Result<PathBuf> {
    let out = target_dir().join("fetched/candle-stand-ins");
    fs::create_dir_all(&out)?;
    let mut compile = Command::new("g++");
    compile
        .args(["-O2", "-shared", "-fPIC", "-Wl,-soname,libcublas.so", "-I"])
        .arg(fetch::toolkit()?.join("../include"));
    run(compile
        .arg(root().join("tests/sim/candle/stand_ins.cpp"))
        .arg("-o")
        .arg(out.join("libcublas.so"))
        .current_dir(dir))?;
    for name in ["libcublasLt.so", "libcurand.so", "libnvrtc.so"] {
        fs::copy(out.join("libcublas.so"), out.join(name))?;
    }
    Ok(out)
}
