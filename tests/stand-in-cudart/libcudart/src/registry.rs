//! What a program registers before `main`: fatbins, and the host's handle for each symbol in them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::Mutex;

use cuda_fatbin::{Decoder, Fatbin, Kernel, Variable};
use stand_in_cudart::Event;

use crate::{INVALID_SYMBOL, INVALID_VALUE, record, status};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;

/// `__fatBinC_Wrapper_t` of `fatbinary_section.h`.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    data: *const u8,
}

/// The symbols of one entry of a fatbin.
struct Code {
    target: String,
    kernels: Vec<Kernel>,
    variables: Vec<Variable>,
}

/// A registered fatbin. It is never freed, so its address is its handle.
struct Module(Vec<Code>);

/// Both by the address that stands for the symbol in host code.
static KERNELS: Mutex<BTreeMap<usize, Kernel>> = Mutex::new(BTreeMap::new());
static VARIABLES: Mutex<BTreeMap<usize, Variable>> = Mutex::new(BTreeMap::new());

pub fn kernel(host_function: usize) -> Option<Kernel> {
    KERNELS.lock().unwrap().get(&host_function).cloned()
}

pub fn shown(kernel: &Kernel) -> String {
    kernel.demangled().unwrap_or(kernel.name().to_owned())
}

impl Module {
    /// Finds a symbol, which the code for every target must have.
    fn find<T: Clone>(&self, name: &str, look: impl Fn(&Code) -> Option<&T>) -> Option<T> {
        if let Some(code) = self.0.iter().find(|code| look(code).is_none()) {
            record(Event::Violation(format!(
                "{name} is registered, but the code for {} lacks it",
                code.target
            )));
            return None;
        }
        look(self.0.first()?).cloned()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFatBinary(wrapper: &Wrapper) -> &'static Module {
    assert_eq!(wrapper.magic, WRAPPER_MAGIC);
    if !wrapper.data.cast::<u64>().is_aligned() {
        record(Event::Violation("the fatbin is not aligned to 8".to_owned()));
    }
    // SAFETY: the wrapper points at a whole fatbin, whose header states its size.
    let bytes = unsafe {
        let header = slice::from_raw_parts(wrapper.data, Fatbin::HEADER_SIZE);
        slice::from_raw_parts(wrapper.data, Fatbin::declared_size(header).unwrap())
    };
    let mut decoder = Decoder::new();
    let fatbin = Fatbin::parse(bytes).unwrap();
    let code = Vec::from_iter(fatbin.entries().iter().map(|entry| Code {
        target: entry.target().to_string(),
        kernels: decoder.kernels(entry).unwrap().unwrap_or_default(),
        variables: decoder.variables(entry).unwrap().unwrap_or_default(),
    }));
    record(Event::Fatbin(code.iter().map(|code| code.target.clone()).collect()));
    Box::leak(Box::new(Module(code)))
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_: &Module) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(_: &Module) -> c_char {
    1
}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(_: &Module) {
    record(Event::Unregistered);
}

/// The caller passes six more arguments, which the C calling convention lets us ignore.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFunction(
    module: &Module,
    host_function: usize,
    _: *const c_char,
    name: *const c_char,
) {
    // SAFETY: nvcc passes a string literal.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
    if let Some(kernel) =
        module.find(name, |code| code.kernels.iter().find(|kernel| kernel.name() == name))
    {
        record(Event::Kernel(shown(&kernel)));
        KERNELS.lock().unwrap().insert(host_function, kernel);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterVar(
    module: &Module,
    host_variable: usize,
    _: *const c_char,
    name: *const c_char,
) {
    // SAFETY: nvcc passes a string literal.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
    if let Some(variable) =
        module.find(name, |code| code.variables.iter().find(|variable| variable.name() == name))
    {
        record(Event::Variable(name.to_owned()));
        VARIABLES.lock().unwrap().insert(host_variable, variable);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemcpyToSymbol(
    host_variable: usize,
    from: *const u8,
    count: usize,
    offset: usize,
    _kind: i32,
) -> i32 {
    status(match VARIABLES.lock().unwrap().get(&host_variable) {
        None => Err(INVALID_SYMBOL),
        Some(variable) if (offset + count) as u64 > variable.size() => Err(INVALID_VALUE),
        Some(variable) => {
            // SAFETY: the caller promises `count` bytes at `from`.
            let bytes = unsafe { slice::from_raw_parts(from, count) };
            record(Event::CopyToVariable(variable.name().to_owned(), bytes.to_vec()));
            Ok(())
        }
    })
}
