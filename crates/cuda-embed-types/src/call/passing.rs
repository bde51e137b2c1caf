//! Where each calling convention puts a value.
//!
//! The sources are section 3.2.3 of the x86-64 System V psABI, the parameter passing rules of Arm's
//! AAPCS64, and Microsoft's "x64 calling convention".

use super::footprint::{Footprint, Form, LARGEST, UNDESCRIBED};
use super::{Call, Convention, Slot};

const WORD: usize = 8;
const GENERAL: u8 = b'i';
/// A floating-point register that carries eight bytes.
const FLOATING: u8 = b'd';
/// One that carries a single `float`.
const SINGLE: u8 = b's';
const NONE: u8 = 0;

#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// It takes no register and no room.
    Nowhere,
    Registers,
    /// Its bytes are copied to the stack.
    Stack,
    /// The function is given the address of a copy, or of room for its result.
    Address,
    /// That depends on bytes of a Rust type that has no description.
    Undescribed,
    /// Rust has no way to pass it, or the facts do not decide.
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Passing {
    pub route: Route,
    /// The kind of register for each part of the value, in order.
    pub registers: [u8; 4],
    /// The room that it takes on the stack, if it may go there.
    pub room: usize,
    /// Of its place in memory or its first register, where that is more than a word's.
    pub align: usize,
}

impl Passing {
    const fn by(route: Route) -> Self {
        Self { route, registers: [NONE; 4], room: 0, align: 0 }
    }

    const fn in_registers(registers: [u8; 4]) -> Self {
        Self { registers, ..Self::by(Route::Registers) }
    }

    const fn aligned(self, align: usize) -> Self {
        Self { align: if align > WORD { align } else { 0 }, ..self }
    }

    pub const fn is(&self, other: &Self) -> bool {
        self.has_place_of(other) && self.room == other.room && self.align == other.align
    }

    pub const fn has_place_of(&self, other: &Self) -> bool {
        !matches!(self.route, Route::Unknown | Route::Undescribed)
            && self.route as u8 == other.route as u8
            && u32::from_ne_bytes(self.registers) == u32::from_ne_bytes(other.registers)
    }

    /// For a message.
    pub const fn words(&self) -> &'static str {
        match (self.route, self.registers) {
            (Route::Nowhere, _) => "in no register",
            (Route::Stack, _) => "on the stack",
            (Route::Address, _) => "behind a hidden pointer",
            (Route::Undescribed | Route::Unknown, _) => "in an unknown place",
            (_, [NONE, ..]) => "with only its second half in a register",
            (_, [GENERAL, NONE, ..]) => "in a general register",
            (_, [GENERAL, GENERAL, ..]) => "in two general registers",
            (_, [GENERAL, ..]) => "in a general and a floating-point register",
            (_, [_, GENERAL, ..]) => "in a floating-point and a general register",
            (_, [_, NONE, ..]) => "in a floating-point register",
            (_, [_, _, NONE, _]) => "in two floating-point registers",
            (_, [.., NONE]) => "in three floating-point registers",
            _ => "in four floating-point registers",
        }
    }
}

impl Call {
    pub(crate) const fn passing(&self, value: &Footprint) -> Passing {
        match (value.form, self.convention) {
            (Form::Unknown | Form::NotCopyable, _) | (_, Convention::Unknown) => {
                Passing::by(Route::Unknown)
            }
            (Form::InMemory, _) => Passing::by(Route::Address).aligned(value.align),
            _ if value.size == 0 => Passing::by(Route::Nowhere),
            (_, Convention::SystemV) => system_v(value, self.slot),
            (_, Convention::Aarch64) => aarch64(value, self.slot),
            (_, Convention::Windows) => windows(value, self.slot),
        }
    }

    /// Whether C++ finds the `rust` value where it looks for `cpp`.
    pub(crate) const fn delivers(&self, rust: &Footprint, cpp: &Footprint) -> bool {
        let (ours, theirs) = (self.passing(rust), self.passing(cpp));
        match (self.slot, ours.route, theirs.route) {
            // A result that holds nothing leaves nothing to misread.
            (Slot::Result, Route::Registers, Route::Nowhere) => true,
            (_, Route::Address, Route::Address) => ours.align >= theirs.align,
            _ => ours.is(&theirs) && is_extended_alike(rust, cpp),
        }
    }
}

const fn is_extended_alike(rust: &Footprint, cpp: &Footprint) -> bool {
    match cpp.form {
        Form::SignExtended => matches!(rust.form, Form::SignExtended | Form::EitherExtended),
        Form::ZeroExtended => matches!(rust.form, Form::ZeroExtended | Form::EitherExtended),
        _ => true,
    }
}

/// Each eight bytes take a general register if they hold an integer, and else a floating-point one.
const fn system_v(value: &Footprint, slot: Slot) -> Passing {
    let room = value.size.next_multiple_of(WORD);
    if value.size > 2 * WORD || matches!(value.form, Form::Misaligned) {
        return match slot {
            Slot::Result => Passing::by(Route::Address).aligned(value.align),
            _ if value.align == 0 => Passing::by(Route::Unknown),
            _ => Passing { room, ..Passing::by(Route::Stack) }.aligned(value.align),
        };
    }
    let (mut registers, mut start) = ([NONE; 4], 0);
    while start < value.size {
        let end = start + WORD;
        registers[start / WORD] = match () {
            () if value.has(start, end, b"x") => return Passing::by(Route::Unknown),
            () if value.has(start, end, &[UNDESCRIBED]) => return Passing::by(Route::Undescribed),
            () if value.has(start, end, b"i") => GENERAL,
            () if value.has(start, end, b"?") => return Passing::by(Route::Unknown),
            () if value.has(start, end, b"sdf") => FLOATING,
            () => NONE,
        };
        start = end;
    }
    match (registers, slot) {
        ([NONE, NONE, ..], _) => Passing::by(Route::Nowhere),
        (_, Slot::Late) if value.align == 0 => Passing::by(Route::Unknown),
        (_, Slot::Late) => {
            Passing { room, ..Passing::in_registers(registers) }.aligned(value.align)
        }
        _ => Passing::in_registers(registers),
    }
}

/// Up to four floats of one type take a register each. Any other value takes one or two general ones.
const fn aarch64(value: &Footprint, slot: Slot) -> Passing {
    let size = value.size;
    if size <= LARGEST && !value.has(0, size, b"ifx.?") {
        let (letter, count) = match (value.has(0, size, b"s"), value.has(0, size, b"d")) {
            _ if value.has(0, size, &[UNDESCRIBED]) => return Passing::by(Route::Undescribed),
            (true, false) => (SINGLE, size / 4),
            (false, true) => (FLOATING, size / 8),
            _ => (NONE, 0),
        };
        if let 1..=4 = count {
            // gcc and clang align such a value to 16 bytes on the stack, and rustc does not.
            if !matches!(value.member_align, 1..=WORD) && matches!(slot, Slot::Late) {
                return Passing::by(Route::Unknown);
            }
            let (mut registers, mut used) = ([NONE; 4], 0);
            while used < count {
                (registers[used], used) = (letter, used + 1);
            }
            return Passing::in_registers(registers);
        }
    }
    if size > 2 * WORD {
        return Passing::by(Route::Address).aligned(value.align);
    }
    let registers =
        Passing::in_registers([GENERAL, if size > WORD { GENERAL } else { NONE }, NONE, NONE]);
    // A pair of registers starts at an even one if a member is aligned to 16 bytes.
    match (slot, value.member_align) {
        (Slot::Result, _) => registers,
        (_, 0) => Passing::by(Route::Unknown),
        (_, align) => registers.aligned(align),
    }
}

/// A value of 1, 2, 4 or 8 bytes takes one register, which is a general one unless it is a float.
const fn windows(value: &Footprint, slot: Slot) -> Passing {
    let is_float = value.is_number && value.has(0, WORD, b"sd");
    match value.size {
        // It may be a transparent wrapper of a float.
        4 | 8 if !value.has(0, WORD, b"isdfx.?") => Passing::by(Route::Undescribed),
        1 | 2 | 4 | 8 => {
            Passing::in_registers([if is_float { FLOATING } else { GENERAL }, NONE, NONE, NONE])
        }
        // The convention has no `__int128`, and compilers return it as they like.
        16 if value.is_number && matches!(slot, Slot::Result) => Passing::by(Route::Unknown),
        _ => Passing::by(Route::Address).aligned(value.align),
    }
}
