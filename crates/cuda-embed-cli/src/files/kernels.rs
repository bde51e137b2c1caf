//! The kernels of every entry, read on several threads: decompression is nearly all the work.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_fatbin::{Binary, Decoder, Entry, Error, Kernel};

/// Each thread holds one decompressed entry, so this bounds memory too.
const MAX_THREADS: usize = 4;
/// Larger entries all go to one thread, so that only one of them is in memory.
const LARGE_BYTES: u64 = 16 << 20;

/// For each entry of the file, its kernels, if it is of a kind that lists them.
pub type Kernels = Vec<Option<Vec<Kernel>>>;

pub fn read(binary: &Binary) -> Result<Kernels, Error> {
    let entries: Vec<&Entry> = binary.entries().collect();
    // The members of a group stay together, so that it is decompressed once.
    let mut jobs =
        Vec::from_iter(entries.chunk_by(|a, b| a.is_grouped() && b.is_grouped()).enumerate());
    let size = |job: &[&Entry]| job.iter().map(|entry| entry.size()).sum::<u64>();
    // Largest first: each thread then allocates its buffer once, and they end together.
    jobs.sort_by_cached_key(|(_, job)| Reverse(size(job)));
    let (large, small) = jobs.split_at(jobs.partition_point(|(_, job)| size(job) > LARGE_BYTES));
    let next = AtomicUsize::new(0);
    let work = |own: &[(usize, &[&Entry])]| {
        let shared = std::iter::from_fn(|| small.get(next.fetch_add(1, Ordering::Relaxed)));
        let mut decoder = Decoder::new();
        let mut done: Vec<(usize, Result<Kernels, Error>)> = Vec::new();
        for &(index, job) in own.iter().chain(shared) {
            done.push((index, job.iter().map(|entry| decoder.kernels(entry)).collect()));
        }
        done
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut done = std::thread::scope(|scope| {
        let threads = cores.min(MAX_THREADS).min(small.len());
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(|| work(&[]))).collect();
        let mut done = work(large);
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|&(index, _)| index);
    let mut all = Vec::with_capacity(entries.len());
    for (_, kernels) in done {
        all.extend(kernels?);
    }
    Ok(all)
}

/// C++ names by symbol. A kernel recurs for every target, and is demangled once.
pub fn demangle(kernels: &Kernels) -> HashMap<&str, Option<String>> {
    let mut names = HashMap::new();
    for kernel in kernels.iter().flatten().flatten() {
        names.entry(kernel.name()).or_insert_with(|| kernel.demangled());
    }
    names
}
