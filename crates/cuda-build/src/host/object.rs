//! Runs the host compiler. It is only ever given preprocessed text, so its key covers all it reads.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::base::package::slashed;
use crate::describe;
use crate::device::preprocess::{HostText, Preprocessor};
use crate::device::{Compilation, Mode, OBJECT, Purpose, Stage};
use crate::exec::{Blob, Cancel, Command, STEP_DIR_PLACEHOLDER, Workspace};
use crate::toolkit::{Tool, without_preprocessor_flags};

impl Compilation<'_> {
    /// The object of a C or C++ source.
    pub(super) async fn plain_object(&self, source: usize, mode: Mode) -> Result<Blob> {
        let text = self.host_text(source, mode, Tool::HostCompiler).await?;
        self.compile_host(Some(source), mode, &text).await
    }

    /// A source, preprocessed for the CPU by the command that nvcc has for `tool`.
    pub(super) async fn host_text(
        &self,
        source: usize,
        mode: Mode,
        tool: Tool,
    ) -> Result<HostText> {
        let command = self.recipes.preprocess_command(mode, self.targets.any(), tool)?;
        let label = self.inputs[source].clone();
        let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
            preprocessor.host_source(&label, workspace, cancel)
        };
        let purpose = self.purpose(Some(source), Vec::new(), Stage::Preprocess, 0);
        let text = self.attempt_preprocessing(self.tidied(command, mode), &purpose, work).await;
        self.session.engine.conclude(&purpose, text)
    }

    /// Preprocesses `main`, which a tool wrote or the toolkit holds, and which includes `files`.
    pub(super) async fn generated_text(
        &self,
        source: Option<usize>,
        mode: Mode,
        main: PathBuf,
        files: Vec<(String, Blob)>,
    ) -> Result<HostText> {
        let mut command =
            self.recipes.host_command(mode, self.targets.any(), Tool::HostCompiler)?;
        command.replace("-c", "-E");
        // nvcc means its own folder of temporary files by this, not the package's.
        command.args.retain(|arg| arg != "-I.");
        let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
            preprocessor.generated(&main, &files, workspace, cancel)
        };
        let purpose = self.purpose(source, Vec::new(), Stage::Preprocess, 0);
        let text = self.attempt_preprocessing(self.tidied(command, mode), &purpose, work).await;
        self.session.engine.conclude(&purpose, text)
    }

    pub(super) async fn compile_host(
        &self,
        source: Option<usize>,
        mode: Mode,
        text: &HostText,
    ) -> Result<Blob> {
        let command = self.recipes.host_command(mode, self.targets.any(), Tool::HostCompiler)?;
        let mut command = without_preprocessor_flags(self.tidied(command, mode));
        let input = if mode == Mode::C { "unit.i" } else { "unit.ii" };
        if self.host.is_msvc {
            command.args.extend([format!("-Fo{OBJECT}"), input.to_owned()]);
        } else {
            // Without `-x`, the extension says that the text is preprocessed. g++ would still take
            // a `.i` file for C++.
            command.remove_value("-x");
            let language = if mode == Mode::C { "cpp-output" } else { "c++-cpp-output" };
            let last = ["-fno-lto", "-x", language, input, "-o", OBJECT];
            let flags = describe::host_debug_flags(self.host.is_clang).into_iter().chain(last);
            command.args.push(format!("-fdebug-prefix-map={STEP_DIR_PLACEHOLDER}=."));
            command.args.extend(flags.map(String::from));
        }
        let purpose = self.host_purpose(source, text.weight);
        if text.assembler_reads_files {
            self.allow_assembler_files(&mut command, &purpose);
        }
        let step = self.tool_step(command).inheriting_environment(&self.host.identity);
        let step = step.input(input, &text.text).output(OBJECT);
        let step = if text.assembler_reads_files { step.uncached() } else { step };
        self.run(step, &purpose).await?.first()
    }

    pub(super) fn host_purpose(&self, source: Option<usize>, weight: u64) -> Purpose {
        self.purpose(source, Vec::new(), Stage::Host, weight)
    }

    fn allow_assembler_files(&self, command: &mut Command, purpose: &Purpose) {
        let package = slashed(&self.session.package.dir);
        command.args.extend(["-Xassembler".to_owned(), format!("-I{package}")]);
        let label = purpose.source.map_or("", |source| &self.spec.sources[source].label);
        self.forgo_record(format!(
            "{label} has the assembler read a file, which no cache can check, so it is compiled \
             whenever the build script runs. Print `cargo::rerun-if-changed` for that file"
        ));
    }

    fn tidied(&self, mut command: Command, mode: Mode) -> Command {
        if mode == Mode::C {
            let is_standard = |arg: &str| arg.starts_with("-std=") || arg.starts_with("/std:");
            command.args.retain(|arg| !(is_standard(arg) && arg.contains("++")));
        }
        if command.has("-E") && !self.host.is_msvc && !self.host.is_clang {
            // With `-g`, gcc would write the package's absolute path into the text.
            command.args.push("-fno-working-directory".to_owned());
        }
        command
    }
}
