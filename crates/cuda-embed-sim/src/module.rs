//! Links PTX files, and gives their variables memory and initial values.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::memory::{Allocation, Memory, MemoryKind, address};
use crate::ptx::{Function, Initial, Linkage, Space, SyntaxError, Type, Unit, Variable};

/// Why a module could not be loaded.
#[derive(Clone, Debug)]
pub enum LoadError {
    /// Its text could not be parsed.
    Syntax(SyntaxError),
    /// Two files define this symbol, and neither definition is weak.
    DefinedTwice(String),
    /// An initial value names this symbol, which no file defines.
    Undefined(String),
    /// Its variables do not fit in the memory that is left.
    OutOfMemory,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(error) => error.fmt(f),
            Self::DefinedTwice(name) => write!(f, "Multiple definition of '{name}'"),
            Self::Undefined(name) => write!(f, "Undefined reference to '{name}'"),
            Self::OutOfMemory => f.write_str("its variables do not fit in the simulated memory"),
        }
    }
}

/// A definition, by its unit and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Variable(usize, usize),
    Function(usize, usize),
}

/// The `__managed__` variables of some PTX, which all contexts share.
#[derive(Default)]
pub struct Managed(HashMap<Symbol, Arc<Allocation>>);

impl Managed {
    /// Frees them.
    pub fn free(self, memory: &Memory) {
        self.0.values().for_each(|variable| memory.free(variable));
    }
}

/// Linked PTX, with memory for its variables.
pub struct Module {
    pub(crate) units: Vec<Unit>,
    /// The symbols that each unit keeps to itself.
    internal: Vec<HashMap<String, Symbol>>,
    visible: HashMap<String, (Symbol, Linkage)>,
    variables: HashMap<Symbol, Arc<Allocation>>,
    memory: Arc<Memory>,
}

impl Module {
    /// Parses and links `sources`. Every load of them shares the `managed` variables, which the
    /// first one adds and the caller frees.
    pub fn load(
        sources: &[String],
        memory: &Arc<Memory>,
        managed: &mut Managed,
    ) -> Result<Self, LoadError> {
        let units = sources.iter().map(|text| Unit::parse(text).map_err(LoadError::Syntax));
        let mut module = Self {
            units: units.collect::<Result<_, _>>()?,
            internal: vec![HashMap::new(); sources.len()],
            visible: HashMap::new(),
            variables: HashMap::new(),
            memory: memory.clone(),
        };
        module.link()?;
        module.allocate_variables(managed)?;
        for (symbol, memory) in &module.variables {
            let is_known = |known: &Arc<Allocation>| Arc::ptr_eq(known, memory);
            if !managed.0.values().any(is_known) {
                module.initialize(*symbol, memory)?;
            }
        }
        let shared = module.variables.iter().filter(|(_, memory)| memory.kind().has_host_address());
        managed.0.extend(shared.map(|(symbol, memory)| (*symbol, memory.clone())));
        Ok(module)
    }

    /// The memory of the `__device__`, `__constant__` or `__managed__` variable with this symbol.
    pub fn variable(&self, name: &str) -> Option<&Arc<Allocation>> {
        self.variables.get(&self.find(name)?)
    }

    fn link(&mut self) -> Result<(), LoadError> {
        for (number, unit) in self.units.iter().enumerate() {
            let variables = unit.variables.iter().enumerate();
            let variables =
                variables.map(|(at, it)| (&it.name, it.linkage, Symbol::Variable(number, at)));
            let defined = unit.functions.iter().enumerate().filter(|(_, it)| it.body.is_some());
            let functions = Vec::from_iter(
                defined.map(|(at, it)| (&it.name, it.linkage, Symbol::Function(number, at))),
            );
            let aliases = unit.aliases.iter().filter_map(|(alias, own)| {
                let declared = unit.functions.iter().find(|function| function.name == *alias)?;
                Some((alias, declared.linkage, functions.iter().find(|it| it.0 == own)?.2))
            });
            for (name, linkage, symbol) in variables.chain(aliases).chain(functions.iter().copied())
            {
                match (linkage, self.visible.get(name).map(|known| known.1)) {
                    (Linkage::Internal, _) => {
                        _ = self.internal[number].insert(name.clone(), symbol)
                    }
                    (Linkage::Visible, Some(Linkage::Visible)) => {
                        return Err(LoadError::DefinedTwice(name.clone()));
                    }
                    (_, None) | (Linkage::Visible, _) | (Linkage::Weak, Some(Linkage::Extern)) => {
                        self.visible.insert(name.clone(), (symbol, linkage));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn allocate_variables(&mut self, managed: &Managed) -> Result<(), LoadError> {
        for (number, unit) in self.units.iter().enumerate() {
            for (index, variable) in unit.variables.iter().enumerate() {
                let Variable { name, space, linkage, size, is_managed, .. } = variable;
                let symbol = Symbol::Variable(number, index);
                let is_in_memory = matches!(space, Space::Global | Space::Constant);
                if is_in_memory
                    && *linkage != Linkage::Extern
                    && self.resolve(number, name) == Some(symbol)
                {
                    let (name, is_constant, is_managed) =
                        (name.clone(), *space == Space::Constant, *is_managed);
                    let allocate = || {
                        self.memory
                            .allocate(*size, MemoryKind::Variable { name, is_constant, is_managed })
                    };
                    let memory = managed.0.get(&symbol).cloned().or_else(allocate);
                    self.variables.insert(symbol, memory.ok_or(LoadError::OutOfMemory)?);
                }
            }
        }
        Ok(())
    }

    fn initialize(&self, symbol: Symbol, memory: &Allocation) -> Result<(), LoadError> {
        let Symbol::Variable(unit, index) = symbol else { return Ok(()) };
        let Variable { element, initial, .. } = &self.units[unit].variables[index];
        let mut bytes = Vec::new();
        for value in initial {
            let bits = match value {
                Initial::Literal(literal) => {
                    literal.bits(element.bits(), matches!(element, Type::F32 | Type::F64))
                }
                Initial::Address { name, offset, shift } => {
                    let address =
                        self.resolve(unit, name).and_then(|symbol| self.address_of(symbol));
                    let address = address.ok_or_else(|| LoadError::Undefined(name.to_string()))?;
                    address.wrapping_add_signed(*offset) >> shift
                }
            };
            bytes.extend(&u128::from(bits).to_le_bytes()[..element.bytes() as usize]);
        }
        if let Some(target) = memory.pointer(memory.start(), bytes.len() as u64) {
            // SAFETY: `pointer` checked the length, and nothing else has the memory yet.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// What `name` means inside one unit.
    pub(crate) fn resolve(&self, unit: usize, name: &str) -> Option<Symbol> {
        self.internal[unit].get(name).or_else(|| Some(&self.visible.get(name)?.0)).copied()
    }

    /// What `name` means to the host, which also reaches a `static` kernel or variable.
    pub(crate) fn find(&self, name: &str) -> Option<Symbol> {
        (0..self.units.len()).find_map(|unit| self.resolve(unit, name))
    }

    /// The generic address of a function, or of a variable in global or constant memory.
    pub(crate) fn address_of(&self, symbol: Symbol) -> Option<u64> {
        match symbol {
            Symbol::Variable(..) => self.variables.get(&symbol).map(|memory| memory.start()),
            // A pointer to a member function needs an even address.
            Symbol::Function(unit, index) => {
                Some(address::FUNCTIONS + ((unit as u64) << 24 | index as u64) * 16)
            }
        }
    }

    /// Every function that has a body and is no kernel.
    pub(crate) fn device_functions(&self) -> impl Iterator<Item = (usize, usize)> {
        let is_callable =
            |(_, function): &(usize, &Function)| function.body.is_some() && !function.is_kernel;
        self.units.iter().enumerate().flat_map(move |(number, unit)| {
            unit.functions
                .iter()
                .enumerate()
                .filter(is_callable)
                .map(move |(index, _)| (number, index))
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let own = self.variables.values().filter(|variable| !variable.kind().has_host_address());
        own.for_each(|variable| self.memory.free(variable));
    }
}
