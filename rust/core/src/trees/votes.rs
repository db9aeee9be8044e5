//! Adding up the trees' answers for each row, in the order of the trees.
//!
//! A row is spread out once for many trees. A few rows walk scikit-learn's own nodes. For many, the
//! trees are first packed into a fifth of the space.

use super::NO_CHILD;
use super::training_set::require_finite;
use crate::parallel::{ThreadPool, per_thread};
use crate::sparse::Csr;
use crate::{Error, Result, memory};

/// A row's walk through a packed tree saves about as much as it costs to pack this many nodes.
const NODES_PER_ROW: usize = 32;
/// Rows pass through this many packed nodes at a time, which then stay in the cache.
const NODES_PER_PASS: usize = 1 << 16;
const LEAF: u32 = u32::MAX;

/// A fitted tree. Nothing in it is trusted.
pub struct Voter<'a> {
    /// The nodes, each of which starts with a [`Fork`].
    pub words: &'a [i64],
    pub words_per_node: usize,
    pub shares: &'a [f64],
    /// A bit for each row, lowest first, that is set if this tree has no vote on it.
    pub abstentions: Option<&'a [u8]>,
}

/// The part of a node that is the same in every release of scikit-learn.
struct Fork {
    left: i64,
    right: i64,
    feature: i64,
    threshold: f64,
}

/// A packed node, whose left child is the next one.
struct Step {
    feature: u32,
    threshold: f32,
    /// The right child or, for a leaf, its number in the tree.
    target: u32,
}

fn malformed() -> Error {
    Error::invalid("a tree is malformed")
}

impl Voter<'_> {
    fn node_count(&self) -> usize {
        self.words.len().checked_div(self.words_per_node).unwrap_or(0)
    }

    fn fork(&self, at: usize) -> Option<Fork> {
        let words = self.words.get(at.checked_mul(self.words_per_node)?..)?;
        let &[left, right, feature, bits] = words.first_chunk()?;
        Some(Fork { left, right, feature, threshold: f64::from_bits(bits as u64) })
    }

    fn leaf(&self, row: &[f32]) -> Option<usize> {
        let mut at = 0;
        // A path that is longer than this has a cycle.
        for _ in 0..self.node_count() {
            let node = self.fork(at)?;
            if node.left == NO_CHILD {
                return Some(at);
            }
            let goes_left = f64::from(*row.get(node.feature as usize)?) <= node.threshold;
            at = if goes_left { node.left } else { node.right } as usize;
        }
        None
    }

    fn pack(&self, width: usize) -> Result<Vec<Step>> {
        let mut steps: Vec<Step> = memory::with_capacity(self.node_count())?;
        let mut waiting = vec![(0, None::<usize>)];
        while let Some((mut at, parent)) = waiting.pop() {
            if let Some(parent) = parent {
                steps[parent].target = steps.len() as u32;
            }
            loop {
                let has_room = steps.len() < self.node_count().min(LEAF as usize);
                let node = self.fork(at).filter(|_| has_room).ok_or_else(malformed)?;
                if node.left == NO_CHILD {
                    steps.push(Step { feature: LEAF, threshold: 0.0, target: at as u32 });
                    break;
                }
                if node.feature as usize >= width.min(LEAF as usize) {
                    return Err(malformed());
                }
                // Rounding down keeps every single-precision value on its side.
                let near = node.threshold as f32;
                let threshold =
                    if f64::from(near) > node.threshold { near.next_down() } else { near };
                memory::push(&mut waiting, (node.right as usize, Some(steps.len())))?;
                steps.push(Step { feature: node.feature as u32, threshold, target: 0 });
                at = node.left as usize;
            }
        }
        Ok(steps)
    }
}

#[inline(always)]
fn packed_leaf(steps: &[Step], row: &[f32]) -> Option<usize> {
    let mut at = 0;
    loop {
        let step = steps.get(at)?;
        match row.get(step.feature as usize) {
            // Most steps go left, so the processor can run far ahead along these.
            Some(&value) if value <= step.threshold => at += 1,
            // `black_box` keeps this a branch.
            Some(_) => at = std::hint::black_box(step.target) as usize,
            None => return Some(step.target as usize),
        }
    }
}

/// For each row and class, the sum of the class's shares in the leaves that the row reaches.
pub fn sum_votes(
    pool: &ThreadPool,
    rows: &Csr<f32>,
    voters: &[Voter],
    classes: usize,
) -> Result<Vec<f64>> {
    let (height, width) = (rows.height(), rows.width());
    let fits = |voter: &Voter| {
        Some(voter.shares.len()) == voter.node_count().checked_mul(classes)
            && voter.abstentions.is_none_or(|bits| bits.len() >= height.div_ceil(8))
    };
    if classes == 0 || !voters.iter().all(fits) {
        return Err(malformed());
    }
    let nodes: usize = voters.iter().map(|voter| voter.node_count()).sum();
    let is_packed = (height * voters.len()).saturating_mul(NODES_PER_ROW) > nodes;
    let to_pack = if is_packed { voters } else { &[] };
    let packed = pool.map(pool.threads_for(4 * nodes), to_pack, |voter, _| voter.pack(width))?;
    let per_pass = if is_packed { NODES_PER_PASS * voters.len() / nodes } else { usize::MAX };
    let per_pass = per_pass.clamp(1, voters.len().max(1));

    let mut sums = pool.zeroed(height.checked_mul(classes).ok_or(Error::OutOfMemory)?)?;
    let threads = pool.threads_for(rows.columns().len() + height * voters.len() * (128 + classes));
    let block = height.div_ceil(4 * threads).clamp(1, 2048);
    let mut spread = per_thread(threads, || memory::zeroed::<f32>(width))?;
    let blocks = sums.chunks_mut(block * classes).enumerate();
    pool.run(&mut spread, blocks, |spread, (number, sums), cancel| {
        let spread = &mut spread.0[..];
        for (pass, voters) in voters.chunks(per_pass).enumerate() {
            for (row, sums) in (number * block..).zip(sums.chunks_mut(classes)) {
                let (features, values) = rows.row(row);
                if pass == 0 {
                    require_finite(values)?;
                }
                features.iter().zip(values).for_each(|(&f, &value)| spread[f as usize] = value);
                for (tree, voter) in (pass * per_pass..).zip(voters) {
                    if voter.abstentions.is_some_and(|bits| bits[row / 8] >> (row % 8) & 1 == 1) {
                        continue;
                    }
                    let leaf = match packed.get(tree) {
                        Some(steps) => packed_leaf(steps, spread),
                        None => voter.leaf(spread),
                    };
                    let shares = &voter.shares[leaf.ok_or_else(malformed)? * classes..][..classes];
                    sums.iter_mut()
                        .zip(shares)
                        .for_each(|(sum, share): (&mut f64, _)| *sum += share);
                }
                features.iter().for_each(|&feature| spread[feature as usize] = 0.0);
                cancel.check(2 * features.len() + voters.len() * (128 + classes))?;
            }
        }
        Ok(())
    })?;
    Ok(sums)
}
