//! Kernels, their functions in each context, and their attributes.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;

use cuda_embed_sim::Program;
use cuda_fatbin::Target;

use crate::code::*;
use crate::device::USUAL_SHARED_BYTES;
use crate::host::{host, refuse};
use crate::library::string;
use crate::state::{Handle, State, dispatch};

/// Values of `CUfunction_attribute`.
pub(crate) const MAX_THREADS: u32 = 0;
pub(crate) const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;
pub(crate) const NON_PORTABLE_CLUSTERS: u32 = 14;

/// The first driver that can load code during a capture.
const LOADS_IN_CAPTURE: u32 = 12030;

/// A `CUkernel`, which belongs to no context.
pub(crate) struct Kernel {
    pub library: Handle,
    name: String,
    /// The name as `cuFuncGetName` gives it.
    c_name: CString,
    /// By device and attribute.
    pub settings: BTreeMap<(usize, u32), u32>,
    /// By context. Some may be destroyed.
    functions: BTreeMap<Handle, Handle>,
}

/// A kernel in one context.
pub(crate) struct Function {
    pub context: Handle,
    pub kernel: Handle,
    pub target: Target,
    pub info: cuda_fatbin::Kernel,
    settings: BTreeMap<u32, u32>,
    /// It is lowered at its first launch.
    program: Option<Arc<Program>>,
}

impl Function {
    pub fn static_shared_bytes(&self) -> u32 {
        self.info.own_shared_bytes().unwrap_or(0) as u32
    }
}

impl State {
    fn kernel(&mut self, library: Handle, name: String) -> Result<Handle, u32> {
        require(self.library(library)?.has_kernel(&name)?, NOT_FOUND)?;
        let known = self
            .kernels
            .iter()
            .find(|(_, kernel)| kernel.library == library && kernel.name == name);
        Ok(known.map(|(handle, _)| *handle).unwrap_or_else(|| {
            let (handle, c_name) = (self.new_handle(), CString::new(&*name).unwrap_or_default());
            self.kernels.insert(
                handle,
                Kernel {
                    library,
                    name,
                    c_name,
                    settings: BTreeMap::new(),
                    functions: BTreeMap::new(),
                },
            );
            handle
        }))
    }

    /// Loads a kernel into the current context, unless it is there.
    fn function_of(&mut self, kernel: Handle) -> Result<Handle, u32> {
        let context = self.current()?;
        let Some(Kernel { library, name, functions, .. }) = self.kernels.get(&kernel) else {
            return Err(self.doubt("the kernel's library is unloaded"));
        };
        if let Some(known) =
            functions.get(&context).filter(|known| self.functions.contains_key(known))
        {
            return Ok(*known);
        }
        let (library, name) = (*library, name.clone());
        let code = self.code(library)?;
        let info = code.kernels.iter().find(|it| it.name() == name).ok_or(NOT_FOUND)?.clone();
        if host().config().version.is_some_and(|version| version < LOADS_IN_CAPTURE) {
            self.forbid_in_capture()?;
        }
        let (handle, target, settings) = (self.new_handle(), code.target, BTreeMap::new());
        self.functions
            .insert(handle, Function { context, kernel, target, info, settings, program: None });
        self.kernels
            .entry(kernel)
            .and_modify(|kernel| _ = kernel.functions.insert(context, handle));
        Ok(handle)
    }

    /// The key in [`State::functions`] of a `CUfunction`, or of a `CUkernel` that stands for one.
    pub(crate) fn function_key(&mut self, handle: Handle) -> Result<Handle, u32> {
        if self.kernels.contains_key(&handle) {
            return self.function_of(handle);
        }
        let context = self.current()?;
        if self.functions.get(&handle).is_none_or(|function| function.context != context) {
            return Err(self.doubt("the function is stale, or not of the current context"));
        }
        Ok(handle)
    }

    /// The lowered kernel of the function with this key.
    pub(crate) fn program(&mut self, key: Handle) -> Result<Arc<Program>, u32> {
        let Function { kernel, program, .. } = &self.functions[&key];
        if let Some(program) = program {
            return Ok(program.clone());
        }
        let Kernel { library, name, .. } = &self.kernels[kernel];
        let (library, symbol) = (*library, name.clone());
        let what =
            format!("the kernel `{}`", cuda_fatbin::cpp_name(&symbol).unwrap_or(symbol.clone()));
        let program = cuda_embed_sim::lower(&*self.module(library, &what)?, &symbol).map(Arc::new);
        self.functions.entry(key).and_modify(|function| function.program.clone_from(&program));
        program.ok_or_else(|| {
            refuse(
                &format!("machine code with no PTX ({what})"),
                "embed PTX for the same architecture",
            )
        })
    }

    /// An attribute of the function with this key.
    pub(crate) fn attribute(&self, key: Handle, attribute: u32) -> Result<u32, u32> {
        let (function, specs) = (&self.functions[&key], self.specs()?);
        let (info, arch) = (&function.info, function.target.arch().number());
        let of_kernel =
            self.kernels[&function.kernel].settings.get(&(self.context()?.device, attribute));
        let set = function.settings.get(&attribute).or(of_kernel).copied();
        let registers = info.registers().unwrap_or(0);
        Ok(match attribute {
            MAX_THREADS => info
                .max_threads()
                .unwrap_or(1024)
                .min(specs.multiprocessor.max_block_threads(registers.into()) as u32),
            1 => function.static_shared_bytes(),
            3 => info.stack_bytes().unwrap_or(0),
            4 => registers,
            6 if function.target.is_virtual() => specs.capability(),
            5 | 6 => arch,
            MAX_DYNAMIC_SHARED => {
                set.unwrap_or(USUAL_SHARED_BYTES.saturating_sub(function.static_shared_bytes()))
            }
            CARVEOUT => set.unwrap_or(u32::MAX),
            10 => info.needs_cluster().into(),
            11..=13 => info.cluster().map_or(0, |size| size[attribute as usize - 11]),
            2 | 7 | NON_PORTABLE_CLUSTERS | 15 => set.unwrap_or(0),
            _ => return Err(INVALID_VALUE),
        })
    }

    fn check_setting(&self, key: Handle, attribute: u32, value: u32) -> Result<(), u32> {
        let specs = self.specs()?;
        let limit = match attribute {
            MAX_DYNAMIC_SHARED => {
                specs.max_shared_bytes().saturating_sub(self.functions[&key].static_shared_bytes())
            }
            CARVEOUT if value == u32::MAX => value,
            CARVEOUT => 100,
            NON_PORTABLE_CLUSTERS if specs.capability() >= 90 => 1,
            _ => return Err(INVALID_VALUE),
        };
        require(value <= limit, INVALID_VALUE)
    }
}

exports! { via dispatch;
    fn cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char) |state| {
        give(kernel, state.kernel(library, string(name)?)?)
    }

    fn cuKernelGetFunction(function: *mut Handle, kernel: Handle) |state| {
        give(function, state.function_of(kernel)?)
    }

    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) |state| {
        let kernel = state.kernel(module, string(name)?)?;
        give(function, state.in_context_of(module, |state| state.function_of(kernel))?)
    }

    fn cuModuleGetFunctionCount(count: *mut u32, module: Handle) |state| {
        give(count, state.in_context_of(module, |state| state.code(module))?.kernels.len() as u32)
    }

    fn cuModuleEnumerateFunctions(functions: *mut Handle, capacity: u32, module: Handle) |state| {
        require(!functions.is_null(), INVALID_VALUE)?;
        state.in_context_of(module, |state| {
            for (index, info) in state.code(module)?.kernels.iter().enumerate().take(capacity as usize) {
                let kernel = state.kernel(module, info.name().to_owned())?;
                functions.add(index).write(state.function_of(kernel)?);
            }
            Ok(())
        })
    }

    fn cuFuncGetName(name: *mut *const c_char, function: Handle) |state| {
        let key = state.in_context_of(function, |state| state.function_key(function))?;
        give(name, state.kernels[&state.functions[&key].kernel].c_name.as_ptr())
    }

    fn cuKernelSetAttribute(attribute: u32, value: u32, kernel: Handle, device: i32) |state| {
        let key = state.function_of(kernel)?;
        state.device(device).and(state.check_setting(key, attribute, value))?;
        state.kernels.entry(kernel).and_modify(|kernel| _ = kernel.settings.insert((device as usize, attribute), value));
        Ok(())
    }

    fn cuKernelGetAttribute(value: *mut u32, attribute: u32, kernel: Handle, _device: i32) |state| {
        let key = state.function_of(kernel)?;
        give(value, state.attribute(key, attribute)?)
    }

    fn cuFuncGetAttribute(value: *mut u32, attribute: u32, function: Handle) |state| {
        state.in_context_of(function, |state| {
            let key = state.function_key(function)?;
            give(value, state.attribute(key, attribute)?)
        })
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) |state| {
        let key = state.in_context_of(function, |state| {
            let key = state.function_key(function)?;
            state.check_setting(key, attribute, value).map(|()| key)
        })?;
        state.functions.entry(key).and_modify(|function| _ = function.settings.insert(attribute, value));
        Ok(())
    }

    fn cuFuncSetCacheConfig(function: Handle, _config: u32) |state| {
        state.in_context_of(function, |state| state.function_key(function)).map(drop)
    }

    fn cuFuncSetSharedMemConfig(function: Handle, _config: u32) |state| {
        state.function_key(function).map(drop)
    }
}
