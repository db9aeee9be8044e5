//! Grouping rows by their cosines.
//!
//! The parallel kernels first look for a few matches of each row. For most rows, those are all that
//! there are. Only the *crowded* rows, which have more, are left for the [`Grouper`] to search.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use super::grouping::{Grouper, Grouping, Groups, PrefixTerm, Similarity};
use super::nearest::Sink;
use super::top_k::Match;
use super::{Collection, Indexes, Search};
use crate::parallel::ThreadPool;
use crate::sparse::Float;
use crate::{Result, memory};

const CROWD: usize = 24;
/// Bounds are in single precision, and are loosened by this share to cover rounding.
const SLACK: f64 = 1e-4;

#[derive(Default)]
struct Links {
    /// A row, an earlier row that it matches, and their score.
    pairs: Vec<(u32, u32, f64)>,
    crowded: Vec<u32>,
}

impl<T: Float> Sink<T> for Links {
    fn take(&mut self, query: u32, matches: &mut [Match<T>]) -> Result<()> {
        if matches.len() == CROWD {
            return memory::push(&mut self.crowded, query);
        }
        matches.iter().try_for_each(|&Match { row, score }| {
            memory::push(&mut self.pairs, (query.max(row), query.min(row), score.to_f64()))
        })
    }
}

struct Cosines<'a, T> {
    search: &'a Search<'a, T>,
    frequencies: &'a [u64],
}

impl<T: Float> Similarity for Cosines<'_, T> {
    /// A term's strength is the norm of it and of all the commoner terms.
    fn prefix(&self, row: u32, terms: &mut Vec<PrefixTerm>) -> Result<()> {
        let (columns, values) = self.search.queries.row(row as usize);
        terms.try_reserve(columns.len())?;
        terms.extend(columns.iter().zip(values).map(|(&column, value)| PrefixTerm {
            key: self.frequencies[column as usize] << 32 | u64::from(column),
            strength: value.to_f64() as f32,
            need: 0.0,
        }));
        terms.sort_unstable_by_key(|term| term.key);
        let (lowest, mut squares) = (self.search.lowest_score(row) * (1.0 - SLACK), 0.0);
        for term in terms.iter_mut().rev() {
            squares += f64::from(term.strength).powi(2);
            (term.strength, term.need) = (squares.sqrt() as f32, (lowest / squares.sqrt()) as f32);
        }
        terms.retain(|term| term.need <= 1.0);
        Ok(())
    }

    fn score(&self, a: u32, b: u32) -> f64 {
        let [(a, a_values), (b, b_values)] =
            [a, b].map(|row| self.search.queries.row(row as usize));
        let (mut at_a, mut at_b, mut sum) = (0, 0, T::default());
        while let (Some(&in_a), Some(&in_b)) = (a.get(at_a), b.get(at_b)) {
            if in_a == in_b {
                sum += a_values[at_a] * b_values[at_b];
            }
            (at_a, at_b) = (at_a + usize::from(in_a <= in_b), at_b + usize::from(in_b <= in_a));
        }
        sum.to_f64().clamp(-1.0, 1.0)
    }

    fn matching_score(&self, a: u32, b: u32) -> Option<f64> {
        let lowest = self.search.lowest_score(a).min(self.search.lowest_score(b));
        Some(self.score(a, b)).filter(|&score| score >= T::from_f64(lowest).to_f64())
    }

    fn work(&self, row: u32) -> usize {
        4 * self.search.queries.row(row as usize).0.len()
    }
}

impl<T: Float> Search<'_, T> {
    /// The search must be a self-join of sorted rows with unit norm, with a threshold above zero.
    /// Any blocks must have been [`separated`](super::separated).
    pub fn groups(&self, pool: &ThreadPool, rules: &Grouping) -> Result<Groups> {
        self.measure.check(&self.queries, &self.collection.rows)?;
        let (height, cancel) = (self.queries.height(), pool.cancellation_check());
        let originals = self.originals(pool, rules)?;
        let is_original = memory::collect((0..height).map(|row| originals[row] as usize == row))?;
        let can_match =
            memory::collect((0..height).map(|row| is_original[row] && rules.roles(row).1))?;
        let mut distinct = memory::collect(0..height as u32)?;
        distinct.retain(|&row| is_original[row as usize] && rules.roles(row as usize).0);
        self.answered.fetch_add(height - distinct.len(), Relaxed);

        // An index for this threshold alone needs only the first few terms of each row.
        let mut indexes = Indexes::default();
        let lowest = distinct.iter().map(|&row| self.lowest_score(row)).fold(1.0, f64::min);
        indexes.least_share = (lowest * (1.0 - 10.0 * SLACK)) as f32;
        let collection = Collection { indexes: &indexes, ..self.collection };
        let search = Search {
            collection,
            count: CROWD,
            takes_any: true,
            allowed: Some(&can_match),
            ..*self
        };
        let (mut pairs, mut is_crowded) = (Vec::new(), memory::filled(height, false)?);
        for links in search.answer::<Links>(pool, distinct)? {
            memory::extend(&mut pairs, &links.pairs)?;
            links.crowded.iter().for_each(|&row| is_crowded[row as usize] = true);
        }
        pairs.sort_unstable_by_key(|&(row, earlier, _)| (row, earlier));

        let cosines = Cosines { search: self, frequencies: collection.frequencies(pool)? };
        let mut grouper = Grouper::new(&cosines, height, rules)?;
        // References do not search, so any of them may be among a crowded row's matches.
        if let Some(count) = rules.references.filter(|_| is_crowded.contains(&true)) {
            is_crowded.iter_mut().take(count).for_each(|is_crowded| *is_crowded = true);
        }
        let mut pairs = pairs.into_iter().peekable();
        for (row, &original) in (0..).zip(&originals) {
            while let Some((_, earlier, score)) = pairs.next_if(|pair| pair.0 == row) {
                grouper.link(row, earlier, score)?;
            }
            if original != row {
                grouper.follow(row, original);
            } else if is_crowded[row as usize] {
                grouper.visit(row, &cancel)?;
            }
        }
        grouper.finish(&cancel)
    }

    /// For each row, the first that is identical to it. An empty row is identical to no other.
    fn originals(&self, pool: &ThreadPool, rules: &Grouping) -> Result<Vec<u32>> {
        let (mut originals, cancel) =
            (memory::collect(0..self.queries.height() as u32)?, pool.cancellation_check());
        let mut first_like = HashMap::with_hasher(foldhash::quality::RandomState::default());
        first_like.try_reserve(originals.len())?;
        for row in &mut originals {
            let (columns, values) = self.queries.row(*row as usize);
            if values.iter().any(|&value| value != T::default()) {
                let order = rules.outlines.map(|outlines| outlines.order(*row));
                *row = *first_like
                    .entry((columns, bytemuck::cast_slice::<T, u8>(values), order))
                    .or_insert(*row);
            }
            cancel.check(50 + columns.len())?;
        }
        Ok(originals)
    }
}
