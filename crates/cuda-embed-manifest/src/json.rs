//! JSON for the manifest and for `cuda-build`'s own files. It is nojson's, since serde would add a
//! quarter to the time of a new user's first build.

pub use nojson::{DisplayJson, JsonFormatter, JsonParseError, RawJson, RawJsonValue};

/// What can be read from JSON.
pub trait FromJson: for<'t, 'r> TryFrom<RawJsonValue<'t, 'r>, Error = JsonParseError> {}

impl<T: for<'t, 'r> TryFrom<RawJsonValue<'t, 'r>, Error = JsonParseError>> FromJson for T {}

/// Reads a whole text.
pub fn parse<T: FromJson>(text: &str) -> Result<T, JsonParseError> {
    RawJson::parse(text)?.value().try_into()
}

/// Reads a member that must be there.
pub fn member<T: FromJson>(object: RawJsonValue, name: &str) -> Result<T, JsonParseError> {
    object.to_member(name)?.required()?.try_into()
}

/// On one line.
pub fn compact(value: &dyn DisplayJson) -> String {
    nojson::Json(value).to_string()
}

/// With a line for each value, for files that users commit.
pub fn pretty(value: &dyn DisplayJson) -> String {
    let write = |f: &mut JsonFormatter| {
        f.set_indent_size(2);
        f.set_spacing(true);
        f.value(value)
    };
    nojson::json(write).to_string()
}

/// Stores a struct as an object with these members. One in brackets is left out while it has its
/// default. Unknown members are ignored, and a field that is not listed does not compile.
#[macro_export]
macro_rules! json_object {
    ($type:ident: $($($required:ident)? $([$optional:ident])?),*) => {
        const _: () = {
            use $crate::json::*;

            impl DisplayJson for $type {
                fn fmt(&self, f: &mut JsonFormatter) -> std::fmt::Result {
                    f.object(|f| {
                        $(
                            $(f.member(stringify!($required), &self.$required as &dyn DisplayJson)?;)?
                            $(if !is_default(&self.$optional) {
                                f.member(stringify!($optional), &self.$optional as &dyn DisplayJson)?;
                            })?
                        )*
                        Ok(())
                    })
                }
            }

            impl TryFrom<RawJsonValue<'_, '_>> for $type {
                type Error = JsonParseError;

                fn try_from(object: RawJsonValue) -> Result<Self, JsonParseError> {
                    Ok(Self {$(
                        $($required: member(object, stringify!($required))?)?
                        $($optional: match object.to_member(stringify!($optional))?.optional() {
                            Some(value) => value.try_into()?,
                            None => Default::default(),
                        })?
                    ),*})
                }
            }
        };
    };
}

#[doc(hidden)]
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
