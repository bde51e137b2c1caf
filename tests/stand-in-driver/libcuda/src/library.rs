//! Libraries, modules, kernels, functions and variables.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

use crate::code::*;
use crate::image::{self, Code, Target};
use crate::jit_log::Log;
use crate::state::{Handle, State};

pub const MAX_DYNAMIC_SHARED: u32 = 8;
pub const NON_PORTABLE_CLUSTERS: u32 = 14;

/// The first driver that can load code during a capture.
const LOADS_IN_CAPTURE: u32 = 12030;

pub struct Library {
    /// The context, if this is a module.
    pub owner: Option<Handle>,
    /// By device.
    code: Vec<Result<Arc<Code>, Refusal>>,
}

pub struct Kernel {
    library: Handle,
    name: String,
    /// By device and attribute.
    pub settings: BTreeMap<(usize, u32), u32>,
}

/// A kernel in one context.
pub struct Function {
    pub context: Handle,
    kernel: Handle,
    pub target: Target,
    pub info: image::Kernel,
    settings: BTreeMap<u32, u32>,
}

impl State {
    unsafe fn load(&mut self, start: *const u8, owner: Option<Handle>) -> Result<Library, u32> {
        let image = self.read_image(start)?;
        let code = self.gpus.iter().map(|gpu| self.code_for(&image, gpu.specs().capability));
        Ok(Library { owner, code: code.map(|code| code.map(Arc::new)).collect() })
    }

    fn add(&mut self, library: Library) -> Handle {
        let handle = self.new_handle();
        self.libraries.insert(handle, library);
        handle
    }

    fn library(&mut self, handle: Handle) -> Result<&Library, u32> {
        if !self.libraries.contains_key(&handle) {
            return Err(self.violation("the library or module is unloaded"));
        }
        Ok(&self.libraries[&handle])
    }

    /// A library's code for the current context.
    fn code(&mut self, library: Handle) -> Result<Arc<Code>, u32> {
        let device = self.contexts[&self.current()?].device;
        self.library(library)?.code[device].clone().map_err(|(code, _)| code)
    }

    fn unload(&mut self, library: Handle) -> Result<(), u32> {
        self.library(library)?;
        self.libraries.remove(&library);
        self.kernels.retain(|_, kernel| kernel.library != library);
        self.functions.retain(|_, function| self.kernels.contains_key(&function.kernel));
        self.allocations.retain(|_, it| it.variable.as_ref().is_none_or(|it| it.0 != library));
        Ok(())
    }

    unsafe fn kernel(&mut self, library: Handle, name: *const c_char) -> Result<Handle, u32> {
        let name = CStr::from_ptr(name).to_string_lossy().into_owned();
        let code = &self.library(library)?.code;
        any_loads(code)?;
        let mut kernels = code.iter().flatten().flat_map(|code| &code.cubin.kernels);
        require(kernels.any(|kernel| kernel.name == name), NOT_FOUND)?;
        let known = self.kernels.iter().find(|(_, it)| it.library == library && it.name == name);
        Ok(known.map(|(&handle, _)| handle).unwrap_or_else(|| {
            let handle = self.new_handle();
            self.kernels.insert(handle, Kernel { library, name, settings: BTreeMap::new() });
            handle
        }))
    }

    /// The address and size of a variable. All contexts share a managed one.
    unsafe fn variable(
        &mut self,
        library: Handle,
        name: *const c_char,
        managed: bool,
    ) -> Result<(u64, usize), u32> {
        let (code, context) = (self.code(library)?, self.current()?);
        let name = CStr::from_ptr(name).to_string_lossy().into_owned();
        let mut of_kind = code.cubin.variables.iter().filter(|it| it.is_managed == managed);
        let size = of_kind.find(|it| it.name == name).ok_or(NOT_FOUND)?.size;
        let key = Some((library, name));
        let known = (self.allocations.iter())
            .find(|(_, it)| (managed || it.context == context) && it.variable == key);
        match known {
            Some((&address, _)) => Ok((address, size)),
            None => Ok((self.allocate(size, key)?, size)),
        }
    }

    /// Loads a kernel into the current context, unless it is there.
    pub fn function_of(&mut self, kernel: Handle) -> Result<Handle, u32> {
        let context = self.current()?;
        let known =
            self.functions.iter().find(|(_, it)| (it.context, it.kernel) == (context, kernel));
        if let Some((&handle, _)) = known {
            return Ok(handle);
        }
        let Some(Kernel { library, name, .. }) = self.kernels.get(&kernel) else {
            return Err(self.violation("the kernel's library is unloaded"));
        };
        let (library, name) = (*library, name.clone());
        let code = self.code(library)?;
        let info = code.cubin.kernels.iter().find(|it| it.name == name).ok_or(NOT_FOUND)?.clone();
        if self.config.version < LOADS_IN_CAPTURE {
            self.forbid_in_capture()?;
        }
        let (handle, target, settings) = (self.new_handle(), code.target, BTreeMap::new());
        self.functions.insert(handle, Function { context, kernel, target, info, settings });
        Ok(handle)
    }

    pub fn function(&mut self, handle: Handle) -> Result<&Function, u32> {
        let context = self.current()?;
        if self.functions.get(&handle).is_none_or(|function| function.context != context) {
            return Err(self.violation("the function is stale, or not of the current context"));
        }
        Ok(&self.functions[&handle])
    }

    pub fn attribute(&mut self, handle: Handle, attribute: u32) -> Result<u32, u32> {
        self.function(handle)?;
        let function = &self.functions[&handle];
        let (info, device) = (&function.info, self.contexts[&function.context].device);
        let set = (function.settings.get(&attribute))
            .or(self.kernels[&function.kernel].settings.get(&(device, attribute)));
        Ok(match attribute {
            0 => info.max_threads.unwrap_or(1024).min(threads_in_registers(info).min(1024)),
            1 => info.static_shared_bytes,
            2 => 0, // constant memory
            3 => info.stack_bytes,
            4 => info.registers,
            5 => function.target.number,
            6 if function.target.is_ptx => self.specs(function.context).capability,
            6 => function.target.number,
            MAX_DYNAMIC_SHARED => set.copied().unwrap_or(48 * 1024 - info.static_shared_bytes),
            11..=13 => info.cluster.map_or(0, |dims| dims[attribute as usize - 11]),
            NON_PORTABLE_CLUSTERS => set.copied().unwrap_or(0),
            _ => return Err(INVALID_VALUE),
        })
    }

    fn check_setting(&mut self, function: Handle, attribute: u32, value: u32) -> Result<(), u32> {
        let specs = self.specs(self.current()?);
        let limit = match attribute {
            MAX_DYNAMIC_SHARED => {
                specs.shared_bytes - self.function(function)?.info.static_shared_bytes
            }
            NON_PORTABLE_CLUSTERS if specs.capability >= 90 => 1,
            _ => return Err(INVALID_VALUE),
        };
        require(value <= limit, INVALID_VALUE)
    }
}

/// How many of the kernel's threads a multiprocessor's registers hold. Each of its four parts has
/// 16,384, and gives them to a warp in steps of 256.
pub fn threads_in_registers(kernel: &image::Kernel) -> u32 {
    let of_warp = (32 * kernel.registers.max(1)).next_multiple_of(256);
    16384 / of_warp * 4 * 32
}

fn any_loads(code: &[Result<Arc<Code>, Refusal>]) -> Result<(), u32> {
    match &code[0] {
        Err((refusal, _)) if code.iter().all(Result::is_err) => Err(*refusal),
        _ => Ok(()),
    }
}

exports! {
    fn cuLibraryLoadData(
        library: *mut Handle, image: *const u8,
        jit_options: *const u32, jit_values: *mut usize, jit_count: u32,
        _options: *const u32, _values: *mut usize, _count: u32,
    ) |state| {
        if Log::find(jit_count, jit_options, jit_values).is_given() {
            return Err(state.violation("a lazy load may write its log after the call"));
        }
        let loaded = state.load(image, None)?;
        if state.config.eager {
            any_loads(&loaded.code)?;
        }
        library.write(state.add(loaded));
        Ok(())
    }

    fn cuLibraryUnload(library: Handle) |state| {
        state.unload(library)
    }

    fn cuLibraryGetModule(module: *mut Handle, library: Handle) |state| {
        state.code(library).map(|_| module.write(state.new_handle()))
    }

    fn cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char) |state| {
        state.kernel(library, name).map(|handle| kernel.write(handle))
    }

    fn cuLibraryGetGlobal(address: *mut u64, len: *mut usize, library: Handle, name: *const c_char) |state| {
        state.variable(library, name, false).map(|found| (*address, *len) = found)
    }

    fn cuLibraryGetManaged(address: *mut u64, len: *mut usize, library: Handle, name: *const c_char) |state| {
        state.variable(library, name, true).map(|found| (*address, *len) = found)
    }

    fn cuKernelGetFunction(function: *mut Handle, kernel: Handle) |state| {
        state.function_of(kernel).map(|handle| function.write(handle))
    }

    fn cuKernelSetAttribute(attribute: u32, value: u32, kernel: Handle, device: i32) |state| {
        if state.contexts[&state.current()?].device != device as usize {
            return Err(state.violation("the stand-in sets attributes for the current device only"));
        }
        let function = state.function_of(kernel)?;
        state.check_setting(function, attribute, value)?;
        state.kernels.get_mut(&kernel).unwrap().settings.insert((device as _, attribute), value);
        Ok(())
    }

    fn cuFuncGetAttribute(value: *mut u32, attribute: u32, function: Handle) |state| {
        state.attribute(function, attribute).map(|it| value.write(it))
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) |state| {
        state.function(function)?;
        state.check_setting(function, attribute, value)?;
        state.functions.get_mut(&function).unwrap().settings.insert(attribute, value);
        Ok(())
    }

    fn cuModuleLoadData(module: *mut Handle, image: *const u8) |state| {
        load_module(state, image, Log::default()).map(|handle| module.write(handle))
    }

    fn cuModuleLoadDataEx(
        module: *mut Handle, image: *const u8, count: u32, options: *const u32, values: *mut usize,
    ) |state| {
        load_module(state, image, Log::find(count, options, values)).map(|handle| module.write(handle))
    }

    fn cuModuleUnload(module: Handle) |state| {
        state.unload(module)
    }

    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) |state| {
        let kernel = state.kernel(module, name)?;
        state.function_of(kernel).map(|handle| function.write(handle))
    }
}

unsafe fn load_module(state: &mut State, image: *const u8, log: Log) -> Result<Handle, u32> {
    let context = state.current()?;
    let module = state.load(image, Some(context))?;
    module.code[state.contexts[&context].device].clone().map_err(|refusal| log.report(refusal))?;
    Ok(state.add(module))
}
