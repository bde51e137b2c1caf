static SOURCE: Module = include_image!("../../ui.cu");
//                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ `../../ui.cu` is not a cubin, a fatbin or PTX
