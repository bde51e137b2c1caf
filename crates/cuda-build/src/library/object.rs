//! Runs the host compiler. It is only ever given preprocessed text, so its key covers all it reads.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::base::package::slashed;
use crate::describe;
use crate::exec::{Blob, Cancel, Command, STEP_DIR_PLACEHOLDER, Workspace};
use crate::product::arguments::OBJECT;
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{HostText, Preprocessor, attempt_preprocessing};
use crate::toolkit::{Tool, without_preprocessor_flags};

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
    let input = if mode == Mode::C { "unit.i" } else { "unit.ii" };
    if product.host.is_msvc {
        command.args.extend([format!("-Fo{OBJECT}"), input.to_owned()]);
    } else {
        // Without `-x`, the extension says that the text is preprocessed. g++ would still take
        // a `.i` file for C++.
        command.remove_value("-x");
        let language = if mode == Mode::C { "cpp-output" } else { "c++-cpp-output" };
        let last = ["-fno-lto", "-x", language, input, "-o", OBJECT];
        let flags = describe::host_debug_flags(product.host.is_clang).into_iter().chain(last);
        command.args.push(format!("-fdebug-prefix-map={STEP_DIR_PLACEHOLDER}=."));
        command.args.extend(flags.map(String::from));
    }
    let purpose = host_purpose(product, source, text.weight);
    if text.assembler_reads_files {
        allow_assembler_files(product, log, &mut command, &purpose);
    }
    let step = product.tool_step(command).inheriting_environment(&product.host.identity);
    let step = step.input(input, &text.text).output(OBJECT);
    let step = if text.assembler_reads_files { step.uncached() } else { step };
    product.run(log, step, &purpose).await?.first()
}

pub(super) fn host_purpose(product: &Product, source: Option<usize>, weight: u64) -> Purpose {
    product.purpose(source, Vec::new(), Stage::Host, weight)
}

fn allow_assembler_files(product: &Product, log: &Log, command: &mut Command, purpose: &Purpose) {
    let package = slashed(&product.session.package.dir);
    command.args.extend(["-Xassembler".to_owned(), format!("-I{package}")]);
    let label = purpose.source.map_or("", |source| &product.spec.sources[source].label);
    log.forgo_record();
    log.warn(format!(
        "{label} has the assembler read a file, which no cache can check, so it is compiled \
         whenever the build script runs. Print `cargo::rerun-if-changed` for that file"
    ));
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
