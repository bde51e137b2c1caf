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

/// The results in order, or an error. All futures run to their end even after
/// an error, so that a message can say which targets fail and which do not.
pub(crate) async fn try_join_all<T>(
    futures: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let parent = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let waker = || Arc::new(ChildWaker { is_woken: AtomicBool::new(true), parent: parent.clone() });
    let mut children =
        Vec::from_iter(futures.into_iter().map(|future| (Box::pin(future), waker(), None)));
    let mut unfinished = children.len();
    poll_fn(|_| {
        for (future, waker, result) in &mut children {
            if result.is_none() && waker.is_woken.swap(false, Ordering::SeqCst) {
                poll_into(future.as_mut(), &Waker::from(waker.clone()), result);
                unfinished -= usize::from(result.is_some());
            }
        }
        if unfinished == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    let mut results = Vec::from_iter(children.into_iter().filter_map(|(.., result)| result));
    // A cause goes before the errors that only say that the build was stopped.
    results.sort_by_key(|result| !result.as_ref().is_err_and(|error| !error.is_consequence()));
    results.into_iter().collect()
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

fn poll_into<F: Future>(future: Pin<&mut F>, waker: &Waker, result: &mut Option<F::Output>) {
    if result.is_none()
        && let Poll::Ready(value) = future.poll(&mut Context::from_waker(waker))
    {
        *result = Some(value);
    }
}
