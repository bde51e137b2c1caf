//! Compiles one library, from its sources to its objects and interface.
//!
//! `cuda_source` takes a `.cu` file to an object, and `object` runs the host compiler. `device_link`
//! adds the object of a linked library. `linkage` finds the other libraries that the program needs,
//! and `symbols` keeps its code apart from theirs.

mod cuda_source;
mod device_link;
mod host_edit;
pub(crate) mod linkage;
mod object;
pub(crate) mod symbols;

use cuda_embed_manifest::{HostInterface, json};

use self::cuda_source::cuda_object;
use self::device_link::device_link_object;
use self::object::plain_object;
use crate::base::error::{Error, ErrorKind, Result};
use crate::describe;
use crate::exec::{Blob, FunctionInput, Step, try_join, try_join_all};
use crate::kernels::constants::{agreed_answers, ask_questions};
use crate::product::{Log, Mode, Product, Stage};
use crate::sources::freshness::record::{Recordable, source_recorded_or};
use crate::spec::SourceKind;

pub(crate) struct CompiledLibrary {
    /// One for each source, and then that of the device link, if there is one.
    pub objects: Vec<Vec<u8>>,
    pub interface: HostInterface,
}

impl Recordable for CompiledLibrary {
    fn to_files(&self) -> Vec<Vec<u8>> {
        self.objects.iter().cloned().chain([json::compact(&self.interface).into()]).collect()
    }

    fn from_files(mut files: Vec<Vec<u8>>) -> Option<Self> {
        let interface = json::parse(str::from_utf8(&files.pop()?).ok()?).ok()?;
        Some(Self { objects: files, interface })
    }
}

/// What one source gives its library.
struct CompiledSource {
    object: Vec<u8>,
    interface: HostInterface,
    /// The bytes of the user's device code in it, which predict the cost of a device link.
    weight: u64,
}

impl Recordable for CompiledSource {
    fn to_files(&self) -> Vec<Vec<u8>> {
        let interface = json::compact(&self.interface).into();
        vec![self.object.clone(), interface, self.weight.to_le_bytes().into()]
    }

    fn from_files(files: Vec<Vec<u8>>) -> Option<Self> {
        let [object, interface, weight] = files.try_into().ok()?;
        Some(Self {
            object,
            interface: json::parse(str::from_utf8(&interface).ok()?).ok()?,
            weight: u64::from_le_bytes(weight.try_into().ok()?),
        })
    }
}

pub(crate) async fn compile_library(library: &Product<'_>, log: &Log) -> Result<CompiledLibrary> {
    let sources = 0..library.spec.sources.len();
    let compile = |source| {
        source_recorded_or(library, log, source, async move |log| {
            compile_object(library, log, source).await
        })
    };
    let (compiled, replies) =
        try_join(try_join_all(sources.clone().map(compile)), ask_questions(library, log)).await?;
    let weight = compiled.iter().map(|source| source.weight).sum();
    let (mut objects, interfaces): (Vec<_>, Vec<_>) =
        compiled.into_iter().map(|source| (source.object, source.interface)).unzip();
    let mut interface = describe::merge_host(interfaces)
        .map_err(|why| Error::new(why).within(library.spec.title()).or_kind(ErrorKind::Compile))?;
    (interface.constants, interface.exports) =
        agreed_answers(library, &replies, &mut interface.records)?;
    let has_relocatable_code =
        library.spec.linked && sources.into_iter().any(|source| library.has_device_code(source));
    if has_relocatable_code || !library.device_archives.is_empty() {
        objects.push(device_link_object(library, log, &objects, weight).await?.read()?);
    }
    Ok(CompiledLibrary { objects, interface })
}

async fn compile_object(product: &Product<'_>, log: &Log, source: usize) -> Result<CompiledSource> {
    let (object, weight) = match product.spec.sources[source].kind {
        SourceKind::Cpp => (plain_object(product, log, source, Mode::Cpp).await?, 0),
        SourceKind::C => (plain_object(product, log, source, Mode::C).await?, 0),
        _ => cuda_object(product, log, source).await?,
    };
    let interface = describe_object(product, log, source, &object).await?;
    Ok(CompiledSource { object: object.read()?, interface, weight })
}

async fn describe_object(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    object: &Blob,
) -> Result<HostInterface> {
    let step = Step::function("describe host", read_functions, [object.clone()], Vec::new());
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Bookkeeping, 0);
    product.run(log, step, &purpose).await?.first()?.parse()
}

fn read_functions(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
    let interface = describe::read_host(&input.files[0]).map_err(Error::new)?;
    Ok(vec![json::compact(&interface).into()])
}
