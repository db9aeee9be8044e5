//! Merging threads' terms into one list in code point order, and adding up their statistics.
//!
//! Words and grams are *nodes* of a prefix tree. The sorted words are numbered first, then the
//! sorted bigrams, and so on. A node is a term if some document counted it, and otherwise only a
//! part of longer terms. Walking the tree gives the terms in order, so no n-gram's text is ever
//! needed.

use std::hint::select_unpredictable;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::sample_sort::{Ascending, Keyed, rank};
use super::vocabulary::check_term_count;
use super::word_sort::rank_words;
use super::{LocalVocabulary, Vocabulary};
use crate::intern::{Gram, GramTable, NONE, Slot, StringList, gram, gram_parts};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{PREFETCH_DISTANCE, prefetch_at, prefetching};
use crate::{Error, Result, memory};

const IDS_PER_TASK: usize = 1 << 15;

pub struct SortedTerms {
    separator: Option<&'static [u8]>,
    words: StringList,
    grams: Vec<Gram>,
    /// For each node, its position among the terms, or [`NONE`] if it is not a term.
    positions: Vec<u32>,
    len: usize,
}

/// The counts that merging produces, and where each thread's terms ended up.
pub struct TermStatistics {
    /// For each term, the number of documents that contain it and, if requested, its total count.
    pub frequencies: Vec<u64>,
    pub totals: Option<Vec<u64>>,
    /// For each local vocabulary and each of its ids, the term's position or [`NONE`].
    pub positions: Vec<Vec<u32>>,
}

impl SortedTerms {
    pub fn merge(
        pool: &ThreadPool,
        locals: Vec<LocalVocabulary>,
    ) -> Result<(Self, TermStatistics)> {
        let separator = locals.first().and_then(|local| local.separator);
        let id_count = locals.iter().map(|local| local.len).sum();
        check_term_count(id_count)
            .map_err(|cause| Error::invalid(format!("the corpus {cause}")))?;
        let threads = pool.threads_for(id_count * 4);

        let (mut firsts, mut word_tables, mut gram_tables, mut sums) =
            (vec![0], vec![], vec![], vec![]);
        for local in locals {
            firsts.push(firsts[sums.len()] + local.len as u32);
            word_tables.push(local.words);
            gram_tables.push(local.grams);
            sums.push((local.frequencies, local.totals));
        }
        let shrink = |tables: Vec<GramTable>, _: &CancellationCheck| {
            Ok(Vec::from_iter(tables.into_iter().map(GramTable::into_slots)).into_iter())
        };
        let mut gram_lists = pool.map(threads, gram_tables, shrink)?;

        let nodes: Vec<AtomicU32> = pool.zeroed(id_count)?;
        let words = rank_words(pool, word_tables, &firsts, &nodes)?;
        let mut grams = Vec::new();
        while gram_lists.iter().any(|orders| orders.len() > 0) {
            let lists = gram_lists.iter_mut().map(|orders| orders.next().unwrap_or_default());
            let lists =
                pool.map(threads, Vec::from_iter(lists.zip(&firsts)), |(slots, &first), _| {
                    Ok(keyed_by_nodes(slots, first, &nodes[first as usize..]))
                })?;
            let order = rank(pool, lists, &Ascending, &nodes, words.len() + grams.len())?;
            if grams.is_empty() { grams = order } else { memory::extend(&mut grams, &order)? }
        }
        let nodes: Vec<u32> = nodes.into_iter().map(AtomicU32::into_inner).collect();
        let nodes_of = |list: usize| &nodes[firsts[list] as usize..firsts[list + 1] as usize];

        let counted = sums.iter().enumerate().map(|(list, sums)| (nodes_of(list), &sums.0[..]));
        let is_term = counted_nodes(pool, words.len() + grams.len(), &Vec::from_iter(counted))?;
        let (positions, len) = walk_order(words.len(), &grams, &is_term)?;
        let by_id = pool.map(threads, 0..sums.len(), |list, _| {
            let nodes = prefetching(nodes_of(list), |&node| prefetch_at(&positions, node as usize));
            memory::collect(nodes.map(|&node| positions[node as usize]))
        })?;
        drop(nodes);

        let frequencies =
            add_up(pool, len, by_id.iter().zip(sums.iter().map(|sums| &sums.0)).collect())?;
        let totals: Option<Vec<_>> =
            by_id.iter().zip(&sums).map(|(ids, sums)| Some((ids, sums.1.as_ref()?))).collect();
        let totals = totals.map(|totals| add_up(pool, len, totals)).transpose()?;
        Ok((
            Self { separator, words, grams, positions, len },
            TermStatistics { frequencies, totals, positions: by_id },
        ))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Builds the vocabulary in which the term at position `i` has the column `columns[i]`. A
    /// column of [`NONE`] drops the term.
    pub fn vocabulary(&self, columns: &[u32]) -> Result<Vocabulary> {
        let width = columns.iter().filter(|&&column| column != NONE).count();
        if columns.len() != self.len
            || columns.iter().any(|&column| column != NONE && column as usize >= width)
        {
            return Err(Error::invalid("the columns do not fit the terms"));
        }
        let column_of = |&position: &u32| columns.get(position as usize).copied().unwrap_or(NONE);
        let mut ids = memory::collect(self.positions.iter().map(column_of))?;

        // A kept gram needs its parts, even if they were dropped as terms. They get ids after the
        // last column.
        let mut id_count = width;
        for (at, &gram) in self.grams.iter().enumerate().rev() {
            if ids[self.words.len() + at] != NONE {
                for part in <[u32; 2]>::from(gram_parts(gram)) {
                    if ids[part as usize] == NONE {
                        ids[part as usize] = id_count as u32;
                        id_count += 1;
                    }
                }
            }
        }

        let (mut words, mut nodes) = (StringList::default(), memory::zeroed(id_count)?);
        let (word_ids, gram_ids) = ids.split_at(self.words.len());
        let mut first = 0;
        for run in word_ids.split(|&id| id == NONE) {
            for (word, &id) in (words.len() as u32..).zip(run) {
                nodes[id as usize] = gram(NONE, word);
            }
            words.append_range(&self.words, first..first + run.len())?;
            first += run.len() + 1;
        }
        for (&parts, &id) in self.grams.iter().zip(gram_ids).filter(|(_, id)| **id != NONE) {
            let (prefix, last) = gram_parts(parts);
            nodes[id as usize] = gram(ids[prefix as usize], ids[last as usize]);
        }
        Ok(Vocabulary { separator: self.separator, words, nodes, width })
    }
}

/// Rewrites one local vocabulary's grams as pairs of node numbers, in place of its own ids.
fn keyed_by_nodes(slots: Vec<Slot<3>>, first: u32, nodes: &[AtomicU32]) -> Vec<Keyed<Gram>> {
    let keyed = |slot: Slot<3>| Keyed { key: slot.gram(), origin: first + slot.id() };
    // The two types have the same size, so `collect` reuses the allocation.
    let mut items: Vec<_> = slots.into_iter().map(keyed).collect();
    for at in 0..items.len() {
        if let Some(later) = items.get(at + PREFETCH_DISTANCE) {
            <[u32; 2]>::from(gram_parts(later.key))
                .into_iter()
                .for_each(|id| prefetch_at(nodes, id as usize));
        }
        let [prefix, last] =
            <[u32; 2]>::from(gram_parts(items[at].key)).map(|id| nodes[id as usize].load(Relaxed));
        items[at].key = gram(prefix, last);
    }
    items
}

/// Returns whether each node has a frequency in any of the lists of nodes and frequencies.
///
/// Nearly all have, so only the others are written to. Threads that write all over one array would
/// keep taking its cache lines from each other.
fn counted_nodes(pool: &ThreadPool, len: usize, lists: &[(&[u32], &[u32])]) -> Result<Vec<bool>> {
    let (is_counted, mut is_sure) =
        (memory::collect((0..len).map(|_| AtomicBool::new(true)))?, true);
    for (nodes, frequencies) in lists {
        let are_all_counted =
            frequencies.len() >= nodes.len() && frequencies.iter().min() != Some(&0);
        for (at, &node) in nodes.iter().enumerate().take_while(|_| !are_all_counted) {
            if frequencies.get(at).is_none_or(|&frequency| frequency == 0) {
                is_counted[node as usize].store(false, Relaxed);
                is_sure = lists.len() == 1;
            }
        }
    }
    let tasks = lists.iter().filter(|_| !is_sure).flat_map(|(nodes, frequencies)| {
        nodes.chunks(IDS_PER_TASK).zip(frequencies.chunks(IDS_PER_TASK))
    });
    pool.map(pool.threads_for(2 * len), Vec::from_iter(tasks), |(nodes, frequencies), _| {
        for (&node, &frequency) in nodes.iter().zip(frequencies) {
            if (frequency > 0) & !is_counted[node as usize].load(Relaxed) {
                is_counted[node as usize].store(true, Relaxed);
            }
        }
        Ok(())
    })?;
    Ok(is_counted.into_iter().map(AtomicBool::into_inner).collect())
}

/// Returns each node's position in a preorder walk of the prefix tree that counts only terms, and
/// the number of terms.
fn walk_order(word_count: usize, grams: &[Gram], is_term: &[bool]) -> Result<(Vec<u32>, usize)> {
    let prefix = |at: usize| gram_parts(grams[at]).0 as usize;
    // `places` first holds the number of terms in each node's subtree, and later the position of
    // the first of them.
    let mut places = memory::collect(is_term.iter().map(|&is_term| u32::from(is_term)))?;
    for at in (0..grams.len()).rev() {
        places[prefix(at)] += places[word_count + at];
    }
    let mut next = 0;
    for place in &mut places[..word_count] {
        next += std::mem::replace(place, next);
    }
    let len = next as usize;
    for at in 0..grams.len() {
        let is_first_extension = at == 0 || prefix(at - 1) != prefix(at);
        let after_prefix = places[prefix(at)] + u32::from(is_term[prefix(at)]);
        next = select_unpredictable(is_first_extension, after_prefix, next);
        next += std::mem::replace(&mut places[word_count + at], next);
    }
    for (place, &is_term) in places.iter_mut().zip(is_term) {
        *place |= if is_term { 0 } else { NONE };
    }
    Ok((places, len))
}

/// Adds up the local vocabularies' counts for each term.
fn add_up<T: Copy + Into<u64> + Sync>(
    pool: &ThreadPool,
    len: usize,
    parts: Vec<(&Vec<u32>, &Vec<T>)>,
) -> Result<Vec<u64>> {
    let sums: Vec<AtomicU64> = pool.zeroed(len)?;
    // No two ids of one local vocabulary share a term, so a plain load and store cannot race.
    for (positions, values) in parts {
        let tasks = positions.chunks(IDS_PER_TASK).zip(values.chunks(IDS_PER_TASK));
        pool.map(pool.threads_for(4 * values.len()), tasks, |(positions, values), _| {
            let positions =
                prefetching(positions, |&position| prefetch_at(&sums, position as usize));
            for (&position, &value) in positions.zip(values) {
                if let Some(sum) = sums.get(position as usize) {
                    sum.store(sum.load(Relaxed) + value.into(), Relaxed);
                }
            }
            Ok(())
        })?;
    }
    Ok(sums.into_iter().map(AtomicU64::into_inner).collect())
}
