//! Turns a compiled product into its record and its packs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use cuda_embed_manifest::Location;
use cuda_fatbin::Target;
use object::{BinaryFormat, File, Object, ObjectSection};

use super::format_2::{FORMAT, HostCode, HostObject};
use super::inputs::Inputs;
use super::sections::with_sections;
use super::{Pack, Packs, Record, pack, system};
use crate::base::error::{Cannot, Error, Result, bail};
use crate::base::package::Package;
use crate::base::sorted::set_of;
use crate::library::linkage::{CUDART_STATIC, HostRuntimes};
use crate::module::{CompiledModule, targets_of};
use crate::output::archive::Archive;
use crate::product::Dependencies;
use crate::spec::Spec;
use crate::toolkit::Platform;

/// An object of a device-linked library has its fatbin in one of these.
const FATBIN_SECTIONS: [&str; 2] = ["__nv_relfatbin", ".nv_fatbin"];

/// What the record of any product is made from.
pub(crate) struct Packing<'a> {
    pub spec: &'a Spec,
    pub package: &'a Package,
    pub dependencies: &'a Dependencies,
    pub nvcc: &'a str,
}

/// What a library's host code was compiled with.
pub(crate) struct Toolchain {
    /// The host compiler's name and version.
    pub compiler: String,
    pub runtimes: HostRuntimes,
}

impl Packing<'_> {
    fn inputs(&self) -> Inputs<'_> {
        Inputs { spec: self.spec, package: self.package }
    }

    fn record(&self, depends_on_char: bool) -> Record {
        Record {
            format: FORMAT,
            nvcc: self.nvcc.to_owned(),
            settings: self.inputs().settings(depends_on_char),
            files: self.inputs().files(self.dependencies),
            outside_headers: self.inputs().outside_headers(self.dependencies),
            ..Record::default()
        }
    }

    fn make_portable<'a>(&self, locations: impl Iterator<Item = &'a mut Location>) {
        locations.for_each(|location| location.file = self.inputs().portable(&location.file));
    }

    /// One pack for each target, with that target's part of each fatbin.
    fn device_packs(
        &self,
        fatbins: &[&[u8]],
        targets: &BTreeSet<Target>,
        packs: &mut Packs,
    ) -> Result<BTreeMap<String, Pack>> {
        let mut named = BTreeMap::new();
        for &target in targets {
            let parts = fatbins.iter().map(|fatbin| pack::entries_for(target, fatbin));
            let bytes = parts.collect::<Result<Vec<_>>>()?.concat();
            let stem = format!("{}-{target}", self.spec.file_stem());
            named.insert(target.to_string(), Pack::new(&stem, bytes, packs)?);
        }
        Ok(named)
    }

    pub fn module(
        &self,
        module: &CompiledModule,
        depends_on_char: bool,
        packs: &mut Packs,
    ) -> Result<Record> {
        let mut interface = module.interface.clone();
        self.make_portable(interface.locations_mut());
        let device = self.device_packs(&[&module.fatbin], &targets_of(&module.fatbin), packs)?;
        Ok(Record { packs: device, interface: Some(interface), ..self.record(depends_on_char) })
    }

    /// `cudart` is the static CUDA runtime, if it is to be published.
    pub fn library(
        &self,
        library: &Archive,
        toolchain: &Toolchain,
        cudart: Option<&Path>,
        packs: &mut Packs,
    ) -> Result<Record> {
        let (compiled, triple) = (&library.compiled, Platform::CargoTarget.triple());
        let mut interface = compiled.interface.clone();
        self.make_portable(interface.locations_mut());
        let mut record = Record { host_interface: Some(interface), ..self.record(false) };
        if self.spec.types_only {
            return Ok(record);
        }
        let files = compiled.objects.iter().map(|bytes| File::parse(&**bytes));
        let files =
            files.collect::<Result<Vec<_>, _>>().map_err(|it| Error::bug(&it.to_string()))?;
        refuse_what_users_cannot_link(library, &files, self.package)?;

        let (mut objects, mut bytes, mut fatbins) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (file, object)) in files.iter().zip(&compiled.objects).enumerate() {
            let code = compiled.device_code.iter().find(|code| code.source == number);
            let inside =
                |name: &&'static str| Some((*name, file.section_by_name(name)?.data().ok()?));
            let inside = FATBIN_SECTIONS
                .iter()
                .find_map(inside)
                .filter(|_| self.spec.linked || library.links_archives());
            let (inside, section) = (inside.map(|it| it.1), inside.map(|it| it.0));
            fatbins.extend(code.map(|code| &*code.fatbins).or(inside));
            // Debug information is large, and names the folders of this machine.
            let is_dropped = |name: &str| {
                Some(name) == section || name.trim_start_matches(".rela").starts_with(".debug_")
            };
            let object = with_sections(object, |name| is_dropped(name).then_some(&[]));
            let object = object.ok_or_else(|| Error::bug("an ELF object cannot be rewritten"))?;
            let (symbol, section) = (code.map(|it| it.symbol.clone()), section.map(str::to_owned));
            objects.push(HostObject { size: object.len() as u64, symbol, section });
            bytes.extend(object);
        }
        record.packs = self.device_packs(&fatbins, &library.targets, packs)?;
        let cudart = cudart.map(|path| {
            let bytes = fs::read(path).cannot("read", path)?;
            Pack::new(&format!("{CUDART_STATIC}-{triple}"), bytes, packs)
        });
        let read = self.dependencies.own.iter().map(|label| self.inputs().portable(label));
        record.host = Some(HostCode {
            compiler: toolchain.compiler.clone(),
            pack: Pack::new(&format!("{}-{triple}", self.spec.file_stem()), bytes, packs)?,
            objects,
            read: Vec::from_iter(set_of(read.filter(|name| record.files.contains_key(name)))),
            links_archives: library.links_archives(),
            runtimes: toolchain.runtimes.names.clone(),
            imports: system::imports(&files, &toolchain.runtimes)?,
            cudart: cudart.transpose()?,
        });
        Ok(record)
    }
}

fn refuse_what_users_cannot_link(
    library: &Archive,
    files: &[File],
    package: &Package,
) -> Result<()> {
    let own = library.spec.library.iter().flat_map(|it| &it.archives).map(|it| package.locate(it));
    let own = Vec::from_iter(own);
    let why = if files.iter().any(|file| file.format() != BinaryFormat::Elf) {
        "only libraries for Linux can be. `prebuild --types-only` works for any target".to_owned()
    } else if let Some(archive) = library.device_archives.iter().find(|it| !own.contains(it)) {
        format!(
            "its device link takes in {}, and each user would need that very file. Link its shared \
             form, or put it in the package and name it with `.file`",
            archive.display()
        )
    } else if system::undefined_symbols(files).iter().any(|it| it.contains("cuda_device_runtime")) {
        "it launches kernels from kernels, so its device link takes in libcudadevrt.a, and each user \
         would need this toolkit's very file. Give such kernels to a `Module`"
            .to_owned()
    } else {
        return Ok(());
    };
    bail!(
        "{} cannot be prebuilt: {why}.\nA library in a second `Build`, with no `.prebuilt`, is compiled by its users",
        library.spec.title()
    )
}
