//! Libraries and modules: their code for each GPU, and their variables in each context.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, PoisonError};

use cuda_embed_sim::{LoadError, Managed, MemoryKind, Module};
use cuda_fatbin::Space;

use crate::code::*;
use crate::host::{host, refuse};
use crate::image::{self, Code};
use crate::linker::{self, Input, Log};
use crate::simulator::say;
use crate::state::{Handle, MEMORY, State, dispatch};
use crate::work::Kept;

pub(crate) struct Library {
    /// The context, if this is a module.
    pub owner: Option<Handle>,
    /// By device.
    code: Vec<Result<Arc<Code>, Refusal>>,
    /// Its PTX with its variables, by context.
    modules: BTreeMap<Handle, Arc<Module>>,
    managed: Managed,
    /// Where no kernel runs, its variables by context and name. A managed one has the context 0.
    blanks: BTreeMap<(Handle, String), Kept>,
}

impl Library {
    /// Frees what it has in a context that is destroyed.
    pub fn forget(&mut self, context: Handle) {
        self.modules.remove(&context);
        self.blanks.retain(|(owner, _), _| *owner != context);
    }

    /// Whether the code of any GPU has this kernel.
    pub fn has_kernel(&self, name: &str) -> Result<bool, u32> {
        if let [Err((code, _)), ..] = self.code[..]
            && self.code.iter().all(Result::is_err)
        {
            return Err(code);
        }
        Ok(self
            .code
            .iter()
            .flatten()
            .flat_map(|code| &code.kernels)
            .any(|kernel| kernel.name() == name))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        std::mem::take(&mut self.managed).free(&MEMORY);
    }
}

pub(crate) unsafe fn string(text: *const c_char) -> Result<String, u32> {
    require(!text.is_null(), INVALID_VALUE)
        .map(|()| CStr::from_ptr(text).to_string_lossy().into_owned())
}

impl State {
    /// `parts` are the unlinked images behind a device-linked one.
    fn load(&self, image: &[u8], parts: &[Vec<u8>], owner: Option<Handle>) -> Library {
        let code = self.gpus.iter().map(|specs| {
            let mut chosen = match image::choose(image, specs) {
                // With no machine code for this GPU, a driver links the parts' PTX.
                Err((NO_BINARY_FOR_GPU, _)) if !parts.is_empty() => {
                    let inputs = parts.iter().filter_map(|part| Input::of_fatbin(part, specs).ok());
                    let (cubin, sources) = linker::link(&Vec::from_iter(inputs), specs)?;
                    image::Chosen::linked(cubin, sources)?
                }
                chosen => chosen?,
            };
            if chosen.sources.is_empty() {
                let of_parts = parts
                    .iter()
                    .filter_map(|part| image::choose(part, specs).ok())
                    .flat_map(|it| it.sources);
                chosen.sources =
                    self.linked.get(&chosen.bytes).cloned().unwrap_or_else(|| of_parts.collect());
            }
            chosen.into_code(specs).map(Arc::new)
        });
        let code = Vec::from_iter(code);
        if host().config().settings.is_some() && matches!(code[..], [Err((NO_BINARY_FOR_GPU, _))]) {
            note_once(format!(
                "note: the program loads an image with no code for {}, so its kernels fail with an \
                 error, as on a real GPU. Add that target to the build, or choose another `--gpu`\n",
                self.gpus[0].gpu()
            ));
        }
        let (modules, blanks) = (BTreeMap::new(), BTreeMap::new());
        Library { owner, code, modules, managed: Managed::default(), blanks }
    }

    fn add_library(&mut self, library: Library) -> Handle {
        let handle = self.new_handle();
        self.libraries.insert(handle, library);
        handle
    }

    /// Loads the fatbin that a host object registered, and the `parts` that it was linked from.
    pub unsafe fn load_registered(
        &mut self,
        fatbin: *const u8,
        parts: &[*const u8],
    ) -> Result<Handle, u32> {
        let parts =
            parts.iter().map(|part| self.read_image(*part)).collect::<Result<Vec<_>, _>>()?;
        let image = self.read_image(fatbin)?;
        Ok(self.add_library(self.load(&image, &parts, None)))
    }

    fn load_module(&mut self, image: &[u8], log: Log) -> Result<Handle, u32> {
        let module = self.load(image, &[], Some(self.current()?));
        if let Err(refusal) = &module.code[self.context()?.device] {
            // SAFETY: the log's buffer is the caller's, and lasts through the call.
            return Err(unsafe { log.report(refusal.clone()) });
        }
        Ok(self.add_library(module))
    }

    pub(crate) fn library(&mut self, handle: Handle) -> Result<&mut Library, u32> {
        if !self.libraries.contains_key(&handle) {
            return Err(self.doubt("the library or module is unloaded"));
        }
        self.libraries.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    /// A library's code for the current context.
    pub(crate) fn code(&mut self, library: Handle) -> Result<Arc<Code>, u32> {
        let device = self.context()?.device;
        self.library(library)?.code[device].clone().map_err(|(code, _)| code)
    }

    /// A library's PTX in the current context. `what` is the kernel or variable that needs it.
    pub(crate) fn module(&mut self, library: Handle, what: &str) -> Result<Arc<Module>, u32> {
        let (code, context) = (self.code(library)?, self.current()?);
        let library = self.library(library)?;
        if let Some(module) = library.modules.get(&context) {
            return Ok(module.clone());
        }
        if code.sources.is_empty() {
            let help = "build it with cuda-build under `cargo cuda-embed sim`, or embed its PTX too, as `.archs(\"89+PTX\")` does";
            return Err(refuse(
                &format!("machine code with no PTX ({what} for {})", code.target),
                help,
            ));
        }
        note_substitute(&code);
        let module = Module::load(&code.sources, &MEMORY, &mut library.managed).map_err(
            |error| match error {
                LoadError::OutOfMemory => OUT_OF_MEMORY,
                _ => refuse(&format!("PTX that cannot be loaded for {what}"), &error.to_string()),
            },
        )?;
        Ok(library.modules.entry(context).or_insert(Arc::new(module)).clone())
    }

    fn unload(&mut self, library: Handle) -> Result<(), u32> {
        self.library(library)?;
        self.libraries.remove(&library);
        self.kernels.retain(|_, kernel| kernel.library != library);
        self.functions.retain(|_, function| self.kernels.contains_key(&function.kernel));
        Ok(())
    }

    /// Gives the address and the size of a variable. `managed` says which kinds count.
    unsafe fn variable(
        &mut self,
        (address, len): (*mut u64, *mut u64),
        library: Handle,
        name: *const c_char,
        managed: &[bool],
    ) -> Result<(), u32> {
        let (code, name) = (self.code(library)?, string(name)?);
        let variable = code.variables.iter().find(|it| it.name() == name).ok_or(NOT_FOUND)?;
        let is_managed = variable.space() == Space::Managed;
        require(managed.contains(&is_managed), NOT_FOUND)?;
        let start = if host().config().settings.is_some() {
            self.module(library, &format!("the variable `{name}`"))?
                .variable(&name)
                .ok_or(NOT_FOUND)?
                .start()
        } else {
            let key = (if is_managed { 0 } else { self.current()? }, name.clone());
            let kind = MemoryKind::Variable { name, is_constant: false, is_managed };
            let blank = Kept(MEMORY.allocate(variable.size(), kind).ok_or(OUT_OF_MEMORY)?);
            self.library(library)?.blanks.entry(key).or_insert(blank).0.start()
        };
        let _ = (give(address, start), give(len, variable.size()));
        Ok(())
    }
}

/// Says once for each pair of targets that other PTX runs than the GPU's machine code came from.
fn note_substitute(code: &Code) {
    let Some(substitute) = code.substitute else { return };
    note_once(format!(
        "note: a GPU would run this program's {} code, which has no PTX. The simulator runs its {substitute} PTX, \
         as under CUDA_FORCE_PTX_JIT=1, and that may take other `#if` branches\n",
        code.target
    ));
}

fn note_once(note: String) {
    static NOTED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut noted = NOTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !noted.contains(&note) {
        say(&note);
        noted.push(note);
    }
}

exports! { via dispatch;
    fn cuLibraryLoadData(
        library: *mut Handle, image: *const u8,
        jit_options: *const u32, jit_values: *mut usize, jit_count: u32,
        _options: *const u32, _values: *mut usize, _count: u32,
    ) |state| {
        if Log::find(jit_count, jit_options, jit_values).is_given() {
            state.doubt("a lazy load may write its log after the call");
        }
        let image = state.read_image(image)?;
        let loaded = state.load(&image, &[], None);
        if host().config().is_eager {
            loaded.has_kernel("")?;
        }
        give(library, state.add_library(loaded))
    }

    fn cuLibraryUnload(library: Handle) |state| {
        state.unload(library)
    }

    fn cuLibraryGetModule(module: *mut Handle, library: Handle) |state| {
        state.code(library).and_then(|_| give(module, library))
    }

    fn cuLibraryGetGlobal(address: *mut u64, len: *mut u64, library: Handle, name: *const c_char) |state| {
        state.variable((address, len), library, name, &[false])
    }

    fn cuLibraryGetManaged(address: *mut u64, len: *mut u64, library: Handle, name: *const c_char) |state| {
        state.variable((address, len), library, name, &[true])
    }

    fn cuModuleGetGlobal_v2(address: *mut u64, len: *mut u64, module: Handle, name: *const c_char) |state| {
        state.in_context_of(module, |state| state.variable((address, len), module, name, &[false, true]))
    }

    fn cuModuleLoad(module: *mut Handle, path: *const c_char) |state| {
        require(!path.is_null(), INVALID_VALUE)?;
        let image = std::fs::read(OsStr::from_bytes(CStr::from_ptr(path).to_bytes())).or(Err(FILE_NOT_FOUND))?;
        give(module, state.load_module(&image, Log::default())?)
    }

    fn cuModuleLoadData(module: *mut Handle, image: *const u8) |state| {
        let image = state.read_image(image)?;
        give(module, state.load_module(&image, Log::default())?)
    }

    fn cuModuleLoadFatBinary(module: *mut Handle, image: *const u8) |state| {
        let image = state.read_image(image)?;
        give(module, state.load_module(&image, Log::default())?)
    }

    fn cuModuleLoadDataEx(module: *mut Handle, image: *const u8, count: u32, options: *const u32, values: *mut usize) |state| {
        let image = state.read_image(image)?;
        give(module, state.load_module(&image, Log::find(count, options, values))?)
    }

    fn cuModuleUnload(module: Handle) |state| {
        state.unload(module)
    }
}
