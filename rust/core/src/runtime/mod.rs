//! The run protocol: numbered chunks, worked on by any thread and merged in the order of their numbers.
//!
//! Algorithms fix their chunks without regard to the workers, so results have the same bits on any number of threads.

mod pool;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use pool::available_threads;

use crate::{Error, Result};

/// How often the monitor hears from a run.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How many finished chunks, for each thread, may wait for an earlier one. This bounds their memory.
const BACKLOG: usize = 16;

/// Hears of the work done and expected, on the thread that started the run. An error from it stops the run.
pub type Monitor<'a> = &'a (dyn Fn(u64, u64) -> Result<()> + Sync);

pub struct Runtime<'a> {
    threads: usize,
    monitor: Monitor<'a>,
    done: AtomicU64,
    expected: AtomicU64,
    last_poll: Mutex<Instant>,
}

/// Lets a long chunk report its work and learn that it should stop.
pub struct Pulse<'a> {
    runtime: &'a Runtime<'a>,
    chunk: u64,
    /// Chunks from this number on are no longer wanted.
    stop_from: &'a AtomicU64,
    on_calling_thread: bool,
}

impl Pulse<'_> {
    /// Counts `work` as done, and fails if the chunk should stop. Call it every few microseconds to milliseconds.
    pub fn beat(&self, work: u64) -> Result<()> {
        self.runtime.done.fetch_add(work, Relaxed);
        if self.on_calling_thread {
            self.runtime.poll().inspect_err(|_| self.stop_from.store(0, Relaxed))?;
        }
        if self.chunk >= self.stop_from.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// What the threads of one call to [`Runtime::run_chunks`] share.
struct Merger<T, M> {
    merge: M,
    next: u64,
    waiting: BTreeMap<u64, T>,
    /// The failure of the lowest chunk, which is the one that a single thread would have met.
    failure: Option<(u64, Error)>,
}

impl<'a> Runtime<'a> {
    pub fn new(threads: usize, monitor: Monitor<'a>) -> Self {
        let (done, expected) = (AtomicU64::new(0), AtomicU64::new(0));
        Self { threads: threads.max(1), monitor, done, expected, last_poll: Mutex::new(Instant::now()) }
    }

    /// A runtime that nobody watches.
    pub fn unmonitored(threads: usize) -> Self {
        Self::new(threads, &|_, _| Ok(()))
    }

    /// Sets the total that progress is measured against. It may change as the run learns more.
    pub fn expect(&self, work: u64) {
        self.expected.store(work, Relaxed);
    }

    /// Tells the monitor, if it is time to. Only the thread that started the run may call this.
    pub fn poll(&self) -> Result<()> {
        let mut last_poll = lock(&self.last_poll);
        if last_poll.elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        *last_poll = Instant::now();
        let done = self.done.load(Relaxed);
        (self.monitor)(done, self.expected.load(Relaxed).max(done))
    }

    /// Runs `work` on chunks `0..count` and gives the results to `merge` in that order.
    ///
    /// The calling thread takes part, with up to `most_threads - 1` others. Each has its own scratch space.
    pub fn run_chunks<S, T: Send>(
        &self,
        count: u64,
        most_threads: usize,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, u64, &Pulse) -> Result<T> + Sync,
        merge: impl FnMut(T) + Send,
    ) -> Result<()> {
        let threads = (self.threads.min(most_threads) as u64).min(count).max(1) as usize;
        let (claimed, stop_from, changed) = (AtomicU64::new(0), AtomicU64::new(count), Condvar::new());
        let merger = Mutex::new(Merger { merge, next: 0, waiting: BTreeMap::new(), failure: None });

        let fail = |chunk: u64, error: Error| {
            let mut merger = lock(&merger);
            if !matches!(error, Error::Cancelled) && merger.failure.as_ref().is_none_or(|(first, _)| chunk < *first) {
                stop_from.fetch_min(chunk, Relaxed);
                merger.failure = Some((chunk, error));
            }
        };
        // Waits for other threads, while the calling thread goes on telling the monitor.
        let wait_while = |on_calling_thread: bool, blocked: &dyn Fn(u64, usize) -> bool| loop {
            let merger = lock(&merger);
            if merger.next >= stop_from.load(Relaxed) || !blocked(merger.next, merger.waiting.len()) {
                return;
            }
            drop(changed.wait_timeout(merger, POLL_INTERVAL));
            if on_calling_thread && let Err(error) = self.poll() {
                fail(0, error);
            }
        };
        let take_part = |on_calling_thread: bool| {
            let _stop_on_panic = StopOnPanic(&stop_from);
            let mut space = None;
            loop {
                let chunk = claimed.fetch_add(1, Relaxed);
                if chunk >= stop_from.load(Relaxed) {
                    return;
                }
                let pulse = Pulse { runtime: self, chunk, stop_from: &stop_from, on_calling_thread };
                let result = work(space.get_or_insert_with(&scratch), chunk, &pulse);
                let backlog = result.map(|result| lock(&merger).accept(chunk, result));
                changed.notify_all();
                match backlog {
                    Ok(backlog) if backlog < BACKLOG * threads => {}
                    Ok(_) => wait_while(on_calling_thread, &|_, backlog| backlog >= BACKLOG * threads),
                    Err(error) => fail(chunk, error),
                }
            }
        };

        match (threads > 1).then(|| pool::with_at_least(threads - 1)).flatten() {
            None => take_part(true),
            Some(pool) => pool.in_place_scope(|scope| {
                (1..threads).for_each(|_| scope.spawn(|_| take_part(false)));
                take_part(true);
                wait_while(true, &|_, _| true);
            }),
        }
        let failure = lock(&merger).failure.take();
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl<T, M: FnMut(T)> Merger<T, M> {
    /// Takes a finished chunk, merges all that are now in turn, and returns how many still wait.
    fn accept(&mut self, chunk: u64, result: T) -> usize {
        self.waiting.insert(chunk, result);
        while let Some(result) = self.waiting.remove(&self.next) {
            (self.merge)(result);
            self.next += 1;
        }
        self.waiting.len()
    }
}

/// A chunk that panics never arrives, so the other threads must stop waiting for it.
struct StopOnPanic<'a>(&'a AtomicU64);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.store(0, Relaxed);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_merge_in_order_however_long_each_takes() {
        for threads in [1, 2, 7] {
            let mut merged = vec![];
            let work = |_: &mut (), chunk: u64, _: &Pulse| {
                std::thread::sleep(Duration::from_micros(if chunk.is_multiple_of(150) { 20_000 } else { 0 }));
                Ok(chunk)
            };
            Runtime::unmonitored(threads).run_chunks(500, usize::MAX, || (), work, |chunk| merged.push(chunk)).unwrap();
            assert_eq!(merged, (0..500).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_lowest_failing_chunk_is_reported() {
        let work = |_: &mut (), chunk: u64, _: &Pulse| {
            std::thread::sleep(Duration::from_millis(if chunk == 3 { 30 } else { 0 }));
            if chunk >= 3 { Err(Error::Input(format!("chunk {chunk}"))) } else { Ok(()) }
        };
        let outcome = Runtime::unmonitored(4).run_chunks(100, usize::MAX, || (), work, |()| {});
        assert_eq!(outcome.unwrap_err().to_string(), "chunk 3");
    }

    #[test]
    fn the_monitor_stops_endless_chunks_on_every_thread() {
        let runtime = Runtime::new(3, &|_, _| Err(Error::Input("stop".into())));
        let endless = |_: &mut (), _, pulse: &Pulse| -> Result<()> {
            loop {
                pulse.beat(1)?;
            }
        };
        assert_eq!(runtime.run_chunks(3, usize::MAX, || (), endless, |()| {}).unwrap_err().to_string(), "stop");
    }
}
