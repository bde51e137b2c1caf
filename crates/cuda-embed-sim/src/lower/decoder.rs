//! Reads one instruction's modifiers, and collects the operations that it becomes.
//!
//! Each modifier and operand is taken once. One that is left over refuses the instruction, so
//! nothing is ever run with a meaning that was guessed.

use super::layout::Layout;
use super::operands::Operands;
use super::{Lowering, refusal_of, slots};
use crate::check::{Mask, lanes};
use crate::exec::{Action, Bits, Compute, Machine, Op, Slots, Source, Step, Value};
use crate::ptx::{Body, Instruction, Operand, Type};

/// Why an instruction is refused.
pub(super) struct Unknown {
    /// The name of a whole feature that is left out, such as "textures".
    pub feature: Option<String>,
    pub why: String,
}

pub(super) type Decoded<T = ()> = Result<T, Unknown>;

pub(super) fn unknown<T>(why: impl Into<String>) -> Decoded<T> {
    Err(Unknown { feature: None, why: why.into() })
}

pub(super) fn left_out<T>(feature: impl Into<String>) -> Decoded<T> {
    Err(Unknown { feature: Some(feature.into()), why: String::new() })
}

pub(super) fn wrong_type<T>() -> Decoded<T> {
    unknown("the simulator does not know this instruction for this type")
}

pub(super) struct Decoder<'a, 'm> {
    pub lowering: &'a mut Lowering<'m>,
    pub unit: usize,
    pub body: &'a Body<'a>,
    pub layout: &'a mut Layout,
    pub instruction: &'a Instruction<'a>,
    /// The modifiers and the operands that have not been taken yet.
    pub modifiers: Vec<&'a str>,
    pub operands: &'a [Operand<'a>],
    actions: Vec<Action>,
    /// The operations that move results into their registers, which come last.
    pub finishing: Vec<Action>,
    next_slots: Slots,
}

impl<'a, 'm> Decoder<'a, 'm> {
    pub fn new(
        lowering: &'a mut Lowering<'m>,
        unit: usize,
        body: &'a Body<'a>,
        layout: &'a mut Layout,
        instruction: &'a Instruction<'a>,
    ) -> Self {
        let (modifiers, operands) = (instruction.modifiers.clone(), &instruction.operands[..]);
        let (actions, finishing, next_slots) = (Vec::new(), Vec::new(), layout.register_slots);
        Self {
            lowering,
            unit,
            body,
            layout,
            instruction,
            modifiers,
            operands,
            actions,
            finishing,
            next_slots,
        }
    }

    pub fn into_actions(mut self) -> Vec<Action> {
        self.actions.append(&mut self.finishing);
        self.actions
    }

    /// The instruction's operations under its guard, or one that refuses it.
    pub fn into_ops(mut self, decode: fn(&mut Self) -> Decoded) -> Vec<Op> {
        let guard = self.guard();
        let unguarded = self.actions.len();
        let outcome =
            decode(&mut self).and_then(|()| match (self.modifiers.first(), self.operands) {
                (Some(modifier), _) => {
                    unknown(format!("the simulator does not know `.{modifier}` here"))
                }
                (_, [_, ..]) => unknown("it has more operands than the simulator knows"),
                _ => Ok(()),
            });
        let (guard, outcome) = match guard {
            Ok(guard) => (guard, outcome),
            Err(why) => (None, Err(why)),
        };
        if let Err(why) = outcome {
            self.actions.truncate(unguarded);
            self.finishing = vec![refusal_of(self.instruction, why)];
        }
        let op = |(index, action)| {
            let guard = guard.filter(|_| index >= unguarded);
            Op { guard: guard.map(|(slot, inverts)| (Source::Slot(slot), inverts)), action }
        };
        self.into_actions().into_iter().enumerate().map(op).collect()
    }

    fn guard(&mut self) -> Decoded<Option<(usize, Mask)>> {
        let (predicate, inverts) = match &self.instruction.guard {
            None => return Ok(None),
            Some(Operand::Not(predicate)) => (&**predicate, Mask::MAX),
            Some(predicate) => (predicate, 0),
        };
        let (Operand::Register(register), Source::Slot(slot)) =
            (predicate, self.source_of::<bool>(predicate)?)
        else {
            return unknown("its guard is no predicate");
        };
        let mut is_set = false;
        slots::for_each_leaf(self.operands, &mut |leaf| {
            is_set |= matches!(leaf, Operand::Register(other) if other == register);
        });
        // An instruction may change its own guard before its last operation.
        let copy = is_set.then(|| self.derive(Source::Slot(slot), |value: bool| value));
        Ok(Some((copy.unwrap_or(slot), inverts)))
    }

    /// Takes the modifier `name`, if the instruction has it.
    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|modifier| (modifier == name).then_some(())).is_some()
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.modifiers.iter().enumerate().find_map(|(at, it)| Some((at, meaning(it)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    /// Takes the first modifier that is among `names`.
    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|modifier| names.contains(&modifier).then_some(modifier))
    }

    pub fn required(&mut self, names: &[&str]) -> Decoded<&'a str> {
        self.one_of(names)
            .map_or_else(|| unknown(format!("it needs one of {}", names.join(", "))), Ok)
    }

    /// Takes the first type.
    pub fn take_type(&mut self) -> Decoded<Type> {
        self.take(Type::named).map_or_else(wrong_type, Ok)
    }

    /// A slot for a value that lasts only through this instruction.
    pub fn temporary<B: Bits>(&mut self) -> usize {
        let class = B::CLASS as usize;
        self.next_slots[class] += 1;
        self.layout.all_slots[class] = self.layout.all_slots[class].max(self.next_slots[class]);
        self.next_slots[class] - 1
    }

    pub fn push(&mut self, action: Action) -> Decoded {
        self.actions.push(action);
        Ok(())
    }

    pub fn compute(
        &mut self,
        work: impl Fn(&mut Machine, Mask) -> Step + Send + Sync + 'static,
    ) -> Decoded {
        self.push(Action::Compute(Box::new(work)))
    }

    /// The instruction `d, a, b, ...` that gives `d = f(a, b, ...)`. `f` runs for all 32 lanes, so
    /// that it compiles to vector code.
    pub fn map<I: Operands, O: Value>(
        &mut self,
        f: impl Fn(I) -> O + Send + Sync + 'static,
    ) -> Decoded {
        let (target, sources) = (self.target::<O>()?, I::decode(self)?);
        self.push(Action::Compute(mapping(target, sources, f)))
    }

    /// As [`Self::map`], for an `f` that is slow or rare. It runs for the active lanes only.
    pub fn map_active<I: Operands, O: Value>(
        &mut self,
        f: impl Fn(I) -> O + Send + Sync + 'static,
    ) -> Decoded {
        self.map_boxed(Box::new(f))
    }

    fn map_boxed<I: Operands, O: Value>(
        &mut self,
        f: Box<dyn Fn(I) -> O + Send + Sync>,
    ) -> Decoded {
        let (target, sources) = (self.target::<O>()?, I::decode(self)?);
        self.compute(move |machine, mask| {
            let (rows, mut results) =
                (I::read(&machine.warp.registers, &sources), [O::Bits::default(); 32]);
            lanes(mask).for_each(|lane| results[lane] = f(I::lane(&rows, lane)).to_register());
            machine.warp.registers.write::<O::Bits>(
                target,
                mask,
                &O::Bits::collect(|lane| results[lane]),
            );
            Ok(())
        })
    }

    /// Computes a temporary value, and returns its slot.
    pub fn derive<I: Operands, O: Value>(
        &mut self,
        sources: I::Sources,
        f: impl Fn(I) -> O + Send + Sync + 'static,
    ) -> usize {
        let target = self.temporary::<O::Bits>();
        self.actions.push(Action::Compute(mapping(target, sources, f)));
        target
    }
}

/// The operation that sets the slot `target` to `f` of `sources`.
pub(super) fn mapping<I: Operands, O: Value>(
    target: usize,
    sources: I::Sources,
    f: impl Fn(I) -> O + Send + Sync + 'static,
) -> Compute {
    Box::new(move |machine, mask| {
        let rows = I::read(&machine.warp.registers, &sources);
        let results = O::Bits::collect(
            #[inline(always)]
            |lane| f(I::lane(&rows, lane)).to_register(),
        );
        machine.warp.registers.write::<O::Bits>(target, mask, &results);
        Ok(())
    })
}

/// The operation that sets the slot `target` to `f` of the machine and the lane.
pub(super) fn producing<B: Bits>(
    target: usize,
    f: impl Fn(&Machine, usize) -> B + Send + Sync + 'static,
) -> Compute {
    Box::new(move |machine, mask| {
        let results = B::collect(|lane| f(machine, lane));
        machine.warp.registers.write::<B>(target, mask, &results);
        Ok(())
    })
}
