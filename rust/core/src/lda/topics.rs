//! Passes over the whole table of pseudo-counts, which has a row for each topic.

use std::hint::black_box;

use super::gamma::Digamma;
use crate::parallel::ThreadPool;
use crate::solve::Lanes;
use crate::{Error, Result};

/// The numbers that are worked on at once.
pub const LANES: usize = 8;
pub type Chunk = Lanes<LANES>;
/// Topics are stored and updated in groups of this many.
pub const GROUP: usize = 4;
/// A topic's terms are taken in tiles of this many, which stay in the fastest cache.
pub const TILE: usize = 256;

/// Takes up to [`LANES`] pseudo-counts. Any other lanes are one, which is safe to compute with.
#[inline(always)]
pub fn chunk_of(counts: &[f64]) -> Chunk {
    match counts.first_chunk() {
        Some(&whole) => Lanes(whole),
        None => Lanes::from_fn(|lane| counts.get(lane).copied().unwrap_or(1.0)),
    }
}

#[inline(always)]
pub fn sum_lanes(Lanes([a, b, c, d, e, f, g, h]): Chunk) -> f64 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// Sums the lanes of each chunk, into one lane of the result.
#[inline(always)]
pub fn sum_each(&[a, b, c, d, e, f, g, h]: &[Chunk; LANES]) -> Chunk {
    // Unless each stage is hidden from it, the compiler transposes first, with far more shuffles.
    let [a, b, c, d] =
        black_box([fold::<4>(a, e), fold::<4>(b, f), fold::<4>(c, g), fold::<4>(d, h)]);
    let [a, b] = black_box([fold::<2>(a, c), fold::<2>(b, d)]);
    fold::<1>(a, b)
}

/// Adds the lanes that are `GAP` apart. The sums of `a` and of `b` take turns, `GAP` at a time.
#[inline(always)]
fn fold<const GAP: usize>(Lanes(a): Chunk, Lanes(b): Chunk) -> Chunk {
    let (mut lower, mut upper) = (a, b);
    for lane in 0..LANES {
        if lane & GAP != 0 {
            (lower[lane], upper[lane - GAP]) = (b[lane - GAP], a[lane]);
        }
    }
    Lanes(lower) + Lanes(upper)
}

/// Call this in a loop over chunks. Without it, the compiler vectorizes across the loop's turns,
/// with gathers that are several times slower than a chunk at a time.
#[inline(always)]
pub fn keep_chunks_whole() {
    black_box(());
}

/// Adds from left to right, as scikit-learn does. Most of a topic's pseudo-counts are nearly equal,
/// so their rounding errors do not cancel, and another order would give a visibly different sum.
pub fn total(counts: &[f64]) -> f64 {
    counts.iter().sum()
}

/// Computes the weight of every pseudo-count, given each topic's total.
pub fn weights(pool: &ThreadPool, topics: &[f64], totals: &[f64]) -> Result<Vec<f64>> {
    let width = topics.len().checked_div(totals.len()).unwrap_or(0);
    if width == 0 || width * totals.len() != topics.len() {
        return Err(Error::invalid("the totals do not fit the topics"));
    }
    let (mut weights, simd) = (pool.zeroed(topics.len())?, pool.simd);
    let tasks = weights.chunks_mut(width).zip(topics.chunks(width)).zip(totals);
    pool.map(pool.threads_for(2 * topics.len()), tasks, |((weights, counts), &total), cancel| {
        let total = Digamma::of(Lanes([total]));
        for (weights, counts) in weights.chunks_mut(TILE).zip(counts.chunks(TILE)) {
            simd.run(
                #[inline(always)]
                || {
                    for (weights, counts) in weights.chunks_mut(LANES).zip(counts.chunks(LANES)) {
                        keep_chunks_whole();
                        let found = Digamma::of(chunk_of(counts)).weight(total).0;
                        match weights.first_chunk_mut() {
                            Some(whole) => *whole = found,
                            None => weights.copy_from_slice(&found[..counts.len()]),
                        }
                    }
                },
            );
            cancel.check(2 * TILE)?;
        }
        Ok(())
    })?;
    Ok(weights)
}
