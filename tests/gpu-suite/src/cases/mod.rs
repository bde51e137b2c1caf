//! The cases, one file for each topic.

pub mod basics;
mod dispatch;
mod errors;
mod hardware;
mod images;
mod incremental;
mod interop;
mod libraries;
mod options;
mod shapes;
mod shared;
mod types;
mod variables;

use crate::case::Case;

pub fn all() -> impl Iterator<Item = Case> {
    let topics = [
        basics::CASES,
        dispatch::CASES,
        shapes::CASES,
        options::CASES,
        hardware::CASES,
        variables::CASES,
        interop::CASES,
        images::CASES,
        incremental::CASES,
        libraries::CASES,
        errors::CASES,
        types::CASES,
        shared::CASES,
    ];
    topics.into_iter().flatten().copied()
}
