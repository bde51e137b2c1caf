#[cuda_kernel(symbol = "saxpy")]
//            ^^^^^^ the options are `name = "..."` and `module = "..."`
unsafe fn a();

#[cuda_kernel]
  struct B;
//^^^^^^ goes on a plain `unsafe fn`

#[cuda_kernel(module = "ui", module = "other")]
//                           ^^^^^^^^^^^^^^^^ this option is given twice
unsafe fn twice();

#[cuda_kernel(file = "other.cu")]
unsafe fn blit();
//        ^^^^ has a kernel `blit` in other.cu
