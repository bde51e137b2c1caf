//! What a library has in place of a kernel that was left out.
//!
//! Its host code may launch the kernel in any way, and may never look at an error. So the kernel
//! still exists, and fails an assertion that names the cause.

use super::pieces::{self, Lines, Pieces};
use super::plan::Plan;
use crate::base::error::{Error, Result};

/// The one thread whose indices are all 0 calls `assert`'s function in the driver.
const BODY: &str = "
{
\t.reg .pred %p;
\t.reg .b32 %r<2>;
\t.reg .b64 %rd<3>;
\tmov.u32 %r0, 0;
INDICES\tsetp.ne.u32 %p, %r0, 0;
\t@%p ret;
\tcvta.global.u64 %rd0, $left_out$why;
\tcvta.global.u64 %rd1, $left_out$file;
\tcvta.global.u64 %rd2, $left_out$NUMBER;
\t{
\t.param .b64 param0;
\t.param .b64 param1;
\t.param .b32 param2;
\t.param .b64 param3;
\t.param .b64 param4;
\tst.param.b64 [param0], %rd0;
\tst.param.b64 [param1], %rd1;
\tst.param.b32 [param2], 0;
\tst.param.b64 [param3], %rd2;
\tst.param.b64 [param4], 1;
\tcall.uni __assertfail, (param0, param1, param2, param3, param4);
\t}
\tret;
}
";
const ASSERT: &str = ".extern .func __assertfail
(
\t.param .b64 __assertfail_param_0,
\t.param .b64 __assertfail_param_1,
\t.param .b32 __assertfail_param_2,
\t.param .b64 __assertfail_param_3,
\t.param .b64 __assertfail_param_4
)
;
";

/// A kernel for each of the plan's that is not wanted. `file` is the source, and `why` the message.
pub(super) fn stand_ins(
    plan: &Plan,
    is_wanted: &dyn Fn(&String) -> bool,
    file: &str,
    why: &str,
) -> Result<Pieces> {
    let indices =
        ["tid", "ctaid"].iter().flat_map(|of| ["x", "y", "z"].map(|axis| format!("%{of}.{axis}")));
    let indices = String::from_iter(
        indices.map(|it| format!("\tmov.u32 %r1, {it};\n\tor.b32 %r0, %r0, %r1;\n")),
    );
    let mut ptx =
        [&plan.unoptimised.header, "\n", ASSERT, &string("why", why), &string("file", file)]
            .concat();
    let left_out = plan.kernels.keys().filter(|symbol| !is_wanted(symbol));
    for (number, piece) in left_out.filter_map(|symbol| plan.unoptimised.get(symbol)).enumerate() {
        let (number, name) = (number.to_string(), cuda_fatbin::cpp_name(&piece.name));
        ptx += &string(&number, name.as_ref().unwrap_or(&piece.name));
        ptx += piece.signature();
        ptx += &BODY.replace("INDICES", &indices).replace("NUMBER", &number);
    }
    pieces::read(&ptx, Lines::Drop).map_err(|why| Error::bug(&why))
}

fn string(name: &str, text: &str) -> String {
    let bytes = String::from_iter(text.bytes().map(|byte| format!("{byte}, ")));
    format!(".global .align 1 .b8 $left_out${name}[{}] = {{{bytes}0}};\n", text.len() + 1)
}
