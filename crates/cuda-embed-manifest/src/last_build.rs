//! What a build leaves beside the manifest for `cargo cuda-embed`. The command line may be older or
//! newer than the build script, so a new field is optional.

use crate::json_object;

/// The file that holds [`Sources`].
pub const SOURCES_FILE: &str = "sources.json";
/// The file that has the lines of the build's warnings, which Cargo hides for a dependency.
pub const WARNINGS_FILE: &str = "warnings.txt";
/// The file that holds [`Timings`].
pub const TIMINGS_FILE: &str = "timings.json";
/// The folder that has a file for each call of `bind!`: a line with its [`Expansion`], and then its output.
pub const EXPANSIONS_DIR: &str = "expansions";

/// How a package's sources are compiled. It is written first, so a build that fails has it too.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The folder that relative paths count from.
    pub package_dir: String,
    /// The package's version.
    pub version: String,
    /// One for each module and library.
    pub groups: Vec<SourceGroup>,
}

json_object!(Sources: package_dir, [version], groups);

/// The sources of a module or library, with their options.
#[derive(Clone, Debug, Default)]
pub struct SourceGroup {
    /// As the build script gave it.
    pub name: String,
    /// The name that its images carry.
    pub stem: String,
    /// Whether it is a library, and not a module.
    pub is_library: bool,
    /// Absolute paths.
    pub files: Vec<String>,
    /// Those of them that are plain C or C++.
    pub host_files: Vec<String>,
    /// Absolute paths of folders.
    pub includes: Vec<String>,
    /// Headers that come before each source.
    pub force_includes: Vec<String>,
    /// Each is `NAME=value`.
    pub defines: Vec<String>,
    /// A library's flags for the host compiler.
    pub host_flags: Vec<String>,
    /// Its architectures, oldest first.
    pub archs: Vec<ArchFlags>,
}

json_object!(SourceGroup: [name], [stem], [is_library], files, [host_files], includes, force_includes, defines, [host_flags], archs);

/// nvcc's flags for one architecture.
#[derive(Clone, Debug)]
pub struct ArchFlags {
    /// Such as `90a`.
    pub arch: String,
    /// As nvcc gets them.
    pub flags: Vec<String>,
}

json_object!(ArchFlags: arch, flags);

/// The steps of one run of a build script.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    /// From the first call of `compile` to the end of the last.
    pub wall_ms: u64,
    /// In the order in which they started.
    pub steps: Vec<StepTiming>,
    /// How the sources that were compiled were split.
    pub notes: Vec<SourceNote>,
}

json_object!(Timings: wall_ms, steps, [notes]);

/// How many shards of a source ran, or why it was compiled whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceNote {
    /// The module or library.
    pub product: String,
    /// The source.
    pub file: String,
    /// Such as `2 of 12 shards ran`.
    pub text: String,
}

json_object!(SourceNote: product, file, text);

/// One step, or a whole module or library that the cache served.
#[derive(Clone, Debug, Default)]
pub struct StepTiming {
    /// The module or library.
    pub product: String,
    /// `None` for a step on all its sources.
    pub file: Option<String>,
    /// The architectures that share the step.
    pub archs: Vec<String>,
    /// Such as `front end`.
    pub step: String,
    /// Since the start of the build.
    pub start_ms: u64,
    /// How long it took.
    pub wall_ms: u64,
    /// Of its process and that one's children, where the system says.
    pub cpu_ms: Option<u64>,
    /// Its process's most resident memory, where the system says.
    pub peak_bytes: Option<u64>,
    /// Why it ran. `None` if the cache served it.
    pub why: Option<String>,
    /// Whether it ended with an error, or was stopped.
    pub failed: bool,
    /// Whether a worker of the build cluster ran it. Its CPU time and memory are then the launcher's.
    pub remote: bool,
    /// Whether it ran here because the cluster gave no result.
    pub fell_back: bool,
}

json_object!(StepTiming: product, [file], archs, step, start_ms, wall_ms, [cpu_ms], [peak_bytes], [why], [failed], [remote], [fell_back]);

/// One call of `bind!`.
#[derive(Clone, Debug)]
pub struct Expansion {
    /// The module or library.
    pub name: String,
    /// The file of the call, as rustc names it.
    pub file: String,
    /// The line of the call.
    pub line: u32,
}

json_object!(Expansion: name, file, line);
