#[cuda_kernel(symbol = "saxpy")]
//            ^^^^^^ the options are `name = "..."` and `module = "..."`
unsafe fn a();

#[cuda_kernel]
  struct B;
//^^^^^^ goes on a plain `unsafe fn`
