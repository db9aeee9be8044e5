//! Collecting the best matches of one query.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::sparse::Float;
use crate::{Result, bits};

#[derive(Clone, Copy, PartialEq)]
pub struct Match<T> {
    pub row: u32,
    pub score: T,
}

impl<T: Float> Eq for Match<T> {}

/// The better match sorts first: the one with the higher score or, in a tie, the lower row.
impl<T: Float> Ord for Match<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .score
            .partial_cmp(&self.score)
            .unwrap_or(Ordering::Equal)
            .then(self.row.cmp(&other.row))
    }
}

impl<T: Float> PartialOrd for Match<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) struct TopK<'a, T> {
    count: usize,
    /// Whether any `count` matches will do, so that a search can stop when it has them.
    pub takes_any: bool,
    /// If set, only these rows can match.
    pub allowed: Option<&'a [bool]>,
    takes_zero: bool,
    own_row: Option<u32>,
    /// A heap with the worst kept match on top.
    kept: BinaryHeap<Match<T>>,
    floor: T,
}

impl<T: Float> TopK<'_, T> {
    pub fn new(count: usize, takes_zero: bool) -> Self {
        Self {
            count,
            takes_any: false,
            allowed: None,
            takes_zero,
            own_row: None,
            kept: BinaryHeap::new(),
            floor: T::default(),
        }
    }

    pub fn start(&mut self, own_row: Option<u32>, lowest: T) {
        self.kept.clear();
        (self.own_row, self.floor) = (own_row, lowest);
    }

    /// Returns the *floor*: the lowest score that could still be kept.
    #[inline(always)]
    pub fn floor(&self) -> T {
        self.floor
    }

    /// Whether `score` could be kept. It has no branches, so it can be vectorised over many scores
    /// before any is offered.
    #[inline(always)]
    fn may_take(takes_zero: bool, floor: T, score: T) -> bool {
        (score >= floor) & (takes_zero | (score != T::default()))
    }

    #[inline(always)]
    pub fn offer(&mut self, row: u32, score: T) -> Result<()> {
        if Self::may_take(self.takes_zero, self.floor, score) {
            self.keep(Match { row, score })
        } else {
            Ok(())
        }
    }

    /// Offers consecutive rows that come after all those offered so far.
    #[inline(always)]
    pub fn offer_later_rows(&mut self, first_row: usize, scores: &[T]) -> Result<()> {
        for (first, scores) in (first_row..).step_by(bits::GROUP).zip(scores.chunks(bits::GROUP)) {
            // Such rows lose any tie, so their floor can be higher.
            let floor =
                if self.kept.len() == self.count { self.floor.next_up() } else { self.floor };
            let (takes_zero, mut flags) = (self.takes_zero, [0; bits::GROUP]);
            let may_take = |&score: &T| Self::may_take(takes_zero, floor, score);
            if scores.iter().fold(false, |any, score| any | may_take(score)) {
                flags
                    .iter_mut()
                    .zip(scores)
                    .for_each(|(flag, score)| *flag = may_take(score).into());
                for at in bits::ones(bits::mask(&flags)) {
                    self.offer((first + at) as u32, scores[at])?;
                }
            }
        }
        Ok(())
    }

    fn keep(&mut self, new: Match<T>) -> Result<()> {
        if Some(new.row) == self.own_row || self.allowed.is_some_and(|rows| !rows[new.row as usize])
        {
            return Ok(());
        }
        if self.kept.len() < self.count {
            self.kept.try_reserve(1)?;
            self.kept.push(new);
        } else if let Some(mut worst) = self.kept.peek_mut().filter(|worst| new < **worst) {
            *worst = new;
        }
        if let Some(worst) = self.kept.peek().filter(|_| self.kept.len() == self.count) {
            self.floor = if self.takes_any { T::from_f64(f64::INFINITY) } else { worst.score };
        }
        Ok(())
    }

    /// Hands over the matches, in no particular order.
    pub fn finish(&mut self, take: impl FnOnce(&mut [Match<T>]) -> Result<()>) -> Result<()> {
        let mut matches = std::mem::take(&mut self.kept).into_vec();
        take(&mut matches)?;
        matches.clear();
        self.kept = matches.into();
        Ok(())
    }
}
