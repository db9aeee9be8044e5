//! Choosing the right rows for each left row.

use std::sync::atomic::AtomicUsize;

use super::scoring::{Leader, Pair, Scorer, sort_best_first};
use super::tables::{CopyLists, NONE, Tables};
use crate::parallel::ThreadPool;
use crate::search::{Collection, Indexes, Measure, Search};
use crate::text::Alphabet;
use crate::{Error, Result, memory};

const FEWEST_CANDIDATES: usize = 16;
/// When rows must look again for candidates, they get more of them, up to this many in all.
const MOST_PAIRS: usize = 1 << 22;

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

/// A left row, a right row and their score.
type Link = (u32, u32, f64);

impl Matching<'_> {
    pub fn links(&self, pool: &ThreadPool) -> Result<Links> {
        let height = self.blocks.len();
        if self.cells.len() != height * self.weights.len() || self.left > height || self.count == 0
        {
            return Err(Error::invalid("The cells do not fit the tables, or no match is wanted."));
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
        let (tables, mut count) = (scorer.tables, search.count);
        let mut taken = Assignment::new(self, tables)?;
        taken.take_copies(pool)?;
        queries.retain(|&(left, _)| taken.is_open(left));
        // Even a row that is taken is a rival, so the first search sees them all.
        let mut free = memory::filled(tables.firsts.len() - tables.left, true)?;
        while !queries.is_empty() {
            let search = Search { count, allowed: Some(&free), ..search };
            let mut pairs = scorer.pairs(pool, &search, &mut queries)?;
            sort_best_first(&mut pairs);
            let mut had_pairs = memory::filled(tables.left, false)?;
            for Pair { left, right, score, .. } in pairs {
                had_pairs[left as usize] = true;
                taken.take(left, right, score)?;
            }
            queries.retain(|&(left, _)| had_pairs[left as usize] && taken.is_open(left));
            (tables.left as u32..)
                .zip(&mut free)
                .for_each(|(row, free)| *free = taken.is_open(row));
            count = count.max(count.saturating_mul(2).min(MOST_PAIRS / queries.len().max(1)));
        }
        Ok(taken.links)
    }
}

/// The links so far, when each right row is used once.
struct Assignment<'a> {
    tables: &'a Tables,
    /// For each distinct row, its first copy that can take another match.
    open: Vec<u32>,
    /// For each left row, how many more matches it can take.
    room: Vec<usize>,
    links: Vec<Link>,
}

impl<'a> Assignment<'a> {
    fn new(given: &Matching, tables: &'a Tables) -> Result<Self> {
        let open = memory::collect(tables.firsts.iter().copied())?;
        Ok(Self { tables, open, room: memory::filled(given.left, given.count)?, links: vec![] })
    }

    fn is_open(&self, distinct: u32) -> bool {
        self.open[distinct as usize] != NONE
    }

    /// Links as many as it can of the rows that two distinct rows stand for.
    fn take(&mut self, left: u32, right: u32, score: f64) -> Result<()> {
        while self.is_open(left) && self.is_open(right) {
            let (ours, theirs) = (self.open[left as usize], self.open[right as usize]);
            memory::push(&mut self.links, (ours, theirs, score))?;
            self.open[right as usize] = self.tables.next_copies[theirs as usize];
            self.room[ours as usize] -= 1;
            if self.room[ours as usize] == 0 {
                self.open[left as usize] = self.tables.next_copies[ours as usize];
            }
        }
        Ok(())
    }

    /// Copies are the best pairs, and all tie. A search would offer every left row the same few.
    fn take_copies(&mut self, pool: &ThreadPool) -> Result<()> {
        let (tables, cancel) = (self.tables, pool.cancellation_check());
        let mut lists = CopyLists::new(tables)?;
        for (left, &twin) in (0..).zip(&tables.twins) {
            if twin != NONE && lists.of(tables, left).next() == Some(twin) {
                self.take(left, twin, 1.0)?;
            }
            cancel.check(50)?;
        }
        for left in 0..tables.left as u32 {
            lists.drop_used(tables, left, |right| !self.is_open(right));
            for right in lists.of(tables, left) {
                self.take(left, right, 1.0)?;
                cancel.check(50)?;
                if !self.is_open(left) {
                    break;
                }
            }
        }
        Ok(())
    }
}
