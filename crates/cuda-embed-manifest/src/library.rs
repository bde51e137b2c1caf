//! The host functions of a library.

use std::collections::BTreeMap;

use crate::{Constant, Convention, Export, Footprint, Location, Param, Record};

/// A static library of host and device code.
#[derive(Clone, Debug, PartialEq)]
pub struct Library {
    /// As the build script gave it.
    pub name: String,
    /// `None` if nothing of it was compiled or prebuilt, so that nothing can be compared.
    pub interface: Option<HostInterface>,
    /// What the linker's names have after those of the interface. It is empty unless it is versioned.
    pub symbol_suffix: String,
    /// If it has no code in this build, a symbol that can be called in place of any of its functions.
    pub stub: Option<String>,
    /// Whether it has no code because the build was asked to compile nothing.
    pub is_check_only: bool,
}

/// A symbol of a versioned library. After a dot, a demangler reads the suffix as that of a clone.
pub fn versioned_symbol(symbol: &str, suffix: &str) -> String {
    let dot = if symbol.starts_with("_Z") && !suffix.is_empty() { "." } else { "" };
    format!("{symbol}{dot}{suffix}")
}

/// The functions that a library, or one object file of it, defines and exports.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostInterface {
    /// Sorted by symbol.
    pub functions: Vec<Function>,
    /// As [`Interface::records`](crate::Interface::records).
    pub records: BTreeMap<String, Record>,
    /// As [`Interface::constants`](crate::Interface::constants).
    pub constants: Vec<Constant>,
    /// As [`Interface::exports`](crate::Interface::exports).
    pub exports: Vec<Export>,
}

impl HostInterface {
    /// Every place in the sources that this interface names.
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        self.functions.iter_mut().filter_map(|function| function.location.as_mut())
    }
}

/// A host function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// The name that the linker knows.
    pub symbol: String,
    /// Its C++ name, as `ops::scale`.
    pub name: String,
    /// Whether the symbol is not mangled, so that Rust can declare it.
    pub is_extern_c: bool,
    /// Where it is defined.
    pub location: Option<Location>,
    /// `None` where no compiler told its types.
    pub signature: Option<Signature>,
}

/// What a host function takes and returns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// In order.
    pub params: Vec<Param>,
    /// It has no name. Its type is [`Type::Void`](crate::Type::Void) if nothing is returned.
    pub result: Param,
    /// Whether `...` follows the parameters.
    pub is_variadic: bool,
    /// How it is called.
    pub convention: Convention,
    /// For each parameter and then the result. It is `None` for a value whose type says all, such
    /// as a pointer, and the list ends after the last that is not.
    pub footprints: Vec<Option<Footprint>>,
}

impl Signature {
    /// The parameters, and then the result.
    pub fn values(&self) -> impl Iterator<Item = &Param> + Clone {
        self.params.iter().chain([&self.result])
    }

    /// The footprint of one of the [`values`](Self::values).
    pub fn footprint(&self, position: usize) -> Option<&Footprint> {
        self.footprints.get(position)?.as_ref()
    }
}

impl Function {
    /// As C++ would declare it: `int scale(float* y, unsigned int n)`.
    pub fn declaration(&self) -> String {
        let Some(signature) = &self.signature else { return self.name.clone() };
        let params = signature.params.iter().map(Param::declaration);
        let params: Vec<_> = params.chain(signature.is_variadic.then(|| "...".into())).collect();
        format!("{} {}({})", signature.result.spelling(), self.name, params.join(", "))
    }
}
