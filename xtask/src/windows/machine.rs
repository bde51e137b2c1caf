//! A Wine prefix with Rust, the CUDA toolkit, and stand-ins where Visual Studio would be.
//!
//! No variable leads to the toolkit or to the stand-ins, so a build must find them as on Windows.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::fetch;
use crate::shell::{root, run, target_dir};

const RUST: [&str; 3] = ["rust=1.93.1", "rust-std-x86_64-pc-windows-msvc=1.93.1", "--no-deps"];
const CUDA: [&str; 5] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.*",
    "nvidia-cuda-cccl==13.0.*",
];
const MINGW_LIBRARIES: &str = "/usr/x86_64-w64-mingw32/lib";
const SYSTEM_LIBRARIES: &str =
    "advapi32 bcrypt dbghelp kernel32 ntdll ole32 oleaut32 shell32 user32 userenv ws2_32";
const HEADERS: &str = "assert.h cmath corecrt.h crtdefs.h cstdarg cstdlib cstring ctype.h limits.h \
                       math.h new stddef.h stdio.h stdlib.h string.h time.h utility";
/// MinGW has its own versions of these, so its import library leaves them out.
const MATH: &str = "pow powf exp log log2 log10 sqrt sqrtf ceil floor round trunc fmod sin cos";
const NEEDS: &str = "this task needs Debian's wine, wine64 and gcc-mingw-w64-x86-64";

// These lie on drive C.
const VISUAL_STUDIO: &str = "Program Files/Microsoft Visual Studio/2022/BuildTools";
const VSWHERE: &str = "Program Files (x86)/Microsoft Visual Studio/Installer/vswhere.exe";
const SDK: &str = "Program Files (x86)/Windows Kits/10";

pub struct Machine {
    pub dir: PathBuf,
    rust: PathBuf,
}

/// Wine shows the whole file system as drive Z.
pub fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', r"\")
}

fn on_c(path: &str) -> String {
    format!("C:/{path}").replace('/', r"\")
}

impl Machine {
    pub fn set_up() -> Result<Self> {
        let rust = fetch::conda("windows-rust", &[&RUST[..], &["--platform=win-64"]].concat())?;
        let machine = Self { dir: target_dir().join("windows"), rust: rust.join("Library") };
        fs::create_dir_all(&machine.dir)?;
        // The first program makes the prefix.
        let mut name_sdk = machine.command("reg.exe");
        name_sdk.args([
            "add",
            r"HKLM\SOFTWARE\Microsoft\Windows Kits\Installed Roots",
            "/f",
            "/reg:32",
        ]);
        run(name_sdk.args(["/v", "KitsRoot10", "/d", &on_c(SDK)]).stdout(Stdio::null()))
            .context(NEEDS)?;
        let cuda = wheels("windows-cuda", &CUDA)?;
        relink(&cuda, &machine.drive_c("users/user/AppData/Local/cuda-embed/toolkit-13.0")?)?;
        for odd_name in ["CUDA toolkit é", "CUDA 日本"] {
            relink(&cuda.join("nvidia/cu13"), &machine.drive_c(odd_name)?)?;
        }
        machine.install_c_runtime().context(NEEDS)?;
        machine.install_visual_studio()?;
        Ok(machine)
    }

    /// A Windows program, with none of this machine's settings.
    pub fn command(&self, program: &str) -> Command {
        let mut wine = Command::new("wine");
        wine.arg(program).stdin(Stdio::null()).env_clear();
        wine.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        wine.env("HOME", &self.dir).env("USER", "user").env("LC_ALL", "C.UTF-8");
        wine.env("WINEPREFIX", self.dir.join("prefix")).env("WINEDEBUG", "-all");
        wine.env("WINEPATH", windows_path(&self.rust.join("bin")));
        // Wine would download the first two, and its desktop would hold rustc's pipes open.
        wine.env("WINEDLLOVERRIDES", "mscoree,mshtml,explorer.exe,winemenubuilder.exe=");
        wine
    }

    /// A path on drive C, whose folder exists.
    fn drive_c(&self, path: &str) -> Result<PathBuf> {
        let path = self.dir.join("prefix/drive_c").join(path);
        fs::create_dir_all(path.with_file_name(""))?;
        Ok(path)
    }

    /// Wine's own C runtime, with MinGW's import libraries and our headers.
    fn install_c_runtime(&self) -> Result<()> {
        let sdk = |part: &str| self.drive_c(&format!("{SDK}/{part}"));
        let library = |name: &str| sdk(&format!("lib/10.0.0.0/ucrt/x64/{name}.lib"));
        let of_mingw = |name: &str| Path::new(MINGW_LIBRARIES).join(format!("lib{name}.a"));
        for name in HEADERS.split(' ') {
            let header = sdk(&format!("include/10.0.0.0/ucrt/{name}"))?;
            if !header.exists() {
                fs::write(header, "#include <library.h>\n")?;
            }
        }
        relink(&source("library.h"), &sdk("include/10.0.0.0/ucrt/library.h")?)?;
        for name in SYSTEM_LIBRARIES.split(' ') {
            relink(&of_mingw(name), &library(name)?)?;
        }
        relink(&of_mingw("ucrtbase"), &library("legacy_stdio_definitions")?)?;

        let definitions = self.dir.join("math.def");
        fs::write(
            &definitions,
            format!("LIBRARY ucrtbase\nEXPORTS\n{}\n", MATH.replace(' ', "\n")),
        )?;
        let mut dlltool = Command::new("x86_64-w64-mingw32-dlltool");
        run(dlltool.arg("-d").arg(definitions).arg("-l").arg(library("math")?))?;

        let gcc = || Command::new("x86_64-w64-mingw32-gcc");
        let runtime = library("msvcrt")?;
        fs::copy(of_mingw("ucrtbase"), &runtime)?;
        for part in ["PROGRAM", "DLL", "COMMON"] {
            let object = self.dir.join(part).with_extension("o");
            run(gcc().args(["-D", part, "-c", "-o"]).args([&object, &source("startup.c")]))?;
            run(Command::new("x86_64-w64-mingw32-ar").arg("r").args([&runtime, &object]))?;
        }
        let random = self.drive_c("windows/system32/bcryptprimitives.dll")?;
        run(gcc().args(["-shared", "-o"]).args([random, source("random.c")]))
    }

    fn install_visual_studio(&self) -> Result<()> {
        let bin = format!("{VISUAL_STUDIO}/VC/Tools/MSVC/14.40.33807/bin/HostX64/x64");
        let lld = self.rust.join("lib/rustlib/x86_64-pc-windows-msvc/bin/rust-lld.exe");
        relink(&lld, &self.drive_c(&format!("{bin}/link.exe"))?)?;
        let ar = lld.with_file_name("llvm-ar.exe");
        relink(&ar, &self.drive_c(&format!("{bin}/lib.exe"))?)?;
        // nvcc knows Visual Studio by this file, and is told not to run it.
        fs::write(self.drive_c(&format!("{VISUAL_STUDIO}/VC/Auxiliary/Build/vcvarsall.bat"))?, "")?;

        let zig = wheels("windows-zig", &["ziglang==0.14.1"])?.join("ziglang/zig.exe");
        let cl = self.drive_c(&format!("{bin}/cl.exe"))?;
        let date = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        // A new cl.exe would make Cargo run each build script again.
        if date(&cl) < date(&source("cl.rs")) {
            let mut rustc = self.command("rustc.exe");
            rustc.args(["--edition=2024", "-O", "-Clinker=rust-lld", "-o", &windows_path(&cl)]);
            rustc.env("ZIG", windows_path(&zig)).env("VISUAL_STUDIO", on_c(VISUAL_STUDIO));
            rustc.env("LIB", on_c(&format!("{SDK}/lib/10.0.0.0/ucrt/x64")));
            run(rustc.arg(windows_path(&source("cl.rs"))))?;
        }
        Ok(fs::copy(cl, self.drive_c(VSWHERE)?).map(drop)?)
    }
}

fn source(name: &str) -> PathBuf {
    root().join("tests/windows").join(name)
}

fn wheels(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let for_windows = ["--platform=win_amd64", "--only-binary=:all:", "--no-compile"];
    fetch::wheels(name, &[&for_windows, packages].concat())
}

fn relink(target: &Path, link: &Path) -> Result<()> {
    if fs::read_link(link).ok().as_deref() != Some(target) {
        let _ = fs::remove_file(link);
        symlink(target, link)?;
    }
    Ok(())
}
