//! The vocabulary that one thread builds during a fit.

use super::vocabulary::check_term_count;
use super::{Dictionary, Vocabulary};
use crate::intern::{Gram, GramTable, Span, StringList, WordTable, gram_parts};
use crate::parallel::CancellationCheck;
use crate::simd::{KEY_BATCH, Simd};
use crate::{Error, Result, memory};

/// The terms that one thread has seen, numbered in order of first appearance, with their counts.
pub struct LocalVocabulary {
    pub(super) separator: Option<&'static [u8]>,
    pub(super) words: WordTable,
    /// The grams of order 2, 3 and so on.
    pub(super) grams: Vec<GramTable>,
    pub(super) len: usize,
    /// For each id, the number of documents that contain the term, and its total count.
    pub(super) frequencies: Vec<u32>,
    pub(super) totals: Option<Vec<u64>>,
}

impl LocalVocabulary {
    /// With a `separator`, n-grams are stored as pairs of ids. Without one, they are stored as
    /// text.
    pub fn new(separator: Option<&'static [u8]>) -> Result<Self> {
        Ok(Self {
            separator,
            words: WordTable::new()?,
            grams: Vec::new(),
            len: 0,
            frequencies: Vec::new(),
            totals: None,
        })
    }

    /// Copies a fitted vocabulary's terms, with the same ids, so that it can be merged with others.
    /// Each column that `is_kept` gets a document frequency of 1, which makes the merge keep it.
    pub fn of(
        vocabulary: &Vocabulary,
        is_kept: &[bool],
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let (nodes, mut local) = (&vocabulary.nodes, Self::new(vocabulary.separator)?);
        let mut by_order = vocabulary.ids_by_order()?.into_iter();
        let (word_ids, mut words) = (by_order.next().unwrap_or_default(), StringList::default());
        for &id in &word_ids {
            words.push(vocabulary.words.get(gram_parts(nodes[id as usize]).1 as usize))?;
        }
        local.words = WordTable::from_words(&words, |word| word_ids[word])?;
        local.len = local.words.len();
        for ids in by_order {
            let mut grams = GramTable::with_slots(2 * (ids.len() + KEY_BATCH))?;
            for ids in ids.chunks(KEY_BATCH) {
                let keys: [Gram; KEY_BATCH] =
                    std::array::from_fn(|at| ids.get(at).map_or(0, |&id| nodes[id as usize]));
                grams.intern_all(&keys[..ids.len()], &mut [0; KEY_BATCH], Simd::best(), |at| {
                    ids[at]
                })?;
                cancel.check(8 * KEY_BATCH)?;
            }
            local.len += grams.len();
            local.grams.push(grams);
        }
        if local.len != nodes.len() {
            return Err(Error::invalid("the vocabulary is damaged: it repeats a term"));
        }
        local.frequencies = memory::collect(is_kept.iter().map(|&is_kept| is_kept.into()))?;
        Ok(local)
    }

    /// Attaches the counts of the terms.
    pub fn with_sums(self, frequencies: Vec<u32>, totals: Option<Vec<u64>>) -> Self {
        Self { frequencies, totals, ..self }
    }

    /// Returns the number of ids given out so far.
    pub fn id_count(&self) -> usize {
        self.len
    }

    pub fn separator(&self) -> Option<&'static [u8]> {
        self.separator
    }
}

fn counter(len: &mut usize) -> impl FnMut(usize) -> u32 {
    |_| {
        *len += 1;
        *len as u32 - 1
    }
}

impl Dictionary for LocalVocabulary {
    fn is_chained(&self) -> bool {
        self.separator.is_some()
    }

    fn word_ids(&mut self, text: &[u8], words: &[Span], ids: &mut [u32], simd: Simd) -> Result<()> {
        check_term_count(self.len + words.len())?;
        self.words.intern_all(text, words, ids, simd, counter(&mut self.len))
    }

    fn gram_ids(
        &mut self,
        order: usize,
        grams: &[Gram],
        ids: &mut [u32],
        simd: Simd,
    ) -> Result<()> {
        check_term_count(self.len + grams.len())?;
        if self.grams.len() < order - 1 {
            self.grams.push(GramTable::with_slots(0)?);
        }
        self.grams[order - 2].intern_all(grams, ids, simd, counter(&mut self.len))
    }
}
