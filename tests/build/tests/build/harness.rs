use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use cuda_embed_manifest::{Code, Interface, Manifest};
use cuda_fatbin::{Decoder, Image};
use tempfile::TempDir;
pub use test_support::wait_until;
use test_support::{Ran, without_settings};

pub const KERNEL: &str = "extern \"C\" __global__ void k(float* x) { *x = 1; }\n";
/// The cheapest build: one module of one file, for one target.
pub const ONE: &str = "archs=80 module=m file=a.cu";
pub const NVCC_VARIABLES: [&str; 5] =
    ["CUDA_EMBED_NVCC", "NVCC", "CUDACXX", "CUDA_HOME", "CUDA_PATH"];

/// A package's folder, with an `OUT_DIR` and a cache of its own.
pub struct Package {
    pub dir: PathBuf,
    pub out: PathBuf,
    pub cache: PathBuf,
    env: Vec<(String, String)>,
    temp: TempDir,
}

impl Package {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::named("package", files)
    }

    pub fn named(folder: &str, files: &[(&str, &str)]) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let at = |name: &str| temp.path().join(name);
        let (dir, out, cache) = (at(folder), at(&format!("out of {folder}")), at("cache"));
        [&dir, &out].iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
        let package = Self { dir, out, cache, env: Vec::new(), temp };
        files.iter().for_each(|(path, text)| package.write(path, text));
        package
    }

    pub fn simple() -> Self {
        Self::new(&[("a.cu", KERNEL)])
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        test_support::write(&self.dir.join(path), text);
    }

    /// A path outside the package.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.temp.path().join(name)
    }

    #[cfg(unix)]
    pub fn shell_script(&self, name: &str, body: &str) -> String {
        let path = self.outside(name);
        let _ = fs::remove_file(&path);
        // Written by a child, since a file that this process had open could be "busy".
        test_support::write(&path.with_added_extension("text"), format!("#!/bin/sh\n{body}\n"));
        Ran::of(Command::new("cp").arg(path.with_added_extension("text")).arg(&path)).ok();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.env.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    /// Calls are separated by spaces, and `~` stands for a space in one.
    pub fn command(&self, calls: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_script"));
        command.args(calls.split_whitespace().map(|call| call.replace('~', " ")));
        without_settings(&mut command).current_dir(&self.dir).env_remove("CARGO_MAKEFLAGS");
        command.env("CARGO_MANIFEST_DIR", &self.dir).env("OUT_DIR", &self.out);
        command.env("CARGO_PKG_NAME", "package").env("CUDA_EMBED_CACHE", &self.cache);
        command.env("CARGO_PKG_VERSION", "1.2.3").envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, calls: &str) -> Ran {
        Ran::of(&mut self.command(calls))
    }

    /// Runs the script with a file system of `size` on `dir`. `None` where that is not allowed.
    pub fn run_on_small_disk(&self, dir: &Path, size: &str, calls: &str) -> Option<Ran> {
        fs::create_dir_all(dir).unwrap();
        let mount =
            r#"mount -t tmpfs -o "size=$1" none "$2" && echo mounted && shift 2 && exec "$@""#;
        let launcher = ["unshare", "-rm", "sh", "-c", mount, "-", size, dir.to_str().unwrap()];
        let mut command = under(&launcher, &self.command(calls));
        let ran = command.output().ok().map(Ran::from).filter(|ran| ran.text.contains("mounted"));
        ran.or_else(|| {
            test_support::skip("cannot mount a small file system here");
            None
        })
    }

    pub fn run_with(&self, env: &[(&str, &str)], calls: &str) -> Ran {
        Ran::of(self.command(calls).envs(env.iter().copied()))
    }

    /// Runs where the only nvcc is one that `env` leads to.
    pub fn run_without_toolkit(&self, env: &[(&str, &str)], calls: &str) -> Ran {
        let mut command = self.command(calls);
        hide_toolkits(&mut command, "/usr/bin:/bin", &self.outside("hidden"));
        command.env_remove("XDG_DATA_HOME").env("HOME", self.outside("home"));
        Ran::of(command.envs(env.iter().copied()))
    }

    #[track_caller]
    pub fn build(&self, calls: &str) -> Module {
        self.run(calls).ok();
        self.module()
    }

    pub fn manifest(&self) -> Manifest {
        Manifest::from_json(&fs::read_to_string(self.out.join("cuda-embed/manifest.json")).unwrap())
            .unwrap()
    }

    pub fn modules(&self) -> Vec<Module> {
        let read = |module: cuda_embed_manifest::Module| {
            let Code::Fatbin { file, .. } = module.code else { panic!("no code") };
            let fatbin = fs::read(self.out.join("cuda-embed").join(file)).unwrap();
            Module { name: module.name, fatbin, interface: module.interface.unwrap() }
        };
        self.manifest().modules.into_iter().map(read).collect()
    }

    pub fn module(&self) -> Module {
        self.modules().remove(0)
    }

    /// Makes the host compiler, cicc and ptxas note each run, for [`Self::compilers_run`].
    #[cfg(unix)]
    pub fn spy(&mut self) {
        let log = self.outside("spy.log");
        let note = |word: &str| format!("echo {word} >> '{}'", log.display());
        // Questions about the compiler itself are not counted.
        let compiles = format!("case \"$*\" in *-D__CUDACC__*) {};; esac", note("g++"));
        let host = self.shell_script("spy/g++", &format!("{compiles}\nexec g++ \"$@\""));
        let wrapper = self.shell_script("spy/wrap", &format!("{}\nexec \"$@\"", note("${1##*/}")));
        self.set("NVCC_CCBIN", host).set("CUDA_EMBED_WRAPPER", wrapper);
    }

    /// Since the last call: runs of the host compiler, of cicc and of ptxas.
    pub fn compilers_run(&self) -> [usize; 3] {
        let log = fs::read_to_string(self.outside("spy.log")).unwrap_or_default();
        fs::write(self.outside("spy.log"), "").unwrap();
        ["g++", "cicc", "ptxas"].map(|tool| log.lines().filter(|line| *line == tool).count())
    }

    /// A toolkit of links to the real one, in whose `bin` a test may replace programs.
    #[cfg(unix)]
    pub fn toolkit_copy(&self, at: &str) -> PathBuf {
        let (real, copy) = (toolkit_root(), self.outside(at));
        // conda's nvcc finds its tools through `..` from here, so this cannot be a link.
        let platform = format!("targets/{}-linux", std::env::consts::ARCH);
        for dir in [&platform, "bin", ""].into_iter().filter(|dir| real.join(dir).is_dir()) {
            fs::create_dir_all(copy.join(dir)).unwrap();
            for entry in fs::read_dir(real.join(dir)).unwrap().map(Result::unwrap) {
                let _ = symlink(entry.path(), copy.join(dir).join(entry.file_name()));
            }
        }
        copy
    }

    /// Builds with a toolkit whose ptxas first runs `prelude`.
    #[cfg(unix)]
    pub fn before_ptxas(&mut self, prelude: &str) {
        let nvcc = self.toolkit_copy("toolkit").join("bin/nvcc");
        let real = toolkit_root().join("bin/ptxas");
        self.shell_script(
            "toolkit/bin/ptxas",
            &format!("{prelude}\nexec '{}' \"$@\"", real.display()),
        );
        self.set("CUDA_EMBED_NVCC", nvcc);
    }
}

#[derive(PartialEq)]
pub struct Module {
    pub name: String,
    pub fatbin: Vec<u8>,
    pub interface: Interface,
}

impl Module {
    pub fn targets(&self) -> String {
        let image = Image::parse(&self.fatbin).unwrap();
        Vec::from_iter(image.entries().iter().map(|entry| entry.target().to_string())).join(" ")
    }

    /// As the manifest has them, by their names in C++.
    pub fn kernels(&self) -> Vec<&str> {
        let names =
            self.interface.kernels.iter().map(|k| k.names.first().unwrap_or(&k.symbol).as_str());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    /// The symbols in each entry of the fatbin.
    pub fn symbols(&self) -> Vec<Vec<String>> {
        let of_entry = |entry: &cuda_fatbin::Entry| {
            let mut names = Vec::from_iter(
                entry.kernels().unwrap().unwrap().iter().map(|k| k.name().to_owned()),
            );
            names.sort();
            names
        };
        Image::parse(&self.fatbin).unwrap().entries().iter().map(of_entry).collect()
    }

    /// An entry, decompressed.
    pub fn image(&self, target: &str) -> Vec<u8> {
        let image = Image::parse(&self.fatbin).unwrap();
        let entry = image.entries().iter().find(|entry| entry.target().to_string() == target);
        Decoder::new().decode(entry.expect("no such target")).unwrap().to_vec()
    }

    pub fn text(&self, target: &str) -> String {
        String::from_utf8_lossy(&self.image(target)).into_owned()
    }
}

/// Hides the toolkits that variables name, that lie in the system's directories, and that are on
/// `path`. A directory of `path` that has an nvcc is replaced by links in `scratch` to its other programs.
pub fn hide_toolkits(command: &mut Command, path: &str, scratch: &Path) {
    for name in NVCC_VARIABLES.iter().chain(&["CONDA_PREFIX", "VIRTUAL_ENV"]) {
        command.env_remove(name);
    }
    let without_nvcc = |(index, dir): (usize, PathBuf)| {
        if dir.starts_with(scratch) || !dir.join("nvcc").exists() {
            return dir;
        }
        let links = scratch.join(format!("path-{index}"));
        #[cfg(unix)]
        if !links.exists() {
            fs::create_dir_all(&links).unwrap();
            let names = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().file_name());
            for name in names.filter(|name| name != "nvcc") {
                symlink(dir.join(&name), links.join(&name)).unwrap();
            }
        }
        links
    };
    let path = std::env::join_paths(std::env::split_paths(path).enumerate().map(without_nvcc));
    command.env("PATH", path.unwrap()).env("__CUDA_EMBED_TEST_ROOT", scratch);
}

/// The nvcc that a build finds here.
pub fn nvcc() -> &'static Path {
    static NVCC: OnceLock<PathBuf> = OnceLock::new();
    NVCC.get_or_init(|| {
        let text = Package::simple().run(ONE).ok().text;
        text.split_once("nvcc: Some(\"").unwrap().1.split('"').next().unwrap().into()
    })
}

pub fn toolkit_root() -> &'static Path {
    nvcc().ancestors().nth(2).unwrap()
}

/// The plain files in and below `dir`, sorted. Cargo's `target` folders are left out.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().map(Result::unwrap);
    let below = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() && entry.file_name() != "target" => files(&entry.path()),
        kind => Vec::from_iter(kind.is_file().then(|| entry.path())),
    };
    let mut files = Vec::from_iter(entries.flat_map(below));
    files.sort();
    files
}

pub fn files_of_type(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| path.extension().is_some_and(|own| own == extension);
    files(dir).into_iter().filter(is_wanted).collect()
}

/// The cache trusts only files that are a little older than the build.
pub fn settle() {
    std::thread::sleep(std::time::Duration::from_millis(50));
}

/// `script`, started by another program.
pub fn under(launcher: &[&str], script: &Command) -> Command {
    let mut command = Command::new(launcher[0]);
    command.args(&launcher[1..]).arg(script.get_program()).args(script.get_args());
    for (name, value) in script.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}
