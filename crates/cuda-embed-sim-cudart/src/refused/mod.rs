//! Every other call of the driver and of the runtime. Each links, and refuses by name.

use std::ffi::CStr;

use cuda_embed_sim_driver::host;

macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            super::refuse(stringify!($name))
        }
    )*};
}

mod driver;
mod runtime;

fn refuse(name: &str) -> u32 {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let what = match () {
        () if has(&["TensorMap"]) => format!("the tensor memory accelerator (TMA, `{name}`)"),
        () if has(&["Tex", "Surf", "Array", "ChannelDesc"]) => {
            format!("textures or surfaces (`{name}`)")
        }
        () => format!("`{name}`"),
    };
    let code = host::refuse(&what, "test this on a real GPU");
    if name.starts_with("cuda") { crate::errors::remember(code) } else { code }
}

/// NVIDIA's own runtime starts with this private call. It is inside cuBLAS and NVIDIA's other libraries too.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable() -> u32 {
    let mut frames = [std::ptr::null_mut(); 8];
    // SAFETY: the buffer has that many entries, and `Dl_info` is plain pointers that may be null.
    let files = unsafe {
        let count = libc::backtrace(frames.as_mut_ptr(), frames.len() as i32);
        Vec::from_iter(frames[..count as usize].iter().filter_map(|frame| {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_known = libc::dladdr(*frame, &mut info) != 0 && !info.dli_fname.is_null();
            is_known.then(|| CStr::from_ptr(info.dli_fname).to_string_lossy())
        }))
    };
    let caller = files.iter().find(|file| Some(*file) != files.first());
    let caller = caller.and_then(|file| file.rsplit('/').next()).unwrap_or("the program");
    // That runtime asks for several tables, in each of its calls.
    static REPORTED: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    if let Ok(mut reported) = REPORTED.lock()
        && !reported.iter().any(|known| known == caller)
    {
        reported.push(caller.to_owned());
        match caller.starts_with("lib") {
            true => host::refuse(
                &format!("`{caller}`, with NVIDIA's own CUDA runtime inside it"),
                "test the code that needs this library on a real GPU",
            ),
            false => host::refuse(
                &format!("NVIDIA's static CUDA runtime (in `{caller}`)"),
                "build it with cuda-build under `cargo cuda-embed sim`, or link it with `-cudart=shared`",
            ),
        };
    }
    cuda_embed_sim_driver::code::NOT_SUPPORTED
}
