//! A value that one future of a build hands to another.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

pub(crate) struct Once<T> {
    value: RefCell<Option<T>>,
    is_closed: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self { value: RefCell::new(None), is_closed: Cell::new(false), waker: Cell::new(None) }
    }
}

impl<T> Once<T> {
    pub fn set(&self, value: T) {
        self.value.replace(Some(value));
        self.close();
    }

    /// Says that no value will come, unless one has.
    pub fn close(&self) {
        self.is_closed.set(true);
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    /// The future that sets the value must be polled before this one, as the first of a `join` is.
    /// The engine polls again only when a task ends.
    pub async fn get(&self) -> Option<T> {
        poll_fn(|context| {
            self.waker.set(Some(context.waker().clone()));
            if self.is_closed.get() { Poll::Ready(self.value.take()) } else { Poll::Pending }
        })
        .await
    }
}
