//! What happens to each option of nvcc 12.0 to 13.5. `docs/flags.md` shows the same table.

/// What an option does in a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// Goes to nvcc as written.
    Pass,
    /// Goes to nvcc, but not to the compile that describes the types, which it would spoil.
    ShippedCodeOnly,
    /// Cannot change the code.
    Drop,
    /// Only shapes host code, so a module drops it.
    HostCode,
    /// Is for the host linker, which Cargo runs and we do not.
    HostLinker,
    /// Tells Cargo how to link a library. A module drops it.
    Link(Link),
    /// Means one of the builder's methods.
    Sets(Setting),
    /// Holds options for another tool, which may name option files.
    Forward(Tool),
    /// Names files that hold more of nvcc's options.
    OptionFiles,
    /// Names a file that the device compilers read.
    InputFile,
    /// `-x` sets the language of a library's sources. In a module, only `cu` makes sense.
    Language,
    /// Adds steps to a library's compile that we cannot run.
    TileCode,
    /// Cannot be used. The text says what to do instead.
    Refuse(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    Library,
    SearchDir,
    Cudart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setting {
    DeviceDebug,
    LineInfo,
    Lto,
    Rdc,
    HostCompiler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tool {
    HostCompiler,
    Ptxas,
    Other,
}

pub(super) const NO_TILE_CODE: &str = "cuda-build cannot compile Tile code";

const MESSAGES: &str = "disable-warnings/w Werror= Wreorder Wconversion Wdefault-stream-launch \
    Wmissing-launch-bounds Wext-lambda-captures-this Wno-deprecated-declarations \
    Wno-deprecated-gpu-targets display-error-number/err-no no-display-error-number/no-err-no \
    diag-error= diag-suppress= diag-warn= brief-diagnostics/brief-diag= fmax-errors= \
    resource-usage/res-usage optimization-info/opt-info=";

/// Each option is `long/short`, with `=` after it if it takes a value.
pub(super) const TABLE: &[(Rule, &str)] = &[
    (
        Rule::Pass,
        // The preprocessor and the language.
        "pre-include/include= define-macro/D= undefine-macro/U= include-path/I= \
         system-include/isystem= std= stdlib= optimize/O= no-exceptions/noeh utf-8 \
         ftemplate-backtrace-limit= ftemplate-depth= no-host-device-initializer-list/nohdinitlist \
         no-host-device-move-forward/nohdmoveforward expt-relaxed-constexpr extended-lambda \
         expt-extended-lambda default-stream= restrict static-global-template-stub= \
         device-entity-has-hidden-visibility= tile-preview= simt-only",
    ),
    (
        Rule::Pass,
        // Device code.
        "use_fast_math ftz= prec-div= prec-sqrt= fmad= maxrregcount= entries/e= Ofast-compile/Ofc= \
         extra-device-vectorization jump-table-density/jtd= device-stack-protector= \
         keep-device-functions split-compile= split-compile-extended= gen-opt-lto frandom-seed= \
         fdevice-sanitize= sanitize= skip-ptx-semantics-check safety-compatibility/safety-compat \
         cudadevrt= no-compress compress-mode= version-ident/dQ=",
    ),
    (Rule::Pass, MESSAGES),
    (
        Rule::Pass,
        // The host's set-up.
        "allow-unsupported-compiler target-directory/target-dir= use-local-env force-cl-env-setup \
         machine/m= m64 no-align-double qpp-config= input-drive-prefix/idp= drive-prefix/dp= \
         forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts",
    ),
    (Rule::ShippedCodeOnly, "dopt= source-in-ptx/src-in-ptx"),
    (
        Rule::Drop,
        "threads/t= jobserver keep keep-dir= save-temps objdir-as-tempdir/objtemp \
         output-directory/odir= generate-dependencies-with-compile/MD \
         generate-nonsystem-dependencies-with-compile/MMD dependency-output/MF= \
         generate-dependency-targets/MP dependency-target-name/MT= dependency-drive-prefix/ddp= \
         verbose/v verbose2/v2 dryrun time= fdevice-time-trace= fdevice-time-trace-granularity= \
         link device-w/dw no-device-link/nodlink relocatable-ptx/reloc-ptx prune run-args= \
         libdevice-directory/ldir= archiver-binary/arbin= archive-options/Xarchive= \
         nvprune-options/Xnvprune= tileiras-options/Xtileiras=",
    ),
    (Rule::HostCode, "debug/g profile/pg"),
    (
        Rule::HostLinker,
        "linker-options/Xlinker= host-linker-script/hls= augment-host-linker-script/aug-hls",
    ),
    (Rule::Link(Link::Library), "library/l="),
    (Rule::Link(Link::SearchDir), "library-path/L="),
    (Rule::Link(Link::Cudart), "cudart="),
    (Rule::Sets(Setting::DeviceDebug), "device-debug/G"),
    (Rule::Sets(Setting::LineInfo), "generate-line-info/lineinfo"),
    (Rule::Sets(Setting::Lto), "dlink-time-opt/dlto lto"),
    (Rule::Sets(Setting::Rdc), "relocatable-device-code/rdc="),
    (Rule::Sets(Setting::HostCompiler), "compiler-bindir/ccbin="),
    (Rule::Forward(Tool::HostCompiler), "compiler-options/Xcompiler="),
    (Rule::Forward(Tool::Ptxas), "ptxas-options/Xptxas="),
    (
        Rule::Forward(Tool::Other),
        // nvcc's help leaves out the last three.
        "nvlink-options/Xnvlink= cicc-options/Xcicc= cudafe-options/Xcudafe= \
         fatbin-options/Xfatbin=",
    ),
    (Rule::OptionFiles, "options-file/optf="),
    (Rule::InputFile, "apply-controls="),
    (Rule::Language, "x="),
    (Rule::TileCode, "enable-tile"),
    (
        Rule::Refuse("choose targets with `.archs` or CUDA_EMBED_ARCHS"),
        "gpu-architecture/arch= gpu-code/code= generate-code/gencode=",
    ),
    (
        Rule::Refuse(
            "cuda-build chooses what nvcc writes; CUDA_EMBED_KEEP=folder copies the PTX and cubins",
        ),
        "cuda cubin fatbin ptx optix-ir ltoir preprocess/E output-file/o= generate-dependencies/M \
         generate-nonsystem-dependencies/MM fdevice-syntax-only",
    ),
    (
        Rule::Refuse("cuda-build chooses what nvcc writes; for host code, use `Library`"),
        "compile/c lib shared run",
    ),
    (
        Rule::Refuse("it leaves the code unlinked; `.rdc(true)` compiles and links such code"),
        "device-c/dc device-link/dlink relocatable-link/r host-relocatable-link/r \
         extensible-whole-program/ewp compile-as-tools-patch/astoolspatch",
    ),
    (Rule::Refuse(NO_TILE_CODE), "tile-only tilebc tilecubin tilefatbin"),
    (
        Rule::Refuse(
            "drivers and tools older than CUDA 13.4 cannot read the result; use `.compression`",
        ),
        "concat",
    ),
    (
        Rule::Refuse("nvcc needs its profile to find its tools; name an nvcc with CUDA_EMBED_NVCC"),
        "dont-use-profile/noprof",
    ),
    (Rule::Refuse("nvcc would compile nothing; use `cargo clean`"), "clean-targets/clean"),
    (
        Rule::Refuse("nvcc would compile nothing; `cargo cuda-embed doctor` describes the toolkit"),
        "help/h version/V list-gpu-code/code-ls list-gpu-arch/arch-ls",
    ),
];

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Known {
    pub long: &'static str,
    pub short: &'static str,
    pub takes_value: bool,
    pub rule: Rule,
}

impl Known {
    pub fn can_change_a_module(self) -> bool {
        let is_message =
            MESSAGES.split_whitespace().any(|it| it.split(['/', '=']).next() == Some(self.long));
        match self.rule {
            Rule::Pass => !is_message && self.long != "allow-unsupported-compiler",
            Rule::Sets(setting) => setting != Setting::HostCompiler,
            Rule::ShippedCodeOnly | Rule::Forward(_) | Rule::InputFile | Rule::TileCode => true,
            Rule::Drop
            | Rule::HostCode
            | Rule::HostLinker
            | Rule::Link(_)
            | Rule::OptionFiles
            | Rule::Language
            | Rule::Refuse(_) => false,
        }
    }
}

pub(super) fn all() -> impl Iterator<Item = Known> {
    TABLE.iter().flat_map(|&(rule, options)| {
        options.split_whitespace().map(move |option| {
            let names = option.trim_end_matches('=');
            let (long, short) = names.split_once('/').unwrap_or((names, names));
            Known { long, short, takes_value: option.ends_with('='), rule }
        })
    })
}

/// The option that `word` starts, and the value that the word itself holds.
pub(super) fn find(word: &str) -> Option<(Known, Option<&str>)> {
    let (name, value) =
        word.split_once('=').map_or((word, None), |(name, rest)| (name, Some(rest)));
    let name = name.strip_prefix('-')?;
    let is_named =
        |known: &Known| name == known.short || name.strip_prefix('-') == Some(known.long);
    if let Some(known) = all().find(is_named) {
        return Some((known, value));
    }
    // nvcc lets a value follow these letters directly, as in `-O3`.
    let (letter, value) = word[1..].split_at_checked(1)?;
    let is_joined = "DUILlO".contains(letter) || (letter == "t" && value.parse::<u32>().is_ok());
    all().find(|known| is_joined && known.short == letter).map(|known| (known, Some(value)))
}
