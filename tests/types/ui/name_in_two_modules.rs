#[cuda_kernel]
unsafe fn shared_name();
//        ^^^^^^^^^^^ `shared_name` names 2 kernels
//                  + `module = "ui"` for __global__ void shared_name() (ui.cu:18)
//                  + `module = "other"` for __global__ void shared_name(__half h) (other.cu:2)
