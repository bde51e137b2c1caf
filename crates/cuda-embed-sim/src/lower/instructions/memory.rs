//! Loads, stores and asynchronous copies.

use crate::check::{AccessKind, LANES, Mask, lanes};
use crate::exec::{Action, Address, Bits, Machine, Request, Source, Step, Use, Value};
use crate::lower::decoder::{Decoded, Decoder, mapping, unknown};
use crate::lower::layout::Home;
use crate::lower::operands::elements;
use crate::ptx::{Literal, Operand, Space, Type};

/// The modifiers that all accesses to memory share.
pub(super) struct Qualifiers {
    pub space: Option<Space>,
    /// The access is volatile or has an ordering.
    pub is_strong: bool,
    pub releases: bool,
    /// The instruction's last operand is a cache policy.
    has_policy: bool,
}

impl Qualifiers {
    /// Also takes the scope and the hints for caches, which change no result here.
    pub fn take(d: &mut Decoder) -> Self {
        let order = d.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]);
        let (has_policy, skips_cache) = (d.flag("L2::cache_hint"), d.flag("cv"));
        let ignored = [
            "weak", "mmio", "nc", "ca", "cg", "cs", "lu", "wb", "wt", "cta", "cluster", "gpu",
            "sys",
        ];
        d.modifiers.retain(|it| {
            !ignored.contains(it) && !it.starts_with("L1::") && !it.starts_with("L2::")
        });
        let (is_strong, releases) =
            (order.is_some() || skips_cache, matches!(order, Some("release" | "acq_rel")));
        Self { space: d.take(Space::named), is_strong, releases, has_policy }
    }

    pub fn request(&self, size: usize, purpose: Use) -> Request {
        let kind = if self.is_strong || purpose == Use::Update {
            AccessKind::Strong
        } else {
            AccessKind::Plain
        };
        Request { space: self.space, size: size as u32, purpose, kind }
    }

    pub fn drop_policy(&self, d: &mut Decoder) {
        if self.has_policy {
            d.operands.split_off_last();
        }
    }
}

/// Takes `.v2`, `.v4` or `.v8`, and checks it against the operand.
pub(super) fn vector<'a>(d: &mut Decoder, operand: &'a Operand<'a>) -> Decoded<&'a [Operand<'a>]> {
    let len =
        d.one_of(&["v2", "v4", "v8"]).map_or(1, |name| usize::from(name.as_bytes()[1] - b'0'));
    Some(elements(operand))
        .filter(|all| all.len() == len)
        .map_or_else(|| unknown("a vector has the wrong length"), Ok)
}

/// Evaluates `$body` with `$T` as an integer of the size and the sign of a type in memory.
macro_rules! with_stored {
    ($type:expr, $T:ident => $body:expr) => {
        with_type!($type, $T => $body;
            S8: i8, U8 | B8: u8, S16: i16, U16 | B16 | F16 | Bf16: u16,
            S32 | U32 | B32 | F32 | F16x2 | Bf16x2: u32, S64 | U64 | B64 | F64 | B128: u64)
    };
}

pub(super) fn load(d: &mut Decoder) -> Decoded {
    let (qualifiers, ty, result) = (Qualifiers::take(d), d.take_type()?, d.operand()?);
    qualifiers.drop_policy(d);
    let results = vector(d, result)?;
    with_stored!(ty, T => {
        let targets = match ty {
            Type::B128 => d.halves_of(result)?.to_vec(),
            _ => results.iter().map(|it| d.target_of::<<T as Value>::Bits>(it, ty.is_signed())).collect::<Decoded<_>>()?,
        };
        load_as::<T>(d, &qualifiers, targets, results)
    })
}

fn load_as<T: Value>(
    d: &mut Decoder,
    qualifiers: &Qualifiers,
    targets: Vec<usize>,
    results: &[Operand],
) -> Decoded {
    let request = qualifiers.request(size_of::<T>() * targets.len(), Use::Read);
    if let Some(start) = kernel_param(d, request.size as usize) {
        d.operand()?;
        return targets.into_iter().enumerate().try_for_each(|(index, target)| {
            d.compute(move |machine, mask| {
                let bytes =
                    &machine.grid.launch.params[start + index * size_of::<T>()..][..size_of::<T>()];
                // SAFETY: the slice has the size of `T`, which is an integer.
                let value = unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }.to_register();
                machine.warp.registers.set::<T::Bits>(target, mask, |_| value);
                Ok(())
            })
        });
    }
    let address = d.address(request.space)?;
    let is_used =
        |result: &Operand| matches!(*result, Operand::Register(it) if d.layout.is_used[it]);
    if !qualifiers.is_strong && results.iter().any(is_used) && !results.iter().all(is_used) {
        let used = targets.into_iter().enumerate().filter(|(index, _)| is_used(&results[*index]));
        let used = used.collect();
        return load_used_elements::<T>(d, address, request, used);
    }
    d.compute(move |machine, mask| {
        let mut offsets = [0; LANES];
        // SAFETY: both ways of locating check the whole vector at each pointer.
        unsafe {
            if let Some(memory) =
                machine.locate_shared_read(&address, request, mask, &mut offsets)?
            {
                gather::<T>(machine, &targets, mask, |lane| memory.add(offsets[lane] as usize));
            } else {
                let located = machine.locate(&address, request, mask)?;
                gather::<T>(machine, &targets, mask, |lane| located.pointer(lane));
            }
        }
        if request.kind == AccessKind::Strong {
            machine.poll(mask);
        }
        Ok(())
    })
}

/// The compiler widens three loads into one of four elements. The element that nothing uses may lie
/// out of bounds or be another thread's, so it is not read. `used` has each other's index and target.
fn load_used_elements<T: Value>(
    d: &mut Decoder,
    address: Address,
    whole: Request,
    used: Vec<(usize, usize)>,
) -> Decoded {
    let element = Request { size: size_of::<T>() as u32, ..whole };
    d.compute(move |machine, mask| {
        let starts = machine.addresses(&address, whole.space);
        machine.check_alignment(&starts, whole, mask)?;
        for &(index, target) in &used {
            let addresses = starts.map(|start| start.wrapping_add((index * size_of::<T>()) as u64));
            let located = machine.locate_all(&addresses, element, mask)?;
            // SAFETY: `locate_all` checked one element at each pointer.
            unsafe { gather::<T>(machine, &[target], mask, |lane| located.pointer(lane)) };
        }
        Ok(())
    })
}

/// Loads one `T` into each of `targets`.
///
/// # Safety
/// `T` must be an integer, and each lane's `pointer` valid for that many of them.
#[inline(always)]
unsafe fn gather<T: Value>(
    machine: &mut Machine,
    targets: &[usize],
    mask: Mask,
    pointer: impl Fn(usize) -> *const u8,
) {
    for (index, target) in targets.iter().enumerate() {
        // SAFETY: the caller's promise.
        let read = |lane: usize| unsafe { pointer(lane).cast::<T>().add(index).read_unaligned() };
        machine.warp.registers.set::<T::Bits>(*target, mask, |lane| read(lane).to_register());
    }
}

/// Where the next operand is among the kernel's parameters, if it names `size` bytes of one.
fn kernel_param(d: &Decoder, size: usize) -> Option<usize> {
    let Operand::Address(base, offset) = d.operands.first()? else { return None };
    let Operand::Variable(index, 0) = **base else { return None };
    let (Home::KernelParam(span), offset) = (d.layout.homes[index], usize::try_from(*offset).ok()?)
    else {
        return None;
    };
    (offset + size <= span.len).then_some(span.offset + offset)
}

pub(super) fn store(d: &mut Decoder) -> Decoded {
    let (qualifiers, ty) = (Qualifiers::take(d), d.take_type()?);
    qualifiers.drop_policy(d);
    let (address, value) = (d.address(qualifiers.space)?, d.operand()?);
    let values = vector(d, value)?;
    with_stored!(ty, T => {
        let source = |operand: &Operand| match (operand, ty) {
            (Operand::Literal(literal), Type::F32 | Type::F64) => Ok(Source::constant(literal.bits(ty.bits(), true))),
            _ => d.source_of::<T>(operand),
        };
        let sources = match ty {
            Type::B128 => d.halves_of(value)?.map(Source::<<T as Value>::Bits>::Slot).into(),
            _ => values.iter().map(source).collect::<Decoded<_>>()?,
        };
        store_as::<T>(d, &qualifiers, address, sources)
    })
}

fn store_as<T: Value + PartialEq>(
    d: &mut Decoder,
    qualifiers: &Qualifiers,
    address: Address,
    sources: Vec<Source<T::Bits>>,
) -> Decoded {
    let (request, releases) =
        (qualifiers.request(size_of::<T>() * sources.len(), Use::Write), qualifiers.releases);
    d.compute(move |machine, mask| {
        if releases {
            machine.publish(mask);
        }
        let (located, mut changed) = (machine.locate(&address, request, mask)?, 0);
        for (index, source) in sources.iter().enumerate() {
            let row = machine.warp.registers.read(source);
            let mut store = |lane: usize| {
                let value = T::from_register(T::Bits::lane(row, lane));
                // SAFETY: `locate` checked the whole vector at each pointer, and `T` is an integer.
                unsafe {
                    let pointer = located.pointer(lane).cast::<T>().add(index);
                    changed |= u32::from(pointer.read_unaligned() != value) << lane;
                    pointer.write_unaligned(value);
                }
            };
            if mask == Mask::MAX {
                (0..LANES).for_each(&mut store)
            } else {
                lanes(mask).for_each(store)
            }
        }
        machine.wrote(&located, request, mask, changed)
    })
}

pub(super) fn copy_async(d: &mut Decoder) -> Decoded {
    d.required(&["async"])?;
    match d.one_of(&["commit_group", "wait_group", "wait_all", "mbarrier"]) {
        Some("commit_group") => d.compute(|machine, mask| {
            machine.warp.copies.commit(mask);
            Ok(())
        }),
        Some("wait_group") => {
            let spared = immediate(d)?;
            d.compute(move |machine, mask| machine.finish_copies(mask, Some(spared)))
        }
        Some("wait_all") => d.compute(|machine, mask| machine.finish_copies(mask, None)),
        Some(_) => super::atomic::arrive_after_copies(d),
        None => start_copy(d),
    }
}

fn immediate(d: &mut Decoder) -> Decoded<u32> {
    match d.operand()? {
        Operand::Literal(Literal::Integer(value)) => Ok(*value as u32),
        _ => unknown("an operand must be a constant"),
    }
}

/// Only the first bytes come from the source, if an operand says how many. The rest are zeros.
fn start_copy(d: &mut Decoder) -> Decoded {
    let (qualifiers, _) = (Qualifiers::take(d), d.required(&["global"])?);
    qualifiers.drop_policy(d);
    let (to, from, size) =
        (d.address(Some(Space::Shared))?, d.address(Some(Space::Global))?, immediate(d)?);
    if qualifiers.space != Some(Space::Shared) || ![4, 8, 16].contains(&size) {
        return unknown("it must copy 4, 8 or 16 bytes to shared memory");
    }
    let lens = match d.operands.first() {
        None => Source::constant(size.into()),
        Some(Operand::Register(register)) if d.body.registers[*register] == Type::Pred => {
            let ignores_source = d.source::<bool>()?;
            Source::Slot(
                d.derive(ignores_source, move |ignores: bool| if ignores { 0 } else { size }),
            )
        }
        Some(_) => d.source::<u32>()?,
    };
    let write = qualifiers.request(size as usize, Use::Write);
    d.compute(move |machine, mask| {
        let (lens, mut bytes) = (machine.warp.registers.read(&lens).0, [[0; 16]; LANES]);
        let (read, addresses) = (
            Request { space: Some(Space::Global), purpose: Use::Read, ..write },
            machine.addresses(&from, None),
        );
        let whole = mask & bool::collect(|lane| lens[lane] >= size);
        let mut gather = |lanes_to_read, start: u32, size: u32| -> Step {
            let addresses = addresses.map(|address| address.wrapping_add(start.into()));
            let located =
                machine.locate_all(&addresses, Request { size, ..read }, lanes_to_read)?;
            for lane in lanes(lanes_to_read) {
                let target = &mut bytes[lane][start as usize..][..size as usize];
                // SAFETY: `locate_all` checked that many bytes.
                unsafe {
                    located.pointer(lane).copy_to_nonoverlapping(target.as_mut_ptr(), target.len())
                };
            }
            Ok(())
        };
        if whole != 0 {
            gather(whole, 0, size)?;
        }
        for lane in lanes(mask & !whole) {
            (0..lens[lane]).try_for_each(|byte| gather(1 << lane, byte, 1))?;
        }
        let target = machine.locate(&to, write, mask)?;
        machine.start_copy(target, write, bytes, mask)
    })
}

/// There are no caches here. A prefetch of a bad address is no fault on a GPU either.
pub(super) fn cache_hint(d: &mut Decoder) -> Decoded {
    if d.instruction.opcode == "createpolicy" {
        let target = d.target::<u64>()?;
        d.push(Action::Compute(mapping(target, Source::constant(0), |policy: u64| policy)))?;
    }
    (d.modifiers, d.operands) = (Vec::new(), &[]);
    Ok(())
}
