//! Holds the kernels of a `compile` call to their budgets.

use std::collections::HashMap;

use cuda_embed_manifest::{Interface, Kernel};
use cuda_embed_names::{KernelPattern, suggestion};
use cuda_fatbin::{cpp_name, cpp_signature};

use super::pipeline::Pipeline;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sorted::set_of;
use crate::base::warnings::warn;
use crate::product::ResourceUsage;
use crate::spec::Spec;
use crate::spec::budgets::{Limits, Resource};

/// The faults that a message lists before it counts the rest.
const MOST_LISTED: usize = 20;

/// The figures of the products that were compiled, by their names.
pub(super) type Measured = HashMap<String, Vec<ResourceUsage>>;

/// The modules' kernels by their symbols. They have names that a symbol lacks, such as `k<Op::Add>`.
pub(super) type Described = HashMap<String, Kernel>;

pub(super) fn described_kernels<'a>(
    specs: &[Spec],
    interfaces: impl IntoIterator<Item = &'a Interface>,
) -> Described {
    let has_budgets = specs.iter().any(|spec| !spec.budgets.0.is_empty());
    let kernels = interfaces.into_iter().filter(|_| has_budgets).flat_map(|it| &it.kernels);
    kernels.map(|kernel| (kernel.symbol.clone(), kernel.clone())).collect()
}

/// What is wrong with one budget in one product.
#[derive(Default)]
struct Verdict {
    matches: usize,
    faults: Vec<String>,
}

impl Pipeline<'_> {
    /// A prebuilt module is not measured: it met its budgets when it was prebuilt.
    pub(super) fn check_budgets(
        &mut self,
        specs: &[Spec],
        described: &Described,
        is_draft: bool,
    ) -> Result<()> {
        let (mut errors, mut doubts) = (Vec::new(), Vec::new());
        let (mut shared_matches, mut unmatched) = (Vec::new(), Vec::new());
        for spec in specs.iter().filter(|spec| !spec.budgets.0.is_empty()) {
            let Some(kernels) = self.measured.get(&spec.name) else { continue };
            if is_draft || spec.device_debug {
                doubts.push(format!(
                    "{} is not optimised, so its budgets are not checked",
                    spec.title()
                ));
                continue;
            }
            for limits in &spec.budgets.0 {
                let Verdict { matches, faults } = judge(spec, limits, kernels, described);
                errors.extend(faults);
                match matches {
                    0 if limits.is_shared || spec.selection.chosen.is_some() => {}
                    0 => unmatched
                        .push((no_match(limits, &spec.title(), kernels), chosen_archs(spec))),
                    _ => shared_matches.extend(limits.is_shared.then_some(limits)),
                }
            }
        }
        let saw_everything = specs.iter().all(|spec| {
            spec.selection.chosen.is_none()
                && self.measured.contains_key(&spec.name)
                && !spec.device_debug
        });
        let shared = specs.iter().take(1).flat_map(|spec| &spec.budgets.0);
        let unused = shared.filter(|it| it.is_shared && !shared_matches.contains(it));
        if saw_everything && !is_draft {
            let variable = specs.iter().find_map(chosen_archs);
            let message = |limits| no_match(limits, "this build", self.measured.values().flatten());
            unmatched.extend(unused.map(|limits| (message(limits), variable)));
        }
        for (message, variable) in unmatched {
            match variable {
                Some(name) => doubts.push(format!("with the targets of {name}, {message}")),
                None => errors.push(message),
            }
        }
        shortened(doubts).into_iter().for_each(warn);
        let Some(message) = shortened(errors) else { return Ok(()) };
        // The user of a crate cannot change its budgets, and may have another toolkit than its author.
        if self.package.is_downloaded() {
            warn(message);
            return Ok(());
        }
        let cure = "`cargo cuda-embed kernels` lists each kernel's figures. Change the code, or the \
                    budget in build.rs";
        Err(Error::new(format!("{message}\n{cure}")).or_kind(ErrorKind::Compile))
    }
}

/// The variable that chose the targets. It may have left out the kernel that a budget is meant for.
fn chosen_archs(spec: &Spec) -> Option<&'static str> {
    spec.chosen_archs.as_ref().map(|list| list.origin)
}

fn no_match<'a>(
    limits: &Limits,
    place: &str,
    kernels: impl IntoIterator<Item = &'a ResourceUsage>,
) -> String {
    let names = set_of(kernels.into_iter().map(|kernel| shown_name(&kernel.symbol)));
    let targets = if limits.archs.is_some() { " for its targets" } else { "" };
    format!(
        "the budget for `{}` matches no kernel with machine code{targets} in {place}{}",
        limits.pattern,
        suggestion(&limits.pattern, names.iter().map(String::as_str))
    )
}

fn shown_name(symbol: &str) -> String {
    cpp_name(symbol).unwrap_or_else(|| symbol.to_owned())
}

fn judge(
    spec: &Spec,
    limits: &Limits,
    kernels: &[ResourceUsage],
    described: &Described,
) -> Verdict {
    let pattern = KernelPattern::new(&limits.pattern);
    let is_named = |symbol: &str| match described.get(symbol) {
        Some(kernel) => kernel.matches(&pattern),
        None => {
            pattern.may_match(symbol)
                && pattern.matches(symbol, cpp_name(symbol).as_slice(), || cpp_signature(symbol))
        }
    };
    let is_for = |kernel: &&ResourceUsage| {
        let names_it = |arch: &cuda_fatbin::Arch| arch.to_string() == kernel.arch;
        limits.archs.as_ref().is_none_or(|archs| archs.iter().any(names_it))
            && is_named(&kernel.symbol)
    };
    let mut verdict = Verdict::default();
    for kernel in kernels.iter().filter(is_for) {
        verdict.matches += 1;
        let name = shown_name(&kernel.symbol);
        let subject = format!("`{name}` of {} for sm_{}", spec.title(), kernel.arch);
        for &(resource, most) in &limits.most {
            let unit = resource.unit();
            match kernel.of(resource) {
                Some(used) if used <= most => {}
                Some(used) => verdict.faults.push(format!(
                    "{subject} has {used} {unit}, and the budget for `{}` allows {most}",
                    limits.pattern
                )),
                None => verdict.faults.push(format!(
                    "{subject} cannot be held to {most} {unit}, since {}. Remove that limit from \
                     the budget for `{}`, or narrow its pattern",
                    why_unknown(resource),
                    limits.pattern
                )),
            }
        }
    }
    verdict
}

fn why_unknown(resource: Resource) -> &'static str {
    match resource {
        Resource::Spills => {
            "it has a stack, and a cubin marks its spills only from CUDA 12.9 and sm_70 on"
        }
        Resource::Stack => "its stack has no known size under recursion, or before linking",
        Resource::Registers | Resource::SharedMemory => "its cubin does not have the figure",
    }
}

fn shortened(mut lines: Vec<String>) -> Option<String> {
    if lines.len() > MOST_LISTED {
        let more = lines.split_off(MOST_LISTED).len();
        lines.push(format!("... and {more} more"));
    }
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}
