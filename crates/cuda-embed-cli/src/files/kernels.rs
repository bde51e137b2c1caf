//! The kernels of every entry, read on several threads: decompression is nearly all the work.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_fatbin::{Binary, Decoder, Entry, Error, Kernel};

/// Each thread holds one decompressed entry, so this bounds memory too.
const MAX_THREADS: usize = 4;
/// Larger entries all go to one thread, so that only one of them is in memory.
const LARGE_BYTES: u64 = 32 << 20;

/// For each entry of the file, its kernels, if it is of a kind that lists them.
pub type Kernels = Vec<Option<Vec<Kernel>>>;

pub fn read(binary: &Binary) -> Result<Kernels, Error> {
    for_each_entry(&Vec::from_iter(binary.entries()), Decoder::kernels)
}

/// The results of `read` for each entry, in order.
pub fn for_each_entry<'a, T: Send>(
    entries: &[&Entry<'a>],
    read: impl Fn(&mut Decoder<'a>, &Entry<'a>) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    // The members of a group stay together, so that it is decompressed once.
    let mut jobs =
        Vec::from_iter(entries.chunk_by(|a, b| a.is_grouped() && b.is_grouped()).enumerate());
    let size = |job: &[&Entry]| job.iter().map(|entry| entry.size()).sum::<u64>();
    // Largest first: each thread then allocates its buffer once, and they end together.
    jobs.sort_by_cached_key(|(_, job)| Reverse(size(job)));
    let (large, small) = jobs.split_at(jobs.partition_point(|(_, job)| size(job) > LARGE_BYTES));
    let next = AtomicUsize::new(0);
    let mut done = on_threads(small.len(), |thread| {
        let own = if thread == 0 { large } else { &[] };
        let shared = std::iter::from_fn(|| small.get(next.fetch_add(1, Ordering::Relaxed)));
        let mut decoder = Decoder::new();
        let mut done: Vec<(usize, Result<Vec<T>, Error>)> = Vec::new();
        for &(index, job) in own.iter().chain(shared) {
            done.push((index, job.iter().map(|entry| read(&mut decoder, entry)).collect()));
        }
        done
    });
    done.sort_unstable_by_key(|&(index, _)| index);
    let mut all = Vec::with_capacity(entries.len());
    for (_, results) in done {
        all.extend(results?);
    }
    Ok(all)
}

/// Runs `work` on a few threads, but on no more than `most`. It is given the thread's number.
fn on_threads<T: Send>(most: usize, work: impl Fn(usize) -> Vec<T> + Sync) -> Vec<T> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let work = &work;
    std::thread::scope(|scope| {
        let numbers = 1..cores.min(MAX_THREADS).min(most);
        let helpers: Vec<_> = numbers.map(|number| scope.spawn(move || work(number))).collect();
        let mut done = work(0);
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    })
}

/// A symbol, and its C++ name if it has one.
pub type Named<'a> = (&'a str, Option<String>);

/// Each distinct symbol with its name, and for each of `symbols` its position among those. A kernel
/// recurs for every target, and is demangled once.
pub fn cpp_names<'a>(
    symbols: impl Iterator<Item = &'a str>,
    demangle: fn(&str) -> Option<String>,
) -> (Vec<Named<'a>>, Vec<usize>) {
    let (mut distinct, mut known) = (Vec::new(), HashMap::new());
    let position = |symbol| {
        *known.entry(symbol).or_insert_with(|| {
            distinct.push(symbol);
            distinct.len() - 1
        })
    };
    let positions = symbols.map(position).collect();
    let next = AtomicUsize::new(0);
    let mut named = on_threads(distinct.len() / 100, |_| {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let taken = taken.map_while(|at| Some((at, *distinct.get(at)?)));
        taken.map(|(at, symbol)| (at, (symbol, demangle(symbol)))).collect()
    });
    named.sort_unstable_by_key(|&(at, _)| at);
    (named.into_iter().map(|(_, named)| named).collect(), positions)
}

/// C++ names with their parameters, by symbol.
pub fn demangle(kernels: &Kernels) -> HashMap<&str, Option<String>> {
    let symbols = kernels.iter().flatten().flatten().map(Kernel::name);
    cpp_names(symbols, cuda_fatbin::cpp_signature).0.into_iter().collect()
}
