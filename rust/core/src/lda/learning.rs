//! One step of learning: inference on a batch, and then an update of the topics.

use super::batch::{Batch, Room};
use super::gamma::{Digamma, flushed};
use super::inference::{Evidence, Inference, given_weights, settle_all};
use super::topic_count;
use super::topics::{GROUP, LANES, TILE};
use crate::parallel::{CancellationCheck, ThreadPool};
use crate::simd::{Simd, prefetch_at};
use crate::solve::Lanes;
use crate::sparse::Csr;
use crate::{Error, Result, memory};

/// A pseudo-count becomes `kept` times itself, plus `base`, plus `gain` times its expected count in
/// the batch.
#[derive(Clone, Copy)]
pub struct Update {
    pub kept: f64,
    pub base: f64,
    pub gain: f64,
}

/// The memory that a fit's steps reuse.
#[derive(Default)]
pub struct Workspace {
    table: Room,
    evidence: Room,
    expected: Room,
}

/// Updates `topics`, and writes their new `totals`. Without the topics' present `weights`, it
/// computes those that the batch needs from the present totals.
pub fn learn(
    pool: &ThreadPool,
    space: &mut Workspace,
    rows: Csr<f64>,
    (topics, totals): (&mut [f64], &mut [f64]),
    weights: Option<&[f64]>,
    mixtures: &mut [f64],
    (inference, update): (Inference, Update),
) -> Result<()> {
    let count = topic_count(&rows, topics, mixtures)?;
    if totals.len() != count || weights.is_some_and(|weights| weights.len() != topics.len()) {
        return Err(Error::invalid("the weights or the totals do not fit the topics"));
    }
    let batch = Batch::new(pool, rows)?;
    refuse_repeats(&batch, &pool.cancellation_check())?;
    let table = match weights {
        Some(weights) => given_weights(pool, &mut space.table, &batch, weights)?,
        None => batch.table(
            pool,
            &mut space.table,
            topics,
            &memory::collect(totals.iter().map(|&total| Digamma::of(Lanes([total]))))?,
            #[inline(always)]
            |total, counts| flushed(Digamma::of(counts).weight(total)),
        )?,
    };
    let (cells, simd) = (rows.columns().len(), pool.simd);
    let room = space.evidence.take((mixtures.len() + cells).div_ceil(GROUP))?;
    let (weights, ratios) = bytemuck::cast_slice_mut(room).split_at_mut(mixtures.len());
    let mut evidence = Evidence { weights, ratios };
    settle_all(pool, &batch, &table, mixtures, inference, Some(&mut evidence))?;

    let threads = pool.threads_for((topics.len() + count * cells) / 2);
    let groups = topics.chunks_mut(GROUP * rows.width()).zip(totals.chunks_mut(GROUP));
    let room = space.expected.take(table.values.len())?;
    let tasks = groups.zip(memory::split(room, std::iter::repeat(batch.terms.len()))).enumerate();
    pool.map(threads, tasks, |(number, ((topics, totals), expected)), cancel| {
        expected.fill(Lanes::ZERO);
        for (row, in_document) in evidence.weights.chunks(count).enumerate() {
            let group = Lanes::<GROUP>::padded(&in_document[GROUP * number..]);
            let (places, ratios) = (batch.places(row), &evidence.ratios[rows.cells(row..row + 1)]);
            simd.run(
                #[inline(always)]
                || {
                    let (expected, group) = (&mut *expected, group);
                    for (&place, &ratio) in places.iter().zip(ratios) {
                        expected[place as usize] += group * ratio;
                    }
                },
            );
            cancel.check(places.len() + 1)?;
        }
        for (sum, weights) in expected.iter_mut().zip(table.values.chunks(count.div_ceil(GROUP))) {
            *sum = *sum * weights[number] * update.gain;
        }
        apply(simd, (topics, totals), &batch.terms, expected, update, cancel)
    })?;
    if totals.iter().all(|total| total.is_finite()) {
        return Ok(());
    }
    Err(Error::invalid("the counts are too large"))
}

/// Of a row's cells for one column, scikit-learn would learn from just the last.
fn refuse_repeats(batch: &Batch, cancel: &CancellationCheck) -> Result<()> {
    let (mut last_rows, mut repeats) = (memory::filled(batch.terms.len(), usize::MAX)?, false);
    for row in 0..batch.rows.height() {
        for &place in batch.places(row) {
            repeats |= std::mem::replace(&mut last_rows[place as usize], row) == row;
        }
        cancel.check(batch.places(row).len() + 1)?;
    }
    if repeats { Err(Error::invalid("a row has a column twice")) } else { Ok(()) }
}

/// Updates a group of topics in one pass over their memory. Their totals are summed side by side,
/// each in the order of [`super::topics::total`].
fn apply(
    simd: Simd,
    (topics, totals): (&mut [f64], &mut [f64]),
    terms: &[u32],
    gains: &[Lanes<GROUP>],
    Update { kept, base, .. }: Update,
    cancel: &CancellationCheck,
) -> Result<()> {
    let width = topics.len() / totals.len();
    let (mut sums, mut done) = ([0.0; GROUP], 0);
    for start in (0..width).step_by(TILE) {
        let end = width.min(start + TILE);
        let within = terms[done..].iter().take_while(|&&term| (term as usize) < end).count();
        for (lane, topic) in topics.chunks_mut(width).enumerate() {
            simd.run(
                #[inline(always)]
                || topic[start..end].iter_mut().for_each(|count| *count = *count * kept + base),
            );
            for (&term, gain) in terms[done..][..within].iter().zip(&gains[done..]) {
                topic[term as usize] += gain.0[lane];
            }
        }
        done += within;
        // A group that is not full repeats its last topic.
        let tile = |lane: usize| &topics[lane.min(totals.len() - 1) * width..][start..end];
        sums = add_up(sums, [tile(0), tile(1), tile(2), tile(3)]);
        cancel.check(GROUP * TILE)?;
    }
    totals.copy_from_slice(&sums[..totals.len()]);
    Ok(())
}

/// Kept apart, so that the sums stay in registers.
#[inline(never)]
fn add_up(mut sums: [f64; GROUP], [a, b, c, d]: [&[f64]; GROUP]) -> [f64; GROUP] {
    for (at, (((w, x), y), z)) in a.iter().zip(b).zip(c).zip(d).enumerate() {
        sums = [sums[0] + w, sums[1] + x, sums[2] + y, sums[3] + z];
        // The next tiles arrive while each addition waits for the one before.
        if at % LANES == 0 {
            [a, b, c, d].into_iter().for_each(|tile| prefetch_at(tile, 2 * TILE + at));
        }
    }
    sums
}
