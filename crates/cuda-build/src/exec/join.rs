//! Awaits several futures at once. `futures-util` has this too, but every user would compile it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use crate::base::error::Result;

/// Remembers which future was woken, so that thousands of waiting ones are not polled each time.
struct ChildWaker {
    is_woken: AtomicBool,
    parent: Waker,
}

impl Wake for ChildWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::SeqCst);
        self.parent.wake_by_ref();
    }
}

/// A future of any type. Code over these is compiled once, and not again for each caller.
type AnyFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// The results in order, or an error. All futures run to their end even after
/// an error, so that a message can say which targets fail and which do not.
pub(crate) fn try_join_all<'a, T>(
    futures: impl IntoIterator<Item = impl Future<Output = Result<T>> + 'a>,
) -> impl Future<Output = Result<Vec<T>>> {
    let mut boxed: Vec<AnyFuture<Result<T>>> = Vec::new();
    for future in futures {
        boxed.push(Box::pin(future));
    }
    results_of(boxed)
}

async fn results_of<T>(mut futures: Vec<AnyFuture<'_, Result<T>>>) -> Result<Vec<T>> {
    let mut results = Vec::new();
    results.resize_with(futures.len(), || None);
    poll_all(futures.len(), &mut |at, waker| {
        poll_into(futures[at].as_mut(), waker, &mut results[at]);
        results[at].is_some()
    })
    .await;
    let (mut values, mut consequence) = (Vec::new(), None);
    for result in results {
        match result {
            Some(Ok(value)) => values.push(value),
            // A cause goes before the errors that only say that the build was stopped.
            Some(Err(error)) if !error.is_consequence() => return Err(error),
            Some(Err(error)) => consequence = Some(error),
            None => {}
        }
    }
    consequence.map_or(Ok(values), Err)
}

/// Calls `poll` with the index of each future that was woken, until it has said of all that they ended.
async fn poll_all(count: usize, poll: &mut dyn FnMut(usize, &Waker) -> bool) {
    let parent = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let waker = || Arc::new(ChildWaker { is_woken: AtomicBool::new(true), parent: parent.clone() });
    let mut waiting = Vec::from_iter((0..count).map(|at| (at, waker())));
    poll_fn(|_| {
        waiting.retain(|(at, waker)| {
            let is_woken = waker.is_woken.swap(false, Ordering::SeqCst);
            !(is_woken && poll(*at, &Waker::from(waker.clone())))
        });
        if waiting.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Both results, or the error that is a cause and not a consequence.
pub(crate) async fn try_join<A, B>(
    first: impl Future<Output = Result<A>>,
    second: impl Future<Output = Result<B>>,
) -> Result<(A, B)> {
    match join(first, second).await {
        (Err(first), Err(second)) if first.is_consequence() => Err(second),
        (first, second) => Ok((first?, second?)),
    }
}

pub(crate) async fn join<A: Future, B: Future>(first: A, second: B) -> (A::Output, B::Output) {
    let (mut first, mut second) = (pin!(first), pin!(second));
    let mut results = (None, None);
    poll_fn(|context| {
        poll_into(first.as_mut(), context.waker(), &mut results.0);
        poll_into(second.as_mut(), context.waker(), &mut results.1);
        match (results.0.take(), results.1.take()) {
            (Some(first), Some(second)) => Poll::Ready((first, second)),
            unfinished => {
                results = unfinished;
                Poll::Pending
            }
        }
    })
    .await
}

fn poll_into<F: Future + ?Sized>(
    future: Pin<&mut F>,
    waker: &Waker,
    result: &mut Option<F::Output>,
) {
    if result.is_none()
        && let Poll::Ready(value) = future.poll(&mut Context::from_waker(waker))
    {
        *result = Some(value);
    }
}
