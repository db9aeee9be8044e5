//! Grouping near-duplicates, row by row, in time that does not grow with the square of a group.
//!
//! Terms are ranked from rare to common. Two similar rows must share one of their first few terms,
//! their *prefix*, so only prefixes are indexed. A row is compared with the earlier rows that share
//! a prefix term, but not with any that could no longer change its group.

use std::collections::HashMap;

use super::Outlines;
use crate::hashing::absorb;
use crate::parallel::CancellationCheck;
use crate::{Error, Result, memory};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct PrefixTerm {
    pub key: u64,
    /// If this is the first term that two rows share, they can match only if each one's `strength`
    /// is at least the other's `need`.
    pub strength: f32,
    pub need: f32,
}

pub(super) trait Similarity {
    fn prefix(&self, row: u32, terms: &mut Vec<PrefixTerm>) -> Result<()>;
    fn score(&self, a: u32, b: u32) -> f64;
    /// The score, if it reaches the threshold.
    fn matching_score(&self, a: u32, b: u32) -> Option<f64>;
    /// The cost of one comparison with this row.
    fn work(&self, row: u32) -> usize;
}

/// Which rows may share a group, besides being similar.
pub struct Grouping<'a> {
    /// Whether a group is joined by any chain of matches. If not, each member matches the kept row.
    has_chains: bool,
    /// The first so many rows are not grouped, and a later row is compared only with them.
    pub(super) references: Option<usize>,
    /// Rows match only if they have the same number here.
    pub blocks: Option<Vec<u64>>,
    /// Rows match only if these agree.
    pub(super) outlines: Option<Outlines<'a>>,
}

impl<'a> Grouping<'a> {
    pub fn new(
        height: usize,
        has_chains: bool,
        references: Option<usize>,
        blocks: Option<&[u64]>,
        outlines: Option<Outlines<'a>>,
    ) -> Result<Self> {
        if blocks.is_some_and(|blocks| blocks.len() != height) {
            return Err(Error::invalid("The blocks do not fit the rows."));
        }
        // Figures divide the blocks, so that many letters with different numbers are not compared.
        let block = |row: usize| {
            let figures = outlines.map_or(0, |outlines| outlines.figures(row as u32));
            absorb(absorb(0, blocks.map_or(0, |blocks| blocks[row])), figures)
        };
        let is_divided = blocks.is_some() || outlines.is_some();
        let blocks = is_divided.then(|| memory::collect((0..height).map(block))).transpose()?;
        Ok(Self { has_chains, references, blocks, outlines })
    }

    /// Whether a row looks for a match, and whether it can be one.
    pub(super) fn roles(&self, row: usize) -> (bool, bool) {
        self.references.map_or((true, true), |count| (row >= count, row < count))
    }
}

/// For each row, the row to keep in its place, and their score. A kept row has itself, and 1.
pub struct Groups {
    pub kept: Vec<u32>,
    pub scores: Vec<f64>,
}

/// One row in the list of a term, which runs from the latest row to the earliest.
struct Entry {
    row: u32,
    next: u32,
    /// Every entry from this one up to, but not including, `skip` is in the same chain.
    skip: u32,
    strength: f32,
    /// The highest strength from here to the end of the list.
    strongest: f32,
}

pub(super) struct Grouper<'a, S> {
    similarity: &'a S,
    rules: &'a Grouping<'a>,
    /// With chains, each row's parent in a tree whose root is the group's first row.
    kept: Vec<u32>,
    scores: Vec<f64>,
    lists: HashMap<u64, u32, foldhash::fast::RandomState>,
    entries: Vec<Entry>,
    /// For each row, the last row that was compared with it.
    compared_with: Vec<u32>,
    prefix: Vec<PrefixTerm>,
}

impl<'a, S: Similarity> Grouper<'a, S> {
    pub fn new(similarity: &'a S, rows: usize, rules: &'a Grouping) -> Result<Self> {
        let (kept, scores) = (memory::collect(0..rows as u32)?, memory::filled(rows, 1.0)?);
        let (compared_with, (lists, entries, prefix)) =
            (memory::filled(rows, NONE)?, Default::default());
        Ok(Self { similarity, rules, kept, scores, lists, entries, compared_with, prefix })
    }

    fn root(&mut self, mut row: u32) -> u32 {
        while self.kept[row as usize] != row {
            self.kept[row as usize] = self.kept[self.kept[row as usize] as usize];
            row = self.kept[row as usize];
        }
        row
    }

    /// Notes that `row` matches an earlier one. Rows must come in order.
    pub fn link(&mut self, row: u32, earlier: u32, score: f64) -> Result<()> {
        let rules = self.rules;
        let agree = || rules.outlines.map_or(Ok(true), |outlines| outlines.agree(row, earlier));
        if rules.has_chains {
            let (a, b) = (self.root(row), self.root(earlier));
            if a != b && agree()? {
                self.kept[a.max(b) as usize] = a.min(b);
            }
        } else if self.kept[earlier as usize] == earlier {
            let (kept, best) = (&mut self.kept[row as usize], &mut self.scores[row as usize]);
            if (*kept == row || score > *best || (score == *best && earlier < *kept)) && agree()? {
                (*kept, *best) = (earlier, score);
            }
        }
        Ok(())
    }

    /// Puts `row` wherever an identical earlier row is.
    pub fn follow(&mut self, row: u32, original: u32) {
        self.kept[row as usize] = self.kept[original as usize];
        self.scores[row as usize] = self.scores[original as usize];
    }

    /// Links the row to the indexed rows that it matches. Then indexes it, if later rows could
    /// still be linked to it.
    pub fn visit(&mut self, row: u32, cancel: &CancellationCheck) -> Result<()> {
        let (searches, is_indexed) = self.rules.roles(row as usize);
        let mut prefix = std::mem::take(&mut self.prefix);
        prefix.clear();
        self.similarity.prefix(row, &mut prefix)?;
        // Each block has lists of its own.
        if let Some(blocks) = &self.rules.blocks {
            prefix.iter_mut().for_each(|term| term.key ^= blocks[row as usize]);
        }
        for term in prefix.iter().filter(|_| searches) {
            self.search(row, term, cancel)?;
        }
        if is_indexed && (self.rules.has_chains || self.kept[row as usize] == row) {
            if self.entries.len() + prefix.len() >= NONE as usize {
                return Err(Error::OutOfMemory);
            }
            self.lists.try_reserve(prefix.len())?;
            for &PrefixTerm { key, strength, .. } in &prefix {
                let next = self.lists.insert(key, self.entries.len() as u32).unwrap_or(NONE);
                let strongest =
                    self.entries.get(next as usize).map_or(strength, |e| e.strongest.max(strength));
                memory::push(
                    &mut self.entries,
                    Entry { row, next, skip: next, strength, strongest },
                )?;
            }
        }
        self.prefix = prefix;
        cancel.check(self.similarity.work(row) + 50 * self.prefix.len())
    }

    fn search(&mut self, row: u32, term: &PrefixTerm, cancel: &CancellationCheck) -> Result<()> {
        let mut at = self.lists.get(&term.key).copied().unwrap_or(NONE);
        while let Some(&Entry { row: other, next, strength, strongest, .. }) =
            self.entries.get(at as usize)
        {
            if strongest < term.need {
                break;
            }
            if self.rules.has_chains && self.root(other) == self.root(row) {
                at = self.past_chain(at);
                continue;
            }
            if strength >= term.need
                && !self.rules.outlines.is_some_and(|all| all.are_shuffled(row, other))
                && std::mem::replace(&mut self.compared_with[other as usize], row) != row
            {
                if let Some(score) = self.similarity.matching_score(row, other) {
                    self.link(row, other, score)?;
                }
                cancel.check(self.similarity.work(row))?;
            }
            cancel.check(4)?;
            at = next;
        }
        Ok(())
    }

    /// The first later entry of another chain. The entries on the way learn to skip straight to it.
    fn past_chain(&mut self, first: u32) -> u32 {
        let (chain, mut end) = (self.root(self.entries[first as usize].row), first);
        while end != NONE && self.root(self.entries[end as usize].row) == chain {
            end = self.entries[end as usize].skip;
        }
        let mut at = first;
        while at != end {
            at = std::mem::replace(&mut self.entries[at as usize].skip, end);
        }
        end
    }

    pub fn finish(mut self, cancel: &CancellationCheck) -> Result<Groups> {
        for row in 0..if self.rules.has_chains { self.kept.len() as u32 } else { 0 } {
            let root = self.root(row);
            self.kept[row as usize] = root;
            if root != row {
                self.scores[row as usize] = self.similarity.score(row, root);
                cancel.check(self.similarity.work(row))?;
            }
        }
        Ok(Groups { kept: self.kept, scores: self.scores })
    }
}
