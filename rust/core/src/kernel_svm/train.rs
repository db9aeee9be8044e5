//! Fitting a classifier for each pair of classes and, on request, a sigmoid for its probabilities.

use super::dual::{self, Solution};
use super::kernel::{BLOCK, KernelRows, Values};
use super::{class_starts, pairs};
use crate::parallel::ThreadPool;
use crate::solve::Scores;
use crate::{Error, Result, memory};

/// A sigmoid is fitted to scores from this many folds.
const FOLDS: usize = 5;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub tolerance: f64,
    pub most_steps: usize,
    pub shrinks: bool,
    /// The memory for rows of the kernel matrix, on all threads together.
    pub cache_bytes: usize,
    /// Random numbers that shuffle each pair's rows into folds. Without them there are no sigmoids.
    pub draws: Option<&'a [u32]>,
}

/// All but the first vector have an item for each pair of classes.
#[derive(Default)]
pub struct Fit {
    /// Each training row's weight against each other class, laid out other classes by rows.
    pub weights: Vec<f64>,
    pub intercepts: Vec<f64>,
    pub steps: Vec<usize>,
    /// A sigmoid is NaN if its scores are too alike to settle it.
    pub sigmoids: Vec<[f64; 2]>,
    pub is_cut_short: bool,
}

/// A row, and its cost times its label.
type Member = (usize, f64);

enum Outcome {
    Whole(Solution),
    /// The scores of the rows that were held out, and whether the fit was cut short.
    Fold(Vec<(Member, f64)>, bool),
}

/// The rows are sorted by class, and `sizes` counts them. Each row has a positive cost.
pub fn train(
    pool: &ThreadPool,
    rows: &KernelRows,
    sizes: &[usize],
    costs: &[f64],
    settings: Settings,
) -> Result<Fit> {
    let (count, starts) = (costs.len(), class_starts(sizes, rows.matrix.height())?);
    let are_positive = costs.iter().all(|cost| cost.is_normal() && *cost > 0.0);
    if count != rows.matrix.height() || sizes.contains(&0) || !are_positive {
        return Err(Error::invalid("Each class needs a row, and each row a positive cost."));
    }
    let parts = if settings.draws.is_some() { 1 + FOLDS } else { 1 };
    let mut tasks = Vec::new();
    for pair in pairs(sizes.len()) {
        (0..parts).try_for_each(|part| memory::push(&mut tasks, (pair, part.checked_sub(1))))?;
    }
    let threads = pool.threads_for(count.saturating_mul(count * parts)).min(tasks.len());
    let settings = Settings { cache_bytes: settings.cache_bytes / threads, ..settings };
    let outcomes = pool.map_nested(threads, tasks.iter(), |&((first, second), fold), pool| {
        let mut members = memory::with_capacity(sizes[first] + sizes[second])?;
        members.extend((starts[first]..starts[first + 1]).map(|row| (row, costs[row])));
        members.extend((starts[second]..starts[second + 1]).map(|row| (row, -costs[row])));
        match fold {
            None => dual::solve(pool, rows, &members, &settings).map(Outcome::Whole),
            Some(fold) => score_fold(pool, rows, members, fold, &settings),
        }
    })?;

    let mut fit = Fit { weights: memory::zeroed((sizes.len() - 1) * count)?, ..Fit::default() };
    let mut scored = Vec::new();
    for (((first, second), fold), outcome) in tasks.into_iter().zip(outcomes) {
        match outcome {
            Outcome::Whole(solution) => {
                let (own, others) = solution.weights.split_at(sizes[first]);
                fit.weights[(second - 1) * count + starts[first]..][..own.len()]
                    .copy_from_slice(own);
                fit.weights[first * count + starts[second]..][..others.len()]
                    .copy_from_slice(others);
                memory::push(&mut fit.intercepts, solution.intercept)?;
                memory::push(&mut fit.steps, solution.steps)?;
                fit.is_cut_short |= solution.is_cut_short;
            }
            Outcome::Fold(scores, is_cut_short) => {
                memory::extend(&mut scored, &scores)?;
                fit.is_cut_short |= is_cut_short;
            }
        }
        if fold == Some(FOLDS - 1) {
            memory::push(&mut fit.sigmoids, sigmoid(pool, &std::mem::take(&mut scored))?)?;
        }
    }
    Ok(fit)
}

fn sigmoid(pool: &ThreadPool, scored: &[(Member, f64)]) -> Result<[f64; 2]> {
    let scores = Scores {
        values: &memory::collect(scored.iter().map(|&(_, score)| score))?,
        is_positive: &memory::collect(scored.iter().map(|&((_, limit), _)| limit > 0.0))?,
        weights: &memory::filled(scored.len(), 1.0)?,
    };
    Ok(scores.fit(&pool.cancellation_check())?.unwrap_or([f64::NAN; 2]))
}

/// Scores one fold of the members with a classifier that is fitted on the others.
fn score_fold(
    pool: &ThreadPool,
    rows: &KernelRows,
    mut members: Vec<Member>,
    fold: usize,
    settings: &Settings,
) -> Result<Outcome> {
    shuffle(&mut members, settings.draws.unwrap_or_default())?;
    let span = fold * members.len() / FOLDS..(fold + 1) * members.len() / FOLDS;
    let mut held = memory::collect(members.drain(span).map(|member| (member, 0.0)))?;
    if members.iter().all(|member| (member.1 > 0.0) == (members[0].1 > 0.0)) {
        held.iter_mut().for_each(|(_, score)| *score = members[0].1.signum());
        return Ok(Outcome::Fold(held, false));
    }
    // In libsvm's folds, the second class comes first and is the positive one.
    members.sort_by_key(|member| member.1 > 0.0);
    members.iter_mut().for_each(|member| member.1 = -member.1);
    let solution = dual::solve(pool, rows, &members, settings)?;
    let cancel = pool.cancellation_check();
    for held in held.chunks_mut(BLOCK) {
        let sums = rows.with_block(held.iter().map(|((row, _), _)| *row), |block| {
            Ok(pool.simd.run(
                #[inline(always)]
                || {
                    let mut sums = Values::ZERO;
                    for (&(row, _), &weight) in members.iter().zip(&solution.weights) {
                        if weight != 0.0 {
                            sums += block.values(rows, row) * weight;
                        }
                    }
                    sums
                },
            ))
        })?;
        for ((_, score), sum) in held.iter_mut().zip(sums.0) {
            *score = -(sum + solution.intercept);
        }
        cancel.check(members.len() * rows.work_per_row())?;
    }
    Ok(Outcome::Fold(held, solution.is_cut_short))
}

/// The Fisher-Yates shuffle, with Lemire's unbiased way to bring a draw into a range.
fn shuffle(members: &mut [Member], draws: &[u32]) -> Result<()> {
    let mut draws = draws.iter();
    for at in 0..members.len() {
        let range = (members.len() - at) as u32;
        let mut products = draws.by_ref().map(|&draw| u64::from(draw) * u64::from(range));
        let product = products.find(|&product| product as u32 >= range.wrapping_neg() % range);
        let product = product.ok_or_else(|| Error::invalid("There are too few random numbers."))?;
        members.swap(at, at + (product >> 32) as usize);
    }
    Ok(())
}
