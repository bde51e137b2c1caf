//! What a compile read and said.

use std::cell::RefCell;
use std::rc::Rc;

use cuda_fatbin::Arch;

use super::{Dependencies, Miss, Purpose, ResourceUsage, Stage};
use crate::base::sorted::sort_by;
use crate::base::warnings::without_repeats;

/// Messages, after where they came from. Sorting makes their order independent of the schedule.
type Messages = (Stage, Option<usize>, Option<Arch>, Vec<String>);

/// The steps of a compile add to this as they end, in any order.
#[derive(Default)]
pub(crate) struct Log {
    entries: RefCell<Entries>,
    /// Why the cache did not serve the product whole, or `None` if it did.
    pub miss: Rc<RefCell<Option<Miss>>>,
    /// How each source was compiled, for `timings`. No record keeps these.
    pub notes: Rc<RefCell<Vec<(usize, String)>>>,
}

#[derive(Default)]
struct Entries {
    dependencies: Dependencies,
    usage: Vec<ResourceUsage>,
    messages: Vec<Messages>,
}

/// The contents of a finished log.
pub(crate) struct Summary {
    pub dependencies: Dependencies,
    pub warnings: Vec<String>,
    /// This is empty unless the product has a budget.
    pub usage: Vec<ResourceUsage>,
}

impl Log {
    /// An empty log for one source of this log's product.
    pub fn for_source(&self) -> Self {
        Self { entries: RefCell::default(), miss: self.miss.clone(), notes: self.notes.clone() }
    }

    /// Adds what the compile of one source read and said.
    pub fn merge(&self, source: usize, Summary { dependencies, warnings, usage }: Summary) {
        let entries = &mut *self.entries.borrow_mut();
        entries.dependencies.merge(dependencies);
        entries.usage.extend(usage);
        entries.messages.push((Stage::Preprocess, Some(source), None, warnings));
    }

    pub fn add_dependencies(&self, source: Option<usize>, read: Dependencies) {
        if let (Some(miss), Some(source)) = (&mut *self.miss.borrow_mut(), source) {
            miss.note_read(source, &read);
        }
        self.entries.borrow_mut().dependencies.merge(read);
    }

    pub fn add_usage(&self, usage: Vec<ResourceUsage>) {
        self.entries.borrow_mut().usage.extend(usage);
    }

    /// Keeps what a tool said, as warnings.
    pub fn add_tool_output(&self, purpose: &Purpose, said: &str) {
        let messages = super::report::readable(said, purpose);
        if !messages.is_empty() {
            let arch = purpose.archs.first().copied();
            self.entries.borrow_mut().messages.push((
                purpose.stage,
                purpose.source,
                arch,
                messages,
            ));
        }
    }

    /// Adds a warning of our own, which follows those of the tools.
    pub fn warn(&self, message: String) {
        self.entries.borrow_mut().messages.push((Stage::Bookkeeping, None, None, vec![message]));
    }

    pub fn note(&self, source: usize, note: String) {
        self.notes.borrow_mut().push((source, note));
    }

    /// Keeps the product out of the cache, since it read something that no record can check.
    pub fn forgo_record(&self) {
        self.entries.borrow_mut().dependencies.is_incomplete = true;
    }

    /// Empties the log.
    pub fn take(&self) -> Summary {
        let Entries { dependencies, mut usage, mut messages } = self.entries.take();
        sort_by(&mut usage, Ord::cmp);
        usage.dedup();
        sort_by(&mut messages, Ord::cmp);
        let warnings = without_repeats(messages.into_iter().flat_map(|(.., messages)| messages));
        Summary { dependencies, warnings, usage }
    }
}
