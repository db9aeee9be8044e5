//! Finding a batch's terms in a vocabulary that it was merged into.

use super::Vocabulary;
use crate::intern::{NONE, gram_parts};
use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

impl Vocabulary {
    /// The column that each term has in `whole`, which must have them all. Both list their words
    /// and their columns in sorted order, so one walk through each is enough.
    pub fn positions_in(&self, whole: &Self, cancel: &CancellationCheck) -> Result<Vec<u32>> {
        let missing = || Error::invalid("a term is missing from the merged vocabulary");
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
}
