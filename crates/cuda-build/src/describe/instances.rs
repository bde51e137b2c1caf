//! Instances of template kernels that the build script asks for.

use std::collections::HashMap;

use cuda_fatbin::Ptx;

use super::names;

/// Starts the name of a variable that points to an instance. The rest is the request, in hex.
pub(super) const MARKER: &str = "__cuda_embed_instance_";

/// Lines for the end of a preprocessed source.
#[derive(Debug, PartialEq)]
pub(crate) struct Instantiation {
    pub always: String,
    /// For the debug compile only. It has `__device__`, which is a macro.
    pub for_types: String,
}

/// C++ that makes nvcc compile `instances`.
///
/// Taking a kernel's address in host code does that. The debug compile also stores the address in a
/// device variable, so that the instance is known by the words that asked for it, whatever typedefs,
/// expressions and default arguments they involve.
pub(crate) fn instantiation(instances: &[String]) -> Result<Instantiation, String> {
    let (mut host, mut device) = (String::new(), String::new());
    for instance in instances {
        let instance = names::tidy(&instance.split_whitespace().collect::<Vec<_>>().join(" "));
        if !is_template_id(&instance) {
            return Err(format!(
                "cannot instantiate {instance:?}: give a template kernel's name and arguments, \
                 as in \"img::fill<float, 4>\""
            ));
        }
        let hex: String = instance.bytes().map(|byte| format!("{byte:02x}")).collect();
        let keep = format!("void* __cuda_embed_keep_{hex} = (void*)&{instance};\n");
        if !host.contains(&keep) {
            host += &keep;
            device += &format!("__device__ void* {MARKER}{hex} = (void*)&{instance};\n");
        }
    }
    Ok(Instantiation { always: host, for_types: device })
}

/// Whether `text` is a name with template arguments, and can be nothing more than that in C++.
fn is_template_id(text: &str) -> bool {
    let Some((name, arguments)) = text.split_once('<') else { return false };
    let only =
        |text: &str, marks: &str| text.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
    !name.trim().is_empty()
        && only(name.trim(), "_:")
        && only(arguments, "_:<>, ()[]*&+-/%|^~!.'")
        && arguments.ends_with('>')
        && !arguments.contains("//")
        && !arguments.contains("/*")
}

/// The requests that each kernel's symbol answers.
pub(super) fn read<'a>(ptx: &Ptx, text: &'a str) -> HashMap<&'a str, Vec<String>> {
    let mut instances = HashMap::<_, Vec<_>>::new();
    for variable in ptx.variables() {
        let found = || {
            let hex = variable.name().strip_prefix(MARKER)?;
            let byte = |i| u8::from_str_radix(hex.get(i..i + 2)?, 16).ok();
            let request = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
            let (_, value) = text.split_once(&format!("{} = ", variable.name()))?;
            Some((value.split_once(';')?.0, String::from_utf8(request).ok()?))
        };
        if let Some((symbol, request)) = found() {
            instances.entry(symbol).or_default().push(request);
        }
    }
    instances
}
