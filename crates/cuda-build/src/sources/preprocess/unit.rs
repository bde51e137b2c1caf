//! The forms of one source's text that the device compiler is given.

use std::collections::BTreeSet;
use std::sync::Arc;

use cuda_embed_manifest::Location;
use cuda_fatbin::Arch;

use super::{Preprocessed, Preprocessor};
use crate::base::error::{Error, bail};
use crate::base::sorted::set_of;
use crate::base::text::unescape;
use crate::cxx::inlining;
use crate::cxx::kernel_bodies::{self, Body};
use crate::cxx::markers::{Compact, LineMap};
use crate::cxx::tokens::has_plain_long;
use crate::describe;
use crate::exec::{Blob, Cancel, Failure, Workspace};
use crate::toolkit::HostCompiler;

/// One source, preprocessed for one architecture.
pub(crate) struct Unit {
    pub source: usize,
    pub arch: Arch,
    /// The source with blank lines removed and lines renumbered, so that a new comment changes no
    /// cache key. Code that depends on its line numbers keeps them.
    pub compact: Blob,
    /// The same lines, as the debug compile needs them.
    pub described: Blob,
    /// Empty if `compact` has true line numbers.
    pub lines: Arc<LineMap>,
    /// With true line numbers, for line or debug information.
    pub exact: Option<Blob>,
    /// With absolute paths too, for a listing that quotes the sources.
    pub quotable: Option<Blob>,
    /// The shipped text for the planning pass, unless the source is compiled whole without one.
    pub with_ids: Option<Blob>,
    /// The bodies of the kernels in the shipped text, if it is planned.
    pub bodies: Vec<Body>,
    /// The names in its line markers that are not the toolkit's or the system's.
    pub own_files: BTreeSet<String>,
    /// The size of the user's part, which predicts the time to compile it.
    pub weight: u64,
    /// The source itself, and not just a header, launches a kernel.
    pub has_chevrons: bool,
    /// It calls `__nvvm_reflect`, so equal text may give different code for another architecture.
    pub reflects_on_target: bool,
    /// It may have a raw string, or ask for its own line numbers.
    pub depends_on_layout: bool,
    /// The user's code has a `[[no_unique_address]]` member.
    pub has_overlays: bool,
    /// The `Module::instantiate` requests that were added to it.
    pub instances: Vec<String>,
}

impl Unit {
    /// The text that the shipped code is made from.
    pub fn shipped(&self) -> &Blob {
        self.exact.as_ref().unwrap_or(&self.compact)
    }
}

/// When a source gets a planning pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Planning {
    Never,
    /// Its front end waits for the plan, which is not worth it for a few short kernels.
    UnlessTiny,
    Always,
}

/// A source with less of the user's code than this, and without templates or unrolling, is light.
const TINY: usize = 4000;

pub(super) struct UnitRequest {
    pub source: usize,
    pub arch: Arch,
    /// The label of the file to preprocess.
    pub input: String,
    /// All of the module's `Module::instantiate` requests.
    pub instances: Vec<String>,
    pub is_only_source: bool,
    pub has_debug_info: bool,
    pub has_line_info: bool,
    pub is_listed: bool,
    pub planning: Planning,
    /// Set if `long` has another size on Cargo's target than nvcc can give it here.
    pub foreign_long_size: Option<u8>,
}

impl UnitRequest {
    pub fn run(
        self,
        preprocessor: &Preprocessor,
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Preprocessed<Arc<Unit>>, Failure> {
        let Preprocessed { result: (mut raw, mut text), dependencies, command, log } =
            preprocessor.source(&self.input, workspace, cancel)?;
        if let Some(size) = self.foreign_long_size {
            refuse_long(&text, size, preprocessor)?;
        }
        let instances = self.instances_for(&text.own_text);
        let instantiation = describe::instantiation(&instances).map_err(Error::new)?;
        if !instances.is_empty() {
            raw.extend(format!("\n# 1 \"Module::instantiate\"\n{}", instantiation.always).bytes());
            text = preprocessor.compact(&raw);
        }
        let own = &text.own_text;
        let depends_on_layout = depends_on_layout(own);
        if depends_on_layout {
            (text.text, text.lines) = (preprocessor.with_shown_names(&raw), LineMap::default());
        }
        let store = |bytes: &[u8]| workspace.scratch.store(bytes);
        let quotable = || store(&preprocessor.with_absolute_names(&raw));
        let exact = match (self.has_debug_info, self.has_line_info) {
            (true, _) => Some(quotable()?),
            (false, true) => Some(store(&preprocessor.with_shown_names(&raw))?),
            (false, false) => None,
        };
        let compact = store(&text.text)?;
        let described = match instances.is_empty() && !own.contains("grid_constant") {
            true => compact.clone(),
            false => store(
                for_types(&text.text, &instantiation.for_types, &preprocessor.host).as_bytes(),
            )?,
        };
        let own_files = text.files.iter().filter(|file| !file.is_foreign);
        let own_files = set_of(own_files.map(|file| file.shown.clone()));
        let (mut with_ids, mut bodies) = (None, Vec::new());
        if self.planning != Planning::Never {
            let exact = exact.as_ref().map(Blob::read).transpose()?;
            let shipped = exact.as_ref().unwrap_or(&text.text);
            bodies = kernel_bodies::bodies(shipped, |file| !own_files.contains(&unescape(file)));
            if kernel_bodies::prints_types(own) {
                bodies.iter_mut().for_each(|body| body.must_be_read = true);
            }
            let has_instances =
                own.contains("template") || bodies.iter().any(|body| body.is_foreign);
            let may_be_heavy = has_instances
                || (bodies.len() > 1 && (own.len() >= TINY || own.contains("unroll")));
            if may_be_heavy || self.planning == Planning::Always {
                let device = preprocessor.host.attribute("device");
                let mut planned = kernel_bodies::with_ids(shipped, &bodies, &device);
                if !depends_on_layout {
                    inlining::disable(&mut planned);
                }
                with_ids = Some(store(&planned)?);
            }
        }
        let unit = Unit {
            source: self.source,
            arch: self.arch,
            compact,
            described,
            exact,
            quotable: self.is_listed.then(quotable).transpose()?,
            with_ids,
            bodies,
            own_files,
            weight: own.len() as u64,
            has_chevrons: has_launch(&text.source_text),
            reflects_on_target: own.contains("__nvvm_reflect"),
            depends_on_layout,
            has_overlays: own.contains(describe::OVERLAY_ATTRIBUTE),
            lines: Arc::new(text.lines),
            instances,
        };
        Ok(Preprocessed { result: Arc::new(unit), dependencies, command, log })
    }

    /// An instance goes to each source that names its template, since only one may have the body.
    fn instances_for(&self, own_text: &str) -> Vec<String> {
        let is_named = |instance: &&String| {
            let path = instance.split('<').next().unwrap_or_default();
            let template = path.rsplit("::").next().unwrap_or_default().trim();
            let mut words = own_text.split(|c: char| !c.is_alphanumeric() && c != '_');
            self.is_only_source || words.any(|word| word == template)
        };
        self.instances.iter().filter(is_named).cloned().collect()
    }
}

fn for_types(compact: &[u8], instances: &str, host: &HostCompiler) -> String {
    // DWARF leaves out a `__grid_constant__` parameter that the kernel does not use.
    String::from_utf8_lossy(compact).replace(&host.attribute("grid_constant"), "")
        + &instances.replace("__device__", &host.attribute("device"))
}

/// Whether the text has `<<<`, and then `>>>(` in the same statement.
fn has_launch(text: &str) -> bool {
    text.split("<<<").skip(1).any(|rest| {
        let statement = rest.split(';').next().unwrap_or_default();
        statement.split(">>>").skip(1).any(|after| after.trim_start().starts_with('('))
    })
}

/// Whether blank lines or line numbers could reach the code: through a raw string, or a builtin.
pub(super) fn depends_on_layout(own_text: &str) -> bool {
    let in_a_word = |c: char| c.is_ascii_uppercase() && !"LU".contains(c);
    own_text.match_indices("R\"").any(|(at, _)| !own_text[..at].ends_with(in_a_word))
        || ["__builtin_LINE", "source_location"].iter().any(|word| own_text.contains(word))
}

/// cicc has one size for `long`, that of its own system. Fetched headers are left out, since
/// the package's author could not change them.
fn refuse_long(text: &Compact, size: u8, preprocessor: &Preprocessor) -> Result<(), Error> {
    let is_authors = |file: &str| {
        text.files.iter().any(|it| it.shown == file && !it.is_foreign)
            && !preprocessor.is_fetched(file)
    };
    for (number, line) in (1..).zip(text.text.split(|byte| *byte == b'\n')) {
        if !str::from_utf8(line).is_ok_and(|line| line.contains("long")) || !has_plain_long(line) {
            continue;
        }
        if let Some(Location { file, line }) =
            text.lines.locate(number).filter(|at| is_authors(&at.file))
        {
            bail!(
                Compile: "{file}:{line} uses `long`, which has {size} bytes on Cargo's target. nvcc on \
                 this system cannot give it that size. Write `int64_t` or `int32_t`, or build on the \
                 target's system"
            );
        }
    }
    Ok(())
}
