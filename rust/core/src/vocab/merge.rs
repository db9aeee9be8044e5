//! Merging the vocabularies of several batches into one.

use std::cmp::{Ordering, Reverse};
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::vocabulary::check_term_count;
use super::{LocalVocabulary, SortedTerms, TermStatistics, Vocabulary};
use crate::intern::{NONE, StringList, gram, gram_parts};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::{Error, Result, memory};

impl Vocabulary {
    /// Merges the kept terms of all `parts` into one sorted vocabulary. Also returns, for each
    /// part, the new column of each of its columns.
    pub fn merge(pool: &ThreadPool, parts: &[(&Self, &[bool])]) -> Result<(Self, Vec<Vec<u32>>)> {
        if parts.iter().any(|(part, _)| part.separator != parts[0].0.separator) {
            // Another release may have stored the same n-grams in the other form.
            let cancel = pool.cancellation_check();
            let texts = parts.iter().map(|(part, _)| part.written_out(&cancel));
            let texts = texts.collect::<Result<Vec<_>>>()?;
            return Self::merge(pool, &Vec::from_iter(texts.iter().zip(parts.iter().map(|p| p.1))));
        }
        if parts.iter().any(|(part, is_kept)| part.width != is_kept.len()) {
            return Err(Error::invalid("the sums do not fit the terms"));
        }
        if parts.iter().all(|(part, _)| part.separator.is_none()) {
            return Self::merge_words(&pool.cancellation_check(), parts);
        }
        let threads = pool.threads_for(parts.iter().map(|(part, _)| 16 * part.width).sum());
        let locals = pool.map(threads, parts, |(part, is_kept), cancel| {
            LocalVocabulary::of(part, is_kept, cancel)
        })?;
        let (sorted_terms, TermStatistics { mut positions, .. }) =
            SortedTerms::merge(pool, locals)?;
        positions.iter_mut().zip(parts).for_each(|(ids, (part, _))| ids.truncate(part.width));
        Ok((sorted_terms.vocabulary(&memory::collect(0..sorted_terms.len() as u32)?)?, positions))
    }

    /// The same terms, each as a word of its own.
    fn written_out(&self, cancel: &CancellationCheck) -> Result<Self> {
        let (mut words, mut buffer) = (StringList::default(), Vec::new());
        for column in 0..self.width {
            words.push(self.term_text(column, &mut buffer)?)?;
            cancel.check(50)?;
        }
        Self::of_words(words)
    }

    fn of_words(words: StringList) -> Result<Self> {
        check_term_count(words.len())?;
        let nodes = memory::collect((0..words.len() as u32).map(|word| gram(NONE, word)))?;
        Ok(Self { separator: None, width: words.len(), words, nodes })
    }

    /// Merges parts that have no grams. They are already sorted lists of words, so a k-way merge is
    /// enough.
    fn merge_words(
        cancel: &CancellationCheck,
        parts: &[(&Self, &[bool])],
    ) -> Result<(Self, Vec<Vec<u32>>)> {
        let head = |list: usize, from: usize| {
            let (part, is_kept) = parts[list];
            let column = from + is_kept[from..].iter().position(|&is_kept| is_kept)?;
            Some(Reverse((part.words.get(gram_parts(part.nodes[column]).1 as usize), list, column)))
        };
        let mut heads: BinaryHeap<_> = (0..parts.len()).filter_map(|list| head(list, 0)).collect();
        let positions = parts.iter().map(|(part, _)| memory::filled(part.width, NONE));
        let mut positions = positions.collect::<Result<Vec<_>>>()?;
        let (mut words, mut last) = (StringList::default(), None);
        while let Some(mut first) = heads.peek_mut() {
            let Reverse((word, list, column)) = *first;
            match last.cmp(&Some(word)) {
                Ordering::Less => words.push(word)?,
                Ordering::Equal
                    if !positions[list][..column].ends_with(&[words.len() as u32 - 1]) => {}
                _ => return Err(Error::invalid("the vocabulary is damaged: it is not in order")),
            }
            (positions[list][column], last) = (words.len() as u32 - 1, Some(word));
            match head(list, column + 1) {
                Some(next) => *first = next,
                None => _ = PeekMut::pop(first),
            }
            cancel.check(20)?;
        }
        Ok((Self::of_words(words)?, positions))
    }
}
