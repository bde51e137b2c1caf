//! Refuses the structs on whose size this nvcc's code disagrees with its `sizeof`.

use cuda_fatbin::Ptx;

use crate::base::error::{Error, Result, bail};
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Purpose};

/// The first parameter has the size that the code gives the struct, and the second its `sizeof`.
const PROBE: &str = "struct Empty {};
struct Overlaid { long long data; [[no_unique_address]] Empty last; };
struct Bytes { char all[sizeof(Overlaid)]; };
__global__ void probe(Overlaid, Bytes) {}
";

/// `suspects` describe the structs of the purpose's source that end in an empty, overlaid member.
pub(super) async fn check_layouts(
    product: &Product<'_>,
    log: &Log,
    suspects: &[String],
    purpose: &Purpose,
) -> Result<()> {
    let source = purpose.source.unwrap_or_default();
    if suspects.is_empty() || !product.has_device_code(source) {
        return Ok(());
    }
    let text = PROBE.replace("__global__", &product.host.attribute("global"));
    let text = product.session.workspace().scratch.store(text.as_bytes())?;
    let command = front_end_command(product, Mode::Types, purpose.archs[0])?;
    let purpose = Purpose { weight: 0, lines: None, ..purpose.clone() };
    let step = front_end_step(product, command, source, &text)?;
    let ptx = Ptx::parse(product.run(log, step, &purpose).await?.first()?.read()?)
        .map_err(|error| Error::new(format!("cannot read nvcc's PTX: {error}")))?;
    if let [probe] = ptx.kernels()
        && let [in_code, by_sizeof] = probe.params()
        && in_code.size() == by_sizeof.size()
    {
        return Ok(());
    }
    bail!(
        Compile: "the code of nvcc {} can disagree with `sizeof` on a struct that ends in an empty \
         `[[no_unique_address]]` member, and would then use the wrong bytes. {} of {} has:\n  {}\n\
         Move that member before one that holds data, remove the attribute, or use a newer nvcc",
        product.session.toolkit.version,
        product.spec.sources[source].label,
        product.spec.title(),
        suspects.join("\n  ")
    )
}
