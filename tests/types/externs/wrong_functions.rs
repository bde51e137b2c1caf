macro_rules! declare {
    () => { fn hidden(); };
}

#[cuda_extern]
unsafe extern "C" {
    fn repack(a: i32, b: i32, c: i32);
//           ^^^^^^^^^^^^^^^^^^^^^^^^ 3 parameters in Rust but 2 in function `repack` (ops.cpp:22)
//                                  + void repack(int a, int b)
    fn mangled(a: i32) -> i32;
//     ^^^^^^^ `mangled` (ops.cpp:18) has C++ linkage
//           + put `extern "C"` before it
    fn scal();
//     ^^^^ no host function `scal` was compiled into `ops`, `more`; the nearest are:
//        + scale (ops.cpp:10)
//        + mark it `#[unchecked]`
    fn in_both(x: i32);
//     ^^^^^^^ several libraries define `in_both`
//           + `library = "more"` for void in_both(float x) (more.c:1)
    fn log_all(each: usize) -> i32;
//            ^^^^^^^^^^^^^ no `...` in Rust
    fn copy(
        src: *mut u8,
//      ^^^ `src` is parameter 1 in Rust but parameter 2
        dst: *mut u8,
//      ^^^ `dst` is parameter 2 in Rust but parameter 1
    );
    safe fn fails();
//  ^^^^ declare it in an `extern "C-unwind"` block
    #[link_name = concat!("sw", "ap")]
//                ^^^^^^^^^^^^^^^^^^^ can read only a plain string
    fn computed();
    declare!();
//  ^^^^^^^ cannot see the functions that a macro declares
}

#[cuda_extern(library = "opts")]
//                      ^^^^^^ build.rs makes no library `opts`; it makes `ops`, `more`
unsafe extern "C" {
    fn first(#[unchecked] x: u8);
    fn second();
}

#[cuda_extern(strict)]
//            ^^^^^^ the options are `abi`, `library = "..."` and `types = [Cpp = Rust]`
unsafe extern "C" {}

#[cuda_extern]
  fn defined() {}
//^^ goes on an `extern "C"` block

bind!("ops", only = ["launch_*"]);
//                   ^^^^^^^^^^ library `ops` has no `extern "C"` function `launch_*`
