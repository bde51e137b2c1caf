//! Where a function keeps its registers, parameters and variables.

use super::Lowering;
use super::slots::{self, Slot};
use crate::exec::{DYNAMIC_WINDOW, Routine, SharedVariable, Slots, Span};
use crate::memory::address::{MAX_SMALL_BYTES, SMALL_WINDOWS};
use crate::ptx::{Body, Function, Linkage, Space, Variable};

#[derive(Clone, Copy)]
pub(super) enum Home {
    KernelParam(Span),
    /// A parameter or a result, of this function or of one that it calls.
    Param(Span),
    /// An offset among the frame's local variables.
    Local(usize),
    /// The number of a window of shared memory.
    Shared(usize),
    Unsupported,
}

#[derive(Default)]
pub(super) struct Layout {
    pub params: Vec<Span>,
    results: Vec<Span>,
    /// One for each of [`Body::variables`].
    pub homes: Vec<Home>,
    /// These two have one for each of [`Body::registers`].
    pub slots: Vec<Slot>,
    pub is_used: Vec<bool>,
    /// The slots of the registers. Temporary values come after them.
    pub register_slots: Slots,
    pub all_slots: Slots,
    local_bytes: usize,
    param_bytes: usize,
}

/// Puts `len` bytes after the `used` ones. Sizes are capped, since `add_body` refuses such a frame.
fn append(used: &mut usize, len: u64, align: u64) -> Span {
    let [len, align] = [len, align].map(|bytes| bytes.min(2 * MAX_SMALL_BYTES) as usize);
    let offset = used.next_multiple_of(align);
    *used = offset + len;
    Span { offset, len }
}

impl Layout {
    pub fn of_signature(function: &Function) -> Self {
        let mut used = 0;
        let mut place = |variable: &Variable| append(&mut used, variable.size, variable.align);
        let params = Vec::from_iter(function.params.iter().map(&mut place));
        let results = Vec::from_iter(function.results.iter().map(&mut place));
        let home = if function.is_kernel { Home::KernelParam } else { Home::Param };
        let homes = params.iter().chain(&results).copied().map(home).collect();
        let param_bytes = if function.is_kernel { 0 } else { used };
        Self { params, results, homes, param_bytes, ..Self::default() }
    }

    /// The error says which limit the function is past.
    pub fn add_body(&mut self, lowering: &mut Lowering, body: &Body) -> Result<(), String> {
        self.is_used = super::flow::used_registers(body);
        for variable in &body.variables[self.homes.len()..] {
            let Variable { size, align, .. } = *variable;
            self.homes.push(match variable.space {
                Space::Local => Home::Local(append(&mut self.local_bytes, size, align).offset),
                Space::Param => Home::Param(append(&mut self.param_bytes, size, align)),
                Space::Shared => Home::Shared(shared_window(lowering, variable)?),
                _ => Home::Unsupported,
            });
        }
        if self.local_bytes.max(self.param_bytes) as u64 > MAX_SMALL_BYTES {
            (self.local_bytes, self.param_bytes) =
                (0, self.param_bytes.min(MAX_SMALL_BYTES as usize));
            return Err(format!("it needs more than {MAX_SMALL_BYTES} bytes of local memory"));
        }
        (self.slots, self.register_slots) = slots::assign(body);
        self.all_slots = self.register_slots;
        Ok(())
    }

    /// Room among the parameters for a register that a call passes.
    pub fn add_param(&mut self, bytes: u32) -> Span {
        append(&mut self.param_bytes, bytes.into(), bytes.into())
    }

    pub fn into_routine(self, name: String, entry: usize) -> Routine {
        let Self { params, results, local_bytes, all_slots: slots, .. } = self;
        let ends = params.iter().chain(&results).filter(|_| entry > 0).map(|it| it.offset + it.len);
        let param_bytes = ends.fold(self.param_bytes, usize::max);
        let frame_bytes = local_bytes.next_multiple_of(16) + param_bytes.next_multiple_of(16);
        Routine { name, entry, slots, local_bytes, frame_bytes, params, results }
    }
}

/// Gives a shared variable its window. Every `extern` array is the dynamic shared memory.
pub(super) fn shared_window(lowering: &mut Lowering, variable: &Variable) -> Result<usize, String> {
    let (program, name) = (&mut lowering.program, variable.name.clone());
    if variable.linkage == Linkage::Extern {
        program.shared[DYNAMIC_WINDOW].name = name;
        return Ok(DYNAMIC_WINDOW);
    }
    let (offset, len) = (program.static_shared_bytes, variable.size as usize);
    if program.shared.len() == SMALL_WINDOWS || (offset + len) as u64 > MAX_SMALL_BYTES {
        return Err("it has more shared memory than any GPU".to_owned());
    }
    program.static_shared_bytes = (offset + len).next_multiple_of(16);
    program.shared.push(SharedVariable { name, offset, len });
    Ok(program.shared.len() - 1)
}
