//! The manifest of the package being compiled, read once for all its macro calls.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs};

use cuda_embed_manifest::{self as manifest, Code, Function, Interface, Manifest};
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
    /// False in a check-only build, where `functions` is empty and any declaration may be right.
    pub is_described: bool,
    /// Sorted by symbol.
    pub functions: Vec<Function>,
    /// Holds only records.
    pub types: Interface,
}

pub struct Module {
    pub name: String,
    /// Of its `static` in `cuda_modules`.
    pub static_name: String,
    pub code: Code,
    /// False in a check-only build, where `interface` is empty and any declaration may be right.
    pub is_described: bool,
    pub interface: Interface,
    pub table: Table,
    /// Kernels' indices, by symbol and by name without namespaces or template arguments.
    kernels_by_word: HashMap<String, Vec<usize>>,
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
        let json = fs::read_to_string(&path).map_err(|error| {
            format!(
                "cannot read {}, which the build script wrote: {error}; run `cargo clean`",
                path.display()
            )
        })?;
        let Manifest { modules, libraries, .. } = Manifest::from_json(&json)?;
        let modules = modules.into_iter().map(Module::new).collect();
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

impl Library {
    fn new(manifest::Library { name, interface }: manifest::Library) -> Self {
        let is_described = interface.is_some();
        let manifest::HostInterface { functions, records } = interface.unwrap_or_default();
        Self { name, is_described, functions, types: Interface { records, ..Interface::default() } }
    }

    pub fn function(&self, symbol: &str) -> Option<&Function> {
        let index =
            self.functions.binary_search_by(|function| function.symbol.as_str().cmp(symbol));
        Some(&self.functions[index.ok()?])
    }
}

impl Module {
    fn new(module: manifest::Module) -> Self {
        let is_described = module.interface.is_some();
        let interface = module.interface.unwrap_or_default();
        let mut kernels_by_word = HashMap::<_, Vec<_>>::new();
        for (index, kernel) in interface.kernels.iter().enumerate() {
            let names = kernel.names.iter().map(|name| cpp_names::word(name));
            for word in names.chain([kernel.symbol.as_str()]) {
                let indices = kernels_by_word.entry(word.to_owned()).or_default();
                if indices.last() != Some(&index) {
                    indices.push(index);
                }
            }
        }
        Self {
            static_name: manifest::static_name(&module.name),
            name: module.name,
            code: module.code,
            is_described,
            table: Table::new(&interface),
            interface,
            kernels_by_word,
        }
    }

    /// The indices of the kernels that `name` might mean.
    pub fn kernels_like(&self, name: &str) -> &[usize] {
        self.kernels_by_word.get(cpp_names::word(name)).map_or(&[], Vec::as_slice)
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
