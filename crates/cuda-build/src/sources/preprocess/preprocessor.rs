//! Runs the host compiler's preprocessor, and finds out which files it read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::env;
use crate::base::error::{Cannot, Result, bail};
use crate::base::package::{Package, slashed};
use crate::base::sorted::set_of;
use crate::cxx::call_notes::call_notes;
use crate::cxx::markers;
use crate::cxx::markers::Compact;
use crate::exec::{Blob, Cancel, Command, Failure, Invocation, STEP_DIR, Workspace};
use crate::product::Dependencies;
use crate::sources::freshness::text_record::TextRecord;
use crate::spec::Spec;
use crate::toolkit::{HostCompiler, NvccCommand};

const TOOLKIT_LABEL: &str = "$CUDA";
const FORCING_FLAGS: [&str; 3] = ["-include", "-imacros", "-FI"];
const SEARCH_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];

/// What was made of the preprocessor's text, and what that run read and said.
#[derive(Clone)]
pub(crate) struct Preprocessed<T> {
    pub result: T,
    pub dependencies: Dependencies,
    pub command: Command,
    pub log: String,
}

impl<T> Preprocessed<T> {
    pub fn with<U>(self, result: U) -> Preprocessed<U> {
        Preprocessed {
            result,
            dependencies: self.dependencies,
            command: self.command,
            log: self.log,
        }
    }
}

pub(crate) struct Preprocessor {
    /// It lacks only the source.
    command: Command,
    pub(super) package: Arc<Package>,
    pub(super) host: Arc<HostCompiler>,
    toolkit: Vec<PathBuf>,
    /// The folders that flags and variables add to the search for headers.
    named_dirs: Vec<PathBuf>,
    /// The folders of the user's files that lie outside the package, outermost first.
    outside_dirs: BTreeSet<PathBuf>,
    flag_files: Vec<PathBuf>,
    fetched_dirs: Vec<PathBuf>,
    /// A library has a record for each whole source. Its texts would be most of the cache.
    keeps_text: bool,
}

impl Preprocessor {
    pub(super) fn new(
        mut command: Command,
        package: Arc<Package>,
        host: Arc<HostCompiler>,
        spec: &Spec,
        source: Option<&str>,
    ) -> Self {
        let fetched = Vec::from_iter(
            spec.headers.iter().map(|it| (package.locate(&it.root), it.shown_root())),
        );
        let toolkit = command.toolkit_spellings();
        let from_variables = ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"].map(env::text);
        let listed = from_variables.iter().flatten().flat_map(std::env::split_paths);
        let named_dirs =
            Vec::from_iter(values(&command, &SEARCH_FLAGS).map(PathBuf::from).chain(listed));
        let files = values(&command, &FORCING_FLAGS).chain(source);
        let dirs = files
            .filter_map(|file| Path::new(file).parent())
            .chain(named_dirs.iter().map(PathBuf::as_path));
        let is_outside = |dir: &&Path| {
            let mut known = package
                .prefixes()
                .map(|(dir, _)| dir)
                .into_iter()
                .chain(toolkit.iter().map(PathBuf::as_path));
            dir.is_absolute() && !known.any(|known| dir.starts_with(known))
        };
        let outside_dirs = set_of(dirs.filter(is_outside).map(Path::to_owned));
        if host.maps_macro_prefixes {
            // These keep the builder's folders out of `__FILE__`. The last one that matches wins,
            // and the toolkit's short spelling may be the start of its long one.
            let roots = toolkit.iter().rev().map(|root| (root.as_path(), TOOLKIT_LABEL));
            let flag = |(dir, label): (&Path, &str)| {
                format!("-fmacro-prefix-map={}={label}", slashed(dir))
            };
            let outside = outside_dirs.iter().map(|dir| flag((&dir.join(""), "")));
            command.args.extend(outside);
            let fetched = fetched.iter().map(|(root, label)| (root.as_path(), label.as_str()));
            command
                .args
                .extend(package.prefixes().into_iter().chain(fetched).chain(roots).map(flag));
        }
        let flag_files = Vec::from_iter(spec.flags.files.iter().cloned());
        Self {
            command,
            package,
            host,
            toolkit,
            named_dirs,
            outside_dirs,
            flag_files,
            fetched_dirs: fetched.into_iter().map(|(root, _)| root).collect(),
            keeps_text: spec.library.is_none(),
        }
    }

    /// The raw and the compact text of the user's file `label`.
    pub(super) fn source(
        &self,
        label: &str,
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Preprocessed<(Vec<u8>, Compact)>, Failure> {
        let command = self.command_with([self.package.argument(label)]);
        let record = self.keeps_text.then(|| {
            TextRecord::new(&command, &self.flag_files, &self.host, &self.package, workspace)
        });
        let recorded = record.as_ref().and_then(TextRecord::get);
        let is_new = recorded.is_none();
        let mut done = match recorded {
            Some((raw, log)) => self.read(command, raw, Ok(log))?,
            None => self.run(command, workspace, cancel)?,
        };
        done.dependencies.own.insert(label.to_owned());
        if let Some(record) = record.filter(|_| is_new) {
            record.put(&done.result.0, &done.log, &done.dependencies);
        }
        Ok(done)
    }

    /// The host text of the user's file `label`, with its true line numbers, and its weight.
    pub fn host_source(
        &self,
        label: &str,
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Preprocessed<HostText>, Failure> {
        let source = self.source(label, workspace, cancel)?;
        let notes = call_notes(&source.result.1.own_text);
        let mut done = self.host_text(source, workspace)?;
        done.result.call_notes = notes;
        Ok(done)
    }

    /// The host text of `main`, which a tool wrote or the toolkit holds, and which includes `files`.
    pub fn generated(
        &self,
        main: &Path,
        files: &[(String, Blob)],
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Preprocessed<HostText>, Failure> {
        let dir = workspace.scratch.new_dir()?;
        for (name, blob) in files {
            // gcc may name a link by its target, whose path differs on every run.
            fs::copy(&blob.path, dir.join(name)).cannot("write to", &dir)?;
        }
        let command = self.command_with([format!("-I{}", slashed(&dir)), slashed(&dir.join(main))]);
        let mut done = self.run(command, workspace, cancel)?;
        workspace.scratch.remove(&dir);
        // The markers of the first preprocessing are still in the text, under their shown names.
        done.dependencies
            .own
            .retain(|label| !label.contains(STEP_DIR) && self.package.locate(label).is_file());
        done.dependencies.foreign.extend(main.is_absolute().then(|| self.package.label(main)));
        Ok(self.host_text(done, workspace)?)
    }

    fn host_text(
        &self,
        done: Preprocessed<(Vec<u8>, Compact)>,
        workspace: &Workspace,
    ) -> Result<Preprocessed<HostText>> {
        let (raw, Compact { own_text, .. }) = &done.result;
        let assembled = files_of_assembler(own_text);
        let text = HostText {
            text: workspace.scratch.store(&self.with_shown_names(raw))?,
            weight: own_text.len() as u64,
            assembler_reads_files: !assembled.is_empty(),
            call_notes: BTreeSet::new(),
        };
        let mut done = done.with(text);
        let paths =
            assembled.iter().map(|name| self.package.dir.join(name)).filter(|path| path.is_file());
        done.dependencies.own.extend(paths.map(|path| self.package.label(&path)));
        Ok(done)
    }

    pub(super) fn command_with<const N: usize>(&self, last_args: [String; N]) -> Command {
        let mut command = self.command.clone();
        command.args.extend(last_args);
        command
    }

    pub(super) fn run(
        &self,
        command: Command,
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Preprocessed<(Vec<u8>, Compact)>, Failure> {
        let dir = workspace.scratch.new_dir()?;
        let output = dir.join("unit.ii");
        let (cwd, stdout) = (&self.package.dir, Some(&*output));
        let log = Invocation {
            command: &command,
            cwd,
            temp_dir: &dir,
            stdout,
            inherits_environment: true,
        }
        .run(cancel);
        if let Err(failure @ (Failure::Broken(_) | Failure::Cancelled)) = log {
            return Err(failure);
        }
        let raw = fs::read(&output).cannot("read", &output)?;
        workspace.scratch.remove(&dir);
        let done = self.read(command, raw, log)?;
        let (raw, text) = &done.result;
        if self.outside_dirs.is_empty() || !text.own_text.contains(markers::ASSERT_PLACE) {
            return Ok(done);
        }
        let raw = markers::with_assert_files(raw, |name| self.name_outside(name));
        self.read(done.command, raw, Ok(done.log))
    }

    fn read(
        &self,
        command: Command,
        raw: Vec<u8>,
        log: Result<String, Failure>,
    ) -> Result<Preprocessed<(Vec<u8>, Compact)>, Failure> {
        let text = self.compact(&raw);
        // A wrong encoding explains the compiler's errors, so it is reported in their place.
        for file in text.files.iter().filter(|file| !file.is_foreign) {
            check_encoding(&self.package.dir.join(&file.spelled), &file.shown)?;
        }
        Ok(Preprocessed {
            dependencies: self.dependencies(&text),
            result: (raw, text),
            command,
            log: log?,
        })
    }

    pub(super) fn compact(&self, raw: &[u8]) -> Compact {
        markers::compact(raw, |name| (self.shown(name), self.is_foreign(Path::new(name))))
    }

    /// `raw` with names that are the same in every checkout.
    pub(super) fn with_shown_names(&self, raw: &[u8]) -> Vec<u8> {
        markers::renamed(raw, |name| self.shown(name))
    }

    /// `raw` with names that a debugger or the compiler can open.
    pub(super) fn with_absolute_names(&self, raw: &[u8]) -> Vec<u8> {
        markers::renamed(raw, |name| match name.starts_with('<') {
            true => name.to_owned(),
            false => slashed(&self.package.dir.join(name)),
        })
    }

    pub(super) fn is_fetched(&self, label: &str) -> bool {
        self.fetched_dirs.iter().any(|dir| self.package.locate(label).starts_with(dir))
    }

    /// Whether the file is the toolkit's or the host compiler's.
    fn is_foreign(&self, path: &Path) -> bool {
        // CPATH's folders are in the compiler's own list too.
        let system = self.host.system_dirs.iter().filter(|dir| !self.named_dirs.contains(dir));
        system.chain(&self.toolkit).any(|dir| path.starts_with(dir))
    }

    /// What `__FILE__` says in a user's file that lies outside the package.
    fn name_outside(&self, name: &str) -> Option<String> {
        let path = Some(Path::new(name)).filter(|_| Path::new(&self.shown(name)).is_absolute())?;
        self.outside_dirs.iter().rev().find_map(|dir| path.strip_prefix(dir).ok()).map(slashed)
    }

    fn shown(&self, name: &str) -> String {
        if let Some((_, generated)) = name.split_once(STEP_DIR) {
            return generated.trim_start_matches(['/', '\\']).to_owned();
        }
        match self.toolkit.iter().find_map(|root| Path::new(name).strip_prefix(root).ok()) {
            Some(rest) => format!("{TOOLKIT_LABEL}/{}", slashed(rest)),
            None => self.package.label(Path::new(name)),
        }
    }

    fn dependencies(&self, text: &Compact) -> Dependencies {
        let label = |path: &PathBuf| self.package.label(path);
        let own_dirs = self.named_dirs.iter().filter(|dir| !self.is_foreign(dir));
        let forced = values(&self.command, &FORCING_FLAGS);
        let mut dependencies = Dependencies {
            own_search_dirs: set_of(own_dirs.map(label)),
            search_dirs: set_of(self.named_dirs.iter().chain(&self.host.system_dirs).map(label)),
            forced: set_of(forced.map(|name| label(&name.into()))),
            ..Dependencies::default()
        };
        let is_real = |file: &&markers::File| {
            file.was_entered && !file.spelled.starts_with('<') && !file.shown.contains(".rs#")
        };
        for file in text.files.iter().filter(is_real) {
            let set =
                if file.is_foreign { &mut dependencies.foreign } else { &mut dependencies.own };
            set.insert(label(&PathBuf::from(&file.spelled)));
        }
        dependencies
    }
}

/// Preprocessed code for the host compiler.
#[derive(Clone)]
pub(crate) struct HostText {
    pub text: Blob,
    /// The bytes of the user's code in it.
    pub weight: u64,
    /// Its inline assembly names files, which no key can cover.
    pub assembler_reads_files: bool,
    /// Of the user's code in a source. Generated text has none.
    pub call_notes: BTreeSet<String>,
}

/// The values of flags that come as `-Ivalue` or as `-I value`.
fn values<'a>(command: &'a Command, flags: &'a [&str]) -> impl Iterator<Item = &'a str> {
    command.args.iter().enumerate().filter_map(move |(at, arg)| {
        match flags.iter().find_map(|flag| arg.strip_prefix(flag))? {
            "" => command.args.get(at + 1).map(String::as_str),
            joined => Some(joined),
        }
    })
}

/// Refuses UTF-16 and UTF-32. Such a file has a zero byte among its first four, unless it starts
/// with a byte order mark and a letter outside Latin-1.
fn check_encoding(path: &Path, label: &str) -> Result<()> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
    if start.contains(&0) || matches!(start[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        bail!(Compile: "{label} is saved as UTF-16 or UTF-32, which nvcc cannot read. Save it as UTF-8");
    }
    Ok(())
}

/// What follows each `.incbin` and `.include` of inline assembly, which takes them in any case. A
/// name may be no file's, where a macro of the assembler completes it.
fn files_of_assembler(own_text: &str) -> Vec<String> {
    if !own_text.contains("asm") {
        return Vec::new();
    }
    let lower = own_text.to_ascii_lowercase();
    let directives = lower.match_indices(".incbin").chain(lower.match_indices(".include"));
    let rests = directives.map(|(at, word)| &own_text[at + word.len()..]);
    let names = |rest: &str| {
        // C joins neighbouring strings, so the text between them is left out.
        let quoted = rest.split(r#"\""#).nth(1).unwrap_or_default();
        let in_raw_string = rest.split('"').nth(1).unwrap_or_default();
        [String::from_iter(quoted.split('"').step_by(2)), in_raw_string.to_owned()]
    };
    rests.filter(|rest| rest.starts_with([' ', '\t', '\\', '"'])).flat_map(names).collect()
}
