//! The rows to be searched, and the indexes built over them as they are needed.

use std::sync::Mutex;

use once_cell::race::OnceBox;

use super::prefix_filter::PrefixIndex;
use super::tile::{DENSITY, SWEEP, TILE};
use crate::parallel::ThreadPool;
use crate::sparse::{Csr, Float, Postings};
use crate::{Result, memory};

/// Rough costs in nanoseconds, by which a kernel is chosen: of building one posting, of loading
/// one cell into a tile, and of one query and each of its terms in a tile.
const POSTING_BUILT: usize = 8;
const CELL_LOADED: usize = 6;
const TILE_QUERY: usize = 100;
const TILE_TERM: usize = 6;
/// A posting costs this many times less in a tile than when going term at a time.
const TILE_GAIN: usize = 3;

/// Indexes that are built on first use. They are kept between searches of the same rows, and
/// threads share them.
#[derive(Default)]
pub struct Indexes<T> {
    frequencies: OnceBox<Vec<u64>>,
    postings: OnceBox<Postings<T>>,
    pub(super) prefix_index: OnceBox<PrefixIndex>,
    /// If every search of these indexes has a threshold on cosines, a number a little below it.
    pub(super) least_share: f32,
    is_canonical: OnceBox<bool>,
    repeats_columns: OnceBox<bool>,
    /// Spare arrays that hold a zero for each row, so that a query need not allocate its
    /// accumulators.
    spare_sums: Mutex<Vec<Vec<T>>>,
}

#[derive(Clone, Copy)]
pub struct Collection<'a, T> {
    pub rows: Csr<'a, T>,
    pub indexes: &'a Indexes<T>,
}

impl<'a, T: Float> Collection<'a, T> {
    /// Builds in advance everything that a search for a single query uses.
    pub fn prepare(&self, pool: &ThreadPool) -> Result<()> {
        self.is_canonical();
        self.postings(pool).map(drop)
    }

    pub(super) fn frequencies(&self, pool: &ThreadPool) -> Result<&'a [u64]> {
        Ok(self
            .indexes
            .frequencies
            .get_or_try_init(|| self.rows.column_counts(pool).map(Box::new))?)
    }

    pub(super) fn postings(&self, pool: &ThreadPool) -> Result<&'a Postings<T>> {
        self.indexes.postings.get_or_try_init(|| {
            Postings::new(pool, &self.rows, self.frequencies(pool)?).map(Box::new)
        })
    }

    pub(super) fn is_canonical(&self) -> bool {
        *self.indexes.is_canonical.get_or_init(|| Box::new(self.rows.is_canonical()))
    }

    /// Whether any row has a column twice.
    fn repeats_columns(&self) -> Result<bool> {
        let look = || {
            let mut last_row: Vec<u32> = memory::zeroed(self.rows.width())?;
            let repeats = (1..=self.rows.height() as u32).any(|row| {
                let columns = self.rows.row(row as usize - 1).0.iter();
                columns.fold(false, |repeats, &column| {
                    repeats | (std::mem::replace(&mut last_row[column as usize], row) == row)
                })
            });
            Result::Ok(Box::new(repeats))
        };
        Ok(!self.is_canonical() && *self.indexes.repeats_columns.get_or_try_init(look)?)
    }

    /// Returns a zeroed accumulator for each row. It allocates rather than wait for the lock,
    /// because a lock that was held during a `fork` is never released.
    pub(super) fn borrow_sums(&self) -> Result<Vec<T>> {
        let spare = self.indexes.spare_sums.try_lock().ok().and_then(|mut spare| spare.pop());
        spare.map_or_else(|| memory::zeroed(self.rows.height()), Ok)
    }

    pub(super) fn return_sums(&self, zeros: Vec<T>) {
        if let Ok(mut spare) = self.indexes.spare_sums.try_lock() {
            spare.push(zeros);
        }
    }

    /// Returns the running total of work over the `chosen` queries, starting from 0. A query costs
    /// the number of its terms' postings, plus `per_query`.
    pub(super) fn work_before(
        &self,
        pool: &ThreadPool,
        queries: &Csr<T>,
        chosen: &[u32],
        per_query: usize,
    ) -> Result<Vec<usize>> {
        let frequencies = self.frequencies(pool)?;
        let mut work = memory::with_capacity(chosen.len() + 1)?;
        work.push(0);
        for (at, &query) in chosen.iter().enumerate() {
            let postings: u64 = queries
                .row(query as usize)
                .0
                .iter()
                .map(|&column| frequencies[column as usize])
                .sum();
            work.push((postings as usize + per_query).saturating_add(work[at]));
        }
        Ok(work)
    }

    /// Returns the cost of answering the `chosen` queries tile by tile, if that is less than the
    /// `work` of going term at a time. A tile has room for only one value in each cell.
    pub(super) fn sweep_cost(
        &self,
        pool: &ThreadPool,
        queries: &Csr<T>,
        chosen: &[u32],
        work: usize,
    ) -> Result<Option<usize>> {
        let (height, stored) = (self.rows.height(), self.rows.columns().len());
        let is_built = self.indexes.postings.get().is_some();
        let limit = work.saturating_add(if is_built { 0 } else { POSTING_BUILT * stored });
        let (frequencies, tiles) = (self.frequencies(pool)?, height.div_ceil(TILE));
        let mut cost = (CELL_LOADED * stored).saturating_mul(chosen.len().div_ceil(SWEEP));
        for &query in chosen {
            let columns = queries.row(query as usize).0;
            let rows =
                |&column: &u32| (frequencies[column as usize] as usize).min(height / DENSITY);
            let adding = columns.iter().map(rows).sum::<usize>() / TILE_GAIN;
            cost = cost.saturating_add(adding + tiles * (TILE_QUERY + TILE_TERM * columns.len()));
            if cost >= limit {
                return Ok(None);
            }
        }
        Ok((!self.repeats_columns()?).then_some(cost))
    }
}
