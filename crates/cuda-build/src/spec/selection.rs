//! Which kernels of a product are compiled, and whether one by one.

use cuda_embed_manifest::Kernel;
use cuda_embed_names::KernelPattern;

use super::Spec;
use crate::base::env;
use crate::base::error::Result;
use crate::base::package::Package;

pub(crate) const ONLY_VARIABLE: &str = "CUDA_EMBED_ONLY";

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Selection {
    /// `.only`. Other kernels of a module do not exist for Rust.
    pub only: Option<Vec<String>>,
    /// The variable's patterns for this product. Other kernels are checked, but have no code.
    pub chosen: Option<Vec<String>>,
    pub incremental: bool,
    /// Each source is optimised in one run, and no fingerprint is trusted.
    pub whole_files: bool,
}

impl Selection {
    pub fn is_restricted(&self) -> bool {
        self.only.is_some() || self.chosen.is_some()
    }
}

/// Gives the products what `CUDA_EMBED_ONLY`, `CUDA_EMBED_INCREMENTAL` and `CUDA_EMBED_WHOLE_FILES` ask for.
pub(super) fn apply_variables(specs: &mut [Spec], package: &Package) -> Result<()> {
    let incremental = env::switch("CUDA_EMBED_INCREMENTAL")?;
    let whole_files = env::switch("CUDA_EMBED_WHOLE_FILES")?;
    let choices = Choice::from_env(package, &Vec::from_iter(specs.iter().map(|spec| &*spec.name)));
    for Spec { name, selection, .. } in specs {
        let own = choices.iter().filter(|choice| choice.is_for(name));
        let own = own.map(|choice| choice.pattern.clone());
        selection.chosen = (!choices.is_empty()).then(|| own.collect());
        selection.whole_files |= whole_files;
        selection.incremental = (selection.incremental || incremental) && !selection.whole_files;
    }
    Ok(())
}

/// A list of patterns. Where there is no list, all kernels match.
pub(crate) struct Patterns(Option<Vec<KernelPattern>>);

impl Patterns {
    pub fn new(list: Option<&[String]>) -> Self {
        Self(list.map(|list| list.iter().map(|text| KernelPattern::new(text)).collect()))
    }

    pub fn matches(&self, kernel: &Kernel) -> bool {
        self.any(|pattern| kernel.matches(pattern))
    }

    fn any(&self, test: impl Fn(&KernelPattern) -> bool) -> bool {
        self.0.as_ref().is_none_or(|patterns| patterns.iter().any(test))
    }
}

/// One entry of `CUDA_EMBED_ONLY`: `pattern`, `package/pattern` or `module/pattern`.
pub(crate) struct Choice {
    pub typed: String,
    /// `None` if it is for all modules.
    module: Option<String>,
    pub pattern: String,
}

impl Choice {
    /// The entries that are meant for this package and these modules.
    pub fn from_env(package: &Package, modules: &[&str]) -> Vec<Self> {
        let list = env::text(ONLY_VARIABLE).unwrap_or_default();
        let choice = |typed: &str| {
            let (module, pattern) = match typed.split_once('/') {
                None if package.is_downloaded() => return None,
                None => (None, typed),
                Some((scope, pattern)) => {
                    match modules.iter().find(|name| is_same_name(name, scope)) {
                        Some(name) if !is_same_name(&package.name, scope) => {
                            (Some(name.to_string()), pattern)
                        }
                        _ => (is_same_name(&package.name, scope).then_some(None)?, pattern),
                    }
                }
            };
            Some(Self { typed: typed.to_owned(), module, pattern: pattern.to_owned() })
        };
        entries(&list).filter_map(choice).collect()
    }

    pub fn is_for(&self, module: &str) -> bool {
        self.module.as_ref().is_none_or(|name| name == module)
    }
}

/// Commas, semicolons and white space separate entries, but not between template arguments.
fn entries(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let entries = list.split(move |c: char| {
        depth += i32::from(matches!(c, '<' | '(')) - i32::from(matches!(c, '>' | ')'));
        depth <= 0 && (c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\''))
    });
    entries.filter(|entry| !entry.is_empty())
}

fn is_same_name(a: &str, b: &str) -> bool {
    a.replace('-', "_").eq_ignore_ascii_case(&b.replace('-', "_"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_splits_only_outside_of_template_arguments() {
        let entries = Vec::from_iter(super::entries("\"a*, fill<unsigned int, 4>;\r\nm/b c,\""));
        assert_eq!(entries, ["a*", "fill<unsigned int, 4>", "m/b", "c"]);
    }
}
