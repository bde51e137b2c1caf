//! The modules that `check` is told to judge by other rules.

use std::str::FromStr;

use cuda_embed_manifest::LeftOut;
use cuda_fatbin::{Binary, Gpu};

use super::marks::{self, matches_label};
use super::report::join;
use crate::Result;
use crate::output::escape;

#[derive(clap::Args)]
pub struct Exceptions {
    /// A module that the program does without where it has no code: flash, or flash:t4,v100
    #[arg(long, value_name = "MODULE[:GPUS]")]
    optional: Vec<Optional>,
    /// A module that is unlinked on purpose, for `Linker`. Repeat it, or use commas
    #[arg(long, value_name = "MODULE", value_delimiter = ',')]
    relocatable: Vec<String>,
}

#[derive(Clone)]
struct Optional {
    modules: Vec<String>,
    /// Empty means every GPU.
    gpus: Vec<Gpu>,
}

impl FromStr for Optional {
    type Err = cuda_fatbin::ParseGpuError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (modules, gpus) = text.split_once([':', '=']).unwrap_or((text, ""));
        let gpus =
            gpus.split_terminator(',').map(str::parse).collect::<std::result::Result<_, _>>()?;
        Ok(Self { modules: modules.split(',').map(str::to_owned).collect(), gpus })
    }
}

impl Exceptions {
    /// Refuses a name that fits no module, since it is probably a slip.
    pub fn validate(&self, binary: &Binary, left_out: &[LeftOut]) -> Result<()> {
        let optional = self.optional.iter().flat_map(|optional| &optional.modules);
        let indices = 0..binary.modules().len();
        let is_unknown = |name: &&String| {
            !indices.clone().any(|index| names(name, binary, index))
                && !left_out.iter().any(|it| matches_label(name, it.label))
        };
        let Some(unknown) = optional.chain(&self.relocatable).find(is_unknown) else {
            return Ok(());
        };
        let known = marks::names(binary, |_| true).into_iter().filter(|name| !name.is_empty());
        let known = match join(known, ", ") {
            none if none.is_empty() => "give its number, which `inspect` shows".to_owned(),
            known => format!("there are {known}, and `inspect` shows the numbers of all"),
        };
        Err(escape(&format!("no module is named {unknown}; {known}")).into())
    }

    pub fn is_optional(&self, binary: &Binary, index: usize, gpu: Gpu) -> bool {
        self.optional_on(gpu).any(|name| names(name, binary, index))
    }

    pub fn allows(&self, left_out: &LeftOut, gpu: Gpu) -> bool {
        self.optional_on(gpu).any(|name| matches_label(name, left_out.label))
    }

    fn optional_on(&self, gpu: Gpu) -> impl Iterator<Item = &String> {
        let on_gpu =
            self.optional.iter().filter(move |it| it.gpus.is_empty() || it.gpus.contains(&gpu));
        on_gpu.flat_map(|optional| &optional.modules)
    }

    pub fn is_relocatable(&self, binary: &Binary, index: usize) -> bool {
        self.relocatable.iter().any(|name| names(name, binary, index))
    }
}

/// Whether `name` is the module's number, or matches its label.
fn names(name: &str, binary: &Binary, index: usize) -> bool {
    name.trim().parse() == Ok(index) || matches_label(name, &marks::of(&binary.modules()[index]).0)
}
