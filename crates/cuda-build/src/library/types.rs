//! Gets the types of an object's functions: from its DWARF, or else from a probe that cicc compiles.

use cuda_embed_manifest::{HostInterface, json};

use super::object::host_text;
use crate::base::error::{Error, Result};
use crate::describe::{self, Probe};
use crate::exec::{Blob, Failure, FunctionInput, Step};
use crate::kernels::ptx::without_step_dir;
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Stage, report};
use crate::spec::SourceKind;
use crate::toolkit::Tool;

pub(super) async fn describe_object(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    object: &Blob,
) -> Result<HostInterface> {
    let step = Step::function("describe host", read_functions, [object.clone()], Vec::new());
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Bookkeeping, 0);
    let interface: HostInterface = product.run(log, step, &purpose).await?.first()?.parse()?;
    // The probe does not know what clang on Linux assumes of narrow integers.
    let can_probe = product.host.is_msvc || !product.host.is_clang;
    if !can_probe || !interface.functions.iter().any(describe::lacks_types) {
        return Ok(interface);
    }
    Ok(probe(product, log, source, object).await?.unwrap_or(interface))
}

/// `None` if cicc refuses the source, which leaves the functions without types.
async fn probe(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    object: &Blob,
) -> Result<Option<HostInterface>> {
    let (mode, tool, is_c) = match product.spec.sources[source].kind {
        SourceKind::C => (Mode::C, Tool::HostCompiler, true),
        SourceKind::Cpp => (Mode::Cpp, Tool::HostCompiler, false),
        _ => (product.recipes.source_mode(), Tool::HostPreprocessor, false),
    };
    let text = host_text(product, log, source, mode, tool).await?;
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Types, text.weight);
    let (inputs, args) =
        ([object.clone(), text.text], vec![is_c.to_string(), product.host.attribute("device")]);
    let write = Step::function("write probe", write_probe, inputs.clone(), args.clone());
    let probe = product.run(log, write, &purpose.at(Stage::Bookkeeping)).await?.first()?;
    if probe.read()?.is_empty() {
        return Ok(None);
    }

    let mut command = front_end_command(product, Mode::Types, product.targets.any())?;
    // The host compiler has already given the source's warnings.
    command.args.insert(0, "-w".to_owned());
    let debug_ptx = match product
        .attempt(front_end_step(product, command, source, &probe)?, &purpose)
        .await
    {
        Err(Failure::Refused(said)) => {
            let (label, errors) =
                (&product.spec.sources[source].label, report::readable(&said, &purpose));
            let first = errors.first().map_or("", String::as_str);
            log.warn(format!("nvcc cannot read {label} as C++, so some of its functions have no types to check:\n{first}"));
            return Ok(None);
        }
        result => product.conclude(log, &purpose, result)?.first()?,
    };
    let read =
        Step::function("read probe", read_probe, inputs.into_iter().chain([debug_ptx]), args);
    product.run(log, read, &purpose.at(Stage::Bookkeeping)).await?.first()?.parse().map(Some)
}

fn read_functions(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
    let interface = describe::read_host(&input.files[0]).map_err(Error::new)?;
    Ok(vec![json::compact(&interface).into()])
}

/// The inputs are the object and its preprocessed source. The first argument says whether that is C.
fn probe_of<'a>(input: &'a FunctionInput) -> Result<(Probe<'a>, HostInterface)> {
    let interface = describe::read_host(&input.files[0]).map_err(Error::new)?;
    Ok((Probe::new(&input.files[1], input.args[0] == "true", &interface), interface))
}

/// The text is empty if there is nothing to ask.
fn write_probe(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
    let (probe, _) = probe_of(input)?;
    Ok(vec![if probe.is_empty() { Vec::new() } else { probe.text(&input.args[1]) }])
}

/// The third input is the probe's debug PTX.
fn read_probe(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
    let (probe, mut interface) = probe_of(input)?;
    let convention = describe::convention_of(&input.files[0]);
    probe
        .read(&without_step_dir(&input.text(2)), convention, &mut interface)
        .map_err(Error::new)?;
    Ok(vec![json::compact(&interface).into()])
}
