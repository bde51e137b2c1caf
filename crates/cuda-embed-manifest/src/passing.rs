//! The facts about a host function's values from which its calling convention picks their registers.

macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$attr:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$attr])* $variant,)*
        }

        const _: () = {
            use crate::json::{DisplayJson, JsonFormatter, JsonParseError, RawJsonValue};

            impl DisplayJson for $name {
                fn fmt(&self, f: &mut JsonFormatter) -> std::fmt::Result {
                    f.string(match self { $(Self::$variant => $text,)* })
                }
            }

            impl TryFrom<RawJsonValue<'_, '_>> for $name {
                type Error = JsonParseError;

                /// A later release's value reads as `Unknown`, which no check accepts.
                fn try_from(value: RawJsonValue) -> Result<Self, JsonParseError> {
                    Ok(match value.as_string_str()? {
                        $($text => Self::$variant,)*
                        _ => Self::Unknown,
                    })
                }
            }
        };
    };
}

named_enum! {
    /// A calling convention.
    Convention {
        /// x86-64 outside Windows.
        #[default]
        SystemV "system_v",
        /// Arm's 64-bit procedure call standard.
        Aarch64 "aarch64",
        /// Windows x64.
        Windows "windows",
        /// Windows x64 on another system, by `__attribute__((ms_abi))`.
        MsAbi "ms_abi",
        /// Any other.
        Unknown "unknown",
    }
}

named_enum! {
    /// What decides how a value is passed, beside its bytes.
    Form {
        /// Nothing does.
        #[default]
        Plain "plain",
        /// A member is off its alignment.
        Misaligned "misaligned",
        /// A narrow integer that the function expects with its sign extended to 32 bits.
        SignExtended "sign_extended",
        /// A narrow integer that the function expects with zeros up to 32 bits.
        ZeroExtended "zero_extended",
        /// A result that goes through memory whatever its size, though its bytes may be copied.
        InMemory "in_memory",
        /// A class whose bytes may not be copied, and that no pointer can stand for.
        NotCopyable "not_copyable",
        /// The compiler's output does not tell, or the registers are ones that Rust cannot use.
        Unknown "unknown",
    }
}

/// One parameter or result, as a calling convention sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// A letter for each byte. It is empty for a value of more than [`Self::LARGEST`] bytes.
    ///
    /// `i` is an integer or a pointer, `s` a `float`, `d` a `double`, and `.` padding. `f` is a `float`
    /// or `double` of a value that has padding or mixes the two. `x` is a vector or another float.
    /// `?` is a gap that may be an unnamed bit-field.
    pub bytes: String,
    /// In bytes. It is 0 where it is not known, or where the compiler misplaces the value on the stack.
    pub align: u32,
    /// The alignment that its members give it, without its own `alignas`. It is 0 where it is not known.
    pub member_align: u32,
    /// What else counts.
    pub form: Form,
}

impl Footprint {
    /// No value that Rust can pass goes in registers if it has more bytes.
    pub const LARGEST: u64 = 32;
}
