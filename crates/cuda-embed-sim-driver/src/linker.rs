//! The driver's linker. ptxas and nvlink make the cubin, and the simulator runs the inputs' PTX.

use std::ffi::c_char;
use std::slice;

use cuda_fatbin::Cubin;

use crate::code::*;
use crate::device::Specs;
use crate::host::{host, refuse};
use crate::library::string;
use crate::state::{Handle, State, dispatch};
use crate::{image, tools};

/// One image to link.
pub struct Input {
    /// What the log calls it.
    pub name: String,
    /// The image as it was given. PTX ends in a NUL.
    pub image: Vec<u8>,
    /// Its machine code for the GPU.
    cubin: Vec<u8>,
    sources: Vec<String>,
}

impl Input {
    fn new(name: String, image: &[u8], specs: &Specs) -> Result<Self, Refusal> {
        let image::Chosen { target, bytes, sources, .. } = image::choose(image, specs)?;
        let cubin = match target.is_virtual() {
            true => {
                tools::assemble(&bytes, target.arch(), specs.capability(), &["--compile-only"])?
            }
            false => bytes,
        };
        // Another linker judges its inputs itself.
        let is_unlinked = Cubin::parse(&cubin).is_ok_and(|cubin| cubin.is_relocatable());
        require(is_unlinked || host().linker().is_some(), INVALID_IMAGE).map_err(silent)?;
        Ok(Self { name, image: image.to_vec(), cubin, sources })
    }

    pub(crate) fn of_fatbin(image: &[u8], specs: &Specs) -> Result<Self, Refusal> {
        Self::new("a host object".to_owned(), image, specs)
    }
}

fn link_with_nvlink(capability: u32, inputs: &[Input]) -> Result<Vec<u8>, Refusal> {
    let names = Vec::from_iter((1..=inputs.len()).map(|number| format!("input {number}.cubin")));
    let cubins = names.iter().zip(inputs).map(|(name, input)| (&**name, &*input.cubin));
    tools::link(capability, &Vec::from_iter(cubins))
}

/// The cubin, and the PTX of all inputs if each has some.
pub(crate) fn link(inputs: &[Input], specs: &Specs) -> Result<(Vec<u8>, Vec<String>), Refusal> {
    let cubin = host().linker().unwrap_or(link_with_nvlink)(specs.capability(), inputs)?;
    let is_whole = inputs.iter().all(|input| !input.sources.is_empty());
    Ok((
        cubin,
        inputs.iter().filter(|_| is_whole).flat_map(|input| input.sources.clone()).collect(),
    ))
}

/// The error log among a call's JIT options. The pointers are the caller's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Log {
    buffer: usize,
    /// Where the capacity is read and the length is written.
    size: usize,
}

impl Log {
    pub unsafe fn find(count: u32, options: *const u32, values: *mut usize) -> Self {
        let mut log = Self::default();
        for index in 0..count as usize {
            match options.add(index).read() {
                5 => log.buffer = values.add(index).read(),
                6 => log.size = values.add(index) as usize,
                _ => {}
            }
        }
        log
    }

    pub fn is_given(self) -> bool {
        self.buffer != 0
    }

    /// Writes the log of a refusal, and gives its code.
    pub unsafe fn report(self, (code, text): Refusal) -> u32 {
        let (buffer, size) = (self.buffer as *mut u8, self.size as *mut usize);
        if !buffer.is_null() && !size.is_null() && size.read() > 0 && !text.is_empty() {
            let len = text.len().min(size.read() - 1);
            buffer.copy_from(text.as_ptr(), len);
            buffer.add(len).write(0);
            size.write(len);
        }
        code
    }
}

pub(crate) struct LinkState {
    log: Log,
    inputs: Vec<Input>,
    output: Vec<u8>,
}

impl State {
    fn link_state(&mut self, handle: Handle) -> Result<&mut LinkState, u32> {
        if !self.link_states.contains_key(&handle) {
            return Err(self.doubt("the link state is destroyed"));
        }
        self.link_states.get_mut(&handle).ok_or(INVALID_HANDLE)
    }
}

exports! { via dispatch;
    fn cuLinkCreate_v2(count: u32, options: *const u32, values: *mut usize, link: *mut Handle) |state| {
        state.current()?;
        if host().config().toolkits.is_empty() {
            return Err(refuse("the driver's linker with no toolkit", "run `cargo cuda-embed toolkit install`"));
        }
        let (handle, log) = (state.new_handle(), Log::find(count, options, values));
        state.link_states.insert(handle, LinkState { log, inputs: Vec::new(), output: Vec::new() });
        give(link, handle)
    }

    fn cuLinkAddData_v2(link: Handle, kind: u32, data: *const u8, len: usize, name: *const c_char) |state| {
        require(!data.is_null(), INVALID_VALUE)?;
        let image = slice::from_raw_parts(data, len);
        if !matches!((kind, image), (0, [0x7F, ..]) | (1, [.., 0]) | (2, [0x50, ..])) {
            state.doubt("the input is not of its type, or PTX lacks its NUL");
            return Err(INVALID_VALUE);
        }
        let input = Input::new(string(name).unwrap_or_default(), image, state.specs()?);
        let LinkState { log, inputs, .. } = state.link_state(link)?;
        input.map(|input| inputs.push(input)).map_err(|refusal| log.report(refusal))
    }

    fn cuLinkComplete(link: Handle, image: *mut *const u8, len: *mut usize) |state| {
        let specs = state.specs()?.clone();
        let LinkState { log, inputs, output } = state.link_state(link)?;
        let (cubin, sources) = self::link(inputs, &specs).map_err(|refusal| log.report(refusal))?;
        output.clone_from(&cubin);
        let _ = (give(image, output.as_ptr()), give(len, output.len()));
        state.linked.insert(cubin, sources);
        Ok(())
    }

    fn cuLinkDestroy(link: Handle) |state| {
        // Whoever reads the output after this finds no image.
        state.link_state(link)?.output.fill(0);
        state.link_states.remove(&link);
        Ok(())
    }
}
