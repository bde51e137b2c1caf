//! Rust declarations as a person might write them: each is a plain twin with at most one slip.

use fastrand::Rng;

use super::signatures::Signature;
use super::types::{Class, INTEGERS, Member, Type};

const NUMBERS: [&str; 11] =
    ["i8", "u8", "i16", "u16", "i32", "u32", "f32", "u64", "f64", "f64", "u128"];

/// Writes the Rust types of one declaration.
struct Writer<'a> {
    rng: &'a mut Rng,
    items: String,
    /// Counts down the types that are written. The one that brings it to zero is changed.
    until_slip: isize,
}

/// A module on one line, with a checked declaration `f`.
pub fn mutant(signature: &Signature, rng: &mut Rng) -> String {
    let until_slip = rng.isize(1..=2 * signature.params.len() as isize + 2);
    let form = if rng.bool() { "(abi)" } else { "" };
    let mut writer = Writer { rng, items: String::new(), until_slip };
    let mut types = Vec::from_iter(signature.types().map(|ty| writer.value(ty)));
    let result = signature.result.as_ref().and_then(|_| types.pop()).unwrap_or("()".into());
    let params = String::from_iter(types.iter().map(|ty| format!("_: {ty}, ")));
    let abi = if signature.is_ms_abi && writer.rng.u8(..10) > 0 { "win64" } else { "C" };
    format!(
        "use cuda_embed_types::*; {} #[cuda_extern{form}] unsafe extern {abi:?} {{ #[link_name = \"f{}\"] pub fn f({params}) -> {result}; }}",
        writer.items, signature.number
    )
}

impl Writer<'_> {
    /// A value for which there is no plain twin gets the one that `bind!` wrote, or its address.
    fn value(&mut self, ty: &Type) -> String {
        let is_beyond = |ty: &Type| match ty {
            Type::Class(class) => {
                class.base.is_some()
                    || class.special.is_some()
                    || class.members.iter().any(|it| {
                        it.bits.is_some()
                            || it.align.is_some()
                            || it.may_overlap
                            || it.gap.is_some()
                    })
                    || (class.packing.is_some() && ty.any(&is_aligned))
            }
            _ => false,
        };
        if !ty.any(&is_beyond) {
            return self.twin(ty);
        }
        let bound = format!("calls::{}", ty.cpp());
        self.until_slip -= 1;
        match self.until_slip {
            0 => self.slip(bound, ty),
            _ if ty.is_exotic() && self.rng.u8(..8) == 0 => format!("*mut {bound}"),
            _ => bound,
        }
    }

    fn twin(&mut self, ty: &Type) -> String {
        self.until_slip -= 1;
        let is_slip = self.until_slip == 0;
        let float = |is_double: &bool| if *is_double { "f64" } else { "f32" };
        let right = match ty {
            Type::Integer(index) | Type::Enum(index) => INTEGERS[*index].1.into(),
            Type::Bool => "bool".into(),
            Type::Float => "f32".into(),
            Type::Double => "f64".into(),
            Type::Int128 => "i128".into(),
            Type::LongDouble => "u128".into(),
            Type::Pointer => "*mut u8".into(),
            Type::FunctionPointer => "Option<extern \"C\" fn(i32) -> i32>".into(),
            Type::Complex(is_double) | Type::StdComplex(is_double) => {
                self.define("struct", "", &format!("re: {0}, im: {0}", float(is_double)))
            }
            Type::CudaVector(..) => format!("vector::{}", ty.cpp()),
            Type::Simd(len) => format!("[f32; {len}]"),
            Type::Array(of, len) => format!("[{}; {len}]", self.twin(of)),
            Type::Class(class) => self.class(class),
        };
        if is_slip { self.slip(right, ty) } else { right }
    }

    fn class(&mut self, class: &Class) -> String {
        let field = |(index, member): (usize, &Member)| {
            format!("{}: {}, ", class.member_name(index), self.twin(&member.ty))
        };
        let mut fields = String::from_iter(class.members.iter().enumerate().map(field));
        if fields.is_empty() && self.rng.bool() {
            fields += "_unused: u8";
        }
        let mut repr = class.align.map_or(String::new(), |align| format!("align({align})"));
        repr.extend(class.packing.map(|bytes| format!("packed({bytes})")));
        self.define(if class.is_union { "union" } else { "struct" }, &repr, &fields)
    }

    /// Another type in the place of `right`. Most have its size, so that only registers tell them apart.
    fn slip(&mut self, right: String, ty: &Type) -> String {
        let number = NUMBERS[self.rng.usize(..NUMBERS.len())];
        let filled = format!("[{number}; size_of::<{right}>() / size_of::<{number}>()]");
        match (self.rng.u8(..8), ty) {
            (choice, Type::Class(class))
                if choice < 4
                    && class.is_union
                    && !class.members[0].ty.any(&|it| matches!(it, Type::Class(_))) =>
            {
                self.twin(&class.members[0].ty)
            }
            (0, _) => self.define("struct", "", &format!("inner: {right}")),
            (1, _) => self.define("union", "", &format!("inner: {right}, _other: {number}")),
            (2, _) => {
                let name = format!("S{}", self.items.len());
                self.items +=
                    &format!("#[derive(Clone, Copy)] #[repr(C)] pub struct {name}({filled}); ");
                name
            }
            (3..6, _) => self.define("struct", "", &format!("_all: {filled}")),
            _ => number.to_owned(),
        }
    }

    fn define(&mut self, keyword: &str, repr: &str, fields: &str) -> String {
        let name = format!("S{}", self.items.len());
        self.items += &format!(
            "#[derive(Clone, Copy, ExternType)] #[repr(C, {repr})] pub {keyword} {name} {{ {fields} }} "
        );
        name
    }
}

fn is_aligned(ty: &Type) -> bool {
    matches!(ty, Type::CudaVector(..)) || matches!(ty, Type::Class(class) if class.align.is_some())
}
