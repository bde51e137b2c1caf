//! The JIT linker. It compiles nothing: it checks the `.extern` functions of PTX inputs against the
//! others, and gives back the first input that has a kernel.

use std::ffi::{CStr, c_char};
use std::slice;

use cuda_fatbin::{Image, ImageKind};

use crate::code::*;
use crate::image::{self, Log};
use crate::state::{Handle, State};

pub struct LinkState {
    log: Log,
    /// Each PTX input's name and text.
    texts: Vec<(String, String)>,
    output: Option<Vec<u8>>,
}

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

exports! {
    fn cuLinkCreate_v2(count: u32, options: *const u32, values: *mut usize, link: *mut Handle) |state| {
        state.current()?;
        let (handle, log) = (state.new_handle(), Log::find(count, options, values));
        state.link_states.insert(handle, LinkState { log, texts: Vec::new(), output: None });
        link.write(handle);
        Ok(())
    }

    fn cuLinkAddData_v2(
        link: Handle, kind: u32, data: *const u8, len: usize, name: *const c_char,
        _count: u32, _options: *const u32, _values: *mut usize,
    ) |state| {
        let bytes = slice::from_raw_parts(data, len);
        let is_ptx = match (Image::parse(bytes).map_err(|_| INVALID_IMAGE)?.kind(), kind) {
            (ImageKind::Cubin, 0) | (ImageKind::Fatbin, 2) => false,
            (ImageKind::Ptx, 1) if bytes.ends_with(&[0]) => true,
            _ => return Err(state.violation("the input is not of its type, or PTX lacks its NUL")),
        };
        let (gpu, version) = (state.specs(state.current()?).capability, state.config.version);
        let link = state.link_state(link)?;
        let code = image::choose(bytes, gpu, version).map_err(|refusal| link.log.report(refusal))?;
        if !code.kernels.is_empty() {
            link.output.get_or_insert_with(|| bytes.to_vec());
        }
        if is_ptx {
            let name = CStr::from_ptr(name).to_string_lossy().into_owned();
            link.texts.push((name, String::from_utf8_lossy(bytes).into_owned()));
        }
        Ok(())
    }

    fn cuLinkComplete(link: Handle, image: *mut *const u8, len: *mut usize) |state| {
        let link = state.link_state(link)?;
        let defined: Vec<_> = link.texts.iter().flat_map(|it| functions(&it.1, ".visible")).collect();
        for (name, text) in &link.texts {
            if let Some(missing) = functions(text, ".extern").find(|it| !defined.contains(it)) {
                let text = format!("error   : Undefined reference to '{missing}' in '{name}'");
                return Err(link.log.report((UNKNOWN, text)));
            }
        }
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
