//! The options that `Build`, `Module` and `Library` share.

use std::path::PathBuf;

use super::Budget;
use crate::spec::Question;
use crate::spec::headers::Headers;

/// How the code in a fatbin is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// Everything, with the toolkit's own default: LZ4 in CUDA 12 and zstd in CUDA 13.
    #[default]
    Default,
    /// Nothing.
    None,
    /// nvcc's `--compress-mode=speed`: LZ4, which every driver reads.
    Speed,
    /// nvcc's `--compress-mode=balance`: zstd, which needs a CUDA 12.4 driver.
    Balance,
    /// nvcc's `--compress-mode=size`: zstd at a level that is slow to pack.
    Size,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub archs: Option<String>,
    pub min_arch: Option<String>,
    pub supports: Option<String>,
    pub excludes: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub headers: Vec<Headers>,
    pub force_includes: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
    pub questions: Vec<Question>,
    pub flags: Vec<String>,
    pub arch_flags: Vec<(String, String)>,
    pub std: Option<String>,
    pub fast_math: Option<bool>,
    pub rdc: Option<bool>,
    pub lto: Option<bool>,
    pub line_info: Option<bool>,
    pub device_debug: Option<bool>,
    pub incremental: Option<bool>,
    pub whole_files: Option<bool>,
    pub compression: Option<Compression>,
    pub host_compiler: Option<PathBuf>,
    pub budgets: Vec<Budget>,
    /// Those of the `Build`, once the options are merged.
    pub shared_budgets: Vec<Budget>,
    pub allow_host_launches: Option<bool>,
}

impl Options {
    /// Lists add up; for the rest the module's setting wins.
    pub fn with(&self, module: &Options) -> Options {
        let (build, module) = (self.clone(), module.clone());
        Options {
            archs: module.archs.or(build.archs),
            min_arch: module.min_arch.or(build.min_arch),
            supports: module.supports.or(build.supports),
            excludes: [build.excludes, module.excludes].concat(),
            includes: [build.includes, module.includes].concat(),
            headers: [build.headers, module.headers].concat(),
            force_includes: [build.force_includes, module.force_includes].concat(),
            defines: [build.defines, module.defines].concat(),
            questions: [build.questions, module.questions].concat(),
            flags: [build.flags, module.flags].concat(),
            arch_flags: [build.arch_flags, module.arch_flags].concat(),
            std: module.std.or(build.std),
            fast_math: module.fast_math.or(build.fast_math),
            rdc: module.rdc.or(build.rdc),
            lto: module.lto.or(build.lto),
            line_info: module.line_info.or(build.line_info),
            device_debug: module.device_debug.or(build.device_debug),
            incremental: module.incremental.or(build.incremental),
            whole_files: module.whole_files.or(build.whole_files),
            compression: module.compression.or(build.compression),
            host_compiler: module.host_compiler.or(build.host_compiler),
            budgets: module.budgets,
            shared_budgets: build.budgets,
            allow_host_launches: module.allow_host_launches.or(build.allow_host_launches),
        }
    }
}

macro_rules! shared_options {
    () => {
        /// Builds exactly these targets, such as `"80 86 90a 120+PTX"`.
        ///
        /// `86`, `8.6`, `sm_86` and `86-real` are machine code; `compute_86` and `86-virtual` are
        /// PTX; `86+PTX` is both; `native` is this machine's GPUs. Spaces, commas or semicolons
        /// separate them. The default is 75, 80, 86, 89, 90, 100 and 120 (on aarch64 also 87 and
        /// 110) as far as nvcc knows them, with PTX for the oldest and the newest.
        /// `"native or 80+PTX"` is this machine's GPUs, or that list if it has none.
        ///
        /// `CUDA_EMBED_ARCHS` replaces a build's list, but not a module's own.
        pub fn archs(mut self, list: impl AsRef<str>) -> Self {
            self.options.archs = Some(list.as_ref().to_owned());
            self
        }

        /// Names the targets that this code can be built for, such as `"80+PTX 90a"`.
        ///
        /// For each target that is asked for, the build takes the best of these that runs on that
        /// GPU: 90 becomes 90a, and 86 becomes 80. If nothing is asked for, it takes all that nvcc
        /// knows. With no match nothing is compiled, and `cfg(cuda_has = "name")` is off.
        pub fn supports(mut self, list: impl AsRef<str>) -> Self {
            self.options.supports = Some(list.as_ref().to_owned());
            self
        }

        /// Leaves out the targets older than `arch`, whichever list they come from.
        pub fn min_arch(mut self, arch: impl AsRef<str>) -> Self {
            self.options.min_arch = Some(arch.as_ref().to_owned());
            self
        }

        /// Leaves out the sources that match a pattern. One without a `/` is matched against
        /// file names, any other against paths in the package.
        pub fn exclude(mut self, pattern: impl AsRef<str>) -> Self {
            self.options.excludes.push(pattern.as_ref().to_owned());
            self
        }

        /// Searches `dir` for headers.
        pub fn include(mut self, dir: impl AsRef<std::path::Path>) -> Self {
            self.options.includes.push(dir.as_ref().to_owned());
            self
        }

        /// Searches each of `dirs` for headers, in order.
        pub fn includes(self, dirs: impl IntoIterator<Item = impl AsRef<std::path::Path>>) -> Self {
            dirs.into_iter().fold(self, Self::include)
        }

        /// Searches the folders of headers from another repository, after those of `.include`.
        pub fn headers(mut self, headers: $crate::spec::headers::Headers) -> Self {
            self.options.headers.push(headers);
            self
        }

        /// Includes `header` before each source, inline kernels too.
        pub fn force_include(mut self, header: impl AsRef<std::path::Path>) -> Self {
            self.options.force_includes.push(header.as_ref().to_owned());
            self
        }

        /// Defines a macro. The value reaches the preprocessor as written: no shell sees it.
        pub fn define(mut self, name: impl AsRef<str>, value: impl ToString) -> Self {
            self.options.defines.push((name.as_ref().to_owned(), value.to_string()));
            self
        }

        /// Defines a macro with no value. As with `-DNAME`, it expands to 1.
        pub fn define_flag(self, name: impl AsRef<str>) -> Self {
            self.define(name, 1)
        }

        /// Has `bind!` write a `const` called `name`, with the type and value of a C++ macro or
        /// constant expression. The expression is read at the end of each source that declares its
        /// names. A value that differs between sources or targets fails the build.
        pub fn constant(mut self, name: impl AsRef<str>, expression: impl AsRef<str>) -> Self {
            let (name, expression) = (name.as_ref().to_owned(), expression.as_ref().to_owned());
            self.options.questions.push($crate::spec::Question::Constant { name, expression });
            self
        }

        /// Has `bind!` write a C++ struct, union, enum or typedef, such as `"img::Params"`, even if
        /// no signature names it.
        pub fn export_type(mut self, name: impl AsRef<str>) -> Self {
            let name = name.as_ref().to_owned();
            self.options.questions.push($crate::spec::Question::Type { name });
            self
        }

        /// Adds an nvcc flag.
        pub fn flag(mut self, flag: impl AsRef<str>) -> Self {
            self.options.flags.push(flag.as_ref().to_owned());
            self
        }

        /// Adds nvcc flags.
        pub fn flags(self, flags: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
            flags.into_iter().fold(self, Self::flag)
        }

        /// Adds an nvcc flag for the named architectures only. `90` and `90a` are different ones.
        pub fn flag_for(mut self, archs: impl AsRef<str>, flag: impl AsRef<str>) -> Self {
            self.options.arch_flags.push((archs.as_ref().to_owned(), flag.as_ref().to_owned()));
            self
        }

        /// Chooses the C++ standard, such as `"c++17"`.
        pub fn std(mut self, standard: impl AsRef<str>) -> Self {
            self.options.std = Some(standard.as_ref().to_owned());
            self
        }

        /// nvcc's `--use_fast_math`.
        pub fn fast_math(mut self, on: bool) -> Self {
            self.options.fast_math = Some(on);
            self
        }

        /// Compiles even a single source as relocatable code and device-links it, as dynamic
        /// parallelism needs. A module of several sources is always linked. A library is linked
        /// only if this or `lto` is on.
        pub fn rdc(mut self, on: bool) -> Self {
            self.options.rdc = Some(on);
            self
        }

        /// Optimises across the sources of a linked module, or of a library.
        pub fn lto(mut self, on: bool) -> Self {
            self.options.lto = Some(on);
            self
        }

        /// nvcc's `-lineinfo`, for profilers.
        pub fn line_info(mut self, on: bool) -> Self {
            self.options.line_info = Some(on);
            self
        }

        /// nvcc's `-G`: unoptimised code for cuda-gdb. Cargo's profile never turns this on.
        pub fn device_debug(mut self, on: bool) -> Self {
            self.options.device_debug = Some(on);
            self
        }

        /// Keeps a source's shards apart through ptxas too, each in a fatbin of its own, for the
        /// shortest wait after an edit. `CUDA_EMBED_INCREMENTAL=1` does the same.
        pub fn incremental(mut self, on: bool) -> Self {
            self.options.incremental = Some(on);
            self
        }

        /// Compiles each source in one piece, which gives nvcc's own bytes and overrides
        /// `incremental`. `CUDA_EMBED_WHOLE_FILES=1` does the same.
        pub fn whole_files(mut self, on: bool) -> Self {
            self.options.whole_files = Some(on);
            self
        }

        /// Chooses how the fatbin is compressed.
        pub fn compression(mut self, compression: $crate::spec::builders::Compression) -> Self {
            self.options.compression = Some(compression);
            self
        }

        /// Fails the build if a kernel exceeds `budget`. On a `Build` it covers all its kernels.
        pub fn budget(mut self, budget: $crate::spec::builders::Budget) -> Self {
            self.options.budgets.push(budget);
            self
        }

        /// nvcc's `-ccbin`: the C++ compiler that preprocesses the sources, and compiles a
        /// library's host code.
        pub fn host_compiler(mut self, compiler: impl AsRef<std::path::Path>) -> Self {
            self.options.host_compiler = Some(compiler.as_ref().to_owned());
            self
        }
    };
}

pub(crate) use shared_options;
