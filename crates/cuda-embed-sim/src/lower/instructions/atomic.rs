//! Atomic operations, and the barriers that live in shared memory.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use super::memory::{Qualifiers, vector};
use crate::check::{Fault, LANES, Mask, lanes};
use crate::exec::{Address, Bits, Machine, Request, Source, Step, Use};
use crate::lower::decoder::{Decoded, Decoder, left_out, unknown, wrong_type};
use crate::lower::operands::elements;
use crate::number::{Bf16, F16, Real, Rounding};
use crate::ptx::{Operand, Space, Type};

/// Gives the new value from the old one and the instruction's two operands.
type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// Replaces the value at `pointer`, and returns the old and the new one. Launches on other threads
/// of the host may share the memory, so this is atomic there too.
///
/// # Safety
/// `pointer` must be valid and aligned for `size` bytes, which is 2, 4 or 8.
unsafe fn replace(pointer: *mut u8, size: u32, f: impl Fn(u64) -> u64) -> (u64, u64) {
    macro_rules! as_atomic {
        ($atomic:ty, $integer:ty) => {{
            let mut new = 0;
            // SAFETY: the caller's promise.
            let old = unsafe { <$atomic>::from_ptr(pointer.cast()) }.fetch_update(
                SeqCst,
                SeqCst,
                |old| {
                    new = f(old.into()) as $integer;
                    Some(new)
                },
            );
            (old.unwrap_or_else(|old| old).into(), new.into())
        }};
    }
    match size {
        2 => as_atomic!(AtomicU16, u16),
        4 => as_atomic!(AtomicU32, u32),
        _ => as_atomic!(AtomicU64, u64),
    }
}

/// Updates the element `index` at each lane's address in turn, and returns the old values.
fn update_lanes(
    machine: &mut Machine,
    mask: Mask,
    (address, request): (&Address, Request),
    (index, size): (usize, u32),
    f: impl Fn(&Machine, usize, u64) -> u64,
) -> Result<[u64; LANES], Box<Fault>> {
    let (located, mut olds, mut changed) = (machine.locate(address, request, mask)?, [0; LANES], 0);
    for lane in lanes(mask) {
        // SAFETY: `locate` checked the bounds and the alignment of all elements.
        let (old, new) = unsafe {
            replace(located.pointer(lane).add(index * size as usize), size, |old| {
                f(machine, lane, old)
            })
        };
        olds[lane] = old;
        changed |= u32::from(old != new) << lane;
    }
    machine.wrote(&located, request, mask, changed).map(|()| olds)
}

/// Applies the operation `name` to each of `count` packed values.
fn on_floats<R: Real + 'static>(name: &str, count: u32, flushes: bool) -> Decoded<Update> {
    let f: fn(R, R) -> R = match name {
        "add" => |a, b| a.add(b, Rounding::Nearest),
        "min" => |a, b| R::narrow(a.widen().min(b.widen()), Rounding::Nearest),
        "max" => |a, b| R::narrow(a.widen().max(b.widen()), Rounding::Nearest),
        _ => return wrong_type(),
    };
    Ok(Box::new(move |old, value, _| {
        (0..count).map(|index| index * R::BITS).fold(0, |all, shift| {
            let [a, b] = [old, value].map(|bits| R::from_raw(bits >> shift).flush(flushes));
            all | f(a, b).flush(flushes).raw() << shift
        })
    }))
}

fn operation(name: &str, ty: Type, space: Option<Space>) -> Decoded<Update> {
    let of = ty.extension();
    Ok(match (name, ty) {
        (_, Type::F16 | Type::F16x2) => return on_floats::<F16>(name, ty.bits() / 16, false),
        (_, Type::Bf16 | Type::Bf16x2) => return on_floats::<Bf16>(name, ty.bits() / 16, false),
        // The manual says that only global memory flushes subnormal values.
        (_, Type::F32) => return on_floats::<f32>(name, 1, space != Some(Space::Shared)),
        (_, Type::F64) => return on_floats::<f64>(name, 1, false),
        _ if !matches!(ty.bits(), 16 | 32 | 64) => return wrong_type(),
        ("and", _) => Box::new(|old, value, _| old & value),
        ("or", _) => Box::new(|old, value, _| old | value),
        ("xor", _) => Box::new(|old, value, _| old ^ value),
        ("add", _) => Box::new(|old, value, _| old.wrapping_add(value)),
        ("exch", _) => Box::new(|_, value, _| value),
        ("cas", _) => Box::new(
            move |old, expected, new| if of.apply(old) == of.apply(expected) { new } else { old },
        ),
        ("inc", _) => Box::new(move |old, top, _| if old >= of.apply(top) { 0 } else { old + 1 }),
        ("dec", _) => {
            Box::new(move |old, top, _| if old == 0 || old > of.apply(top) { top } else { old - 1 })
        }
        ("min", _) => Box::new(move |old, value, _| of.integer(old).min(of.integer(value)) as u64),
        _ => Box::new(move |old, value, _| of.integer(old).max(of.integer(value)) as u64),
    })
}

pub(super) fn update(d: &mut Decoder) -> Decoded {
    let qualifiers = Qualifiers::take(d);
    qualifiers.drop_policy(d);
    let name =
        d.required(&["and", "or", "xor", "add", "exch", "cas", "inc", "dec", "min", "max"])?;
    let (_, ty, releases) = (d.flag("noftz"), d.take_type()?, qualifiers.releases);
    let results = (d.instruction.opcode == "atom")
        .then(|| d.operand())
        .transpose()?
        .map_or(&[][..], elements);
    let (address, values) = (d.address(qualifiers.space)?, d.operand()?);
    let values = vector(d, values)?;
    let second = if name == "cas" { d.source::<u64>()? } else { Source::constant(0) };
    let (f, request) = (
        operation(name, ty, qualifiers.space)?,
        qualifiers.request(ty.bytes() as usize * values.len(), Use::Update),
    );
    let mut parts = Vec::new();
    for (index, value) in values.iter().enumerate() {
        let source = match value {
            Operand::Literal(literal) => {
                Source::constant(literal.bits(ty.bits(), matches!(ty, Type::F32 | Type::F64)))
            }
            _ => d.source_of::<u64>(value)?,
        };
        parts.push((
            source,
            results.get(index).map(|it| d.target_of::<u64>(it, false)).transpose()?,
        ));
    }
    d.compute(move |machine, mask| {
        if releases {
            machine.publish(mask);
        }
        for (index, (source, target)) in parts.iter().enumerate() {
            let olds = update_lanes(
                machine,
                mask,
                (&address, request),
                (index, ty.bytes()),
                |machine, lane, old| {
                    f(
                        old,
                        machine.warp.registers.lane(source, lane),
                        machine.warp.registers.lane(&second, lane),
                    )
                },
            )?;
            if let Some(target) = target {
                machine.warp.registers.write::<u64>(
                    *target,
                    mask,
                    &u64::collect(|lane| olds[lane]),
                );
                machine.poll(mask);
            }
        }
        Ok(())
    })
}

/// An `mbarrier` is opaque. Here it holds its phase's parity, the expected count and the pending one.
const PARITY: u64 = 1 << 63;
const COUNT: u64 = (1 << 20) - 1;

fn after_arrival(state: u64, count: u64, drops: bool) -> u64 {
    let expected = (state >> 20 & COUNT).saturating_sub(if drops { count } else { 0 });
    match (state & COUNT).saturating_sub(count) {
        0 => !state & PARITY | expected << 20 | expected,
        pending => state & PARITY | expected << 20 | pending,
    }
}

/// The operation that updates each lane's `mbarrier` with `f` of its state and of `value`.
fn update_barrier(
    d: &mut Decoder,
    (address, qualifiers): (Address, Qualifiers),
    value: Source<u64>,
    f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    finish: impl Fn(&mut Machine, Mask, [u64; LANES], [u64; LANES]) -> Step + Send + Sync + 'static,
) -> Decoded {
    let request = qualifiers.request(8, Use::Update);
    d.compute(move |machine, mask| {
        let values = machine.warp.registers.read(&value).0;
        let olds = update_lanes(machine, mask, (&address, request), (0, 8), |_, lane, old| {
            f(old, values[lane])
        })?;
        finish(machine, mask, olds, values)
    })
}

fn barrier_address(d: &mut Decoder) -> Decoded<(Address, Qualifiers)> {
    let qualifiers = Qualifiers::take(d);
    d.required(&["b64"])?;
    Ok((d.address(qualifiers.space)?, qualifiers))
}

pub(super) fn memory_barrier(d: &mut Decoder) -> Decoded {
    if d.modifiers.iter().any(|modifier| modifier.ends_with("_tx")) {
        return left_out("the tensor memory accelerator (TMA)");
    }
    match d.required(&[
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "test_wait",
        "try_wait",
        "pending_count",
    ])? {
        "pending_count" if d.flag("b64") => d.map_active(|state: u64| (state & COUNT) as u32),
        name @ ("init" | "inval") => {
            let barrier = barrier_address(d)?;
            let count = if name == "init" { d.source::<u64>()? } else { Source::constant(0) };
            update_barrier(
                d,
                barrier,
                count,
                |_, count| (count & COUNT) << 20 | count & COUNT,
                |_, _, _, _| Ok(()),
            )
        }
        name @ ("arrive" | "arrive_drop") => {
            let (_, drops, target, barrier) =
                (d.flag("noComplete"), name != "arrive", d.target::<u64>()?, barrier_address(d)?);
            let count =
                if d.operands.is_empty() { Source::constant(1) } else { d.source::<u64>()? };
            update_barrier(
                d,
                barrier,
                count,
                move |state, count| after_arrival(state, count, drops),
                move |machine, mask, olds, _| {
                    machine.publish(mask);
                    machine.warp.registers.write::<u64>(
                        target,
                        mask,
                        &u64::collect(|lane| olds[lane]),
                    );
                    Ok(())
                },
            )
        }
        "test_wait" | "try_wait" => {
            let shift = if d.flag("parity") { 63 } else { 0 };
            let (target, barrier, phase) =
                (d.target::<bool>()?, barrier_address(d)?, d.source::<u64>()?);
            // The last operand is a hint of how long to wait.
            d.operands.split_off_first();
            update_barrier(
                d,
                barrier,
                phase,
                |state, _| state,
                move |machine, mask, states, phases| {
                    let is_complete =
                        bool::collect(|lane| (states[lane] ^ phases[lane] << shift) & PARITY != 0);
                    machine.warp.registers.write::<bool>(target, mask, &is_complete);
                    machine.poll(mask & is_complete);
                    Ok(())
                },
            )
        }
        _ => unknown("the simulator does not know this form"),
    }
}

/// `cp.async.mbarrier.arrive`. The copies land at once, and with `.noinc` count as an arrival.
pub(super) fn arrive_after_copies(d: &mut Decoder) -> Decoded {
    let (_, counts, barrier) = (d.required(&["arrive"])?, d.flag("noinc"), barrier_address(d)?);
    d.compute(|machine, mask| machine.finish_copies(mask, None))?;
    let arrive = move |state: u64, count: u64| {
        if counts { after_arrival(state, count, false) } else { state }
    };
    update_barrier(d, barrier, Source::constant(1), arrive, |machine, mask, _, _| {
        machine.publish(mask);
        Ok(())
    })
}
