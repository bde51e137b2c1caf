//! What a program registers before `main`: fatbins, and the host's handle for each symbol in them.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_embed_sim_driver::function::cuLibraryGetKernel;
use cuda_embed_sim_driver::library::{cuLibraryGetManaged, cuLibraryUnload, cuModuleGetGlobal_v2};
use cuda_embed_sim_driver::state::{self, Handle};

use crate::errors::{INVALID_DEVICE_FUNCTION, INVALID_SYMBOL, check, dispatch};

/// `__fatBinC_Wrapper_t` of `fatbinary_section.h`.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const u8,
    /// In version 2, the fatbins that it was linked from. A null pointer ends the list.
    parts: *const *const u8,
}

/// A name, and the address of the wrapper whose fatbin has it. Both are in the program's image.
#[derive(Clone, Copy)]
struct Symbol {
    wrapper: usize,
    name: usize,
}

struct Registry {
    /// The driver's library for each wrapper that has been used.
    libraries: BTreeMap<usize, Handle>,
    /// Kernels and variables, by the address that stands for them in host code.
    symbols: BTreeMap<usize, Symbol>,
    kernels: BTreeMap<usize, Handle>,
    /// The managed variables, by the address of the pointer through which host code reaches them.
    managed: BTreeMap<usize, Symbol>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        libraries: BTreeMap::new(),
        symbols: BTreeMap::new(),
        kernels: BTreeMap::new(),
        managed: BTreeMap::new(),
    });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    /// Loads a fatbin at its first use, and points host code at its managed variables.
    unsafe fn library(&mut self, wrapper: usize) -> Result<Handle, u32> {
        if let Some(library) = self.libraries.get(&wrapper) {
            return Ok(*library);
        }
        let (Wrapper { version, fatbin, parts, .. }, mut library) =
            ((wrapper as *const Wrapper).read(), 0);
        let parts = (0..)
            .take_while(|_| version == 2 && !parts.is_null())
            .map(|index| parts.add(index).read());
        let parts = Vec::from_iter(parts.take_while(|part| !part.is_null()));
        check(state::dispatch("cuLibraryLoadData", |state| {
            state.load_registered(fatbin, &parts).map(|new| library = new)
        }))?;
        self.libraries.insert(wrapper, library);
        for (&pointer, symbol) in
            self.managed.iter().filter(|(_, symbol)| symbol.wrapper == wrapper)
        {
            check(cuLibraryGetManaged(
                pointer as *mut u64,
                &mut 0,
                library,
                symbol.name as *const c_char,
            ))?;
        }
        Ok(library)
    }
}

/// The driver's kernel for a `__global__` function's address. Any other value may be a kernel already.
pub(crate) unsafe fn kernel(function: usize) -> Result<Handle, u32> {
    let (mut registry, mut kernel) = (registry(), 0);
    if let Some(known) = registry.kernels.get(&function) {
        return Ok(*known);
    }
    let Symbol { wrapper, name } =
        *registry.symbols.get(&function).ok_or(INVALID_DEVICE_FUNCTION)?;
    check(cuLibraryGetKernel(&mut kernel, registry.library(wrapper)?, name as *const c_char))?;
    registry.kernels.extend([(function, kernel), (kernel, kernel)]);
    Ok(kernel)
}

/// The device address and the size of the variable that host code has at `symbol`.
pub(crate) unsafe fn variable(symbol: usize) -> Result<(u64, u64), u32> {
    let (mut registry, mut address, mut len) = (registry(), 0, 0);
    let is_it = |(pointer, _): &(&usize, &Symbol)| {
        **pointer == symbol || (**pointer as *const usize).read() == symbol
    };
    let managed = registry.managed.iter().find(is_it).map(|(_, found)| found);
    let Symbol { wrapper, name } =
        *registry.symbols.get(&symbol).or(managed).ok_or(INVALID_SYMBOL)?;
    check(cuModuleGetGlobal_v2(
        &mut address,
        &mut len,
        registry.library(wrapper)?,
        name as *const c_char,
    ))?;
    Ok((address, len))
}

/// The wrapper's address serves as the handle.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(wrapper: usize) -> usize {
    wrapper
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_wrapper: usize) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaUnregisterFatBinary(wrapper: usize) {
    let mut registry = registry();
    let Registry { libraries, symbols, kernels, managed } = &mut *registry;
    kernels
        .retain(|function, _| symbols.get(function).is_none_or(|symbol| symbol.wrapper != wrapper));
    symbols.retain(|_, symbol| symbol.wrapper != wrapper);
    managed.retain(|_, symbol| symbol.wrapper != wrapper);
    libraries.remove(&wrapper).into_iter().for_each(|library| _ = cuLibraryUnload(library));
}

/// Host code calls this before it touches a managed variable.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaInitModule(wrapper: usize) -> c_char {
    (dispatch("__cudaInitModule", |()| registry().library(wrapper).map(drop)) == 0).into()
}

// The callers of these three pass more arguments, which the C calling convention lets us ignore.

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFunction(wrapper: usize, function: usize, _: usize, name: usize) {
    registry().symbols.entry(function).or_insert(Symbol { wrapper, name });
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterVar(wrapper: usize, variable: usize, _: usize, name: usize) {
    registry().symbols.entry(variable).or_insert(Symbol { wrapper, name });
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterManagedVar(wrapper: usize, pointer: usize, _: usize, name: usize) {
    registry().managed.insert(pointer, Symbol { wrapper, name });
}
