//! Coordinate descent on rows that stay on disk.
//!
//! Each pass shuffles the file's chunks, and visits them a *window* at a time, with the window's rows
//! in a random order (Xu et al., 2022). New windows in each pass make this converge as fast as a
//! full shuffle does, even if the file is sorted by label. Fixed blocks would take far more passes.
//!
//! Rows that are still active are kept in memory while there is room (Chang and Roth, 2011), so only
//! a few passes read the whole file. That changes no result.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::coordinate_descent::{self, Constant, Descent, Passes};
use super::group::Group;
use super::row_file::{RowFile, TemporaryFile, records};
use super::{Settings, Worker, group_size};
use crate::intern::NONE;
use crate::memory::{self, Scratch};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::Simd;
use crate::solve::lanes::{Lanes, Panel, with_lanes};
use crate::solve::sparse_rows::SparseRows;
use crate::solve::streamed::{Output, share_done};
use crate::solve::{Solution, check_len};
use crate::{Error, Result};

const WINDOW_CHUNKS: usize = 32;

/// The active rows of some chunks, with what coordinate descent needs for each.
struct Window<const L: usize> {
    chunks: Vec<usize>,
    /// Each row's number in the file.
    numbers: Vec<usize>,
    rows: SparseRows<f32>,
    signed_costs: Panel<L>,
    descent: Descent<L>,
}

/// What lasts from one pass to the next.
struct Store<'a, const L: usize> {
    file: &'a RowFile,
    outputs: &'a [Output],
    column_scales: Option<&'a [Lanes<L>]>,
    settings: Settings,
    simd: Simd,
    /// These are on disk too, since many classes can make them larger than the rows.
    multipliers: TemporaryFile,
    is_active: Vec<bool>,
    /// For some chunks, the records of at least their active rows.
    cached: Vec<Vec<u32>>,
    /// How many more words may be cached.
    room: usize,
    words: Scratch<u32>,
}

impl<const L: usize> Store<'_, L> {
    /// `spare` lends its buffers.
    fn load(
        &mut self,
        chunks: &[usize],
        spare: Option<SparseRows<f32>>,
        is_first: bool,
        cancel: &CancellationCheck,
    ) -> Result<Window<L>> {
        let (spans, columns, values) =
            spare.map(|r| (r.spans, r.columns, r.values)).unwrap_or_default();
        let mut rows = SparseRows {
            spans,
            columns,
            values,
            width: self.file.terms.len(),
            may_repeat: self.file.may_repeat,
        };
        rows.spans.clear();
        rows.columns.clear();
        rows.values.clear();
        let active = |&at: &usize| {
            self.is_active[self.file.chunks[at].rows.clone()].iter().filter(|&&is| is).count()
        };
        let height = chunks.iter().map(active).sum();
        let (mut signed_costs, mut multipliers) = (Panel::zeroed(height)?, Panel::zeroed(height)?);
        let mut numbers = memory::with_capacity(height)?;
        rows.spans.try_reserve(height)?;
        for &at in chunks {
            let (chunk, first_cell) = (&self.file.chunks[at], rows.columns.len());
            let mut stored = Panel::<L>::zeroed(chunk.rows.len())?;
            if !is_first {
                self.multipliers.read(chunk.rows.start, &mut stored)?;
            }
            let (cached, is_active) = (&self.cached[at], &self.is_active[chunk.rows.clone()]);
            let words =
                if cached.is_empty() { self.file.read(chunk, &mut self.words)? } else { cached };
            let (kept, mut size) = (|| records(words).filter(|row| is_active[row.place]), 0);
            rows.columns.try_reserve(words.len() / 2)?;
            rows.values.try_reserve(words.len() / 2)?;
            self.simd.run(
                #[inline(always)]
                || {
                    for record in kept() {
                        let (row, start) = (numbers.len(), rows.columns.len());
                        let cost =
                            |output: &Output| record.weight * output.signed_cost(record.classes);
                        signed_costs[row] =
                            Lanes::from_fn(|at| self.outputs.get(at).map_or(0.0, cost));
                        multipliers[row] = stored[record.place];
                        numbers.push(chunk.rows.start + record.place);
                        rows.columns.extend_from_slice(record.columns);
                        rows.values.extend_from_slice(record.values);
                        rows.spans.push(start..rows.columns.len());
                        size += record.words.len();
                    }
                },
            );
            if if cached.is_empty() { size <= self.room } else { size < cached.len() / 4 * 3 } {
                let mut smaller = memory::with_capacity(size)?;
                kept().for_each(|record| smaller.extend_from_slice(record.words));
                self.room = self.room + cached.len() - size;
                self.cached[at] = smaller;
            }
            cancel.check(chunk.rows.len() + rows.columns.len() - first_cell)?;
        }
        let group =
            Group::new(&rows, &signed_costs, [None, self.column_scales], self.settings.bias);
        let descent = self.simd.run(
            #[inline(always)]
            || Descent::new(&group, multipliers, self.settings, cancel),
        )?;
        Ok(Window { chunks: chunks.to_vec(), numbers, rows, signed_costs, descent })
    }

    /// Notes the multipliers and the active rows of a window that has been visited.
    fn store(&mut self, window: Window<L>, is_first: bool) -> Result<SparseRows<f32>> {
        let mut visited = window.numbers.iter().zip(&*window.descent.multipliers).peekable();
        for chunk in window.chunks.iter().map(|&at| &self.file.chunks[at]) {
            let mut stored = Panel::<L>::zeroed(chunk.rows.len())?;
            if !is_first {
                self.multipliers.read(chunk.rows.start, &mut stored)?;
            }
            while let Some((&row, &own)) = visited.next_if(|(row, _)| chunk.rows.contains(row)) {
                (stored[row - chunk.rows.start], self.is_active[row]) = (own, false);
            }
            self.multipliers.write(chunk.rows.start, &stored)?;
        }
        for &row in window.descent.active_rows() {
            self.is_active[window.numbers[row as usize]] = true;
        }
        Ok(window.rows)
    }
}

struct FromDisk<'a, const L: usize> {
    pool: &'a ThreadPool<'a>,
    store: Store<'a, L>,
    /// It is made from the first window.
    constant: Option<Constant<L>>,
    first_spread: f64,
    /// The thousandths of the work that seem to be done.
    progress: &'a AtomicU32,
}

impl<const L: usize> Passes<L> for FromDisk<'_, L> {
    fn is_whole(&self) -> bool {
        !self.store.is_active.contains(&false)
    }

    fn activate_all(&mut self) {
        let store = &mut self.store;
        store.is_active.fill(true);
        for (cached, chunk) in store.cached.iter_mut().zip(&store.file.chunks) {
            if cached.len() < chunk.words.len() {
                store.room += std::mem::take(cached).len();
            }
        }
    }

    /// While one window is visited, another thread stores the last and loads the next.
    fn pass(
        &mut self,
        random: &mut fastrand::Rng,
        weights: &mut [Lanes<L>],
        last_spread: Lanes<L>,
    ) -> Result<Lanes<L>> {
        let (store, pool, is_first) = (&mut self.store, self.pool, self.constant.is_none());
        let (scales, settings, simd) = (store.column_scales, store.settings, store.simd);
        let mut order = memory::collect(0..store.file.chunks.len())?;
        random.shuffle(&mut order);
        let count = order.len().div_ceil(WINDOW_CHUNKS);
        let window = |at: usize| &order[order.len() * at / count..order.len() * (at + 1) / count];
        let first = store.load(window(0), None, is_first, &pool.cancellation_check())?;
        let constant = self.constant.get_or_insert_with(|| Constant::new(&first.descent, settings));
        let (mut current, mut last) = (Some(first), None);
        for at in 1..=count + 1 {
            let (mut next, has_both) = (None, current.is_some() && count > 1);
            type Task<'a> = &'a mut (dyn FnMut(&CancellationCheck) -> Result<()> + Send);
            let tasks: [Task; 2] = [
                &mut |cancel| {
                    let Some(Window { rows, signed_costs, descent, .. }) = &mut current else {
                        return Ok(());
                    };
                    let group = Group::new(rows, signed_costs, [None, scales], settings.bias);
                    descent.shuffle(random);
                    simd.run(
                        #[inline(always)]
                        || descent.visit(&group, constant, weights, last_spread, cancel),
                    )
                },
                &mut |cancel| {
                    let spare = last.take().map(|last| store.store(last, is_first)).transpose()?;
                    if at < count {
                        next = Some(store.load(window(at), spare, is_first, cancel)?);
                    }
                    Ok(())
                },
            ];
            let threads = if has_both { pool.threads_for(usize::MAX).min(2) } else { 1 };
            pool.map(threads, tasks, |task, cancel| task(cancel))?;
            last = std::mem::replace(&mut current, next);
        }
        let spread = constant.end_pass(weights);
        let widest = spread.0.into_iter().fold(0.0, f64::max);
        self.first_spread = self.first_spread.max(widest);
        let share = share_done(self.first_spread, widest, settings.tolerance);
        self.progress.fetch_max((990.0 * share) as u32, Relaxed);
        Ok(spread)
    }
}

/// A class, and any scales of its terms.
pub type ScaledOutput<'a> = (Output, Option<&'a [f64]>);

/// A fit on a [`RowFile`], whose progress another thread can follow.
pub struct DiskFit<'a> {
    file: &'a RowFile,
    problems: &'a [ScaledOutput<'a>],
    progress: Vec<AtomicU32>,
    passes: Vec<AtomicUsize>,
}

impl<'a> DiskFit<'a> {
    pub fn new(file: &'a RowFile, problems: &'a [ScaledOutput<'a>]) -> Self {
        let groups = 0..problems.len().div_ceil(group_size(problems.len()));
        let (progress, passes) = groups.map(|_| Default::default()).unzip();
        Self { file, problems, progress, passes }
    }

    /// The most passes that any group has made, and the share of the work that seems to be done.
    pub fn progress(&self) -> (usize, f64) {
        let shares = self.progress.iter().map(|share| f64::from(share.load(Relaxed)) / 1000.0);
        let passes = self.passes.iter().map(|passes| passes.load(Relaxed)).max();
        (passes.unwrap_or(0), shares.sum::<f64>() / self.progress.len() as f64)
    }

    /// Like [`super::solve`], with no Newton's method to finish. At most `cache` bytes of rows are
    /// kept in memory.
    pub fn solve(
        &self,
        pool: &ThreadPool,
        settings: Settings,
        cache: usize,
    ) -> Result<Solution<usize>> {
        let (file, count, size) = (self.file, self.problems.len(), group_size(self.problems.len()));
        if count == 0 || file.chunks.is_empty() {
            return Err(Error::invalid("There are no rows, or no classes."));
        }
        let threads = pool.threads_for(usize::MAX).min(self.progress.len());
        let groups = self.problems.chunks(size).enumerate();
        let solved = pool.map_nested(threads, groups, |(at, problems), pool| {
            let (cancel, room) = (&pool.cancellation_check(), cache / threads / size_of::<u32>());
            let worker =
                Worker { settings, simd: pool.simd, cancel, iterations_done: &self.passes[at] };
            with_lanes!(problems.len(), [1, 2, 4, 8, 12, 16], |L| {
                self.solve_group::<L>(pool, &worker, (at, problems), room)
            })
        })?;
        let mut weights: Vec<f64> = memory::zeroed(file.columns.len().saturating_mul(count))?;
        for (term, &column) in weights.chunks_mut(count).zip(&file.columns) {
            for (own, group) in term.chunks_mut(size).zip(&solved).filter(|_| column != NONE) {
                own.copy_from_slice(&group.weights[column as usize * own.len()..][..own.len()]);
            }
        }
        let intercepts = solved.iter().flat_map(|group| group.intercepts.clone()).collect();
        let outcomes = solved.iter().flat_map(|group| group.outcomes.clone()).collect();
        Ok(Solution { weights, intercepts, outcomes })
    }

    fn solve_group<const L: usize>(
        &self,
        pool: &ThreadPool,
        worker: &Worker,
        (at, problems): (usize, &[ScaledOutput]),
        room: usize,
    ) -> Result<Solution<usize>> {
        let (file, count, width) = (self.file, problems.len(), self.file.terms.len());
        problems.iter().try_for_each(|own| check_len("term scales", own.1, file.columns.len()))?;
        let scale = |column: usize, lane: usize| {
            let scales = problems.get(lane).and_then(|problem| problem.1);
            scales.map_or(1.0, |scales| scales[file.terms[column] as usize])
        };
        let scales = (problems.iter().any(|problem| problem.1.is_some()))
            .then(|| Panel::from_fn(width, |column| Lanes::from_fn(|lane| scale(column, lane))))
            .transpose()?;
        let store = Store::<L> {
            file,
            outputs: &Vec::from_iter(problems.iter().map(|problem| problem.0)),
            column_scales: scales.as_deref(),
            settings: worker.settings,
            simd: pool.simd,
            multipliers: TemporaryFile::new(&file.folder)?,
            is_active: memory::filled(file.height(), true)?,
            cached: memory::filled(file.chunks.len(), Vec::new())?,
            room,
            words: Scratch::default(),
        };
        let progress = &self.progress[at];
        let mut rows = FromDisk { pool, store, constant: None, first_spread: 0.0, progress };
        let mut all = Panel::zeroed(width + 1)?;
        let outcome = coordinate_descent::run(worker, &mut rows, &mut all)?;
        progress.store(1000, Relaxed);
        let mut weights = memory::with_capacity(width * count)?;
        all[..width].iter().for_each(|lanes| weights.extend_from_slice(&lanes.0[..count]));
        let intercepts = (all[width] * worker.settings.bias).0[..count].to_vec();
        Ok(Solution { weights, intercepts, outcomes: outcome.iterations[..count].to_vec() })
    }
}
