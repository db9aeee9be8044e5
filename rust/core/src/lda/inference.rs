//! Finding each document's mixture for fixed topics, which is the E-step.

use super::batch::{Batch, Document, Room, Table};
use super::gamma::{Digamma, flushed};
use super::topic_count;
use super::topics::{Chunk, LANES, keep_chunks_whole, sum_each, sum_lanes, total};
use crate::parallel::{CancellationCheck, ThreadPool, per_thread};
use crate::simd::Simd;
use crate::solve::{Lanes, Panel};
use crate::sparse::Csr;
use crate::{Error, Result, memory};

/// About how many rounds a document takes, for sharing out the work.
const USUAL_ROUNDS: usize = 20;
/// The work of a round's digamma functions, counted in terms.
const ROUND_TERMS: usize = 40;

#[derive(Clone, Copy)]
pub struct Inference {
    /// The least pseudo-count of a topic in a mixture. It must be well above 1e-100.
    pub prior: f64,
    pub most_rounds: usize,
    /// A mixture is final once a round changes its pseudo-counts by less than this, on average.
    pub tolerance: f64,
}

/// What the documents say about the topics. A topic's expected share of a cell is the product of
/// the topic's weight in the document, the term's weight in the topic, and the cell's ratio.
pub struct Evidence<'a> {
    /// For each document, the weight of each topic.
    pub weights: &'a mut [f64],
    /// For each stored cell, its count over the sum of those products of weights.
    pub ratios: &'a mut [f64],
}

/// Takes each of `mixtures` from where it starts to where it settles.
pub fn infer(
    pool: &ThreadPool,
    rows: Csr<f64>,
    weights: &[f64],
    mixtures: &mut [f64],
    settings: Inference,
) -> Result<()> {
    topic_count(&rows, weights, mixtures)?;
    let (batch, mut room) = (Batch::new(pool, rows)?, Room::default());
    let table = given_weights(pool, &mut room, &batch, weights)?;
    settle_all(pool, &batch, &table, mixtures, settings, None)
}

pub fn given_weights<'r>(
    pool: &ThreadPool,
    room: &'r mut Room,
    batch: &Batch,
    weights: &[f64],
) -> Result<Table<'r>> {
    batch.table(
        pool,
        room,
        weights,
        &vec![(); weights.len() / batch.rows.width()],
        #[inline(always)]
        |(), weights| flushed(weights),
    )
}

pub fn settle_all(
    pool: &ThreadPool,
    batch: &Batch,
    table: &Table,
    mixtures: &mut [f64],
    settings: Inference,
    evidence: Option<&mut Evidence>,
) -> Result<()> {
    let (rows, topics, simd) = (batch.rows, table.topics, pool.simd);
    let per_cell = (topics * settings.most_rounds.min(USUAL_ROUNDS)).div_ceil(LANES);
    let (ranges, threads) = rows.ranges(pool, per_cell, ROUND_TERMS * per_cell);
    let heights = || ranges.iter().map(|range| range.len() * topics);
    let mut parts = evidence.map(|Evidence { weights, ratios }| {
        let cells = ranges.iter().map(|range| rows.cells(range.clone()).len());
        memory::split(weights, heights()).zip(memory::split(ratios, cells))
    });
    let tasks = (ranges.iter().zip(memory::split(mixtures, heights())))
        .map(|(range, mixtures)| (range, mixtures, parts.as_mut().and_then(Iterator::next)));
    let mut workers = per_thread(threads, || Worker::new(batch, topics))?;
    pool.run(&mut workers, tasks, |worker, (range, mixtures, mut evidence), cancel| {
        let worker = &mut worker.0;
        for (row, mixture) in range.clone().zip(mixtures.chunks_mut(topics)) {
            simd.run(
                #[inline(always)]
                || worker.document.load(batch, table, row),
            );
            worker.settle(simd, mixture, settings, cancel)?;
            if let Some((weights, ratios)) = &mut evidence {
                let (first, len) = (rows.cells(range.start..row).len(), batch.places(row).len());
                ratios[first..][..len].copy_from_slice(&flat(&worker.ratios)[..len]);
                weights[(row - range.start) * topics..][..topics]
                    .copy_from_slice(&flat(&worker.weights)[..topics]);
            }
        }
        Ok(())
    })?;
    Ok(())
}

#[inline(always)]
fn flat(chunks: &[Chunk]) -> &[f64] {
    bytemuck::cast_slice(chunks)
}

/// One thread's document, and the state of its rounds.
struct Worker {
    document: Document,
    topics: usize,
    /// These three have a topic in each lane. The first is one, or zero after the last topic.
    used: Panel<LANES>,
    mixture: Panel<LANES>,
    weights: Panel<LANES>,
    /// This has a term in each lane.
    ratios: Panel<LANES>,
    /// For each topic, the lanes of a sum over the terms.
    sums: Panel<LANES>,
}

impl Worker {
    fn new(batch: &Batch, topics: usize) -> Result<Self> {
        let document = Document::new(batch, topics)?;
        Ok(Self {
            topics,
            used: Panel::from_fn(topics.div_ceil(LANES), |chunk| {
                Lanes::from_fn(|lane| f64::from(chunk * LANES + lane < topics))
            })?,
            mixture: Panel::from_fn(topics.div_ceil(LANES), |_| Lanes::ONE)?,
            weights: Panel::zeroed(topics.div_ceil(LANES))?,
            ratios: Panel::zeroed(document.room())?,
            sums: Panel::zeroed(topics.next_multiple_of(LANES))?,
            document,
        })
    }

    /// Leaves the weights and the ratios of the final mixture.
    fn settle(
        &mut self,
        simd: Simd,
        mixture: &mut [f64],
        settings: Inference,
        cancel: &CancellationCheck,
    ) -> Result<()> {
        bytemuck::cast_slice_mut(&mut self.mixture)[..self.topics].copy_from_slice(mixture);
        let (mut total, mut change) = (total(mixture), f64::INFINITY);
        self.sums.fill(Chunk::ZERO);
        for round in 0.. {
            cancel.check(self.document.values().len() + ROUND_TERMS)?;
            // Each step is compiled alone, because the compiler vectorizes them badly together.
            simd.run(
                #[inline(always)]
                || self.weigh(total),
            );
            simd.run(
                #[inline(always)]
                || self.share_out(),
            );
            if round == settings.most_rounds || change < settings.tolerance {
                break;
            }
            (total, change) = simd.run(
                #[inline(always)]
                || self.update(settings.prior),
            );
            if !total.is_finite() {
                return Err(Error::invalid("the counts or the topics' weights are too large"));
            }
        }
        mixture.copy_from_slice(&flat(&self.mixture)[..self.topics]);
        Ok(())
    }

    #[inline(always)]
    fn weigh(&mut self, total: f64) {
        let total = Digamma::of(Lanes([total]));
        let (weights, mixture) = (&mut self.weights[..], &self.mixture[..]);
        for at in 0..weights.len().min(mixture.len()) {
            keep_chunks_whole();
            weights[at] = flushed(Digamma::of(mixture[at]).weight(total));
        }
    }

    /// Computes the ratios and the sums. Several chunks at once keep the adders busy.
    #[inline(always)]
    fn share_out(&mut self) {
        let (values, counts) = (self.document.values(), self.document.counts());
        let (stride, weights) = (self.document.stride(), &flat(&self.weights)[..self.topics]);
        let (ratios, sums) = (&mut self.ratios[..], &mut self.sums[..]);
        for first in (0..counts.len()).step_by(4) {
            let terms = (&values[first * stride..], stride, &counts[first..]);
            let ratios = &mut ratios[first..];
            match counts.len() - first {
                1 => share_out::<1>(terms, weights, ratios, sums),
                2 => share_out::<2>(terms, weights, ratios, sums),
                3 => share_out::<3>(terms, weights, ratios, sums),
                _ => share_out::<4>(terms, weights, ratios, sums),
            }
        }
    }

    /// Turns the sums into the new mixture, and clears them. Returns its total and its mean change.
    #[inline(always)]
    fn update(&mut self, prior: f64) -> (f64, f64) {
        let (mixture, sums) = (&mut self.mixture[..], self.sums.as_chunks_mut().0);
        let (weights, used) = (&self.weights[..], &self.used[..]);
        let (mut total, mut change) = (Chunk::ZERO, Chunk::ZERO);
        for at in 0..mixture.len() {
            let new = weights[at] * sum_each(&sums[at]) + prior;
            total += new * used[at];
            change += (new - mixture[at]).abs() * used[at];
            (mixture[at], sums[at]) = (new, [Chunk::ZERO; LANES]);
        }
        // Seeing these sums, the compiler would split the loop's chunks into single numbers.
        let [total, change] = std::hint::black_box([total, change]);
        (sum_lanes(total), sum_lanes(change) / self.topics as f64)
    }
}

/// Computes the ratios of `N` chunks of terms, and adds their values times those to the sums.
#[inline(always)]
fn share_out<const N: usize>(
    (values, stride, counts): (&[Chunk], usize, &[Chunk]),
    weights: &[f64],
    ratios: &mut [Chunk],
    sums: &mut [Chunk],
) {
    let (topics, mut chunks) = (weights.len(), [&values[..0]; N]);
    for at in 0..N {
        chunks[at] = &values[at * stride..][..topics];
    }
    let (sums, counts, ratios) = (&mut sums[..topics], &counts[..N], &mut ratios[..N]);
    let mut found = [Lanes([f64::EPSILON; LANES]); N];
    for topic in 0..topics {
        for at in 0..N {
            found[at] += chunks[at][topic] * weights[topic];
        }
    }
    for at in 0..N {
        found[at] = counts[at] / found[at];
        ratios[at] = found[at];
    }
    for topic in 0..topics {
        keep_chunks_whole();
        let mut sum = sums[topic];
        for at in 0..N {
            sum += chunks[at][topic] * found[at];
        }
        sums[topic] = sum;
    }
}
