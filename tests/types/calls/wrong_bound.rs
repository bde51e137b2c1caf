mod bound {
    cuda_embed_types::bind!("calls");
}

fn main() {
    unsafe {
        bound::after_long_double([0; 16], 7);
//      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ Rust cannot call `after_long_double` (calls.cpp:26): no Rust type is passed as its parameter `long double x` is
//                                         + through a pointer
        bound::owner();
//      ^^^^^^^^^^^^^^ the `Owner` that it returns has a destructor or a copy constructor
        bound::in_assembly();
//      ^^^^^^^^^^^^^^^^^^^^ Rust cannot call `in_assembly`: no compiler told its types
        bound::ordinary(1, 2);
    }
}
