//! The only code that reads the user's sources: preprocessing, and the records that spare it.

pub(crate) mod freshness;
pub(crate) mod preprocess;
