//! Turns a product's options into the arguments of nvcc and of the preprocessor.

use cuda_fatbin::{Arch, Target};

use crate::base::error::{Result, bail};
use crate::base::package::{Package, slashed};
use crate::spec::Spec;
use crate::spec::builders::Compression;
use crate::toolkit::{Toolkit, gencode};

/// The input that nvcc is asked to link.
pub(crate) const OBJECT: &str = if cfg!(windows) { "unit.obj" } else { "unit.o" };

/// What to ask nvcc for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    /// A finished cubin and its PTX.
    Whole,
    /// A cubin for nvlink, and its PTX.
    Relocatable,
    /// Link-time IR in a fatbin.
    Ir,
    /// PTX with debug information, which holds the types.
    Types,
    /// PTX with the source lines between its instructions.
    Listing,
    Link,
    /// An object from a library's C++ file.
    Cpp,
    /// An object from a library's C file.
    C,
}

impl Mode {
    /// The name under which nvcc is shown its input.
    pub fn input(self) -> &'static str {
        match self {
            Self::Link => OBJECT,
            Self::Cpp => "unit.cpp",
            Self::C => "unit.c",
            _ => "unit.cu",
        }
    }
}

/// All of nvcc's arguments for one mode and architecture.
pub(super) fn for_nvcc(
    spec: &Spec,
    mode: Mode,
    arch: Arch,
    toolkit: &Toolkit,
    draft: bool,
    is_simulated: bool,
) -> Result<Vec<String>> {
    let (sm, ptx) = (gencode(Target::sm(arch)), gencode(Target::compute(arch)));
    let ir = format!("-gencode=arch=compute_{arch},code=lto_{arch}");
    let output = if spec.library.is_some() { "-c" } else { "-fatbin" };
    let mut args = match mode {
        Mode::Whole | Mode::Cpp | Mode::C => vec![output, &sm, &ptx],
        Mode::Relocatable => vec![output, "-rdc=true", &sm, &ptx],
        Mode::Ir => vec![output, "-rdc=true", &ir],
        Mode::Types => vec!["-ptx", "-G", &ptx],
        Mode::Listing => vec!["-ptx", "-lineinfo", "-src-in-ptx", &ptx],
        Mode::Link if spec.library.is_some() => vec!["-dlink", &sm],
        Mode::Link => vec!["-dlink", "-cubin", &sm],
    };
    let is_shipped = !matches!(mode, Mode::Types | Mode::Listing);
    let is_fast = mode == Mode::Types || draft;
    let switches = [
        ("-rdc=true", spec.is_separately_compiled() && !is_shipped),
        // nvcc refuses -G with LTO, so a linked debug module's PTX has no debug information.
        ("-G", spec.device_debug && is_shipped && mode != Mode::Ir),
        ("-lineinfo", (spec.line_info || is_simulated) && is_shipped && !spec.device_debug),
        ("-Ofc=max", is_fast && toolkit.has_option("--Ofast-compile")),
    ];
    args.extend(switches.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag)));
    if spec.library.is_some() || matches!(mode, Mode::Whole | Mode::Relocatable) {
        args.extend(compression(spec.compression, toolkit)?);
    }
    args.extend(if mode == Mode::Types {
        spec.flags.for_types(arch)
    } else {
        spec.flags.for_arch(arch)
    }?);
    args.push(mode.input());
    Ok(args.into_iter().map(str::to_owned).collect())
}

/// The folders, macros and forced headers. They bypass nvcc, which splits values at commas and
/// hands them to a shell. The first list goes before the toolkit's folders, and the second last.
pub(super) fn for_preprocessor(spec: &Spec, package: &Package, is_msvc: bool) -> [Vec<String>; 2] {
    let fetched = spec.headers.iter().flat_map(|headers| headers.include_dirs());
    let dirs = spec.includes.iter().cloned().chain(fetched);
    let first = dirs.map(|dir| format!("-I{}", package.argument(&dir))).collect();
    let mut last =
        Vec::from_iter(spec.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    for header in &spec.force_includes {
        last.extend(match is_msvc {
            // cl.exe would look for a relative name beside the source.
            true => ["-FI".to_owned(), slashed(&package.locate(header))],
            false => ["-include".to_owned(), package.argument(header)],
        });
    }
    [first, last]
}

fn compression(compression: Compression, toolkit: &Toolkit) -> Result<Vec<&'static str>> {
    const ALL: &str = "-Xfatbin=-compress-all";
    let has_modes = toolkit.has_option("--compress-mode");
    Ok(match compression {
        Compression::None => vec!["-no-compress"],
        Compression::Default => vec![ALL],
        // Toolkits without modes always use LZ4.
        Compression::Speed if !has_modes => vec![ALL],
        other if !has_modes => bail!(
            "nvcc {} has no `Compression::{other:?}`; use `Compression::Default` or CUDA 12.8",
            toolkit.version
        ),
        Compression::Speed => vec![ALL, "--compress-mode=speed"],
        Compression::Balance => vec![ALL, "--compress-mode=balance"],
        Compression::Size => vec![ALL, "--compress-mode=size"],
    })
}

/// nvcc's spelling of a host compiler's flag such as `-std=gnu++2a`.
pub(super) fn standard_for_nvcc(flag: &str) -> String {
    let year = match flag.rsplit(['+', '=', ':']).next().unwrap_or_default() {
        "98" => "03",
        "0x" => "11",
        "1y" => "14",
        "1z" => "17",
        "2a" => "20",
        "2b" => "23",
        year => year,
    };
    format!("-std=c++{year}")
}
