//! Turns the tools' output into messages for people.

use super::{Log, Product, Purpose};

mod cures;
mod diagnostics;
mod failure;

pub(crate) use cures::needs_device_runtime;
pub(crate) use diagnostics::readable;

pub(super) use failure::explain;

pub(crate) fn warn_undescribable(product: &Product, log: &Log, purpose: &Purpose, said: &str) {
    let messages = readable(said, purpose);
    let error = messages.iter().find(|message| message.contains("error"));
    log.warn(format!(
        "{} would not compile for sm_{}, which is among its targets though this build leaves it \
         out; if it is too old, say so with `.min_arch`\n{}",
        product.spec.title(),
        purpose.archs[0],
        error.and_then(|error| error.lines().next()).unwrap_or_default()
    ));
}
