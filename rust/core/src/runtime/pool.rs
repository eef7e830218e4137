//! The worker threads. Rayon's global pool hangs in a forked child, so ours is keyed by process id.

use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

struct Pool {
    process: u32,
    threads: ThreadPool,
}

/// A pool of at least `workers` threads in this process, or `None` if the system will not start them.
///
/// No lock guards it, since a fork could copy the lock while it is held. A replaced pool is leaked: in a child its
/// threads do not exist and cannot be joined, and otherwise another run may still be using it.
pub fn with_at_least(workers: usize) -> Option<&'static ThreadPool> {
    static CURRENT: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    // SAFETY: the pointer is null or comes from `Box::leak` below, and a pool is never freed or changed.
    let current = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
    if let Some(pool) = current.filter(|pool| pool.process == process && pool.threads.current_num_threads() >= workers)
    {
        return Some(&pool.threads);
    }
    // Growing by doubling bounds the threads that are leaked.
    let builder = ThreadPoolBuilder::new().num_threads((workers + 1).next_power_of_two() - 1);
    let threads = builder.thread_name(|index| format!("ulam-{index}")).build().ok()?;
    let pool: &'static Pool = Box::leak(Box::new(Pool { process, threads }));
    CURRENT.store(std::ptr::from_ref(pool).cast_mut(), Ordering::Release);
    Some(&pool.threads)
}

/// The cores that this process may use. Asking reads several files, so the answer is kept for each process.
pub fn available_threads() -> usize {
    static PROCESS_AND_COUNT: AtomicU64 = AtomicU64::new(0);
    let (process, mut known) = (u64::from(std::process::id()), PROCESS_AND_COUNT.load(Ordering::Relaxed));
    if known >> 32 != process {
        known = process << 32 | std::thread::available_parallelism().map_or(1, usize::from) as u64;
        PROCESS_AND_COUNT.store(known, Ordering::Relaxed);
    }
    known as u32 as usize
}
