//! The driver's linker. NVIDIA's code does the work: nvJitLink if the machine names it, and
//! otherwise ptxas and nvlink.

use std::ffi::{CStr, c_char};
use std::slice;

use stand_in_driver::jit_link::{self, Input, Kind};

use crate::code::*;
use crate::image::{self, Cubin};
use crate::jit_log::Log;
use crate::state::{Handle, State};
use crate::tools;

pub struct LinkState {
    log: Log,
    inputs: Vec<Input>,
    output: Vec<u8>,
}

impl State {
    fn link_state(&mut self, handle: Handle) -> Result<&mut LinkState, u32> {
        if !self.link_states.contains_key(&handle) {
            return Err(self.violation("the link state is destroyed"));
        }
        Ok(self.link_states.get_mut(&handle).unwrap())
    }

    /// The unlinked machine code that `image` has for `gpu`.
    fn relocatable_cubin(&self, image: &[u8], gpu: u32) -> Result<Vec<u8>, Refusal> {
        let (target, code) = image::choose(image, gpu, self.config.version)?;
        if target.is_ptx {
            return tools::assemble(&self.config, &code, target, gpu, &["--compile-only"]);
        }
        let is_relocatable = Cubin::read(&code).is_some_and(|cubin| cubin.is_relocatable);
        if is_relocatable { Ok(code) } else { Err(silent(INVALID_IMAGE)) }
    }

    fn link(&self, inputs: &[Input], gpu: u32) -> Result<Vec<u8>, Refusal> {
        if let Some(library) = &self.config.linker {
            return jit_link::link(library, &format!("sm_{gpu}"), inputs)
                .map_err(|log| (UNKNOWN, log));
        }
        let names: Vec<_> = inputs.iter().map(|input| format!("{}.cubin", input.name)).collect();
        let cubins: Vec<_> =
            names.iter().zip(inputs).map(|(name, it)| (&**name, &*it.bytes)).collect();
        tools::link(&self.config, gpu, &cubins)
    }
}

exports! {
    fn cuLinkCreate_v2(count: u32, options: *const u32, values: *mut usize, link: *mut Handle) |state| {
        state.current()?;
        let (handle, log) = (state.new_handle(), Log::find(count, options, values));
        state.link_states.insert(handle, LinkState { log, inputs: Vec::new(), output: Vec::new() });
        link.write(handle);
        Ok(())
    }

    fn cuLinkAddData_v2(
        link: Handle, kind: u32, data: *const u8, len: usize, name: *const c_char,
        _count: u32, _options: *const u32, _values: *mut usize,
    ) |state| {
        let bytes = slice::from_raw_parts(data, len);
        let kind = match (kind, bytes.first()) {
            (0, Some(0x7F)) => Kind::Cubin,
            (1, _) if bytes.ends_with(&[0]) => Kind::Ptx,
            (2, Some(0x50)) => Kind::Fatbin,
            _ => return Err(state.violation("the input is not of its type, or PTX lacks its NUL")),
        };
        let (gpu, log) = (state.specs(state.current()?).capability, state.link_state(link)?.log);
        let name = CStr::from_ptr(name).to_string_lossy().into_owned();
        let input = if state.config.linker.is_some() {
            Input { name, kind, bytes: bytes.to_vec() }
        } else {
            let bytes = state.relocatable_cubin(bytes, gpu).map_err(|refusal| log.report(refusal))?;
            Input { name, kind: Kind::Cubin, bytes }
        };
        state.link_state(link)?.inputs.push(input);
        Ok(())
    }

    fn cuLinkComplete(link: Handle, image: *mut *const u8, len: *mut usize) |state| {
        let (gpu, log) = (state.specs(state.current()?).capability, state.link_state(link)?.log);
        let linked = state.link(&state.link_states[&link].inputs, gpu);
        let output = &mut state.link_state(link)?.output;
        *output = linked.map_err(|refusal| log.report(refusal))?;
        image.write(output.as_ptr());
        len.write(output.len());
        Ok(())
    }

    fn cuLinkDestroy(link: Handle) |state| {
        // Whoever reads the output after this finds no image.
        std::mem::take(&mut state.link_state(link)?.output).leak().fill(0);
        state.link_states.remove(&link);
        Ok(())
    }
}
