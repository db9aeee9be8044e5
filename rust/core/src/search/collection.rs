//! The rows to be searched, and the indexes built over them as they are needed.

use std::sync::Mutex;

use once_cell::race::OnceBox;

use super::prefix_filter::PrefixIndex;
use super::query_block;
use crate::parallel::ThreadPool;
use crate::sparse::{Csr, Float, Postings};
use crate::{Result, memory};

/// Rough costs, in nanoseconds, from which a kernel is chosen.
const POSTING_BUILT: usize = 8;
const BLOCK_STEP: usize = 2;
const BLOCK_ROW: usize = 10;

/// Kept between searches of the same rows, and shared by threads.
#[derive(Default)]
pub struct Indexes<T> {
    frequencies: OnceBox<Vec<u64>>,
    postings: OnceBox<Postings<T>>,
    pub(super) prefix_index: OnceBox<PrefixIndex>,
    is_canonical: OnceBox<bool>,
    /// Zeroed sums, one for each row, so that a query does not pay to make them.
    spare_sums: Mutex<Vec<Vec<T>>>,
}

#[derive(Clone, Copy)]
pub struct Collection<'a, T> {
    pub rows: Csr<'a, T>,
    pub indexes: &'a Indexes<T>,
}

impl<'a, T: Float> Collection<'a, T> {
    /// Builds all that a search for one query uses.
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

    /// A lock that is busy, or was when the process forked, is not waited for.
    pub(super) fn borrow_sums(&self) -> Result<Vec<T>> {
        let spare = self.indexes.spare_sums.try_lock().ok().and_then(|mut spare| spare.pop());
        spare.map_or_else(|| memory::zeroed(self.rows.height()), Ok)
    }

    pub(super) fn return_sums(&self, zeros: Vec<T>) {
        if let Ok(mut spare) = self.indexes.spare_sums.try_lock() {
            spare.push(zeros);
        }
    }

    /// For each of the `chosen` queries and one more: the postings of those
    /// before it, plus `per_query` each.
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

    /// The cost of `count` queries by panels, if that is below scattering's
    /// `work` and gives the same sums.
    pub(super) fn block_cost(&self, queries: &Csr<T>, count: usize, work: usize) -> Option<usize> {
        let stored = self.rows.columns().len();
        let per_block = BLOCK_STEP * stored + BLOCK_ROW * self.rows.height();
        let cost = per_block.saturating_mul(count.div_ceil(query_block::lanes::<T>()));
        let building =
            if self.indexes.postings.get().is_some() { 0 } else { POSTING_BUILT * stored };
        (cost < work.saturating_add(building) && self.is_canonical() && queries.is_canonical())
            .then_some(cost)
    }
}
