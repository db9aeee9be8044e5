//! Finding a batch's terms in a vocabulary that it was merged into.

use std::cmp::Ordering;

use super::Vocabulary;
use crate::intern::{NONE, gram_parts};
use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

/// In a vocabulary this many times as large, searching for each term is faster than one walk.
const SEARCHING_RATIO: usize = 32;

fn missing() -> Error {
    Error::invalid("a term is missing from the merged vocabulary")
}

impl Vocabulary {
    /// The column that each term has in `whole`, which must have them all. Both list their words
    /// and their columns in sorted order, so one walk through each is enough.
    pub fn positions_in(&self, whole: &Self, cancel: &CancellationCheck) -> Result<Vec<u32>> {
        if whole.width / SEARCHING_RATIO > self.width {
            return self.searched_in(whole, cancel);
        }
        let mut word_ids = memory::filled(whole.words.len(), NONE)?;
        for (id, &node) in (0..).zip(&whole.nodes) {
            if let (NONE, word) = gram_parts(node) {
                word_ids[word as usize] = id;
            }
        }
        let (mut ids, mut later) = (memory::with_capacity(self.words.len())?, 0..word_ids.len());
        for word in (0..self.words.len()).map(|at| self.words.get(at)) {
            // Neighbours start alike, so their last bytes tell them apart sooner.
            let is_word = |other: &[u8]| other.last() == word.last() && other == word;
            ids.push(word_ids[later.find(|&at| is_word(whole.words.get(at))).ok_or_else(missing)?]);
            cancel.check(20)?;
        }

        // The id in `whole` of the word that is our node `id`.
        let word_id = |id: u32| ids[gram_parts(self.nodes[id as usize]).1 as usize];
        let is_same = |mut ours: u32, mut theirs: u32| loop {
            let (prefix, last) = gram_parts(self.nodes[ours as usize]);
            if prefix == NONE {
                return word_id(ours) == theirs;
            }
            let (their_prefix, their_last) = gram_parts(whole.nodes[theirs as usize]);
            if their_prefix == NONE || their_last != word_id(last) {
                return false;
            }
            (ours, theirs) = (prefix, their_prefix);
        };
        let (mut positions, mut later) =
            (memory::with_capacity(self.width)?, 0..whole.width as u32);
        for column in 0..self.width as u32 {
            positions.push(later.find(|&theirs| is_same(column, theirs)).ok_or_else(missing)?);
            cancel.check(20)?;
        }
        Ok(positions)
    }

    /// Each search starts at the last term's column, with steps that double until one is too long.
    fn searched_in(&self, whole: &Self, cancel: &CancellationCheck) -> Result<Vec<u32>> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let (mut positions, mut low) = (memory::with_capacity(self.width)?, 0);
        for column in 0..self.width {
            let (term, mut high, mut step) = (self.term_text(column, &mut ours)?, whole.width, 1);
            let found = loop {
                if low >= high {
                    return Err(missing());
                }
                let at = low + step.min((high - low) / 2);
                match whole.term_text(at, &mut theirs)?.cmp(term) {
                    Ordering::Less => (low, step) = (at + 1, step.saturating_mul(2)),
                    Ordering::Equal => break at,
                    Ordering::Greater => high = at,
                }
            };
            positions.push(found as u32);
            low = found + 1;
            cancel.check(300)?;
        }
        Ok(positions)
    }
}
