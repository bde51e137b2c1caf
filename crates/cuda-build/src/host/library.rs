//! Compiles one library, from its sources to its objects and interface.

use cuda_embed_manifest::{HostInterface, json};

use crate::base::error::{Error, ErrorKind, Result};
use crate::describe;
use crate::device::freshness::Recordable;
use crate::device::{Compilation, Mode, Stage};
use crate::exec::{Blob, FunctionInput, Step, try_join, try_join_all};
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

pub(crate) async fn compile_library(library: &Compilation<'_>) -> Result<CompiledLibrary> {
    let sources = 0..library.spec.sources.len();
    let compile = |source| {
        library.source_recorded_or(source, async move |part| part.compile_object(source).await)
    };
    let (compiled, replies) =
        try_join(try_join_all(sources.clone().map(compile)), library.ask_questions()).await?;
    let weight = compiled.iter().map(|source| source.weight).sum();
    let (mut objects, interfaces): (Vec<_>, Vec<_>) =
        compiled.into_iter().map(|source| (source.object, source.interface)).unzip();
    let mut interface = describe::merge_host(interfaces)
        .map_err(|why| Error::new(why).within(library.spec.title()).or_kind(ErrorKind::Compile))?;
    (interface.constants, interface.exports) =
        library.agreed_answers(&replies, &mut interface.records)?;
    if library.spec.linked && sources.into_iter().any(|source| library.has_device_code(source)) {
        objects.push(library.device_link_object(&objects, weight).await?.read()?);
    }
    Ok(CompiledLibrary { objects, interface })
}

impl Compilation<'_> {
    async fn compile_object(&self, source: usize) -> Result<CompiledSource> {
        let (object, weight) = match self.spec.sources[source].kind {
            SourceKind::Cpp => (self.plain_object(source, Mode::Cpp).await?, 0),
            SourceKind::C => (self.plain_object(source, Mode::C).await?, 0),
            _ => self.cuda_object(source).await?,
        };
        let interface = self.describe_object(source, &object).await?;
        Ok(CompiledSource { object: object.read()?, interface, weight })
    }

    async fn describe_object(&self, source: usize, object: &Blob) -> Result<HostInterface> {
        let step = Step::function("describe host", read_functions, [object.clone()], Vec::new());
        let purpose = self.purpose(Some(source), Vec::new(), Stage::Bookkeeping, 0);
        self.run(step, &purpose).await?.first()?.parse()
    }
}

fn read_functions(input: &FunctionInput) -> Result<Vec<Vec<u8>>> {
    let interface = describe::read_host(&input.files[0]).map_err(Error::new)?;
    Ok(vec![json::compact(&interface).into()])
}
