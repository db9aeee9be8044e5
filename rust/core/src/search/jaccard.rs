//! Grouping sets of hashes by their exact Jaccard similarity.

use super::grouping::{Grouper, Groups, PrefixTerm, Similarity};
use crate::parallel::ThreadPool;
use crate::sparse::CsrBuffers;
use crate::{Error, Result, memory};

/// For each of 512 buckets of hashes, whether a set has an odd number of them. Two sets differ in at
/// least as many members as these differ in bits.
type Parities = [u64; 8];

/// Each row's values are its hashes, in rising order.
pub struct HashSets<'a> {
    sets: &'a CsrBuffers<u64>,
    threshold: f64,
    parities: Vec<Parities>,
    /// Hashes are counted by their last bits, which is enough to tell the common ones.
    counts: Vec<u16>,
    rare_count: u16,
}

impl<'a> HashSets<'a> {
    pub fn new(pool: &ThreadPool, sets: &'a CsrBuffers<u64>, threshold: f64) -> Result<Self> {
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
        Ok(Self { sets, threshold, parities, counts, rare_count })
    }

    fn set(&self, row: u32) -> &[u64] {
        let offsets = &self.sets.offsets[row as usize..];
        &self.sets.values[offsets[0] as usize..offsets[1] as usize]
    }

    /// Groups the sets. The first `references` are not grouped, and if there are any, a later set is
    /// compared only with them.
    pub fn groups(
        &self,
        pool: &ThreadPool,
        has_chains: bool,
        references: Option<usize>,
    ) -> Result<Groups> {
        let (mut grouper, cancel) =
            (Grouper::new(self, self.parities.len(), has_chains)?, pool.cancellation_check());
        for row in 0..self.parities.len() {
            let is_reference = references.map(|count| row < count);
            grouper.visit(
                row as u32,
                is_reference != Some(true),
                is_reference != Some(false),
                &cancel,
            )?;
        }
        grouper.finish(&cancel)
    }
}

impl Similarity for HashSets<'_> {
    /// Two sets match if they share at least `share` of their two sizes together. A term's strength
    /// is the most that its set can share from that term on, less its own part of that.
    fn prefix(&self, row: u32, terms: &mut Vec<PrefixTerm>) -> Result<()> {
        let (set, share) = (self.set(row), self.threshold / (1.0 + self.threshold));
        let size = set.len() as f64;
        let len = (set.len() + 1 - (self.threshold * size - 1e-6).ceil() as usize).min(set.len());
        let count_of = |hash: u64| self.counts[hash as usize & (self.counts.len() - 1)];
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
        let (a, b, mut at_a, mut at_b, mut shared) = (self.set(a), self.set(b), 0, 0, 0);
        while let (Some(in_a), Some(in_b)) = (a.get(at_a), b.get(at_b)) {
            shared += usize::from(in_a == in_b);
            (at_a, at_b) = (at_a + usize::from(in_a <= in_b), at_b + usize::from(in_b <= in_a));
        }
        shared as f64 / (a.len() + b.len() - shared) as f64
    }

    fn matching_score(&self, a: u32, b: u32) -> Option<f64> {
        let bits = self.parities[a as usize].iter().zip(&self.parities[b as usize]);
        let (a_len, b_len) = (self.set(a).len(), self.set(b).len());
        let differing = bits
            .map(|(a, b)| (a ^ b).count_ones() as usize)
            .sum::<usize>()
            .max(a_len.abs_diff(b_len));
        let highest = (a_len + b_len - differing) as f64 / (a_len + b_len + differing) as f64;
        (highest >= self.threshold)
            .then(|| self.score(a, b))
            .filter(|&score| score >= self.threshold)
    }

    fn work(&self, row: u32) -> usize {
        self.set(row).len()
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
        for threshold in [0.3, 0.5, 0.75, 0.8, 1.0] {
            let pool = ThreadPool::for_tests(1);
            let sets = HashSets::new(&pool, &sets, threshold).unwrap();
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
            assert_eq!(sets.groups(&pool, false, None).unwrap().kept, close);
            assert_eq!(sets.groups(&pool, true, None).unwrap().kept, chained);
        }
    }
}
