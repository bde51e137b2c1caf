//! Installs NVIDIA's wheels. The toolkit is put together beside its folder and then renamed, so
//! that folder is never half made.

use std::collections::BTreeSet;
use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{Subcommand, ValueEnum};
use cuda_build::__private::{INSTALLED_RELEASE, installed_dir};

use super::driver_stub;
use crate::Result;
use crate::output::{self, escape};

/// Each is pinned, since wheels left to pip mix releases. cuobjdump has no wheel for 13.0, and
/// later ones read its output.
const WHEELS: [&str; 7] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-cuobjdump==13.5.76",
    DISASSEMBLER_WHEEL,
];
const DISASSEMBLER_WHEEL: &str = "nvidia-cuda-nvdisasm==13.5.76";
const ROOT: &str = "nvidia/cu13";

#[derive(Subcommand)]
pub enum Toolkit {
    /// Fetches nvcc 13.0 and cuobjdump with pip, into the user's data folder
    ///
    /// Needs Python with pip, but no root and no GPU. The wheels are NVIDIA's, under NVIDIA's
    /// licence.
    Install {
        /// Also fetch these libraries, with their headers
        #[arg(long, value_name = "LIBRARIES", value_delimiter = ',', num_args = 1.., value_parser = library)]
        with: Vec<Library>,
    },
    /// Prints the installed toolkit's folder, whose `bin` has nvcc and cuobjdump
    Path,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Library {
    Curand,
    Cublas,
    /// The headers for ranges and marks in a profiler
    Nvtx,
    /// A `libcuda.so` to link with on a machine that has no driver
    DriverStub,
}

fn library(name: &str) -> std::result::Result<Library, &'static str> {
    Library::from_str(name.trim(), true)
        .map_err(|_| "the libraries are curand, cublas, nvtx and driver-stub")
}

impl Library {
    /// Its wheel, and a file that shows it is installed. No wheel has the driver's stub.
    fn wheel_and_file(self) -> (Option<&'static str>, &'static str) {
        match self {
            Self::Curand => (Some("nvidia-curand==10.4.0.35"), "include/curand_kernel.h"),
            Self::Cublas => (Some("nvidia-cublas==13.1.1.3"), "include/cublas_v2.h"),
            Self::Nvtx => (Some("nvidia-nvtx==13.0.85"), "include/nvtx3/nvToolsExt.h"),
            Self::DriverStub => (None, driver_stub::FILE),
        }
    }

    fn is_in(self, dir: &Path) -> bool {
        dir.join(ROOT).join(self.wheel_and_file().1).is_file()
    }
}

fn is_whole(dir: &Path) -> bool {
    let has = |tool: &&str| dir.join(ROOT).join(format!("{tool}{EXE_SUFFIX}")).is_file();
    ["bin/nvcc", "bin/ptxas", "bin/nvlink", "bin/cuobjdump", "nvvm/bin/cicc"].iter().all(has)
}

impl Toolkit {
    pub fn run(self) -> Result<()> {
        let dir: PathBuf = installed_dir().ok_or("this user has no data folder; set HOME")?;
        let root: String = escape(&dir.join(ROOT).to_string_lossy()).into_owned();
        match self {
            Self::Path if is_whole(&dir) => output::text(|out| writeln!(out, "{root}")),
            Self::Path => {
                Err("no toolkit is installed; run `cargo cuda-embed toolkit install`".into())
            }
            Self::Install { with } => {
                install(&dir, with.into_iter().collect()).map_err(|why| {
                    format!("cannot install the toolkit into {}: {why}", dir.display())
                })?;
                output::text(|out| writeln!(out, "CUDA {INSTALLED_RELEASE} is installed in {root}"))
            }
        }
    }
}

fn install(dir: &Path, mut libraries: BTreeSet<Library>) -> Result<()> {
    fs::create_dir_all(dir.parent().unwrap_or(dir))?;
    let beside = |suffix: &str| {
        let mut name: std::ffi::OsString = dir.into();
        name.push(format!(".{suffix}"));
        PathBuf::from(name)
    };
    let lock: File = File::create(beside("lock"))?;
    lock.lock()?;
    let (partial, old) = (beside("partial"), beside("old"));
    for leftover in [&partial, &old].into_iter().filter(|leftover| leftover.exists()) {
        fs::remove_dir_all(leftover)?;
    }
    if is_whole(dir) && libraries.iter().all(|library| library.is_in(dir)) {
        return Ok(());
    }
    libraries.extend(Library::value_variants().iter().filter(|library| library.is_in(dir)));
    pip_install(
        &partial,
        WHEELS.into_iter().chain(libraries.iter().filter_map(|l| l.wheel_and_file().0)),
    )?;
    if libraries.contains(&Library::DriverStub) && !Library::DriverStub.is_in(&partial) {
        driver_stub::build(&partial.join(ROOT))?;
    }
    if !is_whole(&partial) || !libraries.iter().all(|library| library.is_in(&partial)) {
        return Err("pip ended without all the files; try again".into());
    }
    if dir.exists() {
        fs::rename(dir, &old)?;
    }
    fs::rename(&partial, dir)?;
    Ok(if old.exists() { fs::remove_dir_all(&old) } else { Ok(()) }?)
}

fn disassembler_dir() -> Option<PathBuf> {
    Some(installed_dir()?.with_file_name(DISASSEMBLER_WHEEL.replace("==", "-")))
}

fn disassembler_in(dir: &Path) -> PathBuf {
    dir.join(ROOT).join(format!("bin/nvdisasm{EXE_SUFFIX}"))
}

/// Where `nvdisasm` is after `toolkit install`, and after [`fetch_disassembler`].
pub fn own_disassemblers() -> impl Iterator<Item = PathBuf> {
    [installed_dir(), disassembler_dir()].into_iter().flatten().map(|dir| disassembler_in(&dir))
}

/// Installs `nvdisasm` alone, which is a small part of the toolkit.
pub fn fetch_disassembler() -> Result<PathBuf> {
    let dir = disassembler_dir().ok_or("this user has no data folder; set HOME")?;
    let fetch = || -> Result<()> {
        let parent = dir.parent().unwrap_or(&dir);
        fs::create_dir_all(parent)?;
        let partial = tempfile::tempdir_in(parent)?;
        pip_install(partial.path(), [DISASSEMBLER_WHEEL].into_iter())?;
        match fs::rename(partial.path(), &dir) {
            // Another run may have got there first.
            Err(why) if !disassembler_in(&dir).is_file() => Err(why.into()),
            _ => Ok(()),
        }
    };
    let shown = output::shown(&dir);
    output::warning(&format_args!("fetching NVIDIA's nvdisasm with pip, into {shown}"));
    fetch().map_err(|why| format!("cannot install nvdisasm into {shown}: {why}"))?;
    Ok(disassembler_in(&dir))
}

fn pip_install<'a>(target: &Path, wheels: impl Iterator<Item = &'a str>) -> Result<()> {
    // On Windows `python3` is often only a link to Microsoft's store.
    let names =
        if cfg!(windows) { ["py", "python", "python3"] } else { ["python3", "python", "py"] };
    let python = names.into_iter().find_map(|name| which::which(name).ok());
    let mut pip = Command::new(python.ok_or("Python is not on PATH; install Python 3 with pip")?);
    pip.args([
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--only-binary=:all:",
        "--no-compile",
        "--target",
    ]);
    // A pip configured for user installs would refuse `--target`.
    pip.arg(target).args(wheels).env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0");
    pip.env("PIP_ROOT_USER_ACTION", "ignore").stdin(Stdio::null()).stdout(std::io::stderr());
    match pip.status()? {
        status if status.success() => Ok(()),
        status => Err(format!(
            "pip failed ({status}), for the reason above. It needs to be installed (Debian: \
             python3-pip) and to reach its index, and NVIDIA has wheels for Linux and Windows only"
        )
        .into()),
    }
}
