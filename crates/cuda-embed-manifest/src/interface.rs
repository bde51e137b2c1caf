//! The kernels and variables of a module.

use std::collections::BTreeMap;

use crate::{Record, Type};

/// What a module offers to the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interface {
    /// Sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// Sorted by symbol.
    pub globals: Vec<Global>,
    /// What each [`Type::Record`] stands for. The key is the C++ name, without namespaces; a second
    /// type of that name has `#2` after it.
    pub records: BTreeMap<String, Record>,
}

impl Interface {
    /// Every place in the sources that this interface names.
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let kernels = self.kernels.iter_mut().map(|kernel| &mut kernel.location);
        let globals = self.globals.iter_mut().map(|global| &mut global.location);
        kernels.chain(globals).flatten()
    }
}

/// A `__global__` function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    /// The name that the driver knows.
    pub symbol: String,
    /// Its C++ names, as `img::fill<float, 4>`: those that the build script instantiated it by, then
    /// the compiler's. Empty if the symbol is the name.
    pub names: Vec<String>,
    /// Where it is defined.
    pub location: Option<Location>,
    /// The architectures known to have it, shipped or not, as `80` or `90a`.
    pub archs: Vec<String>,
    /// In order.
    pub params: Vec<Param>,
}

impl Kernel {
    /// The name to show.
    pub fn name(&self) -> &str {
        self.names.first().unwrap_or(&self.symbol)
    }

    /// As C++ would declare it: `saxpy(unsigned int n, const float* x)`.
    pub fn signature(&self) -> String {
        let params = self.params.iter().map(|param| format!("{} {}", param.spelling(), param.name));
        let params: Vec<_> = params.map(|param| param.trim_end().to_owned()).collect();
        format!("{}({})", self.name(), params.join(", "))
    }
}

/// A kernel's parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Empty if it has none.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// The type as C++ spells it, where the compiler said.
    pub cpp: Option<String>,
    /// Of a struct passed by value. The compiler records a struct's alignment nowhere else.
    pub align: Option<u32>,
}

impl Param {
    /// The type, for a message.
    pub fn spelling(&self) -> String {
        self.cpp.clone().unwrap_or_else(|| self.ty.to_string())
    }
}

/// A `__device__`, `__constant__` or `__managed__` variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    /// The name that the driver knows.
    pub symbol: String,
    /// With its namespaces.
    pub name: String,
    /// Where it is defined.
    pub location: Option<Location>,
    /// Its type.
    pub ty: Type,
    /// The type as C++ spells it.
    pub cpp: String,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// Relative to the package where it lies inside it.
    pub file: String,
    /// From 1.
    pub line: u32,
}
