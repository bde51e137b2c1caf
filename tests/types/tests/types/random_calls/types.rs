//! Random C++ types, and the numbers that a value of each holds.

use fastrand::Rng;

/// C++, Rust, and the size.
pub const INTEGERS: [(&str, &str, usize); 8] = [
    ("signed char", "i8", 1),
    ("unsigned char", "u8", 1),
    ("short", "i16", 2),
    ("unsigned short", "u16", 2),
    ("int", "i32", 4),
    ("unsigned", "u32", 4),
    ("long long", "i64", 8),
    ("unsigned long long", "u64", 8),
];

/// Members that decide whether a class is passed as bytes, and whether a function can return one.
/// `@` is its name.
const SPECIAL_MEMBERS: [(&str, bool); 13] = [
    ("@(int, int) {}", true),
    ("@(const @&) = default; ~@() = default;", true),
    ("template <class U> @(U*) {}", true),
    ("@& operator=(const @&) { return *this; }", true),
    ("@(const @&) = delete; @(@&&) = default;", true),
    ("@(@&&) = default;", true),
    ("~@() {}", true),
    ("@(const @& from) { __builtin_memcpy((void*)this, &from, sizeof from); }", true),
    (
        "@(const @&) = default; @(@&& from) { __builtin_memcpy((void*)this, &from, sizeof from); }",
        true,
    ),
    ("@(const @& from, int = 0) { __builtin_memcpy((void*)this, &from, sizeof from); }", true),
    ("virtual void method() {}", true),
    ("@(const @&) = delete;", false),
    ("@& operator=(@&&) = default;", false),
];
/// So many at the start of [`SPECIAL_MEMBERS`] leave a class as plain as a C struct.
const HARMLESS: usize = 3;

#[derive(Clone)]
pub enum Type {
    Integer(usize),
    Bool,
    Float,
    Double,
    Int128,
    Pointer,
    FunctionPointer,
    LongDouble,
    /// With the index of its integer.
    Enum(usize),
    /// Of doubles if set.
    Complex(bool),
    StdComplex(bool),
    /// One of CUDA's, with its element and length.
    CudaVector(&'static str, Box<Type>, usize),
    /// gcc's, of so many floats.
    Simd(usize),
    Array(Box<Type>, usize),
    Class(Box<Class>),
}

#[derive(Clone, Default)]
pub struct Class {
    pub name: String,
    pub is_union: bool,
    pub base: Option<Type>,
    /// A union's first member is the one that holds a value.
    pub members: Vec<Member>,
    pub packing: Option<usize>,
    pub align: Option<usize>,
    pub special: Option<usize>,
}

#[derive(Clone)]
pub struct Member {
    pub ty: Type,
    pub align: Option<usize>,
    pub bits: Option<usize>,
    pub may_overlap: bool,
    /// The width of an unnamed bit-field after it.
    pub gap: Option<usize>,
}

/// One number in a value: an expression for it, and one for what it should be.
pub struct Leaf {
    pub place: String,
    pub value: String,
}

/// Makes types, and keeps their definitions.
pub struct Types {
    pub rng: Rng,
    pub definitions: String,
    /// Whether the types are for kernels, which have fewer kinds.
    is_for_device: bool,
    /// clang 14 miscompiles a `[[no_unique_address]]` member that has data and padding.
    pub overlaps_only_empty: bool,
    classes: Vec<Type>,
}

impl Types {
    pub fn new(seed: u64, is_for_device: bool) -> Self {
        let mut definitions = "#include <complex>\n#include <vector_types.h>\n\
            typedef void* Pointer; typedef int (*FunctionPointer)(int);\n"
            .to_owned();
        for (index, (integer, ..)) in INTEGERS.iter().enumerate() {
            definitions += &format!("enum class Enum{index} : {integer} {{ A, B = 100 }};\n");
        }
        for len in [2, 4].into_iter().filter(|_| !is_for_device) {
            definitions +=
                &format!("typedef float Simd{len} __attribute__((vector_size({})));\n", 4 * len);
        }
        Self {
            rng: Rng::with_seed(seed),
            definitions,
            is_for_device,
            overlaps_only_empty: false,
            classes: Vec::new(),
        }
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    /// For a parameter or a result. Classes serve again, since each costs rustc far more than a call.
    pub fn value(&mut self) -> Type {
        match self.rng.usize(..10) {
            0..4 => self.number(),
            4..8 if !self.classes.is_empty() => {
                self.classes[self.rng.usize(..self.classes.len())].clone()
            }
            _ => {
                let class = self.class(0, false);
                self.classes.push(class.clone());
                class
            }
        }
    }

    /// Floats are frequent, because they make the cases that differ.
    fn number(&mut self) -> Type {
        let integer = self.rng.usize(..INTEGERS.len());
        match self.rng.usize(..if self.is_for_device { 42 } else { 50 }) {
            0..13 => Type::Float,
            13..21 => Type::Double,
            21..32 => Type::Integer(integer),
            32 => Type::Bool,
            33..35 => Type::Enum(integer),
            35..37 => Type::Pointer,
            37 => Type::Int128,
            38 => Type::CudaVector("float", Box::new(Type::Float), self.rng.usize(1..5)),
            39 => Type::CudaVector("double", Box::new(Type::Double), self.rng.usize(1..4)),
            40 => Type::CudaVector("float", Box::new(Type::Float), 2),
            41 => Type::CudaVector("short", Box::new(Type::Integer(2)), self.rng.usize(1..5)),
            42 => Type::FunctionPointer,
            43..45 => Type::Complex(self.rng.bool()),
            45..48 => Type::StdComplex(self.rng.bool()),
            48 => Type::LongDouble,
            _ => Type::Simd(2 << self.rng.u8(..2)),
        }
    }

    fn member(&mut self, depth: usize, is_in_union: bool) -> Member {
        let mut member =
            Member { ty: self.number(), align: None, bits: None, may_overlap: false, gap: None };
        // It would delete the union's default constructor.
        if let (Type::StdComplex(is_double), true) = (&member.ty, is_in_union) {
            member.ty = Type::Complex(*is_double);
        }
        match self.rng.usize(..20) {
            0..4 if depth < 2 => member.ty = self.class(depth + 1, is_in_union),
            4..6 => member.ty = Type::Array(Box::new(member.ty), self.rng.usize(1..4)),
            6 if depth < 2 => {
                member.ty =
                    Type::Array(Box::new(self.class(depth + 1, is_in_union)), self.rng.usize(1..3))
            }
            7 => {
                let integer = 2 * self.rng.usize(..4) + 1;
                (member.ty, member.bits) =
                    (Type::Integer(integer), Some(self.rng.usize(1..8 * INTEGERS[integer].2)));
            }
            8 if matches!(member.ty, Type::Float | Type::Double | Type::Integer(_)) => {
                member.align = Some(8 << self.rng.u8(..2));
            }
            _ => {}
        }
        member.gap = self.one_in(40).then(|| 8 * self.rng.usize(..5));
        member.may_overlap =
            matches!(member.ty, Type::Class(_)) && !self.is_for_device && self.one_in(8);
        if let (Type::Class(class), true) = (&member.ty, self.overlaps_only_empty) {
            member.may_overlap &= class.parts().next().is_none();
        }
        member
    }

    fn class(&mut self, depth: usize, is_in_union: bool) -> Type {
        let is_union = self.one_in(7);
        let count =
            [0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4][self.rng.usize(usize::from(is_union)..14)];
        let members =
            Vec::from_iter((0..count).map(|_| self.member(depth, is_in_union || is_union)));
        let base =
            (!is_union && depth < 2 && self.one_in(8)).then(|| self.class(depth + 1, is_in_union));
        let specials = if is_union || is_in_union || self.is_for_device {
            HARMLESS
        } else {
            SPECIAL_MEMBERS.len()
        };
        let mut class = Class {
            name: format!("T{}", self.definitions.len()),
            base: base.filter(|base| !matches!(base, Type::Class(it) if it.is_union)),
            packing: self.one_in(8).then(|| 1 << self.rng.u8(..3)),
            align: self.one_in(10).then(|| 8 << self.rng.u8(..3)),
            special: self.one_in(6).then(|| self.rng.usize(..specials)),
            is_union,
            members,
        };
        // Under `#pragma pack`, nvcc obeys a member's `alignas` and g++ does not. Launchers follow
        // nvcc, but g++ fills the values here.
        if self.is_for_device && class.packing.is_some() {
            class.members.iter_mut().for_each(|member| member.align = None);
        }
        self.definitions += &class.definition(self.rng.bool());
        Type::Class(Box::new(class))
    }

    /// The numbers of the value at `place`, each with a random value.
    pub fn leaves(&mut self, ty: &Type, place: &str, into: &mut Vec<Leaf>) {
        let part = |is_double: &bool| if *is_double { Type::Double } else { Type::Float };
        let (cpp, bits) = (ty.cpp(), self.rng.u64(..));
        let parts: Vec<(Type, String)> = match ty {
            Type::Complex(is_double) => {
                ["real", "imag"].map(|it| (part(is_double), format!("__{it}__ {place}"))).into()
            }
            Type::StdComplex(is_double) => [0, 1]
                .map(|at| {
                    (part(is_double), format!("(({}*)&{place})[{at}]", part(is_double).cpp()))
                })
                .into(),
            Type::CudaVector(_, of, len) => {
                "xyzw"[..*len].chars().map(|it| ((**of).clone(), format!("{place}.{it}"))).collect()
            }
            Type::Simd(len) => {
                (0..*len).map(|at| (Type::Float, format!("{place}[{at}]"))).collect()
            }
            Type::Array(of, len) => {
                (0..*len).map(|at| ((**of).clone(), format!("{place}[{at}]"))).collect()
            }
            Type::Class(class) => return self.class_leaves(class, place, into),
            _ => {
                let value = match ty {
                    Type::Bool => (bits % 2 == 0).to_string(),
                    Type::Float | Type::Double | Type::LongDouble => {
                        format!("({cpp}){}.1", bits % 99_999)
                    }
                    Type::Int128 => format!("((__int128){}LL << 64 | {bits}ULL)", bits >> 2),
                    _ => format!("({cpp}){bits}ULL"),
                };
                return into.push(Leaf { place: place.to_owned(), value });
            }
        };
        parts.iter().for_each(|(ty, place)| self.leaves(ty, place, into));
    }

    fn class_leaves(&mut self, class: &Class, place: &str, into: &mut Vec<Leaf>) {
        if let Some(base) = &class.base {
            self.leaves(base, place, into);
        }
        for (index, member) in
            class.members.iter().enumerate().take(if class.is_union { 1 } else { usize::MAX })
        {
            let place = format!("{place}.{}", class.member_name(index));
            match member.bits {
                Some(bits) => {
                    let value = format!("({}){}ULL", member.ty.cpp(), self.rng.u64(..1 << bits));
                    into.push(Leaf { place, value });
                }
                None => self.leaves(&member.ty, &place, into),
            }
        }
    }
}

impl Type {
    pub fn cpp(&self) -> String {
        let part = |is_double: &bool| if *is_double { "double" } else { "float" };
        match self {
            Self::Integer(index) => INTEGERS[*index].0.into(),
            Self::Bool => "bool".into(),
            Self::Float => "float".into(),
            Self::Double => "double".into(),
            Self::Int128 => "__int128".into(),
            Self::Pointer => "Pointer".into(),
            Self::FunctionPointer => "FunctionPointer".into(),
            Self::LongDouble => "long double".into(),
            Self::Enum(index) => format!("Enum{index}"),
            Self::Complex(is_double) => format!("_Complex {}", part(is_double)),
            Self::StdComplex(is_double) => format!("std::complex<{}>", part(is_double)),
            Self::CudaVector(family, _, len) => format!("{family}{len}"),
            Self::Simd(len) => format!("Simd{len}"),
            Self::Array(of, _) => of.cpp(),
            Self::Class(class) => class.name.clone(),
        }
    }

    /// Whether it or any part of it meets `test`.
    pub fn any(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(of, _) => of.any(test),
                Self::Class(class) => class.parts().any(|part| part.any(test)),
                _ => false,
            }
    }

    pub fn can_be_returned(&self) -> bool {
        let Self::Class(class) = self else { return true };
        let is_special = |ty: &Type| matches!(ty, Self::Class(it) if it.special.is_some_and(|it| it >= HARMLESS));
        class.special.is_none_or(|index| SPECIAL_MEMBERS[index].1)
            && !class.parts().any(|part| part.any(&is_special))
    }

    /// gcc may only declare such a class, which then has no twin.
    pub fn has_virtual(&self) -> bool {
        let is_virtual = |index: usize| SPECIAL_MEMBERS[index].0.starts_with("virtual");
        self.any(&|ty| matches!(ty, Self::Class(class) if class.special.is_some_and(is_virtual)))
    }

    /// Whether `bind!` has any excuse to refuse a function that has it.
    pub fn is_exotic(&self) -> bool {
        self.any(&|ty| match ty {
            Self::LongDouble | Self::Simd(_) | Self::Int128 => true,
            Self::CudaVector(_, of, len) => {
                matches!((&**of, len), (Self::Float, 4) | (Self::Double, 2))
            }
            Self::Class(class) => {
                class.special.is_some_and(|it| it >= HARMLESS)
                    || class.packing.is_some()
                    || class.align.is_some()
                    || class.members.is_empty()
                    || class
                        .members
                        .iter()
                        .any(|it| it.may_overlap || it.gap.is_some() || it.align == Some(16))
                    || (class.base.is_some()
                        && class.parts().any(|it| it.any(&|it| matches!(it, Self::StdComplex(_)))))
            }
            _ => false,
        })
    }
}

impl Class {
    fn parts(&self) -> impl Iterator<Item = &Type> {
        self.base.iter().chain(self.members.iter().map(|member| &member.ty))
    }

    pub fn member_name(&self, index: usize) -> String {
        format!("m{index}_{}", &self.name[1..])
    }

    fn definition(&self, prefers_attribute: bool) -> String {
        let mut body = String::new();
        if let Some(special) = self.special {
            body +=
                &format!("@() = default; {} ", SPECIAL_MEMBERS[special].0).replace('@', &self.name);
        }
        for (index, Member { ty, align, bits, may_overlap, gap }) in self.members.iter().enumerate()
        {
            body.extend(may_overlap.then_some("[[no_unique_address]] "));
            body.extend(align.map(|align| format!("alignas({align}) ")));
            body += &format!("{} {}", ty.cpp(), self.member_name(index));
            body.extend(if let Type::Array(_, len) = ty { Some(format!("[{len}]")) } else { None });
            body.extend(bits.map(|bits| format!(" : {bits}")));
            body += "; ";
            body.extend(gap.map(|bits| format!("int : {bits}; ")));
        }
        let is_attribute = self.packing == Some(1) && prefers_attribute;
        let mut head = if self.is_union { "union " } else { "struct " }.to_owned();
        head.extend(is_attribute.then_some("__attribute__((packed)) "));
        head.extend(self.align.map(|align| format!("__attribute__((aligned({align}))) ")));
        head += &self.name;
        head.extend(self.base.as_ref().map(|base| format!(" : {}", base.cpp())));
        match self.packing.filter(|_| !is_attribute) {
            Some(bytes) => {
                format!("#pragma pack(push, {bytes})\n{head} {{ {body}}};\n#pragma pack(pop)\n")
            }
            None => format!("{head} {{ {body}}};\n"),
        }
    }
}
