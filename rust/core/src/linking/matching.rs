//! Finding the best right rows for each left row.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::AtomicUsize;

use foldhash::fast::RandomState;

use super::likeness::{Comparer, NOT_A_COPY, are_copies};
use super::names::{Names, gram_rows};
use crate::hashing::absorb;
use crate::parallel::ThreadPool;
use crate::search::{Collection, Indexes, Measure, Search, separated};
use crate::sparse::{CsrBuffers, OwnedCsr};
use crate::text::Alphabet;
use crate::{Error, Result, memory};

const NONE: u32 = u32::MAX;
const FEWEST_CANDIDATES: usize = 16;
/// When rows must look again for candidates, they get more of them, up to this many in all.
const MOST_PAIRS: usize = 1 << 22;
/// A tie with another candidate costs this share of a score, and a lead of `CLEAR_LEAD` nothing.
const TIE_COST: f32 = 0.25;
const CLEAR_LEAD: f32 = 0.3;
/// A cell that only one of two rows has counts against them, with this share of its weight.
const ONE_SIDED: f32 = 0.2;

pub struct Matching<'a> {
    /// A standard alphabet that lowercases.
    pub alphabet: &'a Alphabet,
    /// The cells, one column after another. Each column has the `left` rows, and then the right.
    pub cells: &'a [&'a [u8]],
    pub left: usize,
    pub weights: &'a [f32],
    /// For each row of both tables, a number. Rows match only if theirs are equal.
    pub blocks: &'a [u64],
    /// The most matches for a left row, and the lowest score.
    pub count: usize,
    pub threshold: f64,
    pub is_one_to_one: bool,
}

/// Left rows in order, each with its right rows, best first. One that has none has the row -1.
#[derive(Default)]
pub struct Links {
    pub left: Vec<i64>,
    pub right: Vec<i64>,
    pub scores: Vec<f64>,
}

/// Two distinct rows. Rows that are the same to the byte are scored once.
#[derive(Clone, Copy)]
struct Pair {
    left: u32,
    right: u32,
    score: f64,
    is_verbatim: bool,
}

/// The distinct rows of both tables, the left one's first.
struct Tables {
    /// The first row that each stands for, and for each row of the tables, its next copy.
    firsts: Vec<u32>,
    next_copies: Vec<u32>,
    left: usize,
    blocks: Vec<u64>,
    columns: Vec<(Names, f32)>,
}

/// Numbers the keys in the order that they are met.
fn numbered<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> Result<Vec<u64>> {
    let mut numbers = HashMap::with_hasher(RandomState::default());
    numbers.try_reserve(keys.len())?;
    memory::collect(keys.map(|key| {
        let next = numbers.len() as u64;
        *numbers.entry(key).or_insert(next)
    }))
}

impl Tables {
    fn new(pool: &ThreadPool, given: &Matching) -> Result<Self> {
        let height = given.blocks.len();
        let side = |(row, &block): (usize, &u64)| block << 1 | u64::from(row >= given.left);
        let mut numbers = memory::collect(given.blocks.iter().enumerate().map(side))?;
        for column in given.cells.chunks(height) {
            numbers = numbered(numbers.iter().zip(column))?;
        }
        let (mut firsts, mut lasts) = (Vec::new(), memory::filled(height, NONE)?);
        let mut next_copies = memory::filled(height, NONE)?;
        for (row, &number) in (0..).zip(&numbers) {
            match std::mem::replace(&mut lasts[number as usize], row) {
                NONE => memory::push(&mut firsts, row)?,
                last => next_copies[last as usize] = row,
            }
        }
        let left = firsts.partition_point(|&row| (row as usize) < given.left);
        let mut columns = Vec::new();
        for (column, &weight) in given.cells.chunks(height).zip(given.weights) {
            let texts = memory::collect(firsts.iter().map(|&row| column[row as usize]))?;
            columns.push((Names::new(pool, given.alphabet, &texts, left)?, weight));
        }
        let blocks = memory::collect(firsts.iter().map(|&row| given.blocks[row as usize]))?;
        Ok(Self { firsts, next_copies, left, blocks, columns })
    }

    fn copies(&self, distinct: u32) -> impl Iterator<Item = u32> {
        let next = |&row: &u32| Some(self.next_copies[row as usize]).filter(|&next| next != NONE);
        std::iter::successors(Some(self.firsts[distinct as usize]), next)
    }

    /// The 3-grams of the left rows and of the right ones.
    fn gram_rows(&self, pool: &ThreadPool) -> Result<[OwnedCsr<f32>; 2]> {
        let mut width = self.columns.iter().map(|(names, _)| names.width).sum();
        let [left, right] = [0..self.left, self.left..self.firsts.len()];
        let mut sides = [CsrBuffers::empty(), CsrBuffers::empty()];
        if self.blocks.iter().all(|&block| block == self.blocks[0]) {
            sides = [gram_rows(&self.columns, left)?, gram_rows(&self.columns, right)?];
        } else {
            let both = OwnedCsr::of(gram_rows(&self.columns, 0..right.end)?, width);
            let both = separated(&both.view(), &self.blocks, &pool.cancellation_check())?;
            width = both.view().width();
            for row in 0..right.end {
                let (columns, values) = both.view().row(row);
                sides[usize::from(row >= self.left)].push_row(columns, values)?;
            }
        }
        Ok(sides.map(|side| OwnedCsr::of(side, width)))
    }

    /// A hash of a row's block and words, or None if it has no words.
    fn key(&self, row: usize) -> Option<u64> {
        let cells = || self.columns.iter().map(|(names, _)| names.get(row).words);
        let hashes = cells().flat_map(|words| words.iter().map(|word| word.hash).chain([0]));
        cells().any(|words| !words.is_empty()).then(|| hashes.fold(self.blocks[row], absorb))
    }

    fn are_copies(&self, a: u32, b: u32) -> bool {
        let mut columns = self.columns.iter();
        columns.all(|(names, _)| are_copies(names.get(a as usize), names.get(b as usize)))
    }

    /// The weighted mean of the cells' likenesses. A cell that many rows share, such as a city,
    /// tells little, and so weighs less.
    fn likeness(&self, comparer: &mut Comparer, left: u32, right: u32) -> f32 {
        if self.are_copies(left, right) {
            return 1.0;
        }
        let (mut sum, mut total) = (0.0, 0.0);
        for (names, weight) in &self.columns {
            let (a, b) = (names.get(left as usize), names.get(right as usize));
            match (a.words.is_empty(), b.words.is_empty()) {
                (true, true) => {}
                (true, false) => total += weight * ONE_SIDED * b.rarity,
                (false, true) => total += weight * ONE_SIDED * a.rarity,
                (false, false) => {
                    let weight = weight * a.rarity.min(b.rarity);
                    (sum, total) = (sum + weight * comparer.likeness(a, b), total + weight);
                }
            }
        }
        (sum / total).min(NOT_A_COPY)
    }
}

/// The right rows that have each key of words, as lists.
struct CopyLists {
    firsts: HashMap<u64, u32, RandomState>,
    next: Vec<u32>,
}

impl CopyLists {
    /// Only the keys of left rows get a list.
    fn new(tables: &Tables) -> Result<Self> {
        let mut firsts = HashMap::default();
        firsts.try_reserve(tables.left)?;
        firsts.extend((0..tables.left).filter_map(|row| Some((tables.key(row)?, NONE))));
        let mut next = memory::filled(tables.firsts.len(), NONE)?;
        for row in (tables.left..next.len()).rev() {
            if let Some(first) = tables.key(row).and_then(|key| firsts.get_mut(&key)) {
                next[row] = std::mem::replace(first, row as u32);
            }
        }
        Ok(Self { firsts, next })
    }

    fn of(&self, key: Option<u64>) -> impl Iterator<Item = u32> {
        let found = |row: u32| (row != NONE).then_some(row);
        let first = key.and_then(|key| found(self.firsts[&key]));
        std::iter::successors(first, move |&row| found(self.next[row as usize]))
    }
}

/// The best likeness that a left row has met, and the right row that has it.
type Leader = (f32, u32);

struct Scorer<'a> {
    given: &'a Matching<'a>,
    tables: &'a Tables,
    copy_lists: CopyLists,
}

impl Scorer<'_> {
    fn is_verbatim(&self, left: u32, right: u32) -> bool {
        let [a, b] = [left, right].map(|row| self.tables.firsts[row as usize] as usize);
        self.given.cells.chunks(self.given.blocks.len()).all(|column| column[a] == column[b])
    }

    /// Scores each query's candidates, and returns those that reach the threshold, best first.
    fn pairs(
        &self,
        pool: &ThreadPool,
        search: &Search<f32>,
        queries: &mut [(u32, Leader)],
    ) -> Result<Vec<Pair>> {
        let found = search.pairs(pool, memory::collect(queries.iter().map(|query| query.0))?)?;
        let (tables, first_right) = (self.tables, self.tables.left as u32);
        let is_free =
            |&row: &u32| search.allowed.is_none_or(|free| free[(row - first_right) as usize]);
        let threads = pool.threads_for(500 * found.len());
        let parts = pool.map(threads, queries.chunks_mut(128), |queries, cancel| {
            let (mut comparer, mut pairs, mut scored) = (Comparer::default(), vec![], vec![]);
            for (left, leader) in queries {
                let (left, start) = (*left, found.partition_point(|pair| pair.0 < *left));
                let near = found[start..].iter().take_while(|pair| pair.0 == left);
                // Words in another order have the same 3-grams, and could crowd out a copy.
                let copies = self.copy_lists.of(tables.key(left as usize)).filter(is_free);
                let copies = copies.take(search.count);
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
                        let is_verbatim = is_copy && self.is_verbatim(left, right);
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

fn sort_best_first(pairs: &mut [Pair]) {
    let rest = |pair: &Pair| (!pair.is_verbatim, pair.left, pair.right);
    pairs.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(rest(a).cmp(&rest(b))));
}

/// A left row, a right row and their score.
type Link = (u32, u32, f64);

impl Matching<'_> {
    pub fn links(&self, pool: &ThreadPool) -> Result<Links> {
        let height = self.blocks.len();
        if self.cells.len() != height * self.weights.len() || self.left > height {
            return Err(Error::invalid("The cells do not fit the tables."));
        }
        if height > i32::MAX as usize {
            return Err(Error::invalid("At most 2,147,483,647 rows can be matched."));
        }
        let mut found =
            if self.left == 0 || self.left == height { vec![] } else { self.find(pool)? };
        found.sort_by_key(|link| link.0);
        let (mut links, mut rest) = (Links::default(), &found[..]);
        for row in 0..self.left as u32 {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|link| link.0 == row).count());
            let own = own.iter().map(|link| (i64::from(link.1) - self.left as i64, link.2));
            for (right, score) in own.clone().chain((own.len() == 0).then_some((-1, 0.0))) {
                memory::push(&mut links.left, row.into())?;
                memory::push(&mut links.right, right)?;
                memory::push(&mut links.scores, score)?;
            }
        }
        Ok(links)
    }

    fn find(&self, pool: &ThreadPool) -> Result<Vec<Link>> {
        let tables = &Tables::new(pool, self)?;
        let scorer = Scorer { given: self, tables, copy_lists: CopyLists::new(tables)? };
        let ([queries, rows], indexes) = (tables.gram_rows(pool)?, Indexes::default());
        let search = Search {
            collection: Collection { rows: rows.view(), indexes: &indexes },
            queries: queries.view(),
            measure: Measure::Cosine,
            count: self.count.saturating_mul(2).max(FEWEST_CANDIDATES),
            threshold: f64::NEG_INFINITY,
            is_self_join: false,
            allowed: None,
            takes_any: false,
            answered: &AtomicUsize::new(0),
        };
        let mut queries = memory::collect((0..tables.left as u32).map(|row| (row, (0.0, NONE))))?;
        if self.is_one_to_one {
            return self.assign(pool, &scorer, search, queries);
        }
        let mut links = Vec::new();
        for pairs in scorer.pairs(pool, &search, &mut queries)?.chunk_by(|a, b| a.left == b.left) {
            for left in tables.copies(pairs[0].left) {
                let rights = |pair: &Pair| {
                    let score = pair.score;
                    tables.copies(pair.right).map(move |right| (left, right, score))
                };
                let mut best = pairs.iter().flat_map(rights).take(self.count);
                best.try_for_each(|link| memory::push(&mut links, link))?;
            }
        }
        Ok(links)
    }

    /// Takes the pairs best first, and uses each right row once. A left row that loses its
    /// candidates to others looks again among the rows that are left.
    fn assign(
        &self,
        pool: &ThreadPool,
        scorer: &Scorer,
        search: Search<f32>,
        mut queries: Vec<(u32, Leader)>,
    ) -> Result<Vec<Link>> {
        let (tables, mut count, mut links) = (scorer.tables, search.count, Vec::new());
        // For each distinct row, its first copy that can take another match.
        let mut open = memory::collect(tables.firsts.iter().copied())?;
        let mut matches = memory::filled(self.left, 0)?;
        while !queries.is_empty() {
            let free = memory::collect(open[tables.left..].iter().map(|&row| row != NONE))?;
            let search = Search { count, allowed: Some(&free), ..search };
            let mut pairs = scorer.pairs(pool, &search, &mut queries)?;
            sort_best_first(&mut pairs);
            let mut had_pairs = memory::filled(tables.left, false)?;
            for Pair { left, right, score, .. } in pairs {
                let (left, right) = (left as usize, right as usize);
                had_pairs[left] = true;
                while open[left] != NONE && open[right] != NONE {
                    let (ours, theirs) = (open[left] as usize, open[right] as usize);
                    memory::push(&mut links, (open[left], open[right], score))?;
                    open[right] = tables.next_copies[theirs];
                    matches[ours] += 1;
                    if matches[ours] == self.count {
                        open[left] = tables.next_copies[ours];
                    }
                }
            }
            queries.retain(|&(left, _)| had_pairs[left as usize] && open[left as usize] != NONE);
            count = count.max(count.saturating_mul(2).min(MOST_PAIRS / queries.len().max(1)));
        }
        Ok(links)
    }
}
