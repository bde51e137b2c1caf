//! The JIT linker. Unless the machine has NVIDIA's nvJitLink it compiles nothing: it checks the
//! `.extern` functions of PTX inputs against the others, and gives back the first input that has a
//! kernel. It refuses a cubin that is already linked, which nvJitLink skips without a word.

use std::ffi::{CStr, CString, c_char};
use std::slice;

use crate::code::*;
use crate::image::{self, Log};
use crate::real_linker;
use crate::state::{Handle, State};

pub struct LinkState {
    log: Log,
    inputs: Vec<Input>,
    output: Option<Vec<u8>>,
}

pub struct Input {
    pub name: CString,
    /// A `CUjitInputType`.
    pub kind: u32,
    pub bytes: Vec<u8>,
}

const PTX: u32 = 1;

impl State {
    fn link_state(&mut self, handle: Handle) -> Result<&mut LinkState, u32> {
        if !self.link_states.contains_key(&handle) {
            return Err(self.violation("the link state is destroyed"));
        }
        Ok(self.link_states.get_mut(&handle).unwrap())
    }
}

/// The functions on lines that start with `linkage`, as in `.extern .func (.param .b32 r) name(`.
fn functions<'t>(text: &'t str, linkage: &'t str) -> impl Iterator<Item = &'t str> {
    text.lines().filter_map(move |line| {
        let rest = line.strip_prefix(linkage)?.trim_start().strip_prefix(".func")?.trim_start();
        let rest = if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest };
        rest.split('(').next().map(str::trim)
    })
}

/// Fails with the linker's log if a PTX input calls a function that no PTX input defines. Other
/// inputs are not read, so with one of them any function may exist.
fn check_references(inputs: &[Input]) -> Result<(), String> {
    if inputs.iter().any(|input| input.kind != PTX) {
        return Ok(());
    }
    let texts: Vec<_> = inputs.iter().map(|input| String::from_utf8_lossy(&input.bytes)).collect();
    let defined: Vec<_> = texts.iter().flat_map(|text| functions(text, ".visible")).collect();
    for (input, text) in inputs.iter().zip(&texts) {
        if let Some(missing) = functions(text, ".extern").find(|it| !defined.contains(it)) {
            let name = input.name.to_string_lossy();
            return Err(format!("error   : Undefined reference to '{missing}' in '{name}'"));
        }
    }
    Ok(())
}

exports! {
    fn cuLinkCreate_v2(count: u32, options: *const u32, values: *mut usize, link: *mut Handle) |state| {
        state.current()?;
        let (handle, log) = (state.new_handle(), Log::find(count, options, values));
        state.link_states.insert(handle, LinkState { log, inputs: Vec::new(), output: None });
        link.write(handle);
        Ok(())
    }

    fn cuLinkAddData_v2(
        link: Handle, kind: u32, data: *const u8, len: usize, name: *const c_char,
        _count: u32, _options: *const u32, _values: *mut usize,
    ) |state| {
        let bytes = slice::from_raw_parts(data, len);
        match (bytes.first(), kind) {
            (Some(0x7F), 0) | (Some(0x50), 2) => {}
            (_, PTX) if bytes.ends_with(&[0]) => {}
            _ => return Err(state.violation("the input is not of its type, or PTX lacks its NUL")),
        }
        let (gpu, version) = (state.specs(state.current()?).capability, state.config.version);
        let has_real_linker = state.config.linker.is_some();
        let link = state.link_state(link)?;
        if !has_real_linker {
            let code = image::choose(bytes, gpu, version).map_err(|it| link.log.report(it))?;
            require(!code.is_linked, INVALID_IMAGE)?;
            if !code.kernels.is_empty() {
                link.output.get_or_insert_with(|| bytes.to_vec());
            }
        }
        link.inputs.push(Input { name: CStr::from_ptr(name).into(), kind, bytes: bytes.to_vec() });
        Ok(())
    }

    fn cuLinkComplete(link: Handle, image: *mut *const u8, len: *mut usize) |state| {
        let (gpu, linker) = (state.specs(state.current()?).capability, state.config.linker.clone());
        let link = state.link_state(link)?;
        let linked = match linker {
            Some(path) => real_linker::link(&path, gpu, &link.inputs).map(|it| link.output = Some(it)),
            None => check_references(&link.inputs),
        };
        linked.map_err(|text| link.log.report((UNKNOWN, text)))?;
        let output = link.output.as_ref().ok_or(INVALID_VALUE)?;
        image.write(output.as_ptr());
        len.write(output.len());
        Ok(())
    }

    fn cuLinkDestroy(link: Handle) |state| {
        // Whoever reads the output after this finds no image.
        let output = state.link_state(link)?.output.take().unwrap_or_default();
        output.leak().fill(0);
        state.link_states.remove(&link);
        Ok(())
    }
}
