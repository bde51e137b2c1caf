//! What the stages of a compile share.

use std::path::PathBuf;

use cuda_fatbin::Arch;

use crate::base::digest::{Digest, Key};
use crate::base::error::Result;
use crate::base::package::Package;
use crate::cache::{Files, Store};
use crate::preprocess::{command, inline_source};
use crate::run::{Pool, Scratch, Wrapper};
use crate::spec::Spec;
use crate::spec::targets::{self, Targets};
use crate::toolkit::host::Host;
use crate::toolkit::{Mode, Recipes, Toolkit};

/// The same for every module of one `compile` call.
pub(crate) struct Session<'a> {
    pub package: &'a Package,
    pub toolkit: &'a Toolkit<'a>,
    pub files: &'a Files,
    pub store: &'a Store,
    pub scratch: &'a Scratch,
    pub pool: Pool,
    pub wrapper: Option<Wrapper>,
    pub keep: Option<PathBuf>,
    pub draft: bool,
}

/// One module, with the toolkit's answers about it.
pub(crate) struct Job<'a> {
    pub spec: &'a Spec,
    pub targets: Targets,
    pub recipes: Recipes<'a>,
    pub host: Host,
    /// The file to preprocess for each source.
    pub inputs: Vec<String>,
    /// The programs and libraries that make its code.
    pub tools: Vec<PathBuf>,
}

impl<'a> Job<'a> {
    pub fn new(spec: &'a Spec, session: &Session<'a>, warnings: &mut Vec<String>) -> Result<Self> {
        let Session { package, toolkit, .. } = *session;
        let targets: Targets = targets::select(spec, toolkit, warnings)?;
        let recipes = Recipes::new(toolkit, spec, &package.dir, session.draft)?;
        let any: Arch = targets.any();
        let host: Host = recipes.host(any)?;
        let mut tools: Vec<PathBuf> = Vec::new();
        for tool in ["cicc", "ptxas", "fatbinary"] {
            let command = recipes.get(Mode::Whole, any)?.command(tool)?;
            tools.extend(command.libdevice().filter(|_| tool == "cicc"));
            tools.push(command.program);
        }
        if spec.linked {
            let nvlink = recipes.get(Mode::Link, any)?.command("nvlink")?;
            tools.extend(nvlink.libnvvm().into_iter().chain(nvlink.device_runtime()));
            tools.push(nvlink.program);
        }
        let true_lines: bool = spec.line_info || spec.device_debug || session.keep.is_some();
        let inputs = spec.sources.iter().map(|s| inline_source::prepare(s, true_lines, package));
        Ok(Self { spec, targets, recipes, host, inputs: inputs.collect::<Result<_>>()?, tools })
    }

    /// Covers all that shapes the module but the files that its sources reach.
    pub fn key(&self, session: &Session) -> Result<Digest> {
        let Session { package, files, .. } = *session;
        let spec: &Spec = self.spec;
        let mut key = Key::versioned("module");
        key.add(&package.name).add(&spec.name).add(&self.host.identity);
        key.add_all(&self.inputs).add_all(spec.sources.iter().map(|source| &source.label));
        key.add_all(&spec.instances);
        key.add(format!("{:?}", (&self.targets, spec.linked, spec.lto)));
        key.add(format!("{:?}", (spec.compression, session.draft, &session.toolkit.version)));
        key.add_all(self.tools.iter().map(|tool| files.hex(tool).unwrap_or_default()));
        let out_dir: String = crate::base::package::slashed(&package.out_dir);
        for arch in self.targets.all_archs() {
            key.add_all(spec.flags.for_arch(arch)?);
            let preprocess = command::for_arch(self, arch, package)?;
            key.add_all(preprocess.args.iter().map(|arg| arg.replace(&out_dir, "$OUT_DIR")));
            // What a wrapper script adds shows only in these.
            let recipe = self.recipes.sources(arch)?;
            key.add_all(recipe.command("cicc")?.args).add_all(recipe.command("ptxas")?.args);
        }
        let any: Arch = self.targets.any();
        key.add_all(self.recipes.get(Mode::Whole, any)?.command("fatbinary")?.args);
        if spec.linked {
            key.add_all(self.recipes.get(Mode::Link, any)?.command("nvlink")?.args);
        }
        Ok(key.finish())
    }
}
