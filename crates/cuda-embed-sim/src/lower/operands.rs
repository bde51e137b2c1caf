//! Turns an instruction's operands into slots, constants and addresses.

use super::decoder::{Decoded, Decoder, left_out, mapping, producing, unknown};
use super::layout::{Home, shared_window};
use super::special;
use crate::check::readable_name;
use crate::exec::{Action, Address, Bits, Class, Registers, Source, Value};
use crate::memory::address;
use crate::module::Symbol;
use crate::ptx::{Operand, Space};

/// The values that an instruction reads: one, a tuple or an array.
pub(super) trait Operands: Sized + 'static {
    type Sources: Send + Sync + 'static;
    type Rows<'a>: Copy;

    fn decode(decoder: &mut Decoder) -> Decoded<Self::Sources>;
    fn read<'a>(registers: &'a Registers, sources: &'a Self::Sources) -> Self::Rows<'a>;
    fn lane(rows: &Self::Rows<'_>, lane: usize) -> Self;
}

impl<T: Value> Operands for T {
    type Sources = Source<T::Bits>;
    type Rows<'a> = &'a <T::Bits as Bits>::Row;

    fn decode(decoder: &mut Decoder) -> Decoded<Self::Sources> {
        decoder.source::<T>()
    }

    #[inline(always)]
    fn read<'a>(registers: &'a Registers, source: &'a Self::Sources) -> Self::Rows<'a> {
        registers.read(source)
    }

    #[inline(always)]
    fn lane(row: &Self::Rows<'_>, lane: usize) -> Self {
        T::from_register(T::Bits::lane(row, lane))
    }
}

macro_rules! several_operands {
    ($array:literal: $($name:ident $index:tt),*) => {
        impl<$($name: Value),*> Operands for ($($name,)*) {
            type Sources = ($(Source<$name::Bits>,)*);
            type Rows<'a> = ($(&'a <$name::Bits as Bits>::Row,)*);

            fn decode(decoder: &mut Decoder) -> Decoded<Self::Sources> {
                Ok(($(decoder.source::<$name>()?,)*))
            }

            #[inline(always)]
            fn read<'a>(registers: &'a Registers, sources: &'a Self::Sources) -> Self::Rows<'a> {
                ($(registers.read(&sources.$index),)*)
            }

            #[inline(always)]
            fn lane(rows: &Self::Rows<'_>, lane: usize) -> Self {
                ($(<$name as Operands>::lane(&rows.$index, lane),)*)
            }
        }

        impl<T: Value> Operands for [T; $array] {
            type Sources = [Source<T::Bits>; $array];
            type Rows<'a> = [&'a <T::Bits as Bits>::Row; $array];

            fn decode(decoder: &mut Decoder) -> Decoded<Self::Sources> {
                Ok([$({ let _ = $index; decoder.source::<T>()? }),*])
            }

            #[inline(always)]
            fn read<'a>(registers: &'a Registers, sources: &'a Self::Sources) -> Self::Rows<'a> {
                [$(registers.read(&sources[$index])),*]
            }

            #[inline(always)]
            fn lane(rows: &Self::Rows<'_>, lane: usize) -> Self {
                [$(<T as Operands>::lane(&rows[$index], lane)),*]
            }
        }
    };
}

several_operands!(1: A 0);
several_operands!(2: A 0, B 1);
several_operands!(3: A 0, B 1, C 2);
several_operands!(4: A 0, B 1, C 2, D 3);

/// The elements of `{a, b}`, or the operand alone.
pub(super) fn elements<'a>(operand: &'a Operand<'a>) -> &'a [Operand<'a>] {
    match operand {
        Operand::Vector(elements) => elements,
        _ => std::slice::from_ref(operand),
    }
}

/// The two sides of `d|p`, or the operand alone.
pub(super) fn sides<'a>(operand: &'a Operand<'a>) -> (&'a Operand<'a>, Option<&'a Operand<'a>>) {
    match operand {
        Operand::Pair(pair) => (&pair[0], pair.get(1)),
        _ => (operand, None),
    }
}

impl<'a> Decoder<'a, '_> {
    /// Takes the next operand.
    pub fn operand(&mut self) -> Decoded<&'a Operand<'a>> {
        self.operands.split_off_first().map_or_else(|| unknown("it lacks an operand"), Ok)
    }

    pub fn source<T: Value>(&mut self) -> Decoded<Source<T::Bits>> {
        let operand = self.operand()?;
        self.source_of::<T>(operand)
    }

    pub fn target<T: Value>(&mut self) -> Decoded<usize> {
        let operand = self.operand()?;
        self.target_of::<T::Bits>(operand, T::IS_SIGNED)
    }

    pub fn source_of<T: Value>(&mut self, operand: &Operand) -> Decoded<Source<T::Bits>> {
        match operand {
            Operand::Literal(literal) => {
                Ok(Source::constant(literal.bits(8 * size_of::<T>() as u32, T::IS_FLOAT)))
            }
            _ => self.bits_of(operand),
        }
    }

    fn bits_of<B: Bits>(&mut self, operand: &Operand) -> Decoded<Source<B>> {
        let (class, slot) = match *operand {
            Operand::Register(register) => {
                (self.layout.slots[register].class, self.layout.slots[register].index)
            }
            Operand::Not(ref inner) => {
                let inner = self.source_of::<bool>(inner)?;
                (Class::Predicate, self.derive(inner, |value: bool| !value))
            }
            Operand::Component(name, axis) => (Class::Word, special::component(self, name, axis)?),
            Operand::Name(name, 0) if name.starts_with('%') => {
                (Class::Double, special::register(self, name)?)
            }
            _ => match self.address_of(operand, false)? {
                Source::Slot(slot) => (Class::Double, slot),
                Source::Constant(row) if B::CLASS == Class::Double || row.0[0] >> 32 == 0 => {
                    return Ok(Source::constant(row.0[0]));
                }
                Source::Constant(_) => {
                    return unknown("it cuts an address in global memory to 32 bits");
                }
            },
        };
        Ok(Source::Slot(match (class, B::CLASS) {
            (has, wanted) if has == wanted => slot,
            (Class::Double, Class::Word) => {
                self.derive(Source::Slot(slot), |bits: u64| bits as u32)
            }
            (Class::Word, Class::Double) => {
                self.derive(Source::Slot(slot), |bits: u32| u64::from(bits))
            }
            _ => return unknown("a register has the wrong type"),
        }))
    }

    /// The slot to write a result to. A wider register gets it afterwards, extended by its sign or
    /// with zeros.
    pub fn target_of<B: Bits>(&mut self, operand: &Operand, is_signed: bool) -> Decoded<usize> {
        let slot = match *operand {
            Operand::Register(register) => self.layout.slots[register],
            Operand::Sink => return Ok(self.temporary::<B>()),
            _ => return unknown("its result does not go to a register"),
        };
        if slot.class == B::CLASS {
            return Ok(slot.index);
        }
        let result = self.temporary::<B>();
        self.finishing.push(Action::Compute(match (B::CLASS, slot.class) {
            (Class::Word, Class::Double) if is_signed => {
                mapping(slot.index, Source::Slot(result), |bits: i32| i64::from(bits))
            }
            (Class::Word, Class::Double) => {
                mapping(slot.index, Source::Slot(result), |bits: u32| u64::from(bits))
            }
            (Class::Double, Class::Word) => {
                mapping(slot.index, Source::Slot(result), |bits: u64| bits as u32)
            }
            _ => return unknown("a register has the wrong type"),
        }));
        Ok(result)
    }

    /// The two slots of a register of 128 bits.
    pub fn halves_of(&self, operand: &Operand) -> Decoded<[usize; 2]> {
        match *operand {
            Operand::Register(register) if self.body.registers[register].bits() == 128 => {
                let first = self.layout.slots[register].index;
                Ok([first, first + 1])
            }
            _ => unknown("a register has the wrong type"),
        }
    }

    /// Takes an operand in square brackets, for an access to `space`.
    pub fn address(&mut self, space: Option<Space>) -> Decoded<Address> {
        let Operand::Address(base, offset) = self.operand()? else {
            return unknown("it lacks an address");
        };
        Ok(match **base {
            Operand::Register(register) if self.layout.slots[register].class == Class::Word => {
                Address::Narrow(self.bits_of(base)?, *offset as u32)
            }
            Operand::Register(_) | Operand::Literal(_) => {
                Address::Wide(self.source_of::<u64>(base)?, *offset as u64)
            }
            _ => Address::Wide(self.address_of(base, space.is_none())?, *offset as u64),
        })
    }

    /// The address of a variable or a function. Only shared memory has addresses that are not generic.
    fn address_of(&mut self, operand: &Operand, is_generic: bool) -> Decoded<Source<u64>> {
        let (home, offset) = match *operand {
            Operand::Variable(index, offset) => (self.layout.homes[index], offset as u64),
            Operand::Name(name, offset) => match self.outer_address(name)? {
                Ok(address) => return Ok(Source::constant(address.wrapping_add_signed(offset))),
                Err(window) => (Home::Shared(window), offset as u64),
            },
            _ => return unknown("the simulator does not know one of its operands"),
        };
        let (part, start) = match home {
            Home::Local(start) => (0, start),
            Home::Param(span) => (1, span.offset),
            Home::KernelParam(span) => {
                return Ok(Source::constant(
                    (address::PARAMS + span.offset as u64).wrapping_add(offset),
                ));
            }
            Home::Shared(window) => {
                let start = u64::from(address::small_start(window))
                    + if is_generic { address::SHARED } else { 0 };
                return Ok(Source::constant(start.wrapping_add(offset)));
            }
            Home::Unsupported => {
                return unknown("a variable of this state space is declared inside a function");
            }
        };
        let (slot, offset) =
            (self.temporary::<u64>(), (address::LOCAL + start as u64).wrapping_add(offset));
        self.push(Action::Compute(producing(slot, move |machine, _| {
            offset.wrapping_add(address::small_start(2 * machine.warp.frame.depth + part).into())
        })))?;
        Ok(Source::Slot(slot))
    }

    /// The address of a symbol of the module, or else its window of shared memory.
    fn outer_address(&mut self, name: &str) -> Decoded<Result<u64, usize>> {
        let module = self.lowering.module;
        let symbol = module.resolve(self.unit, name);
        if let Some(address) = symbol.and_then(|symbol| module.address_of(symbol)) {
            return Ok(Ok(address));
        }
        match symbol {
            Some(symbol @ Symbol::Variable(unit, index))
                if module.units[unit].variables[index].space == Space::Shared =>
            {
                let window = match self.lowering.shared.get(&symbol) {
                    Some(window) => *window,
                    None => shared_window(self.lowering, &module.units[unit].variables[index])
                        .or_else(unknown)?,
                };
                self.lowering.shared.insert(symbol, window);
                Ok(Err(window))
            }
            _ => left_out(format!("the undefined symbol `{}`", readable_name(name))),
        }
    }
}
