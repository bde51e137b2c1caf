//! Branches, calls and returns.

use super::builtins;
use crate::check::{Cause, first_lane, lanes};
use crate::exec::{Action, Bits, Call, Callee, Compute, Span};
use crate::lower::decoder::{Decoded, Decoder, unknown};
use crate::lower::layout::Home;
use crate::module::Symbol;
use crate::ptx::{Operand, Space};

fn label(operand: &Operand) -> Decoded<usize> {
    match operand {
        Operand::Label(instruction) => Ok(*instruction),
        _ => unknown("its label is not defined"),
    }
}

pub(super) fn branch(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    let action = match d.flag("idx") {
        false => Action::Branch(label(d.operand()?)?),
        true => {
            let (index, labels) = (d.source::<u32>()?, d.operand()?.parts());
            Action::Switch(Box::new((index, labels.iter().map(label).collect::<Decoded<_>>()?)))
        }
    };
    d.push(action)
}

pub(super) fn end(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    if d.instruction.opcode == "exit" {
        return d.push(Action::Exit);
    }
    let params = d.layout.params.len();
    for (_, span, register) in register_params(d).filter(|(index, ..)| *index >= params) {
        store_param(d, span, &register)?;
    }
    d.push(Action::Return)
}

pub(super) fn trap(d: &mut Decoder) -> Decoded {
    d.compute(|machine, mask| {
        let help = "find the check before this line that failed; `grid.sync()` also traps in a launch that is not cooperative";
        Err(machine.fault(Cause::Failed, first_lane(mask), "traps", "runs `__trap()`", help))
    })
}

/// The parameters and results that the function declares with `.reg`, each with its number.
fn register_params<'a>(d: &Decoder) -> std::vec::IntoIter<(usize, Span, Operand<'a>)> {
    let with_span = |&(index, register): &(usize, usize)| match d.layout.homes[index] {
        Home::Param(span) => Some((index, span, Operand::Register(register))),
        _ => None,
    };
    Vec::from_iter(d.body.register_params.iter().filter_map(with_span)).into_iter()
}

/// Every call passes values through memory, so a function starts by loading such parameters.
pub(in crate::lower) fn receive_register_params(d: &mut Decoder) -> Decoded {
    register_params(d).try_for_each(|(_, span, register)| {
        let load = load_param(d, span, &register)?;
        d.push(Action::Compute(load))
    })
}

fn store_param(d: &mut Decoder, span: Span, operand: &Operand) -> Decoded {
    let (source, len) = (d.source_of::<u64>(operand)?, span.len.min(8));
    d.compute(move |machine, mask| {
        for lane in lanes(mask) {
            let bytes = machine.warp.registers.lane(&source, lane).to_le_bytes();
            machine.param(lane, span)[..len].copy_from_slice(&bytes[..len]);
        }
        Ok(())
    })
}

fn load_param(d: &mut Decoder, span: Span, operand: &Operand) -> Decoded<Compute> {
    let target = d.target_of::<u64>(operand, false)?;
    Ok(Box::new(move |machine, mask| {
        let values = u64::collect(|lane| builtins::argument(machine, lane, span));
        machine.warp.registers.write::<u64>(target, mask, &values);
        Ok(())
    }))
}

/// Where a call finds an argument or leaves a result, and whether that stands for a register.
fn span_of(
    d: &mut Decoder,
    operand: &Operand,
    declared_bytes: Option<u32>,
) -> Decoded<(Span, bool)> {
    let bytes = match *operand {
        Operand::Variable(index, 0) if d.body.variables[index].space == Space::Param => {
            return match d.layout.homes[index] {
                Home::Param(span) => Ok((span, false)),
                _ => unknown("it passes a kernel's own parameter"),
            };
        }
        Operand::Register(register) => Some(d.body.registers[register].bytes()),
        _ => declared_bytes,
    };
    match bytes {
        Some(bytes @ (1 | 2 | 4 | 8)) => Ok((d.layout.add_param(bytes), true)),
        _ => unknown("the simulator does not know one of its arguments"),
    }
}

fn list<'a>(d: &mut Decoder<'a, '_>) -> &'a [Operand<'a>] {
    match d.operands {
        [Operand::Vector(list), rest @ ..] => {
            d.operands = rest;
            list
        }
        _ => &[],
    }
}

pub(super) fn call(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    let (result_list, callee, arg_list) = (list(d), d.operand()?, list(d));
    // A call through a pointer ends with a prototype or a list of targets.
    d.operands.split_off_first();
    let module = d.lowering.module;
    let function = match callee {
        Operand::Name(name, 0) => match module.resolve(d.unit, name) {
            Some(Symbol::Function(unit, index))
                if !module.units[unit].functions[index].is_kernel =>
            {
                Some((unit, index))
            }
            _ => None,
        },
        _ => None,
    };
    let declared =
        function.map_or(&[][..], |(unit, index)| &module.units[unit].functions[index].params);
    let (mut args, mut results, mut loads) = (Vec::new(), Vec::new(), Vec::new());
    for (index, arg) in arg_list.iter().enumerate() {
        let (span, is_register) = span_of(d, arg, declared.get(index).map(|it| it.size as u32))?;
        is_register.then(|| store_param(d, span, arg)).transpose()?;
        args.push(span);
    }
    for result in result_list {
        let (span, is_register) = span_of(d, result, None)?;
        loads.extend(is_register.then(|| load_param(d, span, result)).transpose()?);
        results.push(span);
    }
    let action = match (function, callee) {
        (None, Operand::Name(name, _)) => Action::Compute(builtins::named(name, &args, &results)?),
        (Some(function), _) => Action::Call(Box::new(Call {
            callee: Callee::Direct(d.lowering.routine(function)),
            args,
            results,
        })),
        (None, _) => {
            d.lowering.allow_pointers();
            Action::Call(Box::new(Call {
                callee: Callee::Pointer(d.source_of::<u64>(callee)?),
                args,
                results,
            }))
        }
    };
    [action]
        .into_iter()
        .chain(loads.into_iter().map(Action::Compute))
        .try_for_each(|action| d.push(action))
}
