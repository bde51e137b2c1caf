//! The steps that wait for the cluster or are on it. They take none of this machine's tokens or memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Cancel;
use super::task::{Place, RemoteWork, Task};

pub(super) struct RemotePool<P> {
    waiting: BTreeMap<Place, (Task<P>, RemoteWork)>,
    running: BTreeMap<Place, (Task<P>, Arc<Cancel>)>,
}

impl<P> RemotePool<P> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), running: BTreeMap::new() }
    }

    /// `task` is what this machine does if `attempt` fails.
    pub fn add(&mut self, place: Place, task: Task<P>, attempt: RemoteWork) {
        self.waiting.insert(place, (task, attempt));
    }

    /// The next attempt, if fewer than `slots` are running. It counts as running from now on.
    pub fn start_next(
        &mut self,
        slots: impl Fn() -> usize,
    ) -> Option<(Place, RemoteWork, Arc<Cancel>)> {
        let first = self.waiting.first_entry().filter(|_| self.running.len() < slots())?;
        let ((place, (task, attempt)), cancel) =
            (first.remove_entry(), Arc::new(Cancel::default()));
        self.running.insert(place, (task, cancel.clone()));
        Some((place, attempt, cancel))
    }

    pub fn finish(&mut self, place: Place) -> Option<Task<P>> {
        Some(self.running.remove(&place)?.0)
    }

    /// Stops the unwanted tasks that are running, and gives up those that wait.
    pub fn withdraw(&mut self, is_wanted: impl Fn(&P) -> bool) -> Vec<Task<P>> {
        let unwanted = self.running.values().filter(|(task, _)| !is_wanted(&task.purpose));
        unwanted.for_each(|(_, cancel)| cancel.cancel());
        let (wanted, unwanted): (BTreeMap<_, _>, _) = std::mem::take(&mut self.waiting)
            .into_iter()
            .partition(|(_, (task, _))| is_wanted(&task.purpose));
        self.waiting = wanted;
        unwanted.into_values().map(|(task, _)| task).collect()
    }

    /// How many tasks have not ended.
    pub fn unfinished(&self) -> usize {
        self.waiting.len() + self.running.len()
    }

    pub fn running(&self) -> impl Iterator<Item = &P> {
        self.running.values().map(|(task, _)| &task.purpose)
    }
}
