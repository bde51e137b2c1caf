bind!("ui");
//    ^^^^ two kernels would both be `scale` in Rust:
//       + __global__ void scale(double* y) (ui.cu:15)
//       + leave one out with `except = ["scale(float*)"]`

bind!("ui", except = ["scale", "saxpi"]);
//                             ^^^^^^^ module `ui` has no kernel `saxpi`

bind!("other");
//    ^^^^^^^ add `features = ["f16"]`

// A struct that is both packed and aligned has a twin.
bind!("ui", only = ["tight"]);
