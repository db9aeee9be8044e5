//! The distinct rows of two tables, and how alike two of them are.

use std::collections::HashMap;
use std::hash::Hash;

use foldhash::fast::RandomState;

use super::Matching;
use super::likeness::{Comparer, NOT_A_COPY, are_copies};
use super::names::{Names, gram_rows};
use crate::hashing::absorb;
use crate::parallel::ThreadPool;
use crate::search::separated;
use crate::sparse::{CsrBuffers, OwnedCsr};
use crate::{Result, memory};

pub(super) const NONE: u32 = u32::MAX;
/// A cell that only one of two rows has counts against them, with this share of its weight.
const ONE_SIDED: f32 = 0.2;

/// The distinct rows of both tables, the left one's first.
pub(super) struct Tables {
    /// The first row that each stands for, and for each row of the tables, its next copy.
    pub firsts: Vec<u32>,
    pub next_copies: Vec<u32>,
    pub left: usize,
    /// For each left row, the right row that is the same to the byte, or `NONE`.
    pub twins: Vec<u32>,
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
    pub fn new(pool: &ThreadPool, given: &Matching) -> Result<Self> {
        let height = given.blocks.len();
        let mut numbers = memory::collect(given.blocks.iter().copied())?;
        for column in given.cells.chunks(height) {
            numbers = numbered(numbers.iter().zip(column))?;
        }
        // For each number, its last row in each table, and its distinct right row.
        let (mut firsts, mut lasts) = (Vec::new(), memory::filled(height, [NONE; 2])?);
        let (mut next_copies, mut rights) =
            (memory::filled(height, NONE)?, memory::filled(height, NONE)?);
        for (row, &number) in (0..).zip(&numbers) {
            let (number, is_right) = (number as usize, row as usize >= given.left);
            match std::mem::replace(&mut lasts[number][usize::from(is_right)], row) {
                NONE => {
                    if is_right {
                        rights[number] = firsts.len() as u32;
                    }
                    memory::push(&mut firsts, row)?;
                }
                last => next_copies[last as usize] = row,
            }
        }
        let left = firsts.partition_point(|&row| (row as usize) < given.left);
        let twin = |&row: &u32| rights[numbers[row as usize] as usize];
        let twins = memory::collect(firsts[..left].iter().map(twin))?;
        let mut columns = Vec::new();
        for (column, &weight) in given.cells.chunks(height).zip(given.weights) {
            let texts = memory::collect(firsts.iter().map(|&row| column[row as usize]))?;
            columns.push((Names::new(pool, given.alphabet, &texts, left)?, weight));
        }
        let blocks = memory::collect(firsts.iter().map(|&row| given.blocks[row as usize]))?;
        Ok(Self { firsts, next_copies, left, twins, blocks, columns })
    }

    /// The rows of the tables that a distinct row stands for.
    pub fn copies(&self, distinct: u32) -> impl Iterator<Item = u32> {
        let next = |&row: &u32| Some(self.next_copies[row as usize]).filter(|&next| next != NONE);
        std::iter::successors(Some(self.firsts[distinct as usize]), next)
    }

    /// The 3-grams of the left rows and of the right ones.
    pub fn gram_rows(&self, pool: &ThreadPool) -> Result<[OwnedCsr<f32>; 2]> {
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

    pub fn are_copies(&self, a: u32, b: u32) -> bool {
        let mut columns = self.columns.iter();
        columns.all(|(names, _)| are_copies(names.get(a as usize), names.get(b as usize)))
    }

    /// The weighted mean of the cells' likenesses. A cell that many rows share, such as a city,
    /// tells little, and so weighs less.
    pub fn likeness(&self, comparer: &mut Comparer, left: u32, right: u32) -> f32 {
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
pub(super) struct CopyLists {
    firsts: HashMap<u64, u32, RandomState>,
    next: Vec<u32>,
}

impl CopyLists {
    /// Only the keys of left rows get a list.
    pub fn new(tables: &Tables) -> Result<Self> {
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

    /// The right rows that have a left row's words. Its twin comes first, and the rest in order.
    pub fn of<'a>(&'a self, tables: &'a Tables, left: u32) -> impl Iterator<Item = u32> {
        let found = |row: u32| (row != NONE).then_some(row);
        let (key, twin) = (tables.key(left as usize), tables.twins[left as usize]);
        let first = key.and_then(|key| found(self.firsts[&key]));
        let listed = std::iter::successors(first, move |&row| found(self.next[row as usize]));
        let others = listed.filter(move |&row| row != twin && tables.are_copies(left, row));
        key.and(found(twin)).into_iter().chain(others)
    }

    /// Takes the rows that are used up off the front of a left row's list.
    pub fn drop_used(&mut self, tables: &Tables, left: u32, is_used: impl Fn(u32) -> bool) {
        if let Some(first) = tables.key(left as usize).and_then(|key| self.firsts.get_mut(&key)) {
            while *first != NONE && is_used(*first) {
                *first = self.next[*first as usize];
            }
        }
    }
}
