//! Compiles one library, from its sources to its objects and interface.
//!
//! `cuda_source` takes a `.cu` file to an object, and `object` runs the host compiler. The device
//! code stays apart, until `device_object` gives it an object of its own. `device_link`
//! adds the object of a linked library. `linkage` finds the other libraries that the program needs,
//! and `symbols` keeps its code apart from theirs.

mod cuda_source;
mod device_link;
pub(crate) mod device_object;
mod device_side;
pub(crate) mod linkage;
mod object;
mod registration;
pub(crate) mod symbols;
mod types;
mod types_only;

use std::collections::BTreeSet;

use cuda_embed_manifest::{HostInterface, json};

use self::cuda_source::{SourceObject, cuda_object};
use self::device_link::device_link_object;
use self::device_object::DeviceCode;
use self::object::plain_object;
use self::types::describe_object;
use self::types_only::object_without_kernels;
use crate::base::error::{Error, ErrorKind, Result};
use crate::describe;
use crate::exec::{try_join, try_join_all};
use crate::kernels::choosing::{kernels_named, restrict};
use crate::kernels::constants::{agreed_answers, ask_questions};
use crate::product::{Log, Mode, Product};
use crate::sources::freshness::record::{Recordable, source_recorded_or};
use crate::spec::SourceKind;

pub(crate) struct CompiledLibrary {
    /// One for each source, and then that of the device link, if there is one.
    pub objects: Vec<Vec<u8>>,
    /// What the objects register. Relocatable code is inside its objects, and not here.
    pub device_code: Vec<DeviceCode>,
    /// The symbols of the kernels that `CUDA_EMBED_ONLY` could choose, if it or `.only` is set.
    pub kernels: BTreeSet<String>,
    pub interface: HostInterface,
}

impl Recordable for CompiledLibrary {
    fn to_files(&self) -> Vec<Vec<u8>> {
        let first = [
            json::compact(&self.interface).into(),
            json::compact(&self.kernels).into(),
            self.objects.len().to_le_bytes().into(),
        ];
        let device_code = self.device_code.iter().flat_map(DeviceCode::to_files);
        first.into_iter().chain(self.objects.iter().cloned()).chain(device_code).collect()
    }

    fn from_files(files: Vec<Vec<u8>>) -> Option<Self> {
        let mut files = files.into_iter();
        let interface = json::parse(str::from_utf8(&files.next()?).ok()?).ok()?;
        let kernels = json::parse(str::from_utf8(&files.next()?).ok()?).ok()?;
        let count = usize::from_le_bytes(files.next()?.try_into().ok()?);
        let objects = files.by_ref().take(count).collect();
        let device_code = std::iter::from_fn(|| DeviceCode::from_files(&mut files)).collect();
        Some(Self { objects, device_code, kernels, interface })
    }
}

/// What one source gives its library.
struct CompiledSource {
    object: Vec<u8>,
    device_code: Option<DeviceCode>,
    kernels: BTreeSet<String>,
    interface: HostInterface,
    /// The bytes of the user's device code in it, which predict the cost of a device link.
    weight: u64,
}

impl Recordable for CompiledSource {
    fn to_files(&self) -> Vec<Vec<u8>> {
        let interface = json::compact(&self.interface).into();
        let first = [
            self.object.clone(),
            interface,
            self.weight.to_le_bytes().into(),
            json::compact(&self.kernels).into(),
        ];
        first.into_iter().chain(self.device_code.iter().flat_map(DeviceCode::to_files)).collect()
    }

    fn from_files(files: Vec<Vec<u8>>) -> Option<Self> {
        let mut files = files.into_iter();
        let (object, interface, weight) = (files.next()?, files.next()?, files.next()?);
        Some(Self {
            object,
            kernels: json::parse(str::from_utf8(&files.next()?).ok()?).ok()?,
            device_code: DeviceCode::from_files(&mut files),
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
    let (mut compiled, replies) =
        try_join(try_join_all(sources.clone().map(compile)), ask_questions(library, log)).await?;
    let weight = compiled.iter().map(|source| source.weight).sum();
    let device_code = compiled.iter_mut().filter_map(|it| it.device_code.take()).collect();
    let mut kernels = kernels_named(compiled.iter().flat_map(|source| &source.kernels));
    if !library.spec.types_only {
        restrict(&library.spec, &mut kernels)?;
    }
    let kernels = kernels.into_iter().map(|kernel| kernel.symbol).collect();
    let (mut objects, interfaces): (Vec<_>, Vec<_>) =
        compiled.into_iter().map(|source| (source.object, source.interface)).unzip();
    let mut interface = describe::merge_host(interfaces)
        .map_err(|why| Error::new(why).within(library.spec.title()).or_kind(ErrorKind::Compile))?;
    (interface.constants, interface.exports) =
        agreed_answers(library, &replies, &mut interface.records)?;
    let has_relocatable_code =
        library.spec.linked && sources.into_iter().any(|source| library.has_device_code(source));
    if !library.spec.types_only && (has_relocatable_code || !library.device_archives.is_empty()) {
        objects.push(device_link_object(library, log, &objects, weight).await?.read()?);
    }
    Ok(CompiledLibrary { objects, device_code, kernels, interface })
}

async fn compile_object(product: &Product<'_>, log: &Log, source: usize) -> Result<CompiledSource> {
    let plain =
        |object| SourceObject { object, device_code: None, kernels: BTreeSet::new(), weight: 0 };
    let SourceObject { object, device_code, kernels, weight } = match product.spec.sources[source]
        .kind
    {
        SourceKind::Cpp => plain(plain_object(product, log, source, Mode::Cpp).await?),
        SourceKind::C => plain(plain_object(product, log, source, Mode::C).await?),
        _ if product.spec.types_only => plain(object_without_kernels(product, log, source).await?),
        _ => cuda_object(product, log, source).await?,
    };
    let interface = describe_object(product, log, source, &object).await?;
    Ok(CompiledSource { object: object.read()?, device_code, kernels, interface, weight })
}
