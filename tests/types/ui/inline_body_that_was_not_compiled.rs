#[cuda_kernel]
unsafe fn fresh() { "" }
//        ^^^^^ give a module in build.rs `.inline("src/bin/inline_body_that_was_not_compiled.rs")`

// A `.cu` file has a kernel of this name, which must not run in its place.
#[cuda_kernel]
unsafe fn scale(y: &mut [f32]) { "*y = 0;" }
//        ^^^^^ the body of `scale` was not compiled
