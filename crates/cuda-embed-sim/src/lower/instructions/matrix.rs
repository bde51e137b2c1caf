//! The tensor cores: `mma`, `wmma`, `ldmatrix` and their relatives.
//!
//! One rule gives every fragment's layout. A matrix is cut into tiles of eight lines, and the four
//! threads of a group share one line of each tile. A line is a row of A or C, and a column of B.
//! Sums are taken in `f64` and rounded once. A GPU's order and rounding are not published.

use crate::check::{AccessKind, LANES, Mask, lanes};
use crate::exec::{Action, Address, Bits, Machine, Registers, Request, Source, Step, Use};
use crate::lower::decoder::{Decoded, Decoder, left_out, unknown, wrong_type};
use crate::lower::operands::elements;
use crate::number::{Format, Rounding};
use crate::ptx::{Space, Type};

/// The most elements that a matrix has: 16 lines of 256 single bits.
const MAX_ELEMENTS: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    A,
    B,
    Accumulator,
}

/// How a matrix is spread over a warp's registers.
#[derive(Clone, Copy)]
struct Fragment {
    role: Role,
    element: Type,
    lines: usize,
    line_len: usize,
}

impl Fragment {
    fn new(role: Role, element: Type, [m, n, k]: [usize; 3]) -> Self {
        let (lines, line_len) = match role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator => (m, n),
        };
        Self { role, element, lines, line_len }
    }

    fn per_register(self) -> usize {
        (32 / self.element.bits() as usize).max(1)
    }

    /// Checks that `registers` hold the matrix. Those of `wmma` may hold it several times.
    fn check(self, registers: usize) -> Decoded<Self> {
        let (held, len) = (registers * self.per_register() * LANES, self.lines * self.line_len);
        let fits = self.line_len.is_multiple_of(4 * self.run()) && len <= MAX_ELEMENTS;
        if fits && held > 0 && held.is_multiple_of(len) {
            Ok(self)
        } else {
            unknown("its registers do not fit its shape")
        }
    }

    /// How many neighbouring elements of a line one thread holds.
    fn run(self) -> usize {
        if self.role == Role::Accumulator { 2 } else { self.per_register() }
    }

    /// The line and the position of the element `index` of the first thread. Another thread's is
    /// `lane / 4` lines further, and `lane % 4` runs further along.
    fn first_position(self, index: usize) -> (usize, usize) {
        let (run, down, along) = (self.run(), self.lines / 8, self.line_len / (4 * self.run()));
        let tile = index / run % (down * along);
        let (line, place) = if self.role == Role::B {
            (tile / along, tile % along)
        } else {
            (tile % down, tile / down)
        };
        (8 * line, 4 * run * place + index % run)
    }

    /// Calls `visit` with each register, shift in it, lane, and index into the lines.
    #[inline(always)]
    fn for_each(self, registers: usize, mut visit: impl FnMut(usize, usize, usize, usize)) {
        let (per_register, run, bits) =
            (self.per_register(), self.run(), self.element.bits() as usize);
        for index in 0..registers * per_register {
            let (line, place) = self.first_position(index);
            for lane in 0..LANES {
                let at = (line + lane / 4) * self.line_len + place + lane % 4 * run;
                visit(index / per_register, index % per_register * bits, lane, at);
            }
        }
    }

    fn format(self) -> Option<Format> {
        Some(match self.element {
            Type::F16 => Format::F16,
            Type::Bf16 => Format::BF16,
            Type::F32 => Format::F32,
            Type::Tf32 => Format::TF32,
            Type::E4m3 => Format::E4M3,
            Type::E5m2 => Format::E5M2,
            _ => return None,
        })
    }

    /// The matrix, line by line.
    fn read(self, registers: &Registers, sources: &Sources) -> Vec<f64> {
        let (mut values, extension) =
            (vec![0.0; self.lines * self.line_len], self.element.extension());
        let rows = sources.read(registers);
        let unused = if self.element == Type::Tf32 { 13 } else { 0 };
        let format = self.format();
        self.for_each(rows.len(), |register, shift, lane, at| {
            let bits = rows[register][lane] >> shift;
            values[at] = match format {
                Some(format) => format.widen(bits >> unused),
                None if self.element == Type::F64 => f64::from_bits(bits),
                None => extension.apply(bits) as i64 as f64,
            };
        });
        values
    }
}

/// The registers of one fragment.
enum Sources {
    Words(Vec<Source<u32>>),
    Doubles(Vec<Source<u64>>),
}

impl Sources {
    fn take(d: &mut Decoder, fragment: Fragment) -> Decoded<Self> {
        let operands = elements(d.operand()?).iter();
        Ok(match fragment.check(operands.len())?.element {
            Type::F64 => {
                Self::Doubles(operands.map(|it| d.source_of::<f64>(it)).collect::<Decoded<_>>()?)
            }
            Type::F32 => {
                Self::Words(operands.map(|it| d.source_of::<f32>(it)).collect::<Decoded<_>>()?)
            }
            _ => Self::Words(operands.map(|it| d.source_of::<u32>(it)).collect::<Decoded<_>>()?),
        })
    }

    fn read(&self, registers: &Registers) -> Vec<[u64; LANES]> {
        match self {
            Self::Words(sources) => {
                sources.iter().map(|it| registers.read(it).0.map(u64::from)).collect()
            }
            Self::Doubles(sources) => sources.iter().map(|it| registers.read(it).0).collect(),
        }
    }
}

/// The registers that a fragment is written to.
struct Targets {
    slots: Vec<usize>,
    are_doubles: bool,
}

impl Targets {
    fn take(d: &mut Decoder, element: Type) -> Decoded<Self> {
        let (operands, are_doubles) = (elements(d.operand()?).iter(), element == Type::F64);
        let slot = |it| {
            if are_doubles { d.target_of::<u64>(it, false) } else { d.target_of::<u32>(it, false) }
        };
        Ok(Self { slots: operands.map(slot).collect::<Decoded<_>>()?, are_doubles })
    }

    fn write(&self, registers: &mut Registers, rows: &[[u64; LANES]]) {
        for (&slot, row) in self.slots.iter().zip(rows) {
            match self.are_doubles {
                true => registers.write::<u64>(slot, Mask::MAX, &u64::collect(|lane| row[lane])),
                false => {
                    registers.write::<u32>(slot, Mask::MAX, &u32::collect(|lane| row[lane] as u32))
                }
            }
        }
    }
}

/// Takes `.sync.aligned` and a shape such as `.m16n8k16`. A shape without `k` gives 0 for it.
fn shape(d: &mut Decoder) -> Decoded<[usize; 3]> {
    let (_, _) = (d.required(&["sync"])?, d.flag("aligned"));
    let shape = d.take(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    });
    let is_known =
        |[m, n, k]: &[usize; 3]| [8, 16, 32].contains(m) && [8, 16, 32].contains(n) && *k <= 256;
    shape.filter(is_known).map_or_else(|| unknown("the simulator does not know its shape"), Ok)
}

fn together(
    d: &mut Decoder,
    work: impl Fn(&mut Machine, Mask) -> Step + Send + Sync + 'static,
) -> Decoded {
    d.push(Action::Together(Box::new(work)))
}

pub(super) fn multiply(d: &mut Decoder) -> Decoded {
    if d.modifiers
        .iter()
        .any(|it| it.starts_with("sp") || it.starts_with("kind::") || *it == "block_scale")
    {
        return left_out("sparse or block-scaled tensor-core instructions");
    }
    let (shape, _, _) = (shape(d)?, d.required(&["row"])?, d.required(&["col"])?);
    let types = [d.take_type()?, d.take_type()?, d.take_type()?, d.take_type()?];
    if shape == [8, 8, 4] && types[1] == Type::F16 {
        return left_out("Volta's tensor-core shape m8n8k4");
    }
    product(d, shape, types)
}

/// `d = a * b + c`. `types` are in that order.
fn product(d: &mut Decoder, shape: [usize; 3], types: [Type; 4]) -> Decoded {
    let roles = [Role::Accumulator, Role::A, Role::B, Role::Accumulator];
    let [result, a, b, c] =
        [0, 1, 2, 3].map(|index| Fragment::new(roles[index], types[index], shape));
    if !matches!(result.element, Type::F16 | Type::F32 | Type::F64 | Type::S32) {
        return wrong_type();
    }
    let (saturates, is_xor) = (d.flag("satfinite"), d.one_of(&["xor", "and"]) == Some("xor"));
    let (_, _, targets) = (d.flag("popc"), d.flag("rn"), Targets::take(d, result.element)?);
    let (result, sources) = (
        result.check(targets.slots.len())?,
        [Sources::take(d, a)?, Sources::take(d, b)?, Sources::take(d, c)?],
    );
    let ([_, n, k], format) = (shape, result.format());
    together(d, move |machine, _| {
        let registers = &mut machine.warp.registers;
        let (a, b, mut sums) = (
            a.read(registers, &sources[0]),
            b.read(registers, &sources[1]),
            c.read(registers, &sources[2]),
        );
        // B is turned, so that the innermost loop runs along a row of the result.
        let b = Vec::from_iter((0..k).flat_map(|row| b[row..].iter().step_by(k).copied()));
        for (row, sums) in a.chunks_exact(k).zip(sums.chunks_exact_mut(n)) {
            for (factor, b_row) in row.iter().zip(b.chunks_exact(n)) {
                for (sum, other) in sums.iter_mut().zip(b_row) {
                    *sum = if is_xor {
                        *sum + (factor - other).abs()
                    } else {
                        factor.mul_add(*other, *sum)
                    };
                }
            }
        }
        let mut rows = vec![[0; LANES]; targets.slots.len()];
        result.for_each(rows.len(), |register, shift, lane, at| {
            rows[register][lane] |= match format {
                Some(format) => format.narrow(sums[at], Rounding::Nearest, saturates),
                None if targets.are_doubles => sums[at].to_bits(),
                None if saturates => sums[at] as i32 as u64,
                None => sums[at] as i64 as u64,
            } << shift;
        });
        targets.write(registers, &rows);
        Ok(())
    })
}

pub(super) fn warp_matrix(d: &mut Decoder) -> Decoded {
    let (action, shape) = (d.required(&["load", "store", "mma"])?, shape(d)?);
    let is_row_major = d.required(&["row", "col"])? == "row";
    if action == "mma" {
        // A fragment has one layout, whichever way its matrix lay in memory.
        let (_, first, second) = (d.required(&["row", "col"])?, d.take_type()?, d.take_type()?);
        return match d.take(Type::named) {
            Some(third) => {
                d.take_type().and_then(|fourth| product(d, shape, [first, second, third, fourth]))
            }
            None => product(d, shape, [first, Type::F16, Type::F16, second]),
        };
    }
    let role = match d.required(&["a", "b", "c", "d"])? {
        "a" => Role::A,
        "b" => Role::B,
        _ => Role::Accumulator,
    };
    let (space, fragment) = (d.take(Space::named), Fragment::new(role, d.take_type()?, shape));
    let lies_along = is_row_major != (role == Role::B);
    if action == "load" {
        let targets = Targets::take(d, fragment.element)?;
        let address = d.address(space)?;
        let tile = Tile::take(d, fragment.check(targets.slots.len())?, address, space, lies_along)?;
        together(d, move |machine, _| {
            let mut rows = vec![[0; LANES]; targets.slots.len()];
            tile.transfer(machine, &mut rows, Use::Read)?;
            targets.write(&mut machine.warp.registers, &rows);
            Ok(())
        })
    } else {
        let (address, sources) = (d.address(space)?, Sources::take(d, fragment)?);
        let tile = Tile::take(d, fragment, address, space, lies_along)?;
        together(d, move |machine, _| {
            tile.transfer(machine, &mut sources.read(&machine.warp.registers), Use::Write)
        })
    }
}

/// The matrix in memory that `wmma.load` or `wmma.store` names.
struct Tile {
    fragment: Fragment,
    address: Address,
    space: Option<Space>,
    stride: Source<u32>,
    /// The elements of one of the fragment's lines are neighbours in memory.
    lies_along: bool,
}

impl Tile {
    fn take(
        d: &mut Decoder,
        fragment: Fragment,
        address: Address,
        space: Option<Space>,
        lies_along: bool,
    ) -> Decoded<Self> {
        let usual = if lies_along { fragment.line_len } else { fragment.lines };
        let stride =
            if d.operands.is_empty() { Source::constant(usual as u64) } else { d.source::<u32>()? };
        Ok(Self { fragment, address, space, stride, lies_along })
    }

    fn transfer(&self, machine: &mut Machine, rows: &mut [[u64; LANES]], purpose: Use) -> Step {
        let Self { fragment, space, .. } = *self;
        let (starts, strides) =
            (machine.addresses(&self.address, space), machine.warp.registers.read(&self.stride).0);
        let (bits, per_register) = (fragment.element.bits() as usize, fragment.per_register());
        let request = Request { space, size: 16, purpose: Use::Read, kind: AccessKind::Plain };
        machine.check_alignment(&starts, request, Mask::MAX)?;
        // Elements of less than a byte move a whole register at a time.
        let step = if bits < 8 { per_register } else { 1 };
        let request = Request { size: (bits * step / 8) as u32, purpose, ..request };
        for index in (0..rows.len() * per_register).step_by(step) {
            let (line, place) = fragment.first_position(index);
            let addresses = u64::collect(|lane| {
                let (line, place) = (line + lane / 4, place + lane % 4 * fragment.run());
                let (outer, inner) = if self.lies_along { (line, place) } else { (place, line) };
                starts[lane]
                    .wrapping_add(((outer * strides[lane] as usize + inner) * bits / 8) as u64)
            });
            let located = machine.locate_all(&addresses.0, request, Mask::MAX)?;
            let (row, shift, size) = (
                &mut rows[index / per_register],
                index % per_register * bits,
                request.size as usize,
            );
            let mut changed = 0;
            for (lane, value) in row.iter_mut().enumerate() {
                let pointer = located.pointer(lane);
                let (mut old, new) = ([0; 8], (*value >> shift).to_le_bytes());
                // SAFETY: `locate_all` checked `size` bytes, which is at most 8.
                unsafe {
                    pointer.copy_to_nonoverlapping(old.as_mut_ptr(), size);
                    if purpose == Use::Write {
                        pointer.copy_from_nonoverlapping(new.as_ptr(), size);
                    }
                }
                changed |= u32::from(old[..size] != new[..size]) << lane;
                *value |= if purpose == Use::Read { u64::from_le_bytes(old) << shift } else { 0 };
            }
            if purpose == Use::Write {
                machine.wrote(&located, request, Mask::MAX, changed)?;
            }
        }
        Ok(())
    }
}

/// The row and the column of the value `half` of `lane`, in an 8 x 8 matrix.
fn cell(lane: usize, half: usize, is_transposed: bool) -> (usize, usize) {
    let (row, column) = (lane / 4, lane % 4 * 2 + half);
    if is_transposed { (column, row) } else { (row, column) }
}

/// `ldmatrix` and `stmatrix`. Each group of eight threads gives the addresses of one matrix's rows.
pub(super) fn transfer(d: &mut Decoder) -> Decoded {
    let (is_square, _, _) =
        (shape(d)? == [8, 8, 0], d.required(&["x1", "x2", "x4"])?, d.required(&["b16"])?);
    let (is_transposed, space, loads) =
        (d.flag("trans"), d.take(Space::named), d.instruction.opcode == "ldmatrix");
    let targets =
        loads.then(|| Targets::take(d, Type::B32)).transpose()?.map_or(Vec::new(), |it| it.slots);
    let address = d.address(space)?;
    let values = if loads { &[] } else { elements(d.operand()?) };
    let sources = values.iter().map(|it| d.source_of::<u32>(it)).collect::<Decoded<Vec<_>>>()?;
    let count = targets.len() + sources.len();
    if !is_square || !(1..=4).contains(&count) {
        return unknown("the simulator does not know its shape");
    }
    let (rows, purpose) =
        (Mask::MAX >> (32 - 8 * count), if loads { Use::Read } else { Use::Write });
    let request = Request { space, size: 16, purpose, kind: AccessKind::Plain };
    together(d, move |machine, _| {
        let located = machine.locate(&address, request, rows)?;
        let pointer = |matrix: usize, lane: usize, half: usize| {
            let (row, column) = cell(lane, half, is_transposed);
            located.pointer(8 * matrix + row).cast::<u16>().wrapping_add(column)
        };
        for (matrix, target) in targets.iter().enumerate() {
            // SAFETY: `locate` checked 16 aligned bytes for each row.
            let read =
                |lane: usize, half: usize| u32::from(unsafe { pointer(matrix, lane, half).read() });
            machine.warp.registers.write::<u32>(
                *target,
                Mask::MAX,
                &u32::collect(|lane| read(lane, 0) | read(lane, 1) << 16),
            );
        }
        for (matrix, source) in sources.iter().enumerate() {
            for (lane, half) in lanes(Mask::MAX).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                // SAFETY: as above.
                unsafe {
                    pointer(matrix, lane, half)
                        .write((machine.warp.registers.lane(source, lane) >> (16 * half)) as u16)
                };
            }
        }
        if loads { Ok(()) } else { machine.wrote(&located, request, rows, rows) }
    })
}

pub(super) fn transpose(d: &mut Decoder) -> Decoded {
    let (_, _, _) = (shape(d)?, d.required(&["trans"])?, d.required(&["b16"])?);
    let (target, source) = (d.target::<u32>()?, d.source::<u32>()?);
    together(d, move |machine, mask| {
        let old = machine.warp.registers.read(&source).0;
        let value = |lane: usize, half: usize| {
            let (row, column) = cell(lane, half, true);
            old[4 * row + column / 2] >> (column % 2 * 16) & 0xffff
        };
        machine.warp.registers.write::<u32>(
            target,
            mask,
            &u32::collect(|lane| value(lane, 0) | value(lane, 1) << 16),
        );
        Ok(())
    })
}
