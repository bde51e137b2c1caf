//! A module's C++ types, written as the `static`s that the runtime's comparison walks.

use std::collections::HashMap;

use cuda_embed_manifest::{Body, Field, Interface, Param, Scalar, Type, record_name};

use crate::layout::Layouts;
use crate::root::Root;

/// Numbers every type that a kernel or variable reaches. Type `n` is described by `static Tn`.
#[derive(Default)]
pub struct Table {
    types: Vec<Type>,
    indices: HashMap<Type, usize>,
}

impl Table {
    pub fn new(interface: &Interface, params: &[Param]) -> Self {
        let mut table = Self::default();
        let params = params.iter().map(|param| &param.ty);
        let globals = interface.globals.iter().map(|global| &global.ty);
        let fields = interface.records.values().flat_map(|record| record.body.fields());
        let constants = interface.constants.iter().map(|constant| &constant.ty);
        let asked_for = constants.chain(interface.exports.iter().map(|export| &export.ty));
        for ty in params.chain(globals).chain(asked_for).chain(fields.map(|field| &field.ty)) {
            table.add(ty);
        }
        table
    }

    /// Only `roots` and the types that they lead to.
    pub fn reaching<'a>(roots: impl IntoIterator<Item = &'a Type>, interface: &Interface) -> Self {
        let (mut table, mut next) = (Self::default(), 0);
        roots.into_iter().for_each(|ty| table.add(ty));
        while let Some(ty) = table.types.get(next) {
            if let Type::Record(key) = ty
                && let Some(record) = interface.records.get(key)
            {
                record.body.fields().iter().for_each(|field| table.add(&field.ty));
            }
            next += 1;
        }
        table
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// The `static`s in a module of their own, for a crate that has no `embed!`.
    pub fn module(&self, root: Root, interface: &Interface) -> String {
        format!("mod __cpp {{ use {root}::__private::*; {} }}", self.statics(interface))
    }

    pub fn path_in_module(&self, ty: &Type) -> String {
        format!("__cpp::T{}", self.index(ty))
    }

    fn add(&mut self, ty: &Type) {
        if self.indices.contains_key(ty) {
            return;
        }
        self.indices.insert(ty.clone(), self.types.len());
        self.types.push(ty.clone());
        if let Type::Pointer { to: inner, .. } | Type::Array { of: inner, .. } = ty {
            self.add(inner);
        }
    }

    pub fn index(&self, ty: &Type) -> usize {
        self.indices[ty]
    }

    /// An expression of type `TypeRef`.
    pub fn reference(&self, ty: &Type) -> String {
        format!("TypeRef::new(&T{})", self.index(ty))
    }

    /// The `static`s. They expect the runtime's `__private` items in scope.
    pub fn statics(&self, interface: &Interface) -> String {
        let layouts = Layouts::new(interface);
        let mut code = String::new();
        for (index, ty) in self.types.iter().enumerate() {
            let (name, shape) = (name(ty), self.shape(ty, interface));
            let (size, align) = (layouts.size(ty), layouts.known_align(ty).unwrap_or(0));
            let by_name = by_name(ty, interface);
            code += &format!(
                "pub static T{index}: Type = Type {{ name: {name:?}, size: {size}, align: {align}, \
                 shape: Shape::{shape}, by_name: &{by_name:?} }};\n"
            );
        }
        code
    }

    fn shape(&self, ty: &Type, interface: &Interface) -> String {
        match ty {
            Type::Void => "Void".to_owned(),
            Type::Scalar(scalar) => scalar_shape(*scalar).to_owned(),
            Type::Pointer { to, writable } => {
                format!("Pointer {{ to: {}, writable: {writable} }}", self.reference(to))
            }
            Type::Array { of, len } => {
                format!("Array {{ of: {}, len: {len} }}", self.reference(of))
            }
            Type::TensorMap => "TensorMap".to_owned(),
            Type::Bytes(_) => "Opaque".to_owned(),
            Type::Record(key) => match interface.records.get(key).map(|record| &record.body) {
                Some(Body::Struct(fields)) => format!("Struct(&[{}])", self.fields(fields)),
                Some(Body::Union(fields)) => format!("Union(&[{}])", self.fields(fields)),
                Some(Body::Enum(variants)) => {
                    let variant = |(name, value): &(String, i64)| {
                        format!("Variant {{ name: {name:?}, value: {value} }},")
                    };
                    format!(
                        "Enum(Sign::Either, &[{}])",
                        variants.iter().map(variant).collect::<String>()
                    )
                }
                Some(Body::Opaque) | None => "Opaque".to_owned(),
            },
        }
    }

    fn fields(&self, fields: &[Field]) -> String {
        let field = |Field { name, offset, ty }: &Field| {
            format!("Field {{ name: {name:?}, offset: {offset}, ty: {} }},", self.reference(ty))
        };
        fields.iter().map(field).collect()
    }
}

/// What messages call `ty`. Pointers and arrays have no name.
pub fn name(ty: &Type) -> &str {
    match ty {
        Type::Void => "void",
        Type::Scalar(scalar) => scalar.name(),
        Type::Pointer { .. } | Type::Array { .. } => "",
        Type::TensorMap => "CUtensorMap",
        Type::Bytes(_) => "a value",
        Type::Record(key) => record_name(key),
    }
}

/// The indices of a record's members or variants, in the order that the comparison searches them in.
fn by_name(ty: &Type, interface: &Interface) -> Vec<usize> {
    let Type::Record(key) = ty else { return Vec::new() };
    let names: Vec<_> = match interface.records.get(key).map(|record| &record.body) {
        Some(Body::Enum(variants)) => variants.iter().map(|(name, _)| name).collect(),
        body => body.into_iter().flat_map(Body::fields).map(|field| &field.name).collect(),
    };
    let mut indices: Vec<_> = (0..names.len()).collect();
    indices
        .sort_by_cached_key(|&i| (names[i].replace('_', "").to_ascii_lowercase(), names[i].len()));
    indices
}

fn scalar_shape(scalar: Scalar) -> &'static str {
    use Scalar::*;
    match scalar {
        Bool => "Bool",
        Char => "Int(Sign::Either)",
        I8 | I16 | I32 | I64 | I128 | Isize => "Int(Sign::Signed)",
        U8 | U16 | U32 | U64 | U128 | Usize => "Int(Sign::Unsigned)",
        F8E4M3 | F8E5M2 | F16 | Bf16 | F32 | F64 => "Float",
    }
}
