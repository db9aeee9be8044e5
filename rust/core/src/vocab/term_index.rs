//! Looking up terms in a fitted vocabulary.

use super::{Dictionary, Vocabulary};
use crate::intern::{Gram, GramTable, NONE, Span, StringList, WordTable, gram_parts};
use crate::parallel::CancellationCheck;
use crate::simd::{KEY_BATCH, Simd};
use crate::{Error, Result, memory};

/// Hash tables from terms to columns. An index never changes, so threads can share it.
pub struct TermIndex {
    words: WordTable,
    grams: Option<GramTable>,
    width: usize,
    /// Ids from this one up are parts of grams, and have no column.
    first_part: u32,
    /// Whether a user gave some term a column past the last.
    has_stray_columns: bool,
}

impl TermIndex {
    /// Builds an index for use with an analyzer whose `chain_separator` is `separator`.
    pub fn new(
        vocabulary: &Vocabulary,
        separator: Option<&[u8]>,
        cancel: &CancellationCheck,
    ) -> Result<Self> {
        let width = vocabulary.width;
        if vocabulary.separator.is_some() && vocabulary.separator != separator {
            // The analyzer has changed since the fit, so terms can be matched only by their text.
            let words =
                WordTable::from_words(&vocabulary.all_term_texts()?, |column| column as u32)?;
            return Ok(Self {
                words,
                grams: None,
                width,
                first_part: NONE,
                has_stray_columns: false,
            });
        }

        let gram_count =
            vocabulary.nodes.iter().filter(|&&node| gram_parts(node).0 != NONE).count();
        let mut grams = GramTable::with_slots(2 * (gram_count + KEY_BATCH))?;
        let mut word_ids = memory::filled(vocabulary.words.len(), NONE - 1)?;
        for (batch, nodes) in vocabulary.nodes.chunks(KEY_BATCH).enumerate() {
            let (mut keys, mut ids, mut count) = ([0; KEY_BATCH], [0; KEY_BATCH], 0);
            for (id, &node) in ((batch * KEY_BATCH) as u32..).zip(nodes) {
                match gram_parts(node) {
                    (NONE, word) => word_ids[word as usize] = id,
                    _ => (keys[count], ids[count], count) = (node, id, count + 1),
                }
            }
            grams.intern_all(&keys[..count], &mut [0; KEY_BATCH], Simd::best(), |at| ids[at])?;
            cancel.check(8 * KEY_BATCH)?;
        }
        let words = WordTable::from_words(&vocabulary.words, |word| word_ids[word])?;
        Ok(Self {
            words,
            grams: vocabulary.separator.map(|_| grams),
            width,
            first_part: width as u32,
            has_stray_columns: false,
        })
    }

    /// Builds an index from the text of terms. Several terms may share a column.
    pub fn from_terms(terms: &StringList, columns: &[u32], width: usize) -> Result<Self> {
        if terms.len() != columns.len() || columns.contains(&NONE) {
            return Err(Error::invalid("the columns do not fit the terms"));
        }
        let words = WordTable::from_words(terms, |term| columns[term])?;
        let has_stray_columns = columns.iter().any(|&column| column as usize >= width);
        Ok(Self { words, grams: None, width, first_part: NONE, has_stray_columns })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn has_stray_columns(&self) -> bool {
        self.has_stray_columns
    }

    pub fn first_part(&self) -> u32 {
        self.first_part
    }
}

impl Dictionary for &TermIndex {
    fn is_chained(&self) -> bool {
        self.grams.is_some()
    }

    fn word_ids(&mut self, text: &[u8], words: &[Span], ids: &mut [u32], simd: Simd) -> Result<()> {
        self.words.find_all(text, words, ids, simd);
        Ok(())
    }

    fn gram_ids(
        &mut self,
        _order: usize,
        grams: &[Gram],
        ids: &mut [u32],
        simd: Simd,
    ) -> Result<()> {
        self.grams.iter().for_each(|table| table.find_all(grams, ids, simd));
        Ok(())
    }
}
