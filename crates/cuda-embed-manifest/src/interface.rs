//! The kernels and variables of a module.

use std::collections::BTreeMap;

use cuda_embed_names::{Distance, KernelPattern};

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
    /// What the build script asked to have evaluated, sorted by name.
    pub constants: Vec<Constant>,
    /// The types that the build script asked for, sorted by name.
    pub exports: Vec<Export>,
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
    /// the compiler's, then those without default arguments. Empty if the symbol is the name.
    pub names: Vec<String>,
    /// Where it is defined.
    pub location: Option<Location>,
    /// The architectures known to have it, shipped or not, as `80` or `90a`.
    pub archs: Vec<String>,
    /// The size of its blocks, if `__block_size__` fixes that.
    pub block_size: Option<[u32; 3]>,
    /// In order.
    pub params: Vec<Param>,
}

impl Kernel {
    /// The name to show.
    pub fn name(&self) -> &str {
        self.names.first().unwrap_or(&self.symbol)
    }

    /// Its name and its parameters' types, which tell it from its overloads: `scale(float*, int)`.
    pub fn full_name(&self) -> String {
        let params: Vec<_> = self.params.iter().map(Param::spelling).collect();
        format!("{}({})", self.name(), params.join(", "))
    }

    /// See [`KernelPattern::matches`].
    pub fn matches(&self, pattern: &KernelPattern) -> bool {
        pattern.matches(&self.symbol, &self.names, || Some(self.full_name()))
    }

    /// See [`KernelPattern::distance`].
    pub fn distance(&self, pattern: &KernelPattern) -> Option<Distance> {
        pattern.distance(&self.symbol, &self.names, || Some(self.full_name()))
    }

    /// As C++ would declare it: `saxpy(unsigned int n, const float* x)`.
    pub fn signature(&self) -> String {
        let params: Vec<_> = self.params.iter().map(Param::declaration).collect();
        format!("{}({})", self.name(), params.join(", "))
    }
}

/// A parameter of a kernel or a host function.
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

    /// As C++ would declare it: `const float* x`.
    pub fn declaration(&self) -> String {
        format!("{} {}", self.spelling(), self.name).trim_end().to_owned()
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
    /// Whether it is `const`. Its value may then be folded into the code, so a write has no effect.
    pub is_read_only: bool,
    /// Whether it is `__managed__`, and so one variable for all GPUs.
    pub is_managed: bool,
}

/// The value of a C++ constant expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// Its name in Rust.
    pub name: String,
    /// As the build script gave it.
    pub expression: String,
    /// Its type.
    pub ty: Type,
    /// The value as it lies in memory.
    pub bytes: Vec<u8>,
}

/// A type that Rust gets although no kernel need take it.
#[derive(Clone, Debug, PartialEq)]
pub struct Export {
    /// As the build script gave it.
    pub name: String,
    /// What that name stands for.
    pub ty: Type,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// Relative to the package where it lies inside it.
    pub file: String,
    /// From 1.
    pub line: u32,
}
