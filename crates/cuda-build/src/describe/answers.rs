//! Joins the answers that each source gave on each target.

use std::collections::BTreeMap;
use std::rc::Rc;

use cuda_embed_manifest::{Body, Constant, Export, Interface, Record, Scalar, Type, record_name};
use cuda_fatbin::{Arch, Target};

use super::merge::{Import, refine};
use crate::base::error::list;
use crate::base::sorted::{set_of, sort_by};
use crate::spec::Question;

/// The elements of an array that a message shows.
const MOST_SHOWN: u64 = 32;

type Records = BTreeMap<String, Record>;

/// What one source says on one target.
#[derive(Clone)]
pub(crate) struct Reply {
    pub source: String,
    /// `None` is the host, for a library.
    pub arch: Option<Arch>,
    /// Its constants and exports are named by the numbers of their questions.
    pub answers: Rc<Interface>,
    /// The compiler's errors, by question. A question in neither has names that the source lacks.
    pub refusals: BTreeMap<usize, String>,
}

impl Reply {
    fn has_answer(&self, number: usize) -> bool {
        self.answer(number).is_some()
    }

    fn answer(&self, number: usize) -> Option<(&Type, &[u8])> {
        let (name, Interface { constants, exports, .. }) = (number.to_string(), &*self.answers);
        let constant = constants.iter().find(|it| it.name == name).map(|it| (&it.ty, &*it.bytes));
        constant.or_else(|| exports.iter().find(|it| it.name == name).map(|it| (&it.ty, &[][..])))
    }
}

/// The one answer to each question. Their types are added to `records`.
pub(crate) fn agree(
    questions: &[Question],
    replies: &[Reply],
    records: &mut Records,
) -> Result<(Vec<Constant>, Vec<Export>), String> {
    let (mut constants, mut exports, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for (number, question) in questions.iter().enumerate() {
        match (only_answer(number, replies, records), question) {
            (Err(why), _) => errors.push(format!("{question} {why}")),
            (Ok((_, bytes)), Question::Constant { .. }) if bytes.is_empty() => errors.push(format!(
                "{question} has a value that Rust cannot hold, such as an address or a `long double`; \
                 ask for a number, a string, or an array or struct of numbers"
            )),
            (Ok((ty, bytes)), Question::Constant { name, expression }) => {
                constants.push(Constant { name: name.clone(), expression: expression.clone(), ty, bytes });
            }
            (Ok((ty, _)), Question::Type { name }) => exports.push(Export { name: name.clone(), ty }),
        }
    }
    if errors.is_empty() { Ok((constants, exports)) } else { Err(errors.join("\n")) }
}

/// An answer, or `None` for the lack of one, with the replies that gave it.
type Group<'a> = (Option<(Type, Vec<u8>)>, Vec<&'a Reply>);

fn only_answer(
    number: usize,
    replies: &[Reply],
    records: &mut Records,
) -> Result<(Type, Vec<u8>), String> {
    let knowing = set_of(replies.iter().filter(|it| it.has_answer(number)).map(|it| &it.source));
    let mut groups: Vec<Group> = Vec::new();
    for reply in replies.iter().filter(|reply| knowing.contains(&reply.source)) {
        let answer = reply.answer(number).map(|(ty, bytes)| {
            let mut ty = ty.clone();
            Import::new(records, &reply.answers.records).ty(&mut ty);
            (ty, bytes.to_vec())
        });
        let same = groups.iter_mut().position(|(known, _)| match (known, &answer) {
            (Some(known), Some(new)) => known.1 == new.1 && refine(&mut known.0, &new.0),
            (known, new) => known == new,
        });
        match same {
            Some(index) => groups[index].1.push(reply),
            None => groups.push((answer, vec![reply])),
        }
    }
    match &groups[..] {
        [(Some(answer), _)] => Ok(answer.clone()),
        [] => Err(match replies.iter().find_map(|it| Some((it, it.refusals.get(&number)?))) {
            Some((reply, error)) => {
                format!("does not compile at the end of {}:\n{error}", reply.source)
            }
            None => {
                "has a name that no source declares; check its spelling. It is read at the end \
                     of each source, where a macro may have been undefined"
                    .to_owned()
            }
        }),
        _ => {
            let line = |(answer, replies): &Group| {
                let value = answer.as_ref().map(|(ty, bytes)| show(ty, bytes, records));
                format!("\n  {}  ({})", value.as_deref().unwrap_or("not defined"), places(replies))
            };
            Err(format!(
                "is not the same everywhere:{}\n\
                 Rust has one definition, so keep `__CUDA_ARCH__` out of it, or give each its own name.",
                String::from_iter(groups.iter().map(line))
            ))
        }
    }
}

/// `a.cu for sm_75, sm_80; b.cu for sm_75`
fn places(replies: &[&Reply]) -> String {
    let mut archs = BTreeMap::<&str, Vec<Option<Target>>>::new();
    for reply in replies {
        archs.entry(&reply.source).or_default().push(reply.arch.map(Target::sm));
    }
    let name = |target: Option<Target>| target.map_or("the host".to_owned(), |it| it.to_string());
    let place = |(source, mut targets): (&str, Vec<_>)| {
        sort_by(&mut targets, Ord::cmp);
        format!("{source} for {}", list(targets.into_iter().map(name)))
    };
    Vec::from_iter(archs.into_iter().map(place)).join("; ")
}

/// A value as Rust would write it. With no bytes it is the type.
fn show(ty: &Type, bytes: &[u8], records: &Records) -> String {
    let part = |ty: &Type, offset: u64| {
        let range = offset as usize..(offset + ty.size(records)) as usize;
        show(ty, bytes.get(range).unwrap_or_default(), records)
    };
    match ty {
        Type::Record(key) => {
            let (name, Record { size, body, .. }) = (record_name(key), &records[key]);
            let parts: Vec<_> = match body {
                Body::Enum(_) if !bytes.is_empty() => return format!("{name}({})", signed(bytes)),
                Body::Enum(variants) => {
                    variants.iter().map(|(name, value)| format!("{name} = {value}")).collect()
                }
                _ => body
                    .fields()
                    .iter()
                    .map(|it| format!("{}: {}", it.name, part(&it.ty, it.offset)))
                    .collect(),
            };
            let size = if bytes.is_empty() { format!(" of {size} bytes") } else { String::new() };
            format!("{name} {{ {} }}{size}", parts.join(", "))
        }
        _ if bytes.is_empty() => ty.to_string(),
        Type::Array { of, .. } if **of == Type::Scalar(Scalar::Char) => {
            format!("{:?}", String::from_utf8_lossy(bytes).trim_end_matches('\0'))
        }
        Type::Array { of, len } => {
            let shown = (0..MOST_SHOWN.min(*len)).map(|index| part(of, index * of.size(records)));
            format!("[{}{}]", list(shown), if *len > MOST_SHOWN { ", ..." } else { "" })
        }
        Type::Scalar(Scalar::Bool) => (bytes != [0]).to_string(),
        Type::Scalar(Scalar::F32) => format!("{:?}f32", f32::from_bits(unsigned(bytes) as u32)),
        Type::Scalar(Scalar::F64) => format!("{:?}f64", f64::from_bits(unsigned(bytes) as u64)),
        Type::Scalar(scalar) if scalar.name().starts_with('i') => format!("{}{ty}", signed(bytes)),
        Type::Scalar(scalar) if scalar.name().starts_with('u') => {
            format!("{}{ty}", unsigned(bytes))
        }
        _ => format!("{ty} {bytes:?}"),
    }
}

fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |high, byte| high << 8 | u128::from(*byte))
}

fn signed(bytes: &[u8]) -> i128 {
    let unused = 128 - 8 * bytes.len().clamp(1, 16);
    (unsigned(bytes) << unused) as i128 >> unused
}
