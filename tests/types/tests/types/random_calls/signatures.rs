//! Random functions and kernels, each of which compares every number that it is given.

use super::types::{Leaf, Type, Types};

/// `same` widens its argument as a real function would, for a function that the optimiser cannot see.
const SAME: &str = "
void same_bits(__int128 a, __int128 b);
void same(double a, double b);
inline void same(float a, float b) { same((double)a, (double)b); }
inline void same(long double a, long double b) { same((double)a, (double)b); }
template <class T> inline void same(T a, T b) { same_bits((__int128)a, (__int128)b); }
inline void same(Pointer a, Pointer b) { same((size_t)a, (size_t)b); }
inline void same(FunctionPointer a, FunctionPointer b) { same((size_t)a, (size_t)b); }
";

const COUNTER: &str = "
static int wrong;
void same_bits(__int128 a, __int128 b) { wrong += a != b; }
void same(double a, double b) { wrong += a != b; }
extern \"C\" int take_wrong() { int count = wrong; wrong = 0; return count; }
";

pub struct Signature {
    pub number: usize,
    pub params: Vec<Value>,
    pub result: Option<Value>,
    pub is_ms_abi: bool,
}

pub struct Value {
    pub ty: Type,
    /// `$` stands for the value in their places.
    leaves: Vec<Leaf>,
}

impl Value {
    fn new(ty: Type, types: &mut Types) -> Self {
        let mut leaves = Vec::new();
        types.leaves(&ty, "$", &mut leaves);
        Self { ty, leaves }
    }

    /// `form` for each number, with `PLACE` and `VALUE` filled in.
    fn each(&self, name: &str, form: &str) -> String {
        let line = |Leaf { place, value }: &Leaf| {
            form.replace("PLACE", &place.replace('$', name)).replace("VALUE", value)
        };
        self.leaves.iter().map(line).collect()
    }
}

impl Signature {
    /// A third have so many parameters that the registers run out.
    pub fn random(number: usize, types: &mut Types, may_be_ms_abi: bool) -> Self {
        let count =
            if types.rng.u8(..3) == 0 { types.rng.usize(5..12) } else { types.rng.usize(1..5) };
        let params = (0..count).map(|_| Value::new(types.value(), types)).collect();
        let result =
            Some(types.value()).filter(Type::can_be_returned).map(|ty| Value::new(ty, types));
        Self { number, params, result, is_ms_abi: may_be_ms_abi && types.rng.u8(..6) == 0 }
    }

    /// A launcher takes a buffer for a pointer, so those are left out.
    pub fn random_kernel(number: usize, types: &mut Types) -> Self {
        let mut kernel = Self { result: None, ..Self::random(number, types, false) };
        kernel.params.retain(|param| !matches!(param.ty, Type::Pointer));
        kernel
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.params.iter().chain(&self.result).map(|value| &value.ty)
    }

    fn list(&self) -> Vec<String> {
        self.params
            .iter()
            .enumerate()
            .map(|(at, param)| format!("{} p{at}", param.ty.cpp()))
            .collect()
    }

    pub fn head(&self) -> String {
        let result = self.result.as_ref().map_or("void".to_owned(), |result| result.ty.cpp());
        let attribute = if self.is_ms_abi { "__attribute__((ms_abi)) " } else { "" };
        format!("{attribute}{result} f{}({})", self.number, self.list().join(", "))
    }

    fn checks(&self, form: &str) -> String {
        self.params
            .iter()
            .enumerate()
            .map(|(at, param)| param.each(&format!("p{at}"), form))
            .collect()
    }

    pub fn function(&self) -> String {
        let end = self.result.as_ref().map_or(String::new(), |result| {
            // The union spares the type a default constructor.
            let (cpp, fill) = (result.ty.cpp(), result.each("r.value", "PLACE = VALUE; "));
            format!(
                "union R {{ {cpp} value; R() {{}} ~R() {{}} }} r; {fill} return ({cpp}&&)r.value;"
            )
        });
        format!(
            "extern \"C\" {} {{ {} {end} }}\n",
            self.head(),
            self.checks("same(PLACE, VALUE); ")
        )
    }

    pub fn kernel(&self) -> String {
        let list = [vec!["int* wrong".to_owned()], self.list()].concat().join(", ");
        let checks = self.checks("*wrong += PLACE != VALUE; ");
        format!("extern \"C\" __global__ void f{}({list}) {{ --*wrong; {checks} }}\n", self.number)
    }

    /// Cases of `visit`, which fills a parameter's memory or compares a result's.
    fn cases(&self) -> String {
        let case = |position: usize, value: &Value, form: &str| {
            let (body, is_class) = (
                value.each(&format!("(*({}*)at)", value.ty.cpp()), form),
                matches!(value.ty, Type::Class(_)),
            );
            format!("case {}: {body} return {is_class};\n", 100 * self.number + position)
        };
        let params =
            self.params.iter().enumerate().map(|(at, param)| case(at, param, "PLACE = VALUE; "));
        params
            .chain(self.result.iter().map(|result| case(99, result, "same(PLACE, VALUE); ")))
            .collect()
    }
}

/// The C++ through which Rust gets the parameters and hands back the results.
pub fn values_source(definitions: &str, signatures: &[Signature]) -> String {
    let cases = String::from_iter(signatures.iter().map(Signature::cases));
    let visit = format!(
        "bool visit(int number, void* at) {{ switch (number) {{\n{cases}}} return false; }}"
    );
    format!("{definitions}{SAME}{COUNTER}extern \"C\" {visit}\n")
}

pub fn functions_source(definitions: &str, signatures: &[Signature]) -> String {
    [definitions, SAME].concat() + &String::from_iter(signatures.iter().map(Signature::function))
}
