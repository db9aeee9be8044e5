//! Grouping sets of hashes by their exact Jaccard similarity.

use std::collections::HashMap;
use std::hash::Hash;

use foldhash::fast::RandomState;

use super::grouping::{Grouper, Grouping, Groups, PrefixTerm, Similarity};
use crate::hashing::absorb;
use crate::parallel::ThreadPool;
use crate::sparse::CsrBuffers;
use crate::{Error, Result, memory};

/// For each of 512 buckets of hashes, whether a set has an odd number of them. Two sets differ in at
/// least as many members as these differ in bits.
type Parities = [u64; 8];

/// The set of each cell of a table. Two rows are as similar as their least similar column.
pub struct HashSets {
    /// The cells, one column after another. Their values are their hashes, in rising order.
    sets: CsrBuffers<u64>,
    height: usize,
    threshold: f64,
    parities: Vec<Parities>,
    /// Hashes are counted by their last bits, which is enough to tell the common ones.
    counts: Vec<u16>,
    rare_count: u16,
    /// The column whose prefixes are indexed.
    telling: usize,
}

impl HashSets {
    pub fn new(
        pool: &ThreadPool,
        sets: CsrBuffers<u64>,
        height: usize,
        threshold: f64,
    ) -> Result<Self> {
        if !(sets.offsets.len() - 1).is_multiple_of(height) {
            return Err(Error::invalid("The cells do not fit the rows."));
        }
        if sets.offsets.len() > i32::MAX as usize {
            return Err(Error::invalid("At most 2,147,483,646 texts can be compared."));
        }
        let (buckets, cancel) =
            ((sets.values.len() / 16).next_power_of_two(), pool.cancellation_check());
        let (mut counts, mut parities) =
            (memory::zeroed::<u16>(buckets)?, memory::zeroed::<Parities>(sets.offsets.len() - 1)?);
        for (ends, parities) in sets.offsets.windows(2).zip(&mut parities) {
            for &hash in &sets.values[ends[0] as usize..ends[1] as usize] {
                let count = &mut counts[hash as usize & (buckets - 1)];
                *count = count.saturating_add(1);
                parities[(hash >> 32) as usize % 8] ^= 1 << ((hash >> 40) % 64);
            }
            cancel.check(4 * (ends[1] - ends[0]) as usize + 1)?;
        }
        let rare_count = (sets.values.len() / buckets * 3 / 2 + 8) as u16;
        let all = Self { sets, height, threshold, parities, counts, rare_count, telling: 0 };
        Ok(Self { telling: all.telling_column(), ..all })
    }

    fn set(&self, cell: usize) -> &[u64] {
        let offsets = &self.sets.offsets[cell..];
        &self.sets.values[offsets[0] as usize..offsets[1] as usize]
    }

    fn cells(&self, row: u32) -> impl Iterator<Item = usize> {
        (row as usize..self.parities.len()).step_by(self.height)
    }

    /// The pairs of two rows' cells, but for those that are both empty.
    fn cell_pairs(&self, a: u32, b: u32) -> impl Iterator<Item = (usize, usize)> {
        let pairs = self.cells(a).zip(self.cells(b));
        pairs.filter(|&(a, b)| !(self.set(a).is_empty() && self.set(b).is_empty()))
    }

    fn similarity(&self, (a, b): (usize, usize)) -> f64 {
        let (a, b, mut at_a, mut at_b, mut shared) = (self.set(a), self.set(b), 0, 0, 0);
        while let (Some(in_a), Some(in_b)) = (a.get(at_a), b.get(at_b)) {
            shared += usize::from(in_a == in_b);
            (at_a, at_b) = (at_a + usize::from(in_a <= in_b), at_b + usize::from(in_b <= in_a));
        }
        shared as f64 / (a.len() + b.len() - shared) as f64
    }

    fn could_match(&self, (a, b): (usize, usize)) -> bool {
        let bits = self.parities[a].iter().zip(&self.parities[b]);
        let (a_len, b_len) = (self.set(a).len(), self.set(b).len());
        let differing = bits
            .map(|(a, b)| (a ^ b).count_ones() as usize)
            .sum::<usize>()
            .max(a_len.abs_diff(b_len));
        (a_len + b_len - differing) as f64 / (a_len + b_len + differing) as f64 >= self.threshold
    }

    /// The column whose sets are likeliest to tell rows apart: the one with most rare hashes.
    fn telling_column(&self) -> usize {
        let rare = |&column: &usize| {
            let cells = column * self.height..(column + 1) * self.height;
            let hashes = cells.flat_map(|cell| self.set(cell));
            hashes.filter(|&&hash| self.count_of(hash) <= self.rare_count).count()
        };
        let columns = self.parities.len() / self.height.max(1);
        (0..columns).filter(|_| columns > 1).max_by_key(rare).unwrap_or(0)
    }

    fn count_of(&self, hash: u64) -> u16 {
        self.counts[hash as usize & (self.counts.len() - 1)]
    }

    pub fn groups(&self, pool: &ThreadPool, rules: &Grouping) -> Result<Groups> {
        let (mut grouper, cancel) =
            (Grouper::new(self, self.height, rules)?, pool.cancellation_check());
        // References are not grouped, so every copy of one would be compared with every later row.
        let mut originals = HashMap::with_hasher(RandomState::default());
        originals.try_reserve(rules.references.map_or(0, |_| self.height))?;
        for row in 0..self.height as u32 {
            let original = match rules.references {
                Some(_) => *originals.entry(self.identity(row, rules)).or_insert(row),
                None => row,
            };
            if original == row {
                grouper.visit(row, &cancel)?;
            } else {
                grouper.follow(row, original);
                cancel.check(self.work(row) + 50)?;
            }
        }
        grouper.finish(&cancel)
    }

    /// What is equal for rows that must get the same answer.
    fn identity(&self, row: u32, rules: &Grouping) -> impl Hash + Eq + use<> {
        let hashes = self.cells(row).flat_map(|cell| self.set(cell).iter().copied().chain([0]));
        let block = rules.blocks.as_ref().map_or(0, |blocks| blocks[row as usize]);
        let order = rules.outlines.map_or(0, |outlines| outlines.order(row));
        (hashes.fold(0, absorb), block, order, rules.roles(row as usize))
    }
}

impl Similarity for HashSets {
    /// Two sets match if they share at least `share` of their two sizes together. A term's strength
    /// is the most that its set can share from that term on, less its own part of that.
    fn prefix(&self, row: u32, terms: &mut Vec<PrefixTerm>) -> Result<()> {
        // Rows that match have the same empty cells, and so choose the same column here.
        let cells =
            std::iter::once(self.telling * self.height + row as usize).chain(self.cells(row));
        let set = cells.map(|cell| self.set(cell)).find(|set| !set.is_empty()).unwrap_or_default();
        let share = self.threshold / (1.0 + self.threshold);
        let size = set.len() as f64;
        let len = (set.len() + 1 - (self.threshold * size - 1e-6).ceil() as usize).min(set.len());
        let count_of = |hash: u64| self.count_of(hash);
        let term = |&key: &u64| PrefixTerm { key, strength: 0.0, need: 0.0 };
        terms.try_reserve(set.len())?;
        terms.extend(
            set.iter().filter(|&&hash| count_of(hash) <= self.rare_count).take(len).map(term),
        );
        let rare = terms.len();
        if rare < len {
            terms.extend(set.iter().filter(|&&hash| count_of(hash) > self.rare_count).map(term));
            terms[rare..].sort_unstable_by_key(|term| (count_of(term.key), term.key));
            terms.truncate(len);
        }
        for (at, term) in terms.iter_mut().enumerate() {
            term.strength = (size - at as f64 - share * size) as f32;
            term.need = (share * size * (1.0 - 1e-5)) as f32;
        }
        Ok(())
    }

    fn score(&self, a: u32, b: u32) -> f64 {
        self.cell_pairs(a, b).map(|pair| self.similarity(pair)).reduce(f64::min).unwrap_or(0.0)
    }

    fn matching_score(&self, a: u32, b: u32) -> Option<f64> {
        let could_match = self.cell_pairs(a, b).all(|pair| self.could_match(pair));
        could_match.then(|| self.score(a, b)).filter(|&score| score >= self.threshold)
    }

    fn work(&self, row: u32) -> usize {
        self.cells(row).map(|cell| self.set(cell).len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_equal_those_of_comparing_every_pair() {
        let mut random = fastrand::Rng::with_seed(5);
        let hashes = Vec::from_iter((0..14).map(|_| random.u64(..)));
        let mut sets = CsrBuffers { offsets: vec![0], columns: vec![], values: vec![] };
        for _ in 0..300 {
            let mut set = Vec::from_iter(hashes.iter().copied().filter(|_| random.bool()));
            set.sort_unstable();
            sets.values.extend(set);
            sets.offsets.push(sets.values.len() as i64);
        }
        let rules = |has_chains| Grouping::new(300, has_chains, None, None, None).unwrap();
        for threshold in [0.3, 0.5, 0.75, 0.8, 1.0] {
            let pool = ThreadPool::for_tests(1);
            let sets = HashSets::new(&pool, sets.clone(), 300, threshold).unwrap();
            let (mut close, mut chained) = (Vec::<u32>::new(), Vec::<u32>::new());
            for row in 0..300 {
                let earlier =
                    Vec::from_iter((0..row).filter(|&other| sets.score(row, other) >= threshold));
                let kept = earlier.iter().copied().filter(|&other| close[other as usize] == other);
                let best = kept.min_by(|&a, &b| sets.score(row, b).total_cmp(&sets.score(row, a)));
                close.push(best.unwrap_or(row));
                let joined = Vec::from_iter(earlier.iter().map(|&other| chained[other as usize]));
                let first = joined.iter().copied().min().unwrap_or(row);
                chained
                    .iter_mut()
                    .filter(|root| joined.contains(root))
                    .for_each(|root| *root = first);
                chained.push(first);
            }
            assert_eq!(sets.groups(&pool, &rules(false)).unwrap().kept, close);
            assert_eq!(sets.groups(&pool, &rules(true)).unwrap().kept, chained);
        }
    }
}
