// Each call must arrive whole, through `bind!` and through a checked block.
#![deny(warnings)]
#![allow(dead_code, clashing_extern_declarations)]

/// Another crate's types, which have none of our traits.
mod field {
    #[derive(Clone, Copy, Debug)]
    #[repr(transparent)]
    pub struct F(pub u32);
    #[derive(Clone, Copy, Debug)]
    #[repr(C)]
    pub struct Ext(pub [F; 4]);
    #[repr(transparent)]
    pub struct Id(pub u64);
}
use field::{Ext, F, Id};

mod bound {
    cuda_embed_types::bind!("calls");
}

mod with_types {
    cuda_embed_types::bind!("calls", only = ["last", "row_len"], types = [Fp = crate::F, FpExt = crate::Ext]);
}

#[derive(ExternType)]
#[repr(C)]
struct Nothing([u8; 0]);

#[derive(ExternType)]
#[repr(C)]
struct Complex { re: f32, im: f32 }

#[derive(ExternType)]
#[repr(C)]
struct Mixed { a: f32, b: f64 }

#[derive(ExternType)]
#[repr(C)]
struct Row { sum: Ext, len: i32 }

#[cuda_extern(types = [Fp = F, FpExt = Ext, Handle = Id])]
unsafe extern "C" {
    fn complex_float(z: Complex, #[unchecked] n: i32) -> f32;
    fn after_empty(tag: Nothing, n: i32) -> i32;
    fn mixed(m: Mixed) -> f64;
    fn either(e: i32) -> i32;
    fn call_back(back: extern "C" fn(i32) -> i32) -> i32;
    fn aliased(a: f32, b: i32) -> i32;
    fn chosen(a: f32, b: i32) -> i32;
    fn last(x: *const Ext, scale: F) -> u32;
    fn row_len(row: &Row, more: Id) -> i32;
    #[link_name = "_Z7mangled5Mixeds"]
    fn mangled(m: Mixed, n: i16) -> i32;
}

#[cuda_extern(abi, types = [Fp = F])]
unsafe extern "C" {
    #[link_name = "last"]
    fn loose_last(x: *const [u64; 2], scale: F) -> i32;
    fn unbox(a: *const i32, b: bound::Boxed) -> i32;
}

#[cuda_extern]
unsafe extern "win64" {
    fn windows(a: i32, s: bound::Spaced) -> i32;
}

extern "C" fn triple(n: i32) -> i32 {
    3 * n
}

fn main() {
    let (ext, spaced) = (Ext([1, 2, 3, 4].map(F)), bound::Spaced { a: 1.0, b: 2.0, ..Default::default() });
    unsafe {
        assert_eq!(bound::complex_float(bound::complex_f32 { re: 1.0, im: 2.0 }, 3), 123.0);
        let product = bound::complex_double(bound::complex_f64 { re: 1.0, im: 2.0 }, 3);
        assert_eq!((product.re, product.im), (3.0, 6.0));
        assert_eq!(bound::after_empty(bound::Empty::default(), 7), 7);
        let flags: [u32; 3] = std::mem::transmute(bound::flags(std::mem::transmute([5u32, 6, 0])));
        assert_eq!((flags[0], flags[1], flags[2] & 1), (6, 5, 1));
        let swapped = bound::spaced(spaced);
        assert_eq!((swapped.a, swapped.b), (2.0, 1.0));
        assert_eq!(bound::move_only(bound::MoveOnly { n: 9 }), 9);
        assert_eq!(bound::either(bound::Either { i: 8 }), 8);
        assert_eq!((bound::windows(4, spaced), bound::aliased(4.0, 2), bound::chosen(4.0, 2)), (42, 42, 42));
        let value = Unaligned(bound::Wide { x: 0.5 });
        let header = bound::Header { kind: 0, len: Unaligned(3) };
        assert_eq!(bound::tagged(bound::Tagged { tag: 1, value }, header), 3.5);
        assert_eq!(bound::cut_size(&bound::Cut::default()) as usize, size_of::<bound::Cut>());
        assert_eq!(with_types::last(&ext, F(10)), 40);
        assert_eq!(with_types::row_len(&with_types::Row { sum: ext, len: 1 }, 2), 3);

        assert_eq!(complex_float(Complex { re: 1.0, im: 2.0 }, 3), 123.0);
        assert_eq!((after_empty(Nothing([]), 7), mixed(Mixed { a: 1.0, b: 2.0 })), (7, 3.0));
        assert_eq!((either(8), call_back(triple), aliased(4.0, 2), chosen(4.0, 2)), (8, 6, 42, 42));
        assert_eq!((last(&ext, F(10)), row_len(&Row { sum: ext, len: 1 }, Id(2))), (40, 3));
        assert_eq!((mangled(Mixed { a: 1.0, b: 0.0 }, -3), windows(4, spaced)), (-2, 42));
        assert_eq!(unbox(&40, std::mem::transmute::<&i32, bound::Boxed>(&2)), 42);
    }
    println!("all calls were right");
}
