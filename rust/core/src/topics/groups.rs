//! Groups of profiles: moving texts between them, and merging them.

use super::log2;
use super::profiles::{Cell, Profiles};
use crate::parallel::ThreadPool;
use crate::simd::{Simd, prefetch_at};
use crate::{Result, memory};

const LANES: usize = 16;
/// A text is scored against a group to which this many copies of itself have been added. That keeps
/// a group from being ruled out by one word which it lacks.
const SMOOTHING: f32 = 2.0;
const MOST_SWEEPS: usize = 12;
/// Sweeps end once fewer than one in this many texts move.
const SETTLED: usize = 100;

/// One number for each of `LANES` groups, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([f32; LANES]);

const ZERO: Block = Block([0.0; LANES]);

/// The first profiles, each in one group.
pub(super) struct Groups<'a> {
    simd: Simd,
    profiles: &'a Profiles,
    /// Each profile's group.
    members: Vec<u32>,
    /// Each group's number of profiles, and the sum of their weights.
    counts: Vec<usize>,
    sizes: Vec<f64>,
    /// For each run of `LANES` groups and then each stem, the sums of the members' weighted shares.
    sums: Vec<Block>,
}

impl<'a> Groups<'a> {
    pub fn new(
        pool: &ThreadPool,
        profiles: &'a Profiles,
        members: Vec<u32>,
        count: usize,
    ) -> Result<Self> {
        let sums = memory::filled(count.div_ceil(LANES) * profiles.width, ZERO)?;
        let mut groups = Self {
            simd: pool.simd,
            profiles,
            members,
            counts: vec![0; count],
            sizes: vec![0.0; count],
            sums,
        };
        (0..groups.members.len()).for_each(|row| groups.add(row));
        Ok(groups)
    }

    /// Deals the first `rows` profiles at random into groups of equal size.
    pub fn dealt(
        pool: &ThreadPool,
        profiles: &'a Profiles,
        rows: usize,
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let mut members = memory::collect((0..rows).map(|row| (row % count) as u32))?;
        fastrand::Rng::with_seed(seed).shuffle(&mut members);
        Self::new(pool, profiles, members, count)
    }

    pub fn into_members(self) -> Vec<u32> {
        self.members
    }

    /// Moves each text in turn to the group that fits it best. The last text of a group stays.
    pub fn improve(&mut self, pool: &ThreadPool) -> Result<()> {
        let cancel = pool.cancellation_check();
        for _ in 0..MOST_SWEEPS {
            let mut moves = 0;
            for row in 0..self.members.len() {
                let own = self.members[row] as usize;
                if self.counts[own] > 1 {
                    let best = self.best_group(row, Some(own));
                    if best != own {
                        self.remove(row);
                        self.members[row] = best as u32;
                        self.add(row);
                        moves += 1;
                    }
                }
                cancel.check(self.work(row..row + 1))?;
            }
            if moves * SETTLED < self.members.len() {
                break;
            }
        }
        Ok(())
    }

    /// Puts each profile that has no group into the one that fits it best.
    pub fn take_in_the_rest(&mut self, pool: &ThreadPool) -> Result<()> {
        let first = self.members.len();
        let rest = self.profiles.len() - first;
        let (ranges, threads) = pool.ranges(rest, |rows| self.work(first..first + rows));
        let pieces = pool.map(threads, ranges, |rows, _| {
            memory::collect(rows.map(|row| self.best_group(first + row, None) as u32))
        })?;
        pieces.iter().try_for_each(|piece| memory::extend(&mut self.members, piece))?;
        (first..self.members.len()).for_each(|row| self.add(row));
        Ok(())
    }

    /// Merges the pair of groups that loses least information, until `count` are left. Returns the
    /// profiles' new groups, and the loss of each merge.
    pub fn merged(mut self, pool: &ThreadPool, count: usize) -> Result<(Vec<u32>, Vec<f32>)> {
        let (all, cancel) = (self.sizes.len(), pool.cancellation_check());
        let mut losses = Vec::new();
        for group in 0..all {
            losses.push(self.losses_of_merging(group));
            cancel.check(self.sums.len())?;
        }
        let (mut live, mut merges): (Vec<usize>, _) = ((0..all).collect(), Vec::new());
        while live.len() > count {
            let pairs = (1..live.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let pairs = pairs.map(|(a, b)| (losses[live[a]][live[b]], a, b));
            let Some((loss, a, b)) = pairs.min_by(|x, y| x.0.total_cmp(&y.0)) else { break };
            let (kept, gone) = (live[a], live.remove(b));
            merges.push(loss);
            self.absorb(kept, gone);
            losses[kept] = self.losses_of_merging(kept);
            live.iter().for_each(|&other| losses[other][kept] = losses[kept][other]);
            cancel.check(self.sums.len() + all * all)?;
        }
        for group in &mut self.members {
            *group = live.partition_point(|&other| other < *group as usize) as u32;
        }
        Ok((self.members, merges))
    }

    /// How much the groups tell about the stems, in bits, up to a constant.
    pub fn information(&self) -> f64 {
        let of_stems = self.sums.iter().flat_map(|block| block.0).filter(|&sum| sum > 0.0);
        let of_sizes = self.sizes.iter().map(|&size| f64::from(x_log_x(size as f32)));
        of_stems.map(|sum| f64::from(x_log_x(sum))).sum::<f64>() - of_sizes.sum::<f64>()
    }

    /// Each text's cosine with the sum of the other texts of its group.
    pub fn typicality(&self) -> Result<Vec<f32>> {
        let mut squares = vec![0.0; self.sizes.len().next_multiple_of(LANES)];
        for (run, squares) in squares.chunks_mut(LANES).enumerate() {
            for block in self.run(run) {
                squares.iter_mut().zip(block.0).for_each(|(total, sum)| *total += sum * sum);
            }
        }
        memory::collect(self.members.iter().enumerate().map(|(row, &group)| {
            let (group, mut product, mut own) = (group as usize, 0.0, 0.0);
            let sums = self.run(group / LANES);
            for &(stem, share) in self.profiles.row(row) {
                let share = share * self.profiles.weights[row];
                product += share * (sums[stem as usize].0[group % LANES] - share);
                own += share * share;
            }
            let others: f32 = squares[group] - 2.0 * product - own;
            (product / (own * others.max(own)).sqrt()).max(0.0)
        }))
    }

    /// The group under which the text's stems are likeliest. Its own group is scored without it.
    fn best_group(&self, row: usize, own: Option<usize>) -> usize {
        let (cells, ahead) = (self.profiles.row(row), self.profiles.ahead(row));
        let weight = self.profiles.weights[row];
        let mut best = (own.unwrap_or(0), f32::NEG_INFINITY);
        for (run, sizes) in self.sizes.chunks(LANES).enumerate() {
            let (mut copies, mut totals) = ([SMOOTHING * weight; LANES], [0.0; LANES]);
            if let Some(own) = own.filter(|own| own / LANES == run) {
                copies[own % LANES] -= weight;
            }
            totals.iter_mut().zip(sizes).for_each(|(total, &size)| *total = size as f32);
            let sums = self.run(run);
            let scores = self.simd.run(
                #[inline(always)]
                || log_likelihoods(cells, ahead, sums, &totals, &copies),
            );
            for (lane, &score) in scores[..sizes.len()].iter().enumerate() {
                if score > best.1 {
                    best = (run * LANES + lane, score);
                }
            }
        }
        best.0
    }

    /// The information that merging `group` with each group would lose.
    fn losses_of_merging(&self, group: usize) -> Vec<f32> {
        let own = self.run(group / LANES).iter().map(|block| block.0[group % LANES]);
        let cells: Vec<Cell> = (0..).zip(own).filter(|cell| cell.1 > 0.0).collect();
        let of_stems = (0..self.sizes.len().div_ceil(LANES)).flat_map(|run| {
            let (sums, mut totals) = (self.run(run), [0.0; LANES]);
            self.simd.run(
                #[inline(always)]
                || {
                    for &(stem, own) in &cells {
                        for (total, &sum) in totals.iter_mut().zip(&sums[stem as usize].0) {
                            *total += mixing(own, sum);
                        }
                    }
                },
            );
            totals
        });
        let of_sizes = self.sizes.iter().map(|&size| mixing(self.sizes[group] as f32, size as f32));
        of_sizes.zip(of_stems).map(|(of_sizes, of_stems)| of_sizes - of_stems).collect()
    }

    fn absorb(&mut self, kept: usize, gone: usize) {
        let width = self.profiles.width;
        for stem in 0..width {
            let sum = self.sums[gone / LANES * width + stem].0[gone % LANES];
            self.sums[kept / LANES * width + stem].0[kept % LANES] += sum;
        }
        self.sizes[kept] += self.sizes[gone];
        self.counts[kept] += self.counts[gone];
        let moved = self.members.iter_mut().filter(|group| **group as usize == gone);
        moved.for_each(|group| *group = kept as u32);
    }

    fn add(&mut self, row: usize) {
        self.counts[self.members[row] as usize] += 1;
        self.change_sums(row, 1.0);
    }

    fn remove(&mut self, row: usize) {
        self.counts[self.members[row] as usize] -= 1;
        self.change_sums(row, -1.0);
    }

    fn change_sums(&mut self, row: usize, sign: f32) {
        let (group, weight) = (self.members[row] as usize, sign * self.profiles.weights[row]);
        self.sizes[group] += f64::from(weight);
        let sums = &mut self.sums[group / LANES * self.profiles.width..];
        for &(stem, share) in self.profiles.row(row) {
            let sum = &mut sums[stem as usize].0[group % LANES];
            // Rounding must not leave a sum below zero.
            *sum = (*sum + weight * share).max(0.0);
        }
    }

    fn run(&self, run: usize) -> &[Block] {
        &self.sums[run * self.profiles.width..][..self.profiles.width]
    }

    /// The work of scoring those rows.
    fn work(&self, rows: std::ops::Range<usize>) -> usize {
        let cells = self.profiles.cells_before(rows.end) - self.profiles.cells_before(rows.start);
        5 * cells * self.sizes.len().div_ceil(LANES)
    }
}

/// A text's mean log-likelihood under each group, to which `copies` of it are added.
#[inline(always)]
fn log_likelihoods(
    cells: &[Cell],
    ahead: &[Cell],
    sums: &[Block],
    sizes: &[f32; LANES],
    copies: &[f32; LANES],
) -> [f32; LANES] {
    let mut scores = [0.0; LANES];
    for lane in 0..LANES {
        scores[lane] = -log2(sizes[lane] + copies[lane]);
    }
    for (at, &(stem, share)) in cells.iter().enumerate() {
        if let Some(later) = ahead.get(at) {
            prefetch_at(sums, later.0 as usize);
        }
        let sums = &sums[stem as usize].0;
        for lane in 0..LANES {
            scores[lane] += share * log2(sums[lane] + copies[lane] * share);
        }
    }
    scores
}

/// `log2` gives a finite number for zero, so this gives zero.
#[inline(always)]
fn x_log_x(value: f32) -> f32 {
    value * log2(value)
}

/// The entropy of mixing two weights, times their sum.
#[inline(always)]
fn mixing(a: f32, b: f32) -> f32 {
    x_log_x(a + b) - x_log_x(a) - x_log_x(b)
}
