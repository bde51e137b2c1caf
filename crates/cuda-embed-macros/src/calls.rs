//! Writes a host function's values as the `Call`s that the model in cuda-embed-types takes.

use cuda_embed_manifest::{Convention, Footprint, Interface, Scalar, Signature, Type};

use crate::root::Root;

/// The fewest registers for parameters that System V or AArch64 has: general and floating-point.
const REGISTERS: (u64, u64) = (6, 8);

/// One parameter or the result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call<'a> {
    pub convention: Convention,
    /// A variant of the model's `Slot`.
    pub slot: &'static str,
    pub ty: &'a Type,
    pub footprint: Option<&'a Footprint>,
}

impl<'a> Call<'a> {
    /// For each parameter, and then the result.
    pub fn all(signature: &'a Signature, types: &Interface) -> Vec<Self> {
        let result = signature.params.len();
        // The address of a struct that is returned may take the first register.
        let (mut general, mut floating) = (u64::from(signature.footprint(result).is_some()), 0);
        let mut calls = Vec::with_capacity(result + 1);
        for (position, value) in signature.values().enumerate() {
            let footprint = signature.footprint(position);
            if position < signature.footprints.len() {
                let (more_general, more_floating) = most_registers(&value.ty, footprint, types);
                (general, floating) = (general + more_general, floating + more_floating);
            }
            let slot = match footprint {
                _ if position == result => "Result",
                Some(_) if general <= REGISTERS.0 && floating <= REGISTERS.1 => "Early",
                _ => "Late",
            };
            calls.push(Self { convention: signature.convention, slot, ty: &value.ty, footprint });
        }
        calls
    }

    /// An expression of type `Call`.
    pub fn expression(&self, root: Root, types: &Interface) -> String {
        let private = format!("{root}::__private");
        let footprint = match self.footprint {
            None => "::core::option::Option::None".to_owned(),
            Some(Footprint { bytes, align, member_align, form }) => format!(
                "::core::option::Option::Some({private}::Footprint::new({}, {bytes:?}, {align}, {member_align}, {private}::Form::{form:?}))",
                self.ty.size(&types.records)
            ),
        };
        let (convention, slot) = (convention(root, self.convention), self.slot);
        format!(
            "{private}::Call {{ convention: {convention}, slot: {private}::Slot::{slot}, footprint: {footprint} }}"
        )
    }
}

/// An expression of the model's type `Convention`.
pub fn convention(root: Root, convention: Convention) -> String {
    let convention = if convention == Convention::MsAbi { Convention::Windows } else { convention };
    format!("{root}::__private::Convention::{convention:?}")
}

/// The general and floating-point registers that a parameter takes at most, under any convention.
fn most_registers(ty: &Type, footprint: Option<&Footprint>, types: &Interface) -> (u64, u64) {
    let size = ty.size(&types.records);
    let words = if size > 16 { 1 } else { size.div_ceil(8) };
    match (ty, footprint) {
        (Type::Scalar(Scalar::F32 | Scalar::F64), _) => (0, 1),
        (_, None) => (words + u64::from(size == 16), 0),
        (_, Some(Footprint { bytes, member_align, .. })) => {
            let has_floats = bytes.contains(['s', 'd', 'f']);
            let is_all_floats =
                has_floats && !bytes.contains(['i', 'f', '.', '?', 'x']) && size <= 16;
            let general =
                if is_all_floats { 0 } else { words + u64::from(!(1..=8).contains(member_align)) };
            (general, if has_floats { (size / 4).min(4) } else { 0 })
        }
    }
}
