//! A module's C++ types, written as the `static`s that the runtime's comparison walks.

use std::collections::HashMap;

use cuda_embed_manifest::{Body, Field, Interface, Scalar, Type, record_name};

use crate::layout::Layouts;

/// Numbers every type that a kernel or variable reaches. Type `n` is described by `static Tn`.
#[derive(Default)]
pub struct Table {
    types: Vec<Type>,
    indices: HashMap<Type, usize>,
}

impl Table {
    pub fn new(interface: &Interface) -> Self {
        let mut table = Self::default();
        let params =
            interface.kernels.iter().flat_map(|kernel| &kernel.params).map(|param| &param.ty);
        let globals = interface.globals.iter().map(|global| &global.ty);
        let fields = interface.records.values().flat_map(|record| record.body.fields());
        for ty in params.chain(globals).chain(fields.map(|field| &field.ty)) {
            table.add(ty);
        }
        table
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
            let (name, shape) = self.shape(ty, interface);
            let (size, align) = (layouts.size(ty), layouts.known_align(ty).unwrap_or(0));
            code += &format!(
                "pub static T{index}: Type = \
                 Type {{ name: {name:?}, size: {size}, align: {align}, shape: Shape::{shape} }};\n"
            );
        }
        code
    }

    fn shape<'a>(&self, ty: &'a Type, interface: &Interface) -> (&'a str, String) {
        match ty {
            Type::Void => ("void", "Void".to_owned()),
            Type::Scalar(scalar) => (scalar.name(), scalar_shape(*scalar).to_owned()),
            Type::Pointer { to, writable } => {
                ("", format!("Pointer {{ to: {}, writable: {writable} }}", self.reference(to)))
            }
            Type::Array { of, len } => {
                ("", format!("Array {{ of: {}, len: {len} }}", self.reference(of)))
            }
            Type::TensorMap => ("CUtensorMap", "TensorMap".to_owned()),
            Type::Bytes(_) => ("a value", "Opaque".to_owned()),
            Type::Record(key) => {
                let shape = match interface.records.get(key).map(|record| &record.body) {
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
                };
                (record_name(key), shape)
            }
        }
    }

    fn fields(&self, fields: &[Field]) -> String {
        let field = |Field { name, offset, ty }: &Field| {
            format!("Field {{ name: {name:?}, offset: {offset}, ty: {} }},", self.reference(ty))
        };
        fields.iter().map(field).collect()
    }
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
