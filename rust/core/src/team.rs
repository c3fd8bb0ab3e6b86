//! Fork-join parallelism for tasks of a few microseconds, which is less than waking a sleeping thread takes.
//!
//! The workers poll a mailbox each. The leader runs any task that its worker has not started, so a worker without
//! a CPU delays nothing.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use smallvec::SmallVec;

use crate::Result;
use crate::memory::catch_allocation_failure;
use crate::parallel::ExecutionContext;

/// A waiting thread spins for this many polls, then yields its CPU for as many, and then sleeps between polls.
const POLLS_PER_PHASE: u32 = 2000;
const SLEEP_DURATION: Duration = Duration::from_micros(50);

const IDLE: u8 = 0;
const POSTED: u8 = 1;
const RUNNING: u8 = 2;
const CLOSED: u8 = 3;

type Task<'a> = &'a mut (dyn FnMut() + Send);

/// Whichever thread changes `state` from `POSTED` to `RUNNING` owns the cells until it stores `IDLE`. While the state
/// is `IDLE`, the leader owns them.
#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    state: AtomicU8,
    task: UnsafeCell<Option<Task<'static>>>,
    panic: UnsafeCell<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `state` gives one thread at a time access to the cells, whose contents are `Send`.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    fn run_posted_task(&self) -> bool {
        if self.state.load(Relaxed) != POSTED || self.state.compare_exchange(POSTED, RUNNING, Acquire, Relaxed).is_err()
        {
            return false;
        }
        // SAFETY: this thread set the state to `RUNNING`.
        unsafe {
            let task = (*self.task.get()).take().expect("a posted task");
            *self.panic.get() = catch_unwind(AssertUnwindSafe(task)).err();
        }
        self.state.store(IDLE, Release);
        true
    }
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let mut poll_count = 0u32;
    while !condition() {
        match poll_count / POLLS_PER_PHASE {
            0 => std::hint::spin_loop(),
            1 => std::thread::yield_now(),
            _ => std::thread::sleep(SLEEP_DURATION),
        }
        poll_count = poll_count.saturating_add(1);
    }
}

pub(crate) struct Team<'a> {
    mailboxes: &'a [Mailbox],
}

impl Team<'_> {
    /// Calls `lead` on this thread, with a team of `thread_count` threads. It must not use the context's other threads.
    pub fn run<T>(
        context: &ExecutionContext,
        thread_count: usize,
        lead: impl FnOnce(&mut Team) -> Result<T>,
    ) -> Result<T> {
        let mailboxes: Vec<Mailbox> = (1..thread_count).map(|_| Mailbox::default()).collect();
        // Dropping the team stops the workers, also during a panic.
        let lead = || catch_allocation_failure(|| lead(&mut Team { mailboxes: &mailboxes }));
        if mailboxes.is_empty() {
            return lead();
        }
        context.get_pool()?.in_place_scope(|scope| {
            for mailbox in &mailboxes {
                scope.spawn(|_| {
                    while mailbox.state.load(Relaxed) != CLOSED {
                        wait_until(|| mailbox.run_posted_task() || mailbox.state.load(Relaxed) == CLOSED);
                    }
                });
            }
            lead()
        })
    }

    pub fn thread_count(&self) -> usize {
        self.mailboxes.len() + 1
    }

    /// Runs `task` on each of at most `thread_count` items. An item index usually runs on the same thread every time.
    pub fn for_each<I: Send>(&mut self, items: impl IntoIterator<Item = I>, task: impl Fn(I) + Sync) {
        let task = &task;
        let make_closure = |item| {
            let mut item = Some(item);
            move || task(item.take().expect("a task runs once"))
        };
        let mut closures: SmallVec<_, 4> = items.into_iter().map(make_closure).collect();
        let mut tasks: SmallVec<Task, 4> = closures.iter_mut().map(|closure| closure as Task).collect();
        self.run_tasks(&mut tasks);
    }

    fn run_tasks(&mut self, tasks: &mut [Task]) {
        let Some((own_task, other_tasks)) = tasks.split_first_mut() else { return };
        let mailboxes = &self.mailboxes[..other_tasks.len()];
        for (mailbox, task) in mailboxes.iter().zip(other_tasks) {
            // SAFETY: the state is `IDLE`. The task outlives its use, because this function waits for `IDLE` again.
            unsafe { *mailbox.task.get() = Some(std::mem::transmute::<Task, Task<'static>>(&mut **task)) };
            mailbox.state.store(POSTED, Release);
        }
        let mut panic = catch_unwind(AssertUnwindSafe(own_task)).err();
        mailboxes.iter().for_each(|mailbox| _ = mailbox.run_posted_task());
        for mailbox in mailboxes {
            wait_until(|| mailbox.state.load(Acquire) == IDLE);
            // SAFETY: the state is `IDLE`.
            panic = panic.or(unsafe { (*mailbox.panic.get()).take() });
        }
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.state.store(CLOSED, Relaxed));
    }
}

#[test]
fn every_task_runs_once_and_a_failed_allocation_is_returned() {
    let mut counts = [0; 3];
    let result = Team::run(&ExecutionContext::new(3), 3, |team| {
        (0..500).for_each(|_| team.for_each(&mut counts, |count| *count += 1));
        team.for_each([0, 0, usize::MAX / 2], |len| crate::memory::reserve_or_unwind(&mut Vec::<u8>::new(), len));
        Ok(())
    });
    assert_eq!((counts, result), ([500; 3], Err(crate::Error::Memory { bytes: usize::MAX / 2 })));
}
