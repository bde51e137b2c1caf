//! The manifest as JSON. Prebuilt folders hold this form, so it is fixed for good.

use std::fmt;

use crate::json::{DisplayJson, JsonFormatter, JsonParseError, RawJsonValue, member};
use crate::*;

json_object!(Manifest: version, modules, [libraries]);
json_object!(Module: name, code, interface);
json_object!(Interface: kernels, [globals], [records], [constants], [exports]);
json_object!(Kernel: symbol, [names], [location], archs, [block_size], params);
json_object!(Param: [name], ty, [cpp], [align]);
json_object!(Global: symbol, name, [location], ty, cpp, [is_read_only], [is_managed]);
json_object!(Constant: name, expression, ty, bytes);
json_object!(Export: name, ty);
json_object!(Library: name, interface, [symbol_suffix], [stub], [is_check_only]);
json_object!(HostInterface: functions, [records], [constants], [exports]);
json_object!(Function: symbol, name, is_extern_c, [location], [signature]);
json_object!(Signature: params, result, [is_variadic], [convention], [footprints]);
json_object!(Footprint: [bytes], align, member_align, [form]);
json_object!(Location: file, line);
json_object!(Record: size, [align], body);
json_object!(Field: [name], offset, ty);

impl DisplayJson for Type {
    fn fmt(&self, f: &mut JsonFormatter) -> fmt::Result {
        f.string(self)
    }
}

impl TryFrom<RawJsonValue<'_, '_>> for Type {
    type Error = JsonParseError;

    fn try_from(value: RawJsonValue) -> Result<Self, JsonParseError> {
        value.to_unquoted_string_str()?.parse().map_err(|why: String| value.invalid(why))
    }
}

impl DisplayJson for Code {
    fn fmt(&self, f: &mut JsonFormatter) -> fmt::Result {
        match self {
            Self::Fatbin { file, len } => {
                let members: [(&str, &dyn DisplayJson); 2] = [("file", file), ("len", len)];
                write_variant(f, "fatbin", &nojson::object(|f| f.members(members)))
            }
            Self::Shards { file, places } => {
                let members = [("file", file), ("places", places)];
                write_variant(f, "shards", &nojson::object(|f| f.members(members)))
            }
            Self::Absent { cause, is_check_only } => {
                let members: [(&str, &dyn DisplayJson); 2] =
                    [("cause", cause), ("is_check_only", is_check_only)];
                write_variant(f, "absent", &nojson::object(|f| f.members(members)))
            }
        }
    }
}

impl TryFrom<RawJsonValue<'_, '_>> for Code {
    type Error = JsonParseError;

    fn try_from(value: RawJsonValue) -> Result<Self, JsonParseError> {
        Ok(match variant(value)? {
            ("fatbin", it) => Self::Fatbin { file: member(it, "file")?, len: member(it, "len")? },
            ("shards", it) => {
                Self::Shards { file: member(it, "file")?, places: member(it, "places")? }
            }
            ("absent", it) => Self::Absent {
                cause: member(it, "cause")?,
                is_check_only: member(it, "is_check_only")?,
            },
            (other, _) => return Err(value.invalid(format!("unknown kind of code `{other}`"))),
        })
    }
}

impl DisplayJson for Body {
    fn fmt(&self, f: &mut JsonFormatter) -> fmt::Result {
        match self {
            Self::Struct(fields) => write_variant(f, "struct", fields),
            Self::Union(fields) => write_variant(f, "union", fields),
            Self::Enum(values) => {
                let pairs = values.iter().map(|(name, value)| [name as &dyn DisplayJson, value]);
                write_variant(f, "enum", &Vec::from_iter(pairs))
            }
            Self::Opaque => f.string("opaque"),
        }
    }
}

impl TryFrom<RawJsonValue<'_, '_>> for Body {
    type Error = JsonParseError;

    fn try_from(value: RawJsonValue) -> Result<Self, JsonParseError> {
        let enumerator = |pair: RawJsonValue| {
            let [name, number]: [RawJsonValue; 2] = pair.try_into()?;
            Ok((name.try_into()?, number.try_into()?))
        };
        if value.as_string_str().is_ok_and(|text| text == "opaque") {
            return Ok(Self::Opaque);
        }
        Ok(match variant(value)? {
            ("struct", it) => Self::Struct(it.try_into()?),
            ("union", it) => Self::Union(it.try_into()?),
            ("enum", it) => Self::Enum(it.to_array()?.map(enumerator).collect::<Result<_, _>>()?),
            (other, _) => return Err(value.invalid(format!("unknown kind of type `{other}`"))),
        })
    }
}

/// A variant of an enum is an object with one member.
fn write_variant(f: &mut JsonFormatter, name: &str, content: &dyn DisplayJson) -> fmt::Result {
    f.object(|f| f.member(name, content))
}

fn variant<'t, 'r>(
    value: RawJsonValue<'t, 'r>,
) -> Result<(&'t str, RawJsonValue<'t, 'r>), JsonParseError> {
    let (name, content) = value.to_object()?.next().ok_or_else(|| value.invalid("it is empty"))?;
    Ok((name.as_string_str()?, content))
}
