//! The function that launches one kernel.

use std::collections::HashSet;

use cuda_embed_manifest::{Param, Type};
use syn::Error;

use super::idents;
use super::input::{Glob, Input};
use super::records::Records;
use crate::package::Module;

const RUNTIME: &str = "::cuda_embed_runtime";

pub struct Launchers<'a, 'r> {
    pub module: &'a Module,
    pub input: &'a Input,
    pub records: &'a mut Records<'r>,
}

impl Launchers<'_, '_> {
    /// The function `name`, `depth` modules below the records. Records that share a C++ name are
    /// named after `label`.
    pub fn write(&mut self, name: &str, label: &str, index: usize, depth: usize) -> String {
        let interface = &self.module.interface;
        let kernel = &interface.kernels[index];
        self.records.now_used_by(label);
        let mut taken = HashSet::from(["stream", "launch"].map(str::to_owned));
        let (mut generics, mut params, mut args) = (String::new(), String::new(), String::new());
        for (position, param) in kernel.params.iter().enumerate() {
            let name = idents::parameter(&param.name, position);
            // A parameter may shadow neither a constant nor an enum's twin, which is a tuple struct.
            let is_an_item = interface.records.contains_key(&name)
                || interface.constants.iter().any(|constant| constant.name == name);
            let name = idents::unique(&if is_an_item { name + "_" } else { name }, &mut taken);
            let Type::Pointer { to, writable } = &param.ty else {
                params += &format!(", {name}: {}", self.records.rust_type(&param.ty, depth));
                args += &format!("{RUNTIME}::__private::Arg::value(&{name}),");
                continue;
            };
            let element = if **to == Type::Void {
                generics += &format!("Element{position},");
                format!("Element{position}")
            } else {
                self.records.rust_type(to, depth)
            };
            let (reference, buffer, arg) = match *writable && !is_read_only(self.input, param) {
                true => ("&mut", "BufferMut", "unique"),
                false => ("&", "Buffer", "shared"),
            };
            params += &format!(", {name}: {reference} impl {RUNTIME}::{buffer}<{element}>");
            args += &format!("{RUNTIME}::__private::Arg::{arg}({name}),");
        }
        let doc = format!(
            "Launches `{}`.\n\n# Safety\n\nWith this grid and these arguments, the kernel must stay within its \
             buffers, leave only valid values in them, and be free of data races.",
            kernel.signature()
        );
        format!(
            "#[doc = {doc:?}]
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn {name}<{generics}>(
                stream: &{RUNTIME}::cudarc::driver::CudaStream, launch: {RUNTIME}::Launch{params}
            ) -> ::core::result::Result<(), {RUNTIME}::Error> {{
                unsafe {{ {RUNTIME}::__private::launch(&{module}, {index}, stream, launch, [{args}]) }}
            }}\n",
            module = self.module.path(),
        )
    }
}

pub fn is_read_only(input: &Input, param: &Param) -> bool {
    input.read_only.iter().any(|glob| names(glob, param))
}

/// By its C++ name or its Rust name.
fn names(glob: &Glob, param: &Param) -> bool {
    glob.matches(&param.name) || glob.matches(&idents::snake_case(&param.name))
}

/// Refuses a name in `read_only` that none of the pointers among `params` has.
pub fn expect_read_only<'a>(
    input: &Input,
    params: impl Iterator<Item = &'a Param> + Clone,
) -> syn::Result<()> {
    let pointers = params.filter(|param| matches!(param.ty, Type::Pointer { .. }));
    let unused = input.read_only.iter().filter(|glob| !pointers.clone().any(|it| names(glob, it)));
    crate::combined(unused.map(|Glob { text, span, .. }| {
        Error::new(*span, format!("nothing that is bound has a pointer parameter called `{text}`"))
    }))
}
