//! The cases, one file for each topic.

pub mod basics;
mod dispatch;
mod errors;
mod images;
mod options;
mod types;

use crate::case::Case;

pub fn all() -> impl Iterator<Item = Case> {
    let topics = [
        basics::CASES,
        dispatch::CASES,
        options::CASES,
        images::CASES,
        errors::CASES,
        types::CASES,
    ];
    topics.into_iter().flatten().copied()
}
