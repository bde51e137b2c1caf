//! Runs the host compiler. It is only ever given preprocessed text, so its key covers all it reads.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::error::{Cannot, Result};
use crate::base::package::slashed;
use crate::cxx::markers::renamed;
use crate::describe;
use crate::exec::{Blob, Cancel, Command, STEP_DIR_PLACEHOLDER, Workspace};
use crate::product::arguments::OBJECT;
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{HostText, Preprocessor, attempt_preprocessing};
use crate::toolkit::{Tool, without_preprocessor_flags};

/// These warnings go by comments or macros, which preprocessed text no longer has. So they would
/// blame code that nvcc accepts.
const GCC_BLIND_WARNINGS: [&str; 2] = ["-Wno-implicit-fallthrough", "-Wno-tautological-compare"];
const CLANG_BLIND_WARNINGS: [&str; 5] = [
    "-Wno-parentheses-equality",
    "-Wno-constant-logical-operand",
    "-Wno-tautological-compare",
    "-Wno-self-assign",
    "-Wno-unused-value",
];
/// With flags that start so, the compiler reads or writes files that are named after the object.
const PROFILE_FLAGS: [&str; 8] = [
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-use",
    "-fauto-profile",
    "-fbranch-probabilities",
];
/// With these, it searches a folder for programs or modules, which no key can cover.
const SEARCHING_FLAGS: [&str; 4] = ["-B", "-fmodule", "-fprebuilt-module", "-include-pch"];

/// The object of a C or C++ source.
pub(super) async fn plain_object(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    mode: Mode,
) -> Result<Blob> {
    let text = host_text(product, log, source, mode, Tool::HostCompiler).await?;
    compile_host(product, log, Some(source), mode, &text).await
}

/// A source, preprocessed for the CPU by the command that nvcc has for `tool`.
pub(super) async fn host_text(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    mode: Mode,
    tool: Tool,
) -> Result<HostText> {
    let command = product.recipes.preprocess_command(mode, product.targets.any(), tool)?;
    let label = product.inputs[source].clone();
    let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
        preprocessor.host_source(&label, workspace, cancel)
    };
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Preprocess, 0);
    let text =
        attempt_preprocessing(product, log, tidy_command(product, command, mode), &purpose, work)
            .await;
    product.session.engine.conclude(&purpose, text)
}

/// Preprocesses `main`, which a tool wrote or the toolkit holds, and which includes `files`.
pub(super) async fn generated_text(
    product: &Product<'_>,
    log: &Log,
    source: Option<usize>,
    mode: Mode,
    main: PathBuf,
    files: Vec<(String, Blob)>,
) -> Result<HostText> {
    let mut command =
        product.recipes.host_command(mode, product.targets.any(), Tool::HostCompiler)?;
    command.replace("-c", "-E");
    // nvcc means its own folder of temporary files by this, not the package's.
    command.args.retain(|arg| arg != "-I.");
    let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
        preprocessor.generated(&main, &files, workspace, cancel)
    };
    let purpose = product.purpose(source, Vec::new(), Stage::Preprocess, 0);
    let text =
        attempt_preprocessing(product, log, tidy_command(product, command, mode), &purpose, work)
            .await;
    product.session.engine.conclude(&purpose, text)
}

pub(super) async fn compile_host(
    product: &Product<'_>,
    log: &Log,
    source: Option<usize>,
    mode: Mode,
    text: &HostText,
) -> Result<Blob> {
    let command = product.recipes.host_command(mode, product.targets.any(), Tool::HostCompiler)?;
    let mut command = without_preprocessor_flags(tidy_command(product, command, mode));
    let has = |starts: &[&str]| {
        command.args.iter().any(|arg| starts.iter().any(|it| arg.starts_with(it)))
    };
    let (is_profiled, searches_folders) = (has(&PROFILE_FLAGS), has(&SEARCHING_FLAGS));
    let (output, mut unit) = match is_profiled {
        true => (profiled_object(product, source)?, with_absolute_names(product, &text.text)?),
        false => (OBJECT.to_owned(), text.text.clone()),
    };
    if !text.call_notes.is_empty() && !product.host.is_msvc {
        let noted = [unit.read()?, describe::notes_assembly(&text.call_notes).into()].concat();
        unit = product.session.workspace().scratch.store(&noted)?;
    }
    let input = if mode == Mode::C { "unit.i" } else { "unit.ii" };
    if product.host.is_msvc {
        command.args.extend([format!("-Fo{OBJECT}"), input.to_owned()]);
    } else {
        // Without `-x`, the extension says that the text is preprocessed. g++ would still take
        // a `.i` file for C++.
        command.remove_value("-x");
        let language = if mode == Mode::C { "cpp-output" } else { "c++-cpp-output" };
        let last = ["-fno-lto", "-x", language, input, "-o", &output];
        let blind =
            if product.host.is_clang { &CLANG_BLIND_WARNINGS[..] } else { &GCC_BLIND_WARNINGS };
        let flags = describe::host_debug_flags(product.host.is_clang)
            .into_iter()
            .chain(blind.iter().copied())
            .chain(last);
        command.args.push(format!("-fdebug-prefix-map={STEP_DIR_PLACEHOLDER}=."));
        command.args.extend(flags.map(String::from));
    }
    let purpose = host_purpose(product, source, text.weight);
    if text.assembler_reads_files {
        command.args.extend([
            "-Xassembler".to_owned(),
            format!("-I{}", slashed(&product.session.package.dir)),
        ]);
    }
    let step = product.tool_step(command).inheriting_environment(&product.host.identity);
    let step = step.input(input, &unit).output(output);
    let is_cached = !(text.assembler_reads_files || is_profiled || searches_folders);
    if !is_cached {
        log.forgo_record();
    }
    let step = if is_cached { step } else { step.uncached() };
    product.run(log, step, &purpose).await?.first()
}

/// A path for the object that outlasts the build, since gcov's notes and counts go beside it.
fn profiled_object(product: &Product, source: Option<usize>) -> Result<String> {
    let dir = product.session.package.work_dir().join("profile").join(product.spec.file_stem());
    fs::create_dir_all(&dir).cannot("create", &dir)?;
    let name = source.map_or("device_link".into(), |source| {
        let stem = Path::new(&product.spec.sources[source].label).file_stem().unwrap_or_default();
        format!("{source}-{}", stem.display())
    });
    Ok(slashed(&dir.join(name + ".o")))
}

/// The text with names under which gcov can open the sources.
fn with_absolute_names(product: &Product, text: &Blob) -> Result<Blob> {
    let absolute = |label: &str| {
        let path = Some(product.session.package.locate(label)).filter(|path| path.is_file());
        path.map_or(label.to_owned(), |path| slashed(&path))
    };
    product.session.workspace().scratch.store(&renamed(&text.read()?, absolute))
}

pub(super) fn host_purpose(product: &Product, source: Option<usize>, weight: u64) -> Purpose {
    product.purpose(source, Vec::new(), Stage::Host, weight)
}

fn tidy_command(product: &Product, mut command: Command, mode: Mode) -> Command {
    if mode == Mode::C {
        let is_standard = |arg: &str| arg.starts_with("-std=") || arg.starts_with("/std:");
        command.args.retain(|arg| !(is_standard(arg) && arg.contains("++")));
    }
    if command.has("-E") && !product.host.is_msvc && !product.host.is_clang {
        // With `-g`, gcc would write the package's absolute path into the text.
        command.args.push("-fno-working-directory".to_owned());
    }
    command
}
