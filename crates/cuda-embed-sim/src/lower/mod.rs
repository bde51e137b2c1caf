//! Turns a kernel, and the functions that it can call, into a [`Program`].
//!
//! What the simulator cannot run becomes an operation that refuses by name. So a kernel is refused
//! only if one of its threads gets there.

mod decoder;
mod flow;
mod instructions;
mod joins;
mod layout;
mod operands;
mod slots;
mod special;

use std::collections::HashMap;
use std::sync::Arc;

use self::decoder::{Decoder, Unknown};
use self::layout::Layout;
use crate::check::{Cause, Site, first_lane, readable_name};
use crate::exec::{
    Action, DYNAMIC_WINDOW, Machine, Op, Program, Routine, SYSTEM_WINDOW, SharedVariable,
};
use crate::module::{Module, Symbol};
use crate::ptx::{Body, Function, Instruction, Place};

/// Lowers the kernel with the symbol `kernel`. `None` if the module has no such kernel.
pub fn lower(module: &Module, kernel: &str) -> Option<Program> {
    let Symbol::Function(unit, index) = module.find(kernel)? else { return None };
    if !module.units[unit].functions[index].is_kernel {
        return None;
    }
    let empty = |name: &str| SharedVariable { name: name.to_owned(), offset: 0, len: 0 };
    let program = Program { shared: vec![empty("array"), empty("reserved")], ..Program::default() };
    let mut lowering =
        Lowering { module, program, functions: vec![(unit, index)], shared: HashMap::new() };
    while let Some(&(unit, index)) = lowering.functions.get(lowering.program.routines.len()) {
        let routine = lower_function(&mut lowering, unit, &module.units[unit].functions[index]);
        lowering.program.routines.push(routine);
    }
    let mut program = lowering.program;
    for window in [SYSTEM_WINDOW, DYNAMIC_WINDOW] {
        program.shared[window].offset = program.static_shared_bytes;
        program.static_shared_bytes += program.shared[window].len;
    }
    Some(program)
}

/// A program that is being built.
struct Lowering<'a> {
    module: &'a Module,
    program: Program,
    /// The function behind each routine, including those that are still to be lowered.
    functions: Vec<(usize, usize)>,
    /// The window of each shared variable that is declared outside of a function.
    shared: HashMap<Symbol, usize>,
}

impl Lowering<'_> {
    /// The number of the routine for a function.
    fn routine(&mut self, function: (usize, usize)) -> usize {
        self.functions.iter().position(|known| *known == function).unwrap_or_else(|| {
            self.functions.push(function);
            self.functions.len() - 1
        })
    }

    /// Makes every function a routine, since a pointer may lead to any.
    fn allow_pointers(&mut self) {
        if self.program.addresses.is_empty() {
            for (unit, index) in self.module.device_functions() {
                let (routine, symbol) =
                    (self.routine((unit, index)), Symbol::Function(unit, index));
                self.program.addresses.extend(self.module.address_of(symbol).zip(Some(routine)));
            }
        }
    }

    fn push(&mut self, op: Op, site: Site) {
        self.program.ops.push(op);
        self.program.sites.push(site);
    }
}

fn lower_function(lowering: &mut Lowering, unit: usize, function: &Function) -> Routine {
    let (entry, start) = (lowering.program.ops.len(), function.body.unwrap_or_default());
    let mut layout = Layout::of_signature(function);
    if function.is_kernel {
        lowering.program.params = layout.params.clone();
    }
    let body = Body::parse(&lowering.module.units[unit], function, start);
    let body = body.map_err(|error| error.to_string());
    let outcome = body.and_then(|body| {
        layout.add_body(lowering, &body)?;
        lower_body(lowering, unit, &body, &mut layout);
        Ok(())
    });
    if let Err(why) = outcome {
        let place = Arc::new(Place { file: None, line: start.1, caller: None });
        let what = format!("the function `{}`", readable_name(&function.name));
        for action in [refusal(what, why), Action::Exit] {
            lowering.push(
                Op { guard: None, action },
                Site { place: place.clone(), is_merged: false, uses_joined_values: false },
            );
        }
    }
    layout.into_routine(function.name.clone(), entry)
}

fn lower_body(lowering: &mut Lowering, unit: usize, body: &Body, layout: &mut Layout) {
    let (entry, mut starts) = (lowering.program.ops.len(), Vec::new());
    let joins = joins::uses_joined_values(body);
    let site = |index: usize| {
        let Instruction { place, is_merged, .. } = &body.instructions[index];
        Site { place: place.clone(), is_merged: *is_merged, uses_joined_values: joins[index] }
    };
    let first = &body.instructions[0];
    let mut decoder = Decoder::new(lowering, unit, body, layout, first);
    if instructions::receive_register_params(&mut decoder).is_ok() {
        decoder
            .into_actions()
            .into_iter()
            .for_each(|action| lowering.push(Op { guard: None, action }, site(0)));
    }
    let guesses = flow::guesses(body);
    for (index, instruction) in body.instructions.iter().enumerate() {
        starts.push(lowering.program.ops.len());
        let mut decoder = Decoder::new(lowering, unit, body, layout, instruction);
        // A guess is meant to overlap with the atomic writes of other threads.
        decoder.modifiers.extend(guesses[index].then_some("relaxed"));
        let ops = decoder.into_ops(instructions::decode);
        ops.into_iter().for_each(|op| lowering.push(op, site(index)));
    }
    // A label was the number of an instruction, and becomes that of its first operation.
    for op in &mut lowering.program.ops[entry..] {
        match &mut op.action {
            Action::Branch(target) => *target = starts[*target],
            Action::Switch(switch) => {
                switch.1.iter_mut().for_each(|target| *target = starts[*target])
            }
            _ => {}
        }
    }
}

/// An operation that stops the launch, since the simulator cannot run `what`.
fn refusal(what: String, why: String) -> Action {
    Action::Compute(Box::new(move |machine: &mut Machine, mask| {
        let title = format!("uses {what}, which the simulator does not run");
        let help = "test this kernel on a real GPU, or give it a path without that";
        Err(machine
            .fault(Cause::Unsupported, first_lane(mask), &title, "got here", help)
            .note(&*why))
    }))
}

fn refusal_of(instruction: &Instruction, Unknown { feature, why }: Unknown) -> Action {
    let name = [&[instruction.opcode], &instruction.modifiers[..]].concat().join(".");
    match feature {
        Some(feature) => refusal(feature, format!("the instruction is `{name}`")),
        None => refusal(format!("`{name}`"), why),
    }
}
