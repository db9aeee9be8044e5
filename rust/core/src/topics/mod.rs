//! Groups texts into topics by the sequential information bottleneck (Slonim, Friedman and Tishby,
//! 2002), which looks for the groups that tell most about a text's words.
//!
//! Each start deals a sample into twice as many groups as are wanted, improves them, and merges
//! the most alike. The best start is then extended to all the texts. Every step uses only the four
//! basic operations and square roots, so every machine finds the same topics.

mod groups;
mod profiles;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use self::groups::Groups;
pub use self::profiles::Profiles;
use crate::parallel::ThreadPool;
use crate::{Error, Result, memory};

/// The number of steps that [`find`] counts.
pub const STEPS: usize = 2 + STARTS;
const STARTS: usize = 4;
/// The sample has this many texts for each group, and more if it is still under `SAMPLE_CELLS`.
const SAMPLE_ROWS: usize = 50;
const SAMPLE_CELLS: usize = 500_000;
/// The most topics that are chosen when no number is given.
const MOST_CHOSEN: usize = 30;

/// For each of the [`Profiles`], its topic and its cosine with the rest of that topic.
pub struct Topics {
    pub topics: Vec<u32>,
    pub typicality: Vec<f32>,
}

/// Finds `wanted` topics, none of them empty, or else chooses how many.
pub fn find(
    pool: &ThreadPool,
    profiles: &Profiles,
    wanted: Option<usize>,
    steps: &AtomicUsize,
) -> Result<Topics> {
    if wanted == Some(0) || wanted.unwrap_or(2) > profiles.most_topics() {
        return Err(Error::invalid("each topic needs two texts"));
    }
    let count = wanted.map_or_else(|| elbow(pool, profiles), Ok)?;
    steps.fetch_add(1, Relaxed);

    let sample = sample_size(profiles, 2 * count);
    let threads = pool.threads_for(profiles.cells_before(sample) * count * STARTS).min(STARTS);
    let starts = pool.map_nested(threads, 0..STARTS, |seed, pool| {
        let mut fine = Groups::dealt(pool, profiles, sample, (2 * count).min(sample), seed as u64)?;
        fine.improve(pool)?;
        let mut groups = Groups::new(pool, profiles, fine.merged(pool, count)?.0, count)?;
        groups.improve(pool)?;
        steps.fetch_add(1, Relaxed);
        Ok((groups.information(), groups.into_members()))
    })?;
    let best = starts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();

    let mut groups = Groups::new(pool, profiles, best.1, count)?;
    if sample < profiles.len() {
        groups.take_in_the_rest(pool)?;
        groups.improve(pool)?;
    }
    let typicality = groups.typicality()?;
    steps.fetch_add(1, Relaxed);
    Ok(Topics { topics: groups.into_members(), typicality })
}

/// The profiles are in an order of no meaning, so any first rows are a fair sample.
fn sample_size(profiles: &Profiles, groups: usize) -> usize {
    let within = (1..=profiles.len()).take_while(|&row| profiles.cells_before(row) <= SAMPLE_CELLS);
    within.count().max(SAMPLE_ROWS * groups).min(profiles.len())
}

/// Merges many small groups into one, and returns the number at which each further merge loses
/// more than the average one does.
fn elbow(pool: &ThreadPool, profiles: &Profiles) -> Result<usize> {
    let most = profiles.len().isqrt().clamp(2, MOST_CHOSEN);
    let sample = sample_size(profiles, 2 * most);
    let mut groups = Groups::dealt(pool, profiles, sample, (2 * most).min(sample), 0)?;
    groups.improve(pool)?;
    let losses = groups.merged(pool, 1)?.1;
    let average = losses.iter().sum::<f32>() / losses.len() as f32;
    // Undoing the merges from the last one gives two groups, then three, and so on.
    let gains = memory::collect(losses.iter().rev().map(|loss| loss - average))?;
    let gain = |count: usize| gains[..count - 1].iter().sum::<f32>();
    Ok((2..=most).rev().max_by(|&a, &b| gain(a).total_cmp(&gain(b))).unwrap_or(2))
}

/// The binary logarithm of a positive number, to about six digits. Unlike the system's, it is the
/// same everywhere, and the compiler can vectorize it.
#[inline(always)]
fn log2(value: f32) -> f32 {
    const ROOT_HALF: i32 = std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;
    const SCALE: f32 = 2.0 * std::f32::consts::LOG2_E;
    let bits = value.to_bits() as i32;
    let exponent = bits.wrapping_sub(ROOT_HALF) >> 23;
    let mantissa = f32::from_bits(bits.wrapping_sub(exponent << 23) as u32);
    // This is the series of the inverse hyperbolic tangent.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    exponent as f32 + ratio * (SCALE + square * (SCALE / 3.0 + square * (SCALE / 5.0)))
}
