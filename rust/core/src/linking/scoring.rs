//! Finding the candidates for left rows, and scoring each against its rivals.

use super::Matching;
use super::likeness::Comparer;
use super::tables::{CopyLists, NONE, Tables};
use crate::parallel::ThreadPool;
use crate::search::Search;
use crate::{Result, memory};

/// A tie with another candidate costs this share of a score, and a lead of `CLEAR_LEAD` nothing.
const TIE_COST: f32 = 0.25;
const CLEAR_LEAD: f32 = 0.3;

/// Two distinct rows. Rows that are the same to the byte are scored once.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub left: u32,
    pub right: u32,
    pub score: f64,
    is_verbatim: bool,
}

/// The best likeness that a left row has met, and the right row that has it.
pub(super) type Leader = (f32, u32);

pub(super) struct Scorer<'a> {
    pub given: &'a Matching<'a>,
    pub tables: &'a Tables,
    pub copy_lists: CopyLists,
}

impl Scorer<'_> {
    /// Scores each query's candidates, and returns those that reach the threshold, best first.
    pub fn pairs(
        &self,
        pool: &ThreadPool,
        search: &Search<f32>,
        queries: &mut [(u32, Leader)],
    ) -> Result<Vec<Pair>> {
        let (tables, first_right) = (self.tables, self.tables.left as u32);
        // Nothing beats a copy, so a row that may take enough of them needs no search.
        let has_copies =
            |left| self.copy_lists.of(tables, left).nth(self.given.count - 1).is_some();
        let mut searching = memory::collect(queries.iter().map(|query| query.0))?;
        searching.retain(|&left| self.given.is_one_to_one || !has_copies(left));
        let found = search.pairs(pool, searching)?;
        let is_free =
            |&row: &u32| search.allowed.is_none_or(|free| free[(row - first_right) as usize]);
        let threads = pool.threads_for(500 * (found.len() + queries.len()));
        let parts = pool.map(threads, queries.chunks_mut(128), |queries, cancel| {
            let (mut comparer, mut pairs, mut scored) = (Comparer::default(), vec![], vec![]);
            for (left, leader) in queries {
                let (left, start) = (*left, found.partition_point(|pair| pair.0 < *left));
                let near = found[start..].iter().take_while(|pair| pair.0 == left);
                // Words in another order have the same 3-grams, and could crowd out a copy.
                let copies = self.copy_lists.of(tables, left).filter(is_free).take(search.count);
                scored.clear();
                for right in near.map(|pair| pair.1 + first_right).chain(copies) {
                    memory::push(
                        &mut scored,
                        (tables.likeness(&mut comparer, left, right), right),
                    )?;
                    cancel.check(500 + 50 * search.queries.row(left as usize).0.len())?;
                }
                scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
                scored.dedup();
                if let Some(&best) = scored.first().filter(|best| best.0 > leader.0) {
                    *leader = best;
                }
                // A copy of the leader is the same answer, and no rival.
                let leads = |right: u32| leader.1 != NONE && tables.are_copies(right, leader.1);
                let second = scored.iter().find(|other| !leads(other.1)).map_or(0.0, |s| s.0);
                let first = pairs.len();
                for &(likeness, right) in &scored {
                    let lead = if leads(right) { (likeness - second).max(0.0) } else { 0.0 };
                    let doubt = (1.0 - lead / CLEAR_LEAD.min(likeness)).max(0.0).powi(2);
                    let is_copy = likeness == 1.0;
                    let score = if is_copy { 1.0 } else { likeness * (1.0 - TIE_COST * doubt) };
                    let score = (f64::from(score) * 1e6).round() / 1e6;
                    if score >= self.given.threshold {
                        let is_verbatim = right == tables.twins[left as usize];
                        memory::push(&mut pairs, Pair { left, right, score, is_verbatim })?;
                    }
                }
                sort_best_first(&mut pairs[first..]);
            }
            Ok(pairs)
        })?;
        let mut pairs = Vec::new();
        parts.iter().try_for_each(|part| memory::extend(&mut pairs, part))?;
        Ok(pairs)
    }
}

pub(super) fn sort_best_first(pairs: &mut [Pair]) {
    let rest = |pair: &Pair| (!pair.is_verbatim, pair.left, pair.right);
    pairs.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(rest(a).cmp(&rest(b))));
}
