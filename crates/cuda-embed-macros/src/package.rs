//! The manifest of the package being compiled, read once for all its macro calls.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{env, fs};

use cuda_embed_manifest::{self as manifest, Code, Function, Interface, Manifest, SharedParams};
use proc_macro2::Span;

use crate::cpp_names;
use crate::tables::Table;

pub struct Package {
    path: PathBuf,
    /// Changes whenever the manifest or a fatbin does.
    pub id: String,
    pub modules: Vec<Module>,
    pub libraries: Vec<Library>,
}

pub struct Library {
    pub name: String,
    /// False if it was neither compiled nor prebuilt. Then `functions` is empty and any declaration may be right.
    pub is_described: bool,
    /// Sorted by symbol.
    pub functions: Vec<Function>,
    /// Has no kernels and no variables.
    pub types: Interface,
    symbol_suffix: String,
    stub: Option<String>,
}

pub struct Module {
    pub name: String,
    /// Of its `static` in `cuda_modules`.
    pub static_name: String,
    pub code: Code,
    /// False if it was neither compiled nor prebuilt. Then `interface` is empty and any declaration may be right.
    pub is_described: bool,
    pub interface: Interface,
    pub shared_params: SharedParams,
    pub table: Table,
    /// Kernels' indices, by symbol and by name without namespaces or template arguments.
    kernels_by_word: OnceLock<HashMap<String, Vec<usize>>>,
}

const NO_MANIFEST: &str = "this package's build script compiled no CUDA module
put `cuda-build` in [build-dependencies], and this in the `main` of build.rs:
    cuda_build::Build::new().module(cuda_build::Module::new(\"math\").file(\"kernels/saxpy.cu\")).compile();";

impl Package {
    /// Errors are put at `span`.
    pub fn current(span: Span) -> syn::Result<Arc<Self>> {
        Self::current_or(span, NO_MANIFEST)
    }

    /// `missing` is the error for a package whose build script wrote no manifest.
    pub fn current_or(span: Span, missing: &str) -> syn::Result<Arc<Self>> {
        // An editor keeps the macros loaded across builds and packages, so this may be another's.
        static LAST: Mutex<Option<Arc<Package>>> = Mutex::new(None);

        let (Some(path), Ok(id)) =
            (env::var_os(manifest::PATH_VARIABLE), env::var(manifest::ID_VARIABLE))
        else {
            return Err(syn::Error::new(span, missing));
        };
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(package) = last.as_ref().filter(|last| last.id == id && last.path == path) {
            return Ok(package.clone());
        }
        let package = Self::read(path.into(), id).map_err(|why| syn::Error::new(span, why))?;
        Ok(last.insert(Arc::new(package)).clone())
    }

    fn read(path: PathBuf, id: String) -> Result<Self, String> {
        let packed = fs::read_to_string(path.with_file_name(manifest::PACKED_FILE)).ok();
        let packed = packed.and_then(|text| Manifest::from_packed(&text, &id));
        let (Manifest { modules, libraries, .. }, shared) =
            packed.map_or_else(|| read_json(&path), Ok)?;
        let modules = modules.into_iter().zip(shared).map(Module::new).collect();
        Ok(Self { path, id, modules, libraries: libraries.into_iter().map(Library::new).collect() })
    }

    pub fn library(&self, name: &str) -> Option<&Library> {
        self.libraries.iter().find(|library| library.name == name)
    }

    /// The path of a file beside the manifest.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// The module `name`, or an error that lists the others.
    pub fn module(&self, name: &syn::LitStr) -> syn::Result<&Module> {
        let wanted = name.value();
        self.modules.iter().find(|module| module.name == wanted).ok_or_else(|| {
            let modules = self.modules.iter().map(|module| format!("`{}`", module.name));
            let libraries = self.libraries.iter().map(|it| format!("the library `{}`", it.name));
            let names: Vec<_> = modules.chain(libraries).collect();
            let message =
                format!("build.rs makes no module `{wanted}`; it makes {}", names.join(", "));
            syn::Error::new(name.span(), message)
        })
    }

    /// An item that fails to compile unless `cuda_modules` was made from this manifest. Kernels are
    /// found in it by index.
    pub fn same_manifest_check(&self) -> String {
        format!(
            "const _: () = ::cuda_embed_runtime::__private::same_manifest(\
             crate::cuda_modules::__private::ID, {:?});",
            self.id
        )
    }
}

fn read_json(path: &Path) -> Result<(Manifest, Vec<SharedParams>), String> {
    let json = fs::read_to_string(path).map_err(|error| {
        let path = path.display();
        format!("cannot read {path}, which the build script wrote: {error}; run `cargo clean`")
    })?;
    let manifest = Manifest::from_json(&json)?;
    let shared = |module: &manifest::Module| {
        SharedParams::of(module.interface.as_ref().map_or(&[], |interface| &interface.kernels))
    };
    let shared = manifest.modules.iter().map(shared).collect();
    Ok((manifest, shared))
}

impl Library {
    fn new(library: manifest::Library) -> Self {
        let manifest::Library { name, interface, symbol_suffix, stub, .. } = library;
        let is_described = interface.is_some();
        let manifest::HostInterface { functions, records, constants, exports } =
            interface.unwrap_or_default();
        let types = Interface { records, constants, exports, ..Interface::default() };
        Self { name, is_described, functions, types, symbol_suffix, stub }
    }

    /// Whether the linker knows its functions by their own names.
    pub fn keeps_names(&self) -> bool {
        self.is_described && self.symbol_suffix.is_empty()
    }

    /// The linker's name for the function `symbol`, which is this library's.
    pub fn link_name(&self, symbol: &str) -> String {
        let stub = self.stub.clone().filter(|_| !self.keeps_names());
        stub.unwrap_or_else(|| manifest::versioned_symbol(symbol, &self.symbol_suffix))
    }

    pub fn function(&self, symbol: &str) -> Option<&Function> {
        let index =
            self.functions.binary_search_by(|function| function.symbol.as_str().cmp(symbol));
        Some(&self.functions[index.ok()?])
    }
}

impl Module {
    fn new((module, shared_params): (manifest::Module, SharedParams)) -> Self {
        let is_described = module.interface.is_some();
        let interface = module.interface.unwrap_or_default();
        Self {
            static_name: manifest::static_name(&module.name),
            name: module.name,
            code: module.code,
            is_described,
            table: Table::new(&interface, &shared_params.distinct),
            interface,
            shared_params,
            kernels_by_word: OnceLock::new(),
        }
    }

    /// The indices of the kernels that `name` might mean.
    pub fn kernels_like(&self, name: &str) -> &[usize] {
        let by_word = self.kernels_by_word.get_or_init(|| {
            let mut by_word = HashMap::<_, Vec<_>>::with_capacity(self.interface.kernels.len());
            for (index, kernel) in self.interface.kernels.iter().enumerate() {
                let names = kernel.names.iter().map(|name| cpp_names::word(name));
                for word in names.chain([kernel.symbol.as_str()]) {
                    let indices = by_word.entry(word.to_owned()).or_default();
                    if indices.last() != Some(&index) {
                        indices.push(index);
                    }
                }
            }
            by_word
        });
        by_word.get(cpp_names::word(name)).map_or(&[], Vec::as_slice)
    }

    /// The path of its `static`.
    pub fn path(&self) -> String {
        format!("crate::cuda_modules::{}", self.static_name)
    }

    /// The path of the `static` that describes `ty`.
    pub fn type_path(&self, ty: &manifest::Type) -> String {
        format!("crate::cuda_modules::__private::{}::T{}", self.static_name, self.table.index(ty))
    }
}
