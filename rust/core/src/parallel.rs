//! The thread pool and its cancellation checks. No other module starts threads.
//!
//! Threads live only for one [`ThreadPool::run`], so none is left to hang a forked child. The
//! calling thread works too, and it alone asks the host whether to stop.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use bytemuck::Zeroable;

use crate::memory::{self, HUGE_PAGE};
use crate::simd::Simd;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// The least work that is worth starting a thread for. Throughout the crate, work is estimated in
/// steps of about a nanosecond.
const WORK_PER_THREAD: usize = 200_000;

/// The work between two looks at the clock, which is also the most that one task is meant to get.
const WORK_PER_TASK: usize = 1_000_000;

/// A callback that asks the host whether to go on. An error cancels the call.
pub type Poll<'a> = &'a dyn Fn() -> Result<()>;

/// One thread's state, aligned so that it shares no cache line with another thread's.
#[repr(align(128))]
pub struct Padded<S>(pub S);

pub fn per_thread<S>(threads: usize, make: impl Fn() -> Result<S>) -> Result<Vec<Padded<S>>> {
    (0..threads).map(|_| make().map(Padded)).collect()
}

/// The threads and the SIMD level that one call may use. Threads are started for each parallel step
/// and joined at its end.
pub struct ThreadPool<'a> {
    pub simd: Simd,
    threads: usize,
    poll: Poll<'a>,
    last_poll: Cell<Instant>,
}

/// Lets a long task notice that the call was cancelled, for instance by Ctrl-C.
pub struct CancellationCheck<'a> {
    interrupted: Option<&'a AtomicBool>,
    caller: Option<&'a ThreadPool<'a>>,
    work: Cell<usize>,
}

impl CancellationCheck<'_> {
    /// Records that `work` more steps are done, and fails if the call was cancelled. It really
    /// checks only about once a millisecond, so it is cheap enough to call for every row.
    #[inline]
    pub fn check(&self, work: usize) -> Result<()> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() < WORK_PER_TASK {
            return Ok(());
        }
        self.check_now()
    }

    fn interrupt(&self) {
        self.interrupted.inspect(|flag| flag.store(true, Relaxed));
    }

    fn check_now(&self) -> Result<()> {
        self.work.set(0);
        match self.caller {
            Some(pool) if pool.last_poll.get().elapsed() >= POLL_INTERVAL => {
                let outcome = (pool.poll)();
                pool.last_poll.set(Instant::now());
                outcome.inspect_err(|_| self.interrupt())
            }
            None if self.interrupted.is_some_and(|flag| flag.load(Relaxed)) => Err(Error::Stopped),
            _ => Ok(()),
        }
    }
}

impl<'a> ThreadPool<'a> {
    pub fn new(threads: usize, simd: Simd, poll: Poll<'a>) -> Self {
        Self { simd, threads: threads.max(1), poll, last_poll: Cell::new(Instant::now()) }
    }

    /// Returns how many threads are worth using for `work` steps. A small input gets one.
    pub fn threads_for(&self, work: usize) -> usize {
        (work / WORK_PER_THREAD).clamp(1, self.threads)
    }

    /// Returns a cancellation check for serial work on the calling thread.
    pub fn cancellation_check(&self) -> CancellationCheck<'_> {
        CancellationCheck { interrupted: None, caller: Some(self), work: Cell::new(0) }
    }

    /// Splits `0..len` into ranges of similar work, given the total work before each position.
    /// Returns the ranges and the number of threads that are worth using.
    pub fn ranges(
        &self,
        len: usize,
        work_before: impl Fn(usize) -> usize,
    ) -> (Vec<Range<usize>>, usize) {
        let total = work_before(len);
        let threads = self.threads_for(total);
        let share = if threads == 1 { total } else { total / (threads * 16) };
        let share = share.clamp(1, WORK_PER_TASK);
        let mut ranges = Vec::new();
        let mut start = 0;
        while start < len {
            let goal = work_before(start).saturating_add(share);
            let (mut low, mut high) = (start + 1, len);
            while low < high {
                let middle = low.midpoint(high);
                if work_before(middle) < goal { low = middle + 1 } else { high = middle }
            }
            ranges.push(start..low);
            start = low;
        }
        (ranges, threads)
    }

    /// Allocates zeros that several threads will write to at once, and has each page faulted in by
    /// just one of them. Threads that fault on the same huge page would each clear a copy of it.
    pub fn zeroed<T: Zeroable + Send>(&self, len: usize) -> Result<Vec<T>> {
        let mut items = memory::zeroed(len)?;
        let pages = items.chunks_mut(HUGE_PAGE / size_of::<T>().max(1));
        self.map(self.threads.min(pages.len().max(1)), pages, |page, _| {
            *std::hint::black_box(&mut page[0]) = T::zeroed();
            Ok(())
        })?;
        Ok(items)
    }

    /// Like [`Self::run`], for tasks that need no state of their thread's own.
    pub fn map<T: Send, R: Send>(
        &self,
        threads: usize,
        tasks: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(T, &CancellationCheck) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.run(&mut vec![(); threads], tasks, |(), task, cancel| work(task, cancel))
    }

    /// Like [`Self::map`], for tasks that have parallel steps of their own. A lone task gets this
    /// pool. Otherwise each gets a pool of just the thread that it runs on.
    pub fn map_nested<T: Send, R: Send>(
        &self,
        threads: usize,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T, &ThreadPool) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if tasks.len() == 1 {
            return tasks.map(|task| work(task, self)).collect();
        }
        let simd = self.simd;
        self.map(threads, tasks, |task, cancel| {
            work(task, &ThreadPool::new(1, simd, &|| cancel.check_now()))
        })
    }

    /// Runs the tasks on one thread for each state, and returns their results in order. If several
    /// tasks fail, the earliest one's error is returned, so the error does not depend on timing.
    pub fn run<S: Send, T: Send, R: Send>(
        &self,
        states: &mut [S],
        tasks: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(&mut S, T, &CancellationCheck) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.run_with_side_task(|| Ok(()), states, tasks, work)
    }

    /// Like [`Self::run`], but the calling thread first runs `side_task` while the others begin. If
    /// that fails, they stop. With no other threads, `side_task` runs last.
    pub fn run_with_side_task<S: Send, T: Send, R: Send>(
        &self,
        side_task: impl FnOnce() -> Result<()>,
        states: &mut [S],
        tasks: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(&mut S, T, &CancellationCheck) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let tasks = tasks.into_iter();
        let most_tasks = tasks.size_hint().1.unwrap_or(usize::MAX);
        let (own, others) = states.split_first_mut().expect("at least one state");
        if others.is_empty() || most_tasks < 2 {
            let cancel = self.cancellation_check();
            let results =
                tasks.map(|task| cancel.check_now().and_then(|()| work(own, task, &cancel)));
            return results
                .collect::<Result<_>>()
                .and_then(|results| side_task().map(|()| results));
        }

        let queue = Mutex::new(tasks.enumerate());
        let (failed, interrupted) = (AtomicBool::new(false), AtomicBool::new(false));
        let drain = |state: &mut S, cancel: &CancellationCheck| {
            let mut done = Vec::new();
            while !failed.load(Relaxed) {
                let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
                let Some((number, task)) = next else { break };
                let outcome = cancel.check_now().and_then(|()| work(state, task, cancel));
                failed.fetch_or(outcome.is_err(), Relaxed);
                done.push((number, outcome));
            }
            done
        };

        let mut done = thread::scope(|scope| {
            let (alive, all_gone) = mpsc::channel::<()>();
            let (drain, interrupted) = (&drain, Some(&interrupted));
            // If the system refuses to start a thread, the others do its share.
            let helpers: Vec<_> = (others.iter_mut().take(most_tasks - 1))
                .map_while(|state| {
                    let alive = alive.clone();
                    let helper = move || {
                        let _alive = alive;
                        drain(
                            state,
                            &CancellationCheck { interrupted, caller: None, work: Cell::new(0) },
                        )
                    };
                    thread::Builder::new().spawn_scoped(scope, helper).ok()
                })
                .collect();
            drop(alive);

            let cancel = CancellationCheck { interrupted, ..self.cancellation_check() };
            let mut done = match side_task() {
                Ok(()) => drain(own, &cancel),
                Err(error) => {
                    cancel.interrupt();
                    vec![(0, Err(error))]
                }
            };
            while all_gone.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                done.extend(cancel.check_now().err().map(|error| (0, Err(error))));
            }
            for helper in helpers {
                done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        });

        // An error from the host comes before any other, so that a Ctrl-C is never lost.
        done.retain(|(_, outcome)| !matches!(outcome, Err(Error::Stopped)));
        done.sort_by_key(|(number, outcome)| (!matches!(outcome, Err(Error::Host(_))), *number));
        done.into_iter().map(|(_, outcome)| outcome).collect()
    }
}

#[cfg(test)]
impl ThreadPool<'static> {
    pub(crate) fn for_tests(threads: usize) -> Self {
        Self::new(threads, Simd::best(), &|| Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_task_order() {
        let squares = ThreadPool::for_tests(4).map(4, 0..1000, |n, _| Ok(n * n)).unwrap();
        assert_eq!(squares, (0..1000).map(|n| n * n).collect::<Vec<_>>());
    }

    #[test]
    fn the_earliest_error_wins() {
        let fail = |n: usize, _: &CancellationCheck| {
            if n < 70 { Ok(()) } else { Err(Error::invalid(n.to_string())) }
        };
        assert_eq!(ThreadPool::for_tests(4).map(4, 0..1000, fail).unwrap_err().to_string(), "70");
    }

    #[test]
    fn an_interrupt_reaches_every_thread() {
        let pool = ThreadPool::new(3, Simd::best(), &|| Err(Error::Host("interrupt".into())));
        let endless = |_, cancel: &CancellationCheck| -> Result<()> {
            loop {
                cancel.check(1000)?;
            }
        };
        assert_eq!(pool.map(3, 0..3, endless).unwrap_err().to_string(), "interrupt");
    }

    #[test]
    fn an_interrupt_reaches_nested_steps() {
        let pool = ThreadPool::new(3, Simd::best(), &|| Err(Error::Host("interrupt".into())));
        let endless = |_, pool: &ThreadPool| -> Result<()> {
            loop {
                pool.map(1, 0..2, |_, _| Ok(()))?;
            }
        };
        for tasks in [1, 3] {
            assert_eq!(pool.map_nested(3, 0..tasks, endless).unwrap_err().to_string(), "interrupt");
        }
    }

    #[test]
    fn a_failed_side_task_stops_the_others() {
        let endless = |_: &mut (), _, cancel: &CancellationCheck| -> Result<()> {
            loop {
                cancel.check(1000)?;
            }
        };
        let side_task = || Err(Error::Host("side task".into()));
        let outcome =
            ThreadPool::for_tests(3).run_with_side_task(side_task, &mut [(); 3], 0..3, endless);
        assert_eq!(outcome.unwrap_err().to_string(), "side task");
    }

    #[test]
    fn small_work_stays_on_the_calling_thread() {
        let pool = ThreadPool::for_tests(8);
        let (ranges, threads) = pool.ranges(100, |row| row * 10);
        let ran_on = pool.map(threads, ranges, |_, _| Ok(thread::current().id())).unwrap();
        assert_eq!(ran_on, [thread::current().id()]);
    }

    #[test]
    fn ranges_cover_every_position_once() {
        let (ranges, threads) = ThreadPool::for_tests(3).ranges(5000, |row| row * row);
        assert_eq!(threads, 3);
        assert!(ranges.into_iter().flatten().eq(0..5000));
    }
}
