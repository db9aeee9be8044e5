//! Grouping the rows that matches connect, without ever storing the matching pairs.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use super::Search;
use super::nearest::Sink;
use super::top_k::Match;
use crate::parallel::ThreadPool;
use crate::sparse::Float;
use crate::{Result, memory};

/// Disjoint sets, each of which has its lowest row as its root. A row past the end of `parents` is
/// in a set of its own.
#[derive(Default)]
struct UnionFind {
    parents: Vec<u32>,
}

impl UnionFind {
    fn find(&mut self, mut row: u32) -> u32 {
        while let Some(&parent) = self.parents.get(row as usize).filter(|&&parent| parent != row) {
            self.parents[row as usize] = self.parents[parent as usize];
            row = self.parents[row as usize];
        }
        row
    }

    fn union(&mut self, a: u32, b: u32) -> Result<()> {
        let (a, b) = (self.find(a), self.find(b));
        let known = self.parents.len() as u32;
        self.parents.try_reserve((a.max(b) + 1).saturating_sub(known) as usize)?;
        self.parents.extend(known..=a.max(b));
        self.parents[a.max(b) as usize] = a.min(b);
        Ok(())
    }
}

impl<T> Sink<T> for UnionFind {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()> {
        matches.iter().try_for_each(|found| self.union(query, found.row))
    }
}

impl<T: Float> Search<'_, T> {
    /// Returns, for each row, the lowest row in its group. The search must be a self-join of rows
    /// with unit norm.
    pub fn connected_components(&self, pool: &ThreadPool) -> Result<Vec<u32>> {
        self.measure.check(&self.queries, &self.collection.rows)?;
        // Identical rows are joined first and searched for only once. Otherwise their cost would
        // grow with the square of their number.
        let (mut all, mut distinct) = (UnionFind::default(), Vec::new());
        let mut first_like = HashMap::with_hasher(foldhash::quality::RandomState::default());
        first_like.try_reserve(self.queries.height())?;
        let cancel = pool.cancellation_check();
        for row in 0..self.queries.height() as u32 {
            let (columns, values) = self.queries.row(row as usize);
            if values.iter().any(|&value| value != T::default()) {
                match *first_like
                    .entry((columns, bytemuck::cast_slice::<T, u8>(values)))
                    .or_insert(row)
                {
                    first if first == row => memory::push(&mut distinct, row)?,
                    first => all.union(first, row)?,
                }
            }
            cancel.check(50 + columns.len())?;
        }
        drop(first_like);
        self.answered.fetch_add(self.queries.height() - distinct.len(), Relaxed);

        for groups in self.answer::<UnionFind>(pool, distinct)? {
            (0..).zip(groups.parents).try_for_each(|(row, parent)| all.union(row, parent))?;
        }
        memory::collect((0..self.queries.height() as u32).map(|row| all.find(row)))
    }
}
