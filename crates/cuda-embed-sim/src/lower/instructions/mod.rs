//! The table of instructions. Each function here takes an instruction's modifiers and operands, and
//! says what it computes. The PTX ISA manual is the source of every definition.

/// Evaluates `$body` with `$T` as the Rust type of an integer or bit type of 16 to 64 bits.
macro_rules! with_integer {
    ($type:expr, $T:ident => $body:expr) => {
        with_type!($type, $T => $body; S16: i16, S32: i32, S64: i64, U16 | B16: u16, U32 | B32: u32, U64 | B64: u64)
    };
}

/// As `with_integer`, for an operation whose bits do not depend on the sign or on higher bits.
macro_rules! with_bits {
    ($type:expr, $T:ident => $body:expr) => {
        with_type!($type, $T => $body; S16 | U16 | B16 | S32 | U32 | B32: u32, S64 | U64 | B64: u64)
    };
}

macro_rules! with_real {
    ($type:expr, $T:ident => $body:expr) => {
        with_type!($type, $T => $body; F16: crate::number::F16, Bf16: crate::number::Bf16, F32: f32, F64: f64)
    };
}

macro_rules! with_type {
    ($type:expr, $T:ident => $body:expr; $($($variant:ident)|+: $rust:ty),+) => {
        match $type {
            $($(crate::ptx::Type::$variant)|+ => {
                type $T = $rust;
                $body
            })+
            _ => crate::lower::decoder::wrong_type(),
        }
    };
}

mod atomic;
mod bits;
mod builtins;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod moves;
mod printf;
mod sync;
mod video;

pub(super) use self::control::receive_register_params;
use super::decoder::{Decoded, Decoder, left_out, unknown};
use crate::ptx::Type;

pub(super) fn decode(d: &mut Decoder) -> Decoded {
    let (opcode, modifiers) = (d.instruction.opcode, &d.instruction.modifiers);
    let has = |part: &str| modifiers.iter().any(|modifier| modifier.contains(part));
    let is_float = modifiers.iter().filter_map(|it| Type::named(it)).any(float::is_float);
    match opcode {
        "cp" | "st" | "red" if has("bulk") => left_out("the tensor memory accelerator (TMA)"),
        "barrier" | "mbarrier" | "ld" | "st" | "atom" | "red" | "cvta" | "isspacep"
            if modifiers.contains(&"shared::cluster") || opcode == "barrier" && has("cluster") =>
        {
            left_out("clusters")
        }

        "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" if is_float => {
            float::decode(d)
        }
        "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign" => {
            float::decode(d)
        }
        "testp" => float::test(d),

        "add" | "sub" | "addc" | "subc" => integer::add(d),
        "mul" | "mad" | "madc" => integer::multiply(d),
        "mul24" | "mad24" => integer::multiply_24(d),
        "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" => integer::other(d),
        "dp4a" | "dp2a" => integer::dot_product(d),
        "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" => {
            video::simd(d, 16)
        }
        "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => {
            video::simd(d, 8)
        }
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" => video::scalar(d),

        "and" | "or" | "xor" | "not" | "cnot" => bits::logic(d),
        "lop3" => bits::table(d),
        "shl" | "shr" => bits::shift(d),
        "shf" => bits::funnel_shift(d),
        "popc" | "clz" | "brev" | "bfind" => bits::count(d),
        "bfe" | "bfi" => bits::field(d),
        "bmsk" | "szext" | "fns" => bits::mask(d),
        "prmt" => bits::permute(d),

        "setp" => compare::set_predicate(d),
        "set" => compare::set(d),
        "selp" | "slct" => compare::select(d),

        "mov" => moves::copy(d),
        "cvta" => moves::convert_address(d),
        "isspacep" => moves::test_address(d),
        "cvt" => convert::decode(d),

        "ld" | "ldu" => memory::load(d),
        "st" => memory::store(d),
        "cp" => memory::copy_async(d),
        "prefetch" | "prefetchu" | "applypriority" | "createpolicy" => memory::cache_hint(d),
        "atom" | "red" => atomic::update(d),
        "mbarrier" => atomic::memory_barrier(d),

        "bar" | "barrier" => sync::barrier(d),
        "membar" | "fence" => sync::fence(d),
        "shfl" => sync::shuffle(d),
        "vote" => sync::vote(d),
        "match" => sync::find_matches(d),
        "redux" => sync::reduce(d),
        "activemask" => sync::active_mask(d),
        "nanosleep" | "griddepcontrol" => sync::pause(d),

        "mma" => matrix::multiply(d),
        "wmma" => matrix::warp_matrix(d),
        "ldmatrix" | "stmatrix" => matrix::transfer(d),
        "movmatrix" => matrix::transpose(d),

        "bra" | "brx" => control::branch(d),
        "call" => control::call(d),
        "ret" | "exit" => control::end(d),
        "trap" | "brkpt" => control::trap(d),

        "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" | "istypep" => {
            left_out("textures or surfaces")
        }
        "wgmma" | "setmaxnreg" => left_out("Hopper's warp groups (wgmma)"),
        "tcgen05" => left_out("Blackwell's tensor cores (tcgen05)"),
        "tensormap" => left_out("the tensor memory accelerator (TMA)"),
        "mapa" | "getctarank" | "clusterlaunchcontrol" => left_out("clusters"),
        _ => unknown("the simulator does not know this instruction"),
    }
}
