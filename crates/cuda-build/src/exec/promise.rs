//! A result that a worker thread will fill in.

use std::future::poll_fn;
use std::sync::Mutex;
use std::task::{Poll, Waker};

use super::Failure;
use crate::base::env::lock;

pub(super) struct Promise<T>(Mutex<(Slot<T>, Vec<Waker>)>);

type Slot<T> = Option<Result<T, Failure>>;

impl<T: Clone> Promise<T> {
    pub fn new() -> Self {
        Self(Mutex::new((None, Vec::new())))
    }

    pub fn fulfil(&self, result: Result<T, Failure>) {
        let (slot, wakers) = &mut *lock(&self.0);
        *slot = Some(result);
        wakers.drain(..).for_each(Waker::wake);
    }

    pub async fn result(&self) -> Result<T, Failure> {
        poll_fn(|context| {
            let (slot, wakers) = &mut *lock(&self.0);
            if !wakers.iter().any(|known| known.will_wake(context.waker())) {
                wakers.push(context.waker().clone());
            }
            slot.clone().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
