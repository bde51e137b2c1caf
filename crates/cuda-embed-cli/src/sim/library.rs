//! Builds the simulator's shared library, optimised for this machine, and keeps it in the cache.
//!
//! It is built from the crates beside this one if the command came from a checkout or a git URL, and
//! otherwise from the registry's crate of the same version.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_embed_manifest::simulation::LIBRARY;
use serde_json::Value;

use crate::Result;
use crate::output::{self, shown};
use crate::package::{cargo, children, stdout_of};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TOP_CRATE: &str = "cuda-embed-sim-cudart";
/// The crates of this project that go into the library.
const CRATES: [&str; 5] =
    [TOP_CRATE, "cuda-embed-sim-driver", "cuda-embed-sim", "cuda-embed-manifest", "cuda-fatbin"];
/// The names under which programs look for the driver and the runtime.
const ALIASES: [&str; 3] = ["libcuda.so", "libcuda.so.1", "libcudart.so"];
/// A program that was linked with NVIDIA's runtime asks for a symbol version of the same name.
const VERSIONED: [&str; 2] = ["libcudart.so.12", "libcudart.so.13"];
/// Says which sources the directory's library was built from. It is written last.
const STAMP: &str = "built-from";

/// The directory with this project's crates. `cargo package` rewrites the manifest, and leaves none.
fn checkout() -> Option<&'static Path> {
    let is_packaged = !include_str!("../../Cargo.toml").contains("version.workspace");
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().filter(|_| !is_packaged)
}

/// With AVX2 the simulator is twice as fast. A cache may move between machines, so this is in its key.
fn cpu_flag() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    {
        use std::is_x86_feature_detected as has;
        if has!("avx2")
            && has!("fma")
            && has!("bmi1")
            && has!("bmi2")
            && has!("f16c")
            && has!("lzcnt")
            && has!("movbe")
        {
            return "-Ctarget-cpu=x86-64-v3";
        }
    }
    "-Ctarget-cpu=generic"
}

fn hash_files(dir: &Path, hasher: &mut DefaultHasher) {
    for path in std::collections::BTreeSet::from_iter(children(dir)) {
        match fs::read(&path) {
            Ok(bytes) => bytes.hash(hasher),
            Err(_) if path.ends_with("tests") => {}
            Err(_) => hash_files(&path, hasher),
        }
    }
}

/// `None` if the sources are gone, as Cargo's copy of a git repository is after a month.
fn sources_stamp() -> Option<String> {
    let Some(crates) = checkout() else { return Some(VERSION.to_owned()) };
    let mut hasher = DefaultHasher::new();
    CRATES.iter().for_each(|name| hash_files(&crates.join(name), &mut hasher));
    crates.join(TOP_CRATE).is_dir().then(|| format!("{:016x}", hasher.finish()))
}

/// Returns the directory with the library under all its names. `build_dir` is for Cargo's files.
pub(super) fn ensure(home: &Path, build_dir: &Path) -> Result<PathBuf> {
    let mut key = DefaultHasher::new();
    (checkout(), std::env::consts::ARCH, cpu_flag()).hash(&mut key);
    let dir = home.join(format!("{VERSION}-{:016x}", key.finish()));
    let (wanted, library_dir) = (sources_stamp(), dir.join("lib"));
    let is_built = || {
        fs::read_to_string(library_dir.join(STAMP))
            .is_ok_and(|built| wanted.as_ref().is_none_or(|it| *it == built))
    };
    if is_built() {
        return Ok(library_dir);
    }
    let Some(stamp) = &wanted else {
        let crates = shown(checkout().unwrap_or(home));
        return Err(format!("the simulator's sources are no longer in {crates}; run `cargo install` for this command again").into());
    };
    let cannot_write = |why: io::Error| format!("cannot write to {}: {why}", shown(&dir));
    let lock = fs::create_dir_all(&library_dir)
        .and_then(|()| File::create(dir.join("lock")))
        .map_err(cannot_write)?;
    if lock.try_lock().is_err() {
        output::status(&"waiting for another command that is building the simulator");
        lock.lock().map_err(cannot_write)?;
    }
    if !is_built() {
        output::status(&"building the simulator, once for this machine");
        write_project(&dir).map_err(cannot_write)?;
        install(&build(&dir, build_dir)?, &library_dir).map_err(cannot_write)?;
        VERSIONED.iter().try_for_each(|name| link_versioned(name, &library_dir))?;
        fs::write(library_dir.join(STAMP), stamp).map_err(cannot_write)?;
    }
    Ok(library_dir)
}

fn write_project(dir: &Path) -> io::Result<()> {
    let source = match checkout() {
        // A JSON string is a TOML string too.
        Some(crates) => format!("path = {}", Value::from(crates.join(TOP_CRATE).to_string_lossy())),
        None => format!("version = \"={VERSION}\""),
    };
    let manifest = format!(
        "[package]\nname = \"simulator\"\nedition = \"2024\"\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"cdylib\"]\n\
         [dependencies]\n{TOP_CRATE} = {{ {source} }}\n\
         [profile.simulator]\ninherits = \"release\"\nopt-level = 3\npanic = \"unwind\"\nlto = false\nincremental = false\n\
         [workspace]\n"
    );
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::write(dir.join("lib.rs"), format!("extern crate {};\n", TOP_CRATE.replace('-', "_")))?;
    // The dependencies then have the versions that the project tested.
    let tested = checkout().and_then(|crates| fs::read(crates.with_file_name("Cargo.lock")).ok());
    tested.map_or(Ok(()), |lock| fs::write(dir.join("Cargo.lock"), lock))
}

fn build(dir: &Path, build_dir: &Path) -> Result<PathBuf> {
    let mut command = cargo("rustc", None);
    command
        .args(["--profile=simulator", "--message-format=json-render-diagnostics", "--target-dir"])
        .arg(build_dir);
    command.args(["--", &format!("-Clink-arg=-Wl,-soname,lib{LIBRARY}.so")]).current_dir(dir);
    command
        .env("CARGO_ENCODED_RUSTFLAGS", cpu_flag())
        .env_remove("CARGO_BUILD_TARGET")
        .env_remove("CARGO_BUILD_BUILD_DIR");
    let messages =
        stdout_of(command).map_err(|why| format!("cannot build the simulator: {why}"))?;
    let mut messages = messages.lines().filter_map(|line| line.parse::<Value>().ok());
    let built = messages.rfind(|message| message["target"]["name"] == "simulator");
    Ok(built
        .and_then(|it| it["filenames"][0].as_str().map(PathBuf::from))
        .ok_or("cargo named no library")?)
}

/// A program that is running keeps the old file.
fn install(built: &Path, dir: &Path) -> io::Result<()> {
    let (name, partial) = (format!("lib{LIBRARY}.so"), dir.join("partial"));
    fs::copy(built, &partial)?;
    fs::rename(partial, dir.join(&name))?;
    #[cfg(unix)]
    for alias in ALIASES.map(|alias| dir.join(alias)).iter().filter(|alias| !alias.is_symlink()) {
        std::os::unix::fs::symlink(&name, alias)?;
    }
    Ok(())
}

/// Makes an empty library that has the symbol version `name`, and loads the simulator.
fn link_versioned(name: &str, dir: &Path) -> Result<()> {
    fs::write(dir.join("versions"), format!("{name} {{ }};\n"))?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-o", "partial", "-Wl,--version-script=versions,--no-as-needed", "-L."]);
    match cc.args([format!("-Wl,-soname,{name}"), format!("-l{LIBRARY}")]).current_dir(dir).status()
    {
        Ok(status) if status.success() => Ok(fs::rename(dir.join("partial"), dir.join(name))?),
        _ => Err("the simulator is linked with `cc`, which failed; install gcc".into()),
    }
}
