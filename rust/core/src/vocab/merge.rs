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
            return Err(Error::invalid("the analysis has changed since the earlier batches"));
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
        check_term_count(words.len())?;
        let nodes = memory::collect((0..words.len() as u32).map(|word| gram(NONE, word)))?;
        Ok((Self { separator: None, width: words.len(), words, nodes }, positions))
    }
}
