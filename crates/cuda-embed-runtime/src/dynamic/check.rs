//! Compares arguments with a kernel's parameters, and says what to write instead.

use super::argument::Argument;
use crate::entry::Params;
use crate::kernel::Kernel;
use crate::texture;
use crate::types::Signature;
use crate::types::private::{Param, Passed, Shape, mismatch};

/// Fails with one line for each wrong argument.
pub(super) fn arguments(kernel: Kernel<'_>, arguments: &[Argument]) -> Result<(), String> {
    match kernel.params() {
        Params::Typed(signature) => types(kernel.name(), *signature, arguments),
        Params::Sizes(expected) => sizes(expected, arguments),
        Params::Unknown => Ok(()),
    }
}

fn types(kernel: &str, signature: Signature, arguments: &[Argument]) -> Result<(), String> {
    let declaration = || {
        let params = signature.params().map(|param| format!("{} {}", param.spelling, param.name));
        let params: Vec<_> = params.map(|param| param.trim_end().to_owned()).collect();
        format!("{kernel}({})", params.join(", "))
    };
    count(signature.params().len(), arguments)
        .map_err(|why| format!("{why}: {}", declaration()))?;
    let mut lines = Vec::new();
    for ((param, argument), position) in signature.params().zip(arguments).zip(1..) {
        if let Some(difference) = difference(param, argument) {
            let place = if lines.is_empty() { declaration() } else { "C++".to_owned() };
            let cure = cure(param, argument);
            lines.push(format!("argument {position}: {difference}{place}{cure}"));
        }
    }
    if lines.is_empty() { Ok(()) } else { Err(lines.join("\n")) }
}

/// A sentence that the kernel's declaration completes.
fn difference(param: &Param, argument: &Argument) -> Option<String> {
    let name = if param.name.is_empty() { "_" } else { param.name };
    if let Some(difference) = mismatch(name, argument.passed, argument.ty, param.ty) {
        return Some(difference.as_str().to_owned());
    }
    let by_value = matches!(argument.passed, Passed::Value);
    let handle = texture::misplaced_handle(argument.ty, param.spelling).filter(|_| by_value)?;
    Some(format!("`{name}` is a {handle} in Rust but {} in ", param.spelling))
}

/// What to write for the arguments that cudarc's untyped builder lets through.
fn cure(param: &Param, argument: &Argument) -> &'static str {
    let Shape::Pointer { writable, .. } = param.ty.get().shape else { return "" };
    match (argument.passed, argument.ty.get().shape) {
        (Passed::Shared, _) if writable => {
            "; pass it as `&mut`, or as a `DeviceAddr` if it is only borrowed or only read: \
             `DeviceAddr::of(&buffer, &stream)`"
        }
        (Passed::Value, Shape::Int(_)) => {
            "; write `Null` for a null pointer, or `DeviceAddr::<T>::new(address)` for the address \
             of `T`s"
        }
        _ => "",
    }
}

fn sizes(expected: &[usize], arguments: &[Argument]) -> Result<(), String> {
    count(expected.len(), arguments)?;
    for ((&size, argument), position) in expected.iter().zip(arguments).zip(1..) {
        let given = argument.size();
        if given != size && (given, size) != (0, 1) {
            return Err(format!(
                "argument {position} has {given} bytes, but the kernel takes {size}"
            ));
        }
    }
    Ok(())
}

fn count(params: usize, arguments: &[Argument]) -> Result<(), String> {
    let (given, plural) = (arguments.len(), if params == 1 { "" } else { "s" });
    if given == params {
        Ok(())
    } else {
        Err(format!("it takes {params} argument{plural}, not {given}"))
    }
}
