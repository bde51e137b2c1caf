//! Sizes and alignments of a module's C++ types.

use std::collections::HashMap;

use cuda_embed_manifest::{Body, Interface, Record, Scalar, Type, record_name};

/// The vector types that the `vector` module has, with one to four components each.
pub const VECTOR_FAMILIES: [&str; 10] =
    ["char", "uchar", "short", "ushort", "int", "uint", "longlong", "ulonglong", "float", "double"];

pub struct Layouts<'a> {
    interface: &'a Interface,
    /// Of the records that some kernel takes by value.
    aligns: HashMap<&'a str, u64>,
}

/// One of CUDA's vector types.
pub struct Vector<'a> {
    /// Its name in the runtime's `vector` module, if it is there.
    pub shipped: Option<&'a str>,
    pub align: u64,
}

impl<'a> Layouts<'a> {
    pub fn new(interface: &'a Interface) -> Self {
        // Most modules have no records, and may have thousands of kernels.
        let kernels = if interface.records.is_empty() { &[][..] } else { &interface.kernels };
        let params = kernels.iter().flat_map(|kernel| &kernel.params);
        let aligns = params.filter_map(|param| match &param.ty {
            Type::Record(key) => Some((key.as_str(), u64::from(param.align?))),
            _ => None,
        });
        Self { interface, aligns: aligns.collect() }
    }

    pub fn record(&self, key: &str) -> &'a Record {
        const UNKNOWN: &Record = &Record { size: 0, align: None, body: Body::Opaque };
        self.interface.records.get(key).unwrap_or(UNKNOWN)
    }

    pub fn size(&self, ty: &Type) -> u64 {
        ty.size(&self.interface.records)
    }

    /// A record's alignment, where it is certain. nvcc's DWARF does not record it.
    pub fn known_align(&self, ty: &Type) -> Option<u64> {
        let Type::Record(key) = ty else { return None };
        let recorded =
            self.aligns.get(key.as_str()).copied().or(self.record(key).align.map(u64::from));
        recorded.or_else(|| Some(self.vector(key)?.align))
    }

    /// The number that one of CUTLASS's structs holds.
    pub fn wrapped_float(&self, key: &str) -> Option<Scalar> {
        let float = match record_name(key) {
            "half_t" => Scalar::F16,
            "bfloat16_t" => Scalar::Bf16,
            "float_e4m3_t" => Scalar::F8E4M3,
            "float_e5m2_t" => Scalar::F8E5M2,
            _ => return None,
        };
        let record = self.record(key);
        (record.size == float.size() && matches!(record.body, Body::Struct(_))).then_some(float)
    }

    /// The alignments follow `vector_types.h`.
    pub fn vector<'k>(&self, key: &'k str) -> Option<Vector<'k>> {
        let (name, record) = (record_name(key), self.record(key));
        let fields = record.body.fields();
        let Type::Scalar(element) = fields.first()?.ty else { return None };
        let is_uniform = fields
            .iter()
            .zip(["x", "y", "z", "w"])
            .all(|(field, name)| field.name == name && field.ty == fields[0].ty);
        if !is_uniform || record.size != element.size() * fields.len() as u64 {
            return None;
        }
        let align = if fields.len() == 3 { element.size() } else { record.size.min(16) };
        let (shipped, align) = match name {
            "__half2" => (Some("half2"), align),
            "__nv_bfloat162" => (Some("bfloat162"), align),
            "dim3" => (Some(name), align),
            _ => match name.split_once(&fields.len().to_string())? {
                (family, "") if VECTOR_FAMILIES.contains(&family) => (Some(name), align),
                ("long" | "ulong", "") | (_, "_16a") => (None, align),
                (_, "_32a") => (None, 32),
                _ => return None,
            },
        };
        Some(Vector { shipped, align })
    }
}

/// The size of `ty` if it is a struct with no members, which Rust may declare with no bytes.
pub fn empty_struct_size(interface: &Interface, ty: &Type) -> Option<u64> {
    let Type::Record(key) = ty else { return None };
    let record = interface.records.get(key)?;
    matches!(&record.body, Body::Struct(fields) if fields.is_empty()).then_some(record.size)
}
