//! Groups of rows that are joined by matches, found without listing the pairs.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use super::Search;
use super::best::Match;
use super::nearest::Sink;
use crate::parallel::Crew;
use crate::sparse::Float;
use crate::{Result, memory};

/// Disjoint sets, each led by its lowest row. Rows past the end are alone.
#[derive(Default)]
struct Groups {
    parents: Vec<u32>,
}

impl Groups {
    fn leader(&mut self, mut row: u32) -> u32 {
        while let Some(&parent) = self.parents.get(row as usize).filter(|&&parent| parent != row) {
            self.parents[row as usize] = self.parents[parent as usize];
            row = self.parents[row as usize];
        }
        row
    }

    fn join(&mut self, a: u32, b: u32) -> Result<()> {
        let (a, b) = (self.leader(a), self.leader(b));
        let known = self.parents.len() as u32;
        self.parents.try_reserve((a.max(b) + 1).saturating_sub(known) as usize)?;
        self.parents.extend(known..=a.max(b));
        self.parents[a.max(b) as usize] = a.min(b);
        Ok(())
    }
}

impl<T> Sink<T> for Groups {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()> {
        matches.iter().try_for_each(|found| self.join(query, found.row))
    }
}

impl<T: Float> Search<'_, T> {
    /// For a self-join of unit rows: the lowest row in each row's group.
    pub fn leaders(&self, crew: &Crew) -> Result<Vec<u32>> {
        self.measure.check(&self.queries, &self.collection.rows)?;
        // Copies of a row would find just what it does, at a cost that grows as their square.
        let (mut all, mut distinct) = (Groups::default(), Vec::new());
        let mut first_like = HashMap::with_hasher(foldhash::quality::RandomState::default());
        first_like.try_reserve(self.queries.height())?;
        let pulse = crew.pulse();
        for row in 0..self.queries.height() as u32 {
            let (columns, values) = self.queries.row(row as usize);
            if values.iter().any(|&value| value != T::default()) {
                match *first_like
                    .entry((columns, bytemuck::cast_slice::<T, u8>(values)))
                    .or_insert(row)
                {
                    first if first == row => memory::push(&mut distinct, row)?,
                    first => all.join(first, row)?,
                }
            }
            pulse.beat(50 + columns.len())?;
        }
        drop(first_like);
        self.answered.fetch_add(self.queries.height() - distinct.len(), Relaxed);

        for groups in self.answer::<Groups>(crew, distinct)? {
            (0..).zip(groups.parents).try_for_each(|(row, parent)| all.join(row, parent))?;
        }
        memory::collect((0..self.queries.height() as u32).map(|row| all.leader(row)))
    }
}
