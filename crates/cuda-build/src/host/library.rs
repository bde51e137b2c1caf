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

pub(crate) async fn compile_library(library: &Compilation<'_>) -> Result<CompiledLibrary> {
    let units = library.preprocess_all(&library.targets.built_archs()).await?;
    let compile = async |source: usize| {
        let object = match library.spec.sources[source].kind {
            SourceKind::Cpp => library.plain_object(source, Mode::Cpp).await,
            SourceKind::C => library.plain_object(source, Mode::C).await,
            _ => library.cuda_object(&units, source).await,
        }?;
        let interface = library.describe_object(source, &object).await?;
        Ok((object, interface))
    };
    let sources = (0..library.spec.sources.len()).map(compile);
    let extras = try_join(library.ask_questions(), library.keep_listings(&units));
    let (compiled, (replies, ())) = try_join(try_join_all(sources), extras).await?;
    let (mut objects, interfaces): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
    let mut interface = describe::merge_host(interfaces)
        .map_err(|why| Error::new(why).within(library.spec.title()).or_kind(ErrorKind::Compile))?;
    (interface.constants, interface.exports) =
        library.agreed_answers(&replies, &mut interface.records)?;
    if library.spec.linked && !units.is_empty() {
        objects.push(library.device_link_object(&units, &objects).await?);
    }
    let objects = objects.iter().map(Blob::read).collect::<Result<_>>()?;
    Ok(CompiledLibrary { objects, interface })
}

impl Compilation<'_> {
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
