//! Finds a finished product again, with no compiler run, while all that it read is unchanged.

mod header_search;
pub(crate) mod mentions;
pub(crate) mod record;
pub(super) mod text_record;
