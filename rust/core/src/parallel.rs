//! Threads, progress and cancellation.
//!
//! The calling thread runs tasks too, and is the only one that calls the progress callback, because Python
//! handles signals on its main thread alone. The other threads read an interrupt flag.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::memory::{catch_allocation_failure, try_collect};
use crate::simd::Isa;
use crate::{Error, Result};

const CALLBACK_INTERVAL: Duration = Duration::from_millis(50);
/// Waking a sleeping thread takes tens of microseconds, which is often longer than the last task.
const SPIN_DURATION: Duration = Duration::from_micros(200);
/// The estimated work that justifies one more thread.
const MIN_NANOSECONDS_PER_THREAD: usize = 50_000;
/// Beyond this many idle pools, a returned pool is dropped and its threads exit.
const MAX_IDLE_POOLS: usize = 4;

/// Receives the number of completed steps, and returns false to interrupt.
pub type ProgressCallback<'a> = &'a (dyn Fn(usize) -> bool + Sync);

struct IdlePool {
    /// A pool's threads do not survive a fork, which is also why rayon's global pool is not used.
    process_id: u32,
    pool: ThreadPool,
}

static IDLE_POOLS: Mutex<Vec<IdlePool>> = Mutex::new(Vec::new());

/// Takes a pool for the exclusive use of one call, so that a prediction never queues behind a fit.
///
/// A larger pool is reused, and a new pool replaces a smaller one, so sequential calls share one pool.
fn acquire_pool(thread_count: usize) -> Result<ThreadPool> {
    // Never block: after a fork, the lock may be held by a thread that no longer exists.
    if let Ok(mut idle) = IDLE_POOLS.try_lock() {
        let process_id = std::process::id();
        let own_indices = (0..idle.len()).filter(|&index| idle[index].process_id == process_id);
        if let Some(index) = own_indices.max_by_key(|&index| idle[index].pool.current_num_threads()) {
            let pool = idle.swap_remove(index).pool;
            if pool.current_num_threads() >= thread_count {
                return Ok(pool);
            }
        }
    }
    let builder = ThreadPoolBuilder::new().num_threads(thread_count).thread_name(|index| format!("gsml-{index}"));
    builder.build().map_err(|error| Error::Threads(error.to_string()))
}

/// The resources of one call: its threads, instruction set and progress callback.
pub struct ExecutionContext<'a> {
    thread_count: usize,
    pub isa: Isa,
    pool: OnceLock<Result<ThreadPool>>,
    callback: ProgressCallback<'a>,
    calling_thread: ThreadId,
    start_time: Instant,
    last_callback_ms: AtomicU64,
    is_interrupted: AtomicBool,
    completed_steps: AtomicUsize,
}

struct TaskQueue<I> {
    items: I,
    /// The error of the failed item with the smallest index.
    first_error: Option<(usize, Error)>,
}

impl<'a> ExecutionContext<'a> {
    pub fn new(thread_count: usize) -> Self {
        Self::with_callback(thread_count, Isa::detect_best(), &|_| true)
    }

    pub fn with_callback(thread_count: usize, isa: Isa, callback: ProgressCallback<'a>) -> Self {
        Self {
            thread_count: thread_count.max(1),
            isa,
            pool: OnceLock::new(),
            callback,
            calling_thread: thread::current().id(),
            start_time: Instant::now(),
            last_callback_ms: AtomicU64::new(0),
            is_interrupted: AtomicBool::new(false),
            completed_steps: AtomicUsize::new(0),
        }
    }

    pub fn thread_count(&self) -> usize {
        self.thread_count
    }

    /// The number of threads to use for an estimated `nanoseconds` of work.
    pub fn choose_thread_count(&self, nanoseconds: usize) -> usize {
        (nanoseconds / MIN_NANOSECONDS_PER_THREAD).clamp(1, self.thread_count)
    }

    pub fn increment_progress(&self) {
        self.completed_steps.fetch_add(1, Relaxed);
    }

    /// Fails once the callback has returned false. Takes about 30 ns.
    pub fn check_interrupt(&self) -> Result<()> {
        let now_ms = self.start_time.elapsed().as_millis() as u64;
        let is_due = now_ms >= self.last_callback_ms.load(Relaxed) + CALLBACK_INTERVAL.as_millis() as u64;
        if is_due && !self.is_interrupted.load(Relaxed) && thread::current().id() == self.calling_thread {
            self.last_callback_ms.store(now_ms, Relaxed);
            if !(self.callback)(self.completed_steps.load(Relaxed)) {
                self.is_interrupted.store(true, Relaxed);
            }
        }
        if self.is_interrupted.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs `task` on every item, with one thread for each of `states`.
    ///
    /// Of several errors, that of the first item is returned, so errors are deterministic too.
    pub fn try_for_each<S: Send, I>(
        &self,
        states: &mut [S],
        items: impl Iterator<Item = I> + Send,
        task: impl Fn(&mut S, I) -> Result<()> + Sync,
    ) -> Result<()> {
        let queue = Mutex::new(TaskQueue { items: items.enumerate(), first_error: None });
        let lock_queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let take_item = || match &mut *lock_queue() {
            TaskQueue { items, first_error: None } => items.next(),
            _ => None,
        };
        let drain_queue = |state: &mut S| {
            while let Some((index, item)) = take_item() {
                if let Err(error) = self.check_interrupt().and_then(|()| catch_allocation_failure(|| task(state, item)))
                {
                    let first_error = &mut lock_queue().first_error;
                    if first_error.as_ref().is_none_or(|(other_index, _)| index < *other_index) {
                        *first_error = Some((index, error));
                    }
                }
            }
        };
        let (own_state, other_states) = states.split_first_mut().expect("at least one state");
        if other_states.is_empty() {
            drain_queue(own_state);
        } else {
            self.get_pool()?.in_place_scope(|scope| {
                let (sender, receiver) = mpsc::channel::<()>();
                for state in other_states {
                    let (sender, drain_queue) = (sender.clone(), &drain_queue);
                    scope.spawn(move |_| {
                        drain_queue(state);
                        drop(sender);
                    });
                }
                drop(sender);
                drain_queue(own_state);
                self.wait_until_disconnected(&receiver);
            });
        }
        let first_error = lock_queue().first_error.take();
        first_error.map_or_else(|| self.check_interrupt(), |(_, error)| Err(error))
    }

    /// The threads other than the calling one.
    pub(crate) fn get_pool(&self) -> Result<&ThreadPool> {
        self.pool.get_or_init(|| acquire_pool(self.thread_count - 1)).as_ref().map_err(Error::clone)
    }

    /// Waits until every sender is dropped, and keeps calling the callback meanwhile.
    fn wait_until_disconnected(&self, receiver: &mpsc::Receiver<()>) {
        let start_time = Instant::now();
        while start_time.elapsed() < SPIN_DURATION && receiver.try_recv() == Err(mpsc::TryRecvError::Empty) {
            std::hint::spin_loop();
        }
        while receiver.recv_timeout(CALLBACK_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            // An interrupt reaches the other threads through the flag, and `try_for_each` reports it.
            let _ = self.check_interrupt();
        }
    }

    /// Maps the items in order, with one scratch value for each thread.
    pub fn try_map<S: Send + Default, I, T: Send>(
        &self,
        thread_count: usize,
        items: impl ExactSizeIterator<Item = I> + Send,
        task: impl Fn(&mut S, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut results: Vec<Option<T>> = try_collect((0..items.len()).map(|_| None))?;
        let mut states: Vec<S> = (0..thread_count.min(items.len()).max(1)).map(|_| S::default()).collect();
        self.try_for_each(&mut states, items.zip(&mut results), |state, (item, result)| {
            *result = Some(task(state, item)?);
            Ok(())
        })?;
        Ok(results.into_iter().map(|result| result.expect("every task has run")).collect())
    }
}

impl Drop for ExecutionContext<'_> {
    fn drop(&mut self) {
        if let Some(Ok(pool)) = self.pool.take()
            && let Ok(mut idle) = IDLE_POOLS.try_lock()
            && let process_id = std::process::id()
            && idle.iter().filter(|other| other.process_id == process_id).count() < MAX_IDLE_POOLS
        {
            idle.push(IdlePool { process_id, pool });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_the_items() {
        let squares = ExecutionContext::new(3).try_map(3, 0..100, |(): &mut (), item| Ok(item * item));
        assert_eq!(squares, Ok((0..100).map(|item| item * item).collect()));
    }

    #[test]
    fn the_error_of_the_first_item_is_returned() {
        let task = |(): &mut (), column| if column < 40 { Ok(()) } else { Err(Error::Missing { column }) };
        assert_eq!(ExecutionContext::new(4).try_map(4, 0..100, task), Err(Error::Missing { column: 40 }));
    }

    #[test]
    fn the_callback_interrupts_infinite_tasks() {
        let context = ExecutionContext::with_callback(2, Isa::detect_best(), &|_| false);
        let task = |(): &mut (), _| -> Result<()> {
            loop {
                context.check_interrupt()?;
            }
        };
        assert_eq!(context.try_map(2, 0..2, task), Err(Error::Interrupted));
    }
}
