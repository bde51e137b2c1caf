//! The start of each generated program. C++ fills the parameters and compares the results, field by field.

use std::ffi::c_void;

unsafe extern "C" {
    fn visit(number: i32, at: *mut c_void) -> bool;
    fn take_wrong() -> i32;
}

#[repr(align(64))]
struct Room([u8; 8192]);

/// Parameter `position` of function `number`. Where Rust has a pointer and C++ a class, it is an address.
/// The exception is `*mut u8`, which stands for a union that holds such a pointer.
pub unsafe fn arg<T>(number: i32, position: i32) -> T {
    let room = Box::leak(Box::new(Room([0; 8192]))).0.as_mut_ptr();
    unsafe {
        let (is_class, rust) = (visit(100 * number + position, room.cast()), std::any::type_name::<T>());
        let is_address = is_class && rust.starts_with('*') && rust != "*mut u8";
        if is_address { std::mem::transmute_copy(&room) } else { room.cast::<T>().read() }
    }
}

/// Makes one call, and prints a line that says whether every field arrived and returned.
pub fn call<R>(line: u32, number: i32, function: fn() -> R) {
    eprint!("line {line}: ");
    let mut room = Room([0; 8192]);
    unsafe {
        room.0.as_mut_ptr().cast::<R>().write(function());
        visit(100 * number + 99, room.0.as_mut_ptr().cast());
        eprintln!("{}", if take_wrong() == 0 { "whole" } else { "garbled" });
    }
}
