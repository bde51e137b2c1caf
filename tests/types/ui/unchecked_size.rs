#[cuda_kernel]
unsafe fn choose(#[unchecked] mode: f64);
//                                  ^^^ `mode` is 8 bytes in Rust but 4 bytes in kernel `choose`
