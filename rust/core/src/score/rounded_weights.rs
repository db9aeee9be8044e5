//! A linear model's weights rounded to 16 bits, which settle the class of most documents.
//!
//! Whole numbers add up to the same sum in any order, so a document's terms need not be sorted or
//! counted, and a term's weights take a quarter of the memory. A document whose best class leads by
//! less than the rounding could account for is left to the exact weights.

use crate::parallel::ThreadPool;
use crate::simd::Simd;
use crate::{Error, Result, memory};

/// The weights of this many classes fill a cache line.
const LINE: usize = 32;
/// This many rounded weights cannot overflow an `i32`.
const TERMS_PER_SUM: usize = 1 << 16;
const TERMS_PER_TASK: usize = 1 << 12;

pub struct RoundedWeights {
    /// `stride` weights for each term, and then as many zeros for the terms that are not known.
    cells: Vec<i16>,
    stride: usize,
    width: usize,
    intercepts: Vec<f64>,
    /// What a rounded weight of 1 stands for.
    step: f64,
    /// The greatest magnitude among the weights and the intercepts.
    largest: f64,
}

impl RoundedWeights {
    /// Rounds weights that are laid out as terms by classes. Returns `None` unless all are finite.
    pub fn new(pool: &ThreadPool, weights: &[f64], intercepts: &[f64]) -> Result<Option<Self>> {
        let classes = intercepts.len();
        if classes == 0 || !weights.len().is_multiple_of(classes) {
            return Err(Error::invalid("The model's weights do not fit its classes."));
        }
        let (width, simd) = (weights.len() / classes, pool.simd);
        let (threads, tasks) =
            (pool.threads_for(weights.len()), || weights.chunks(TERMS_PER_TASK * classes));
        // Taking the same amount from every class changes no margin, and leaves less to round.
        let base = |weights: &[f64]| if classes > 1 { weights[0] } else { 0.0 };
        // The bits of magnitudes are ordered as the magnitudes are, with NaN above all.
        let size = |number: f64| number.abs().to_bits() as i64;
        let sizes = pool.map(threads, tasks(), |weights, _| {
            let of_term = |weights: &[f64]| {
                weights.iter().fold(0, |most, &weight| size(weight - base(weights)).max(most))
            };
            let largest = weights.iter().fold(0, |most, &weight| size(weight).max(most));
            Ok([weights.chunks(classes).map(of_term).fold(0, i64::max), largest])
        })?;
        let of_intercepts = intercepts.iter().map(|&intercept| [0, size(intercept)]);
        let [widest, largest] = (sizes.into_iter().chain(of_intercepts))
            .fold([0, 0], |a, b| [a[0].max(b[0]), a[1].max(b[1])])
            .map(|bits| f64::from_bits(bits as u64));
        let step = widest / f64::from(i16::MAX);
        if !step.is_normal() || !largest.is_finite() {
            return Ok(None);
        }

        let stride = classes.next_power_of_two().max(8).min(classes.next_multiple_of(LINE));
        let mut cells: Vec<i16> = pool.zeroed((width + 1) * stride)?;
        let pieces = tasks().zip(cells.chunks_mut(TERMS_PER_TASK * stride));
        pool.map(threads, pieces, |(weights, cells), _| {
            simd.run(
                #[inline(always)]
                || {
                    for (weights, cells) in weights.chunks(classes).zip(cells.chunks_mut(stride)) {
                        let base = base(weights);
                        for (cell, weight) in cells.iter_mut().zip(weights) {
                            *cell = nearest((weight - base) / step);
                        }
                    }
                },
            );
            Ok(())
        })?;
        let intercepts = memory::collect(intercepts.iter().copied())?;
        Ok(Some(Self { cells, stride, width, intercepts, step, largest }))
    }

    /// The numbers of terms and of classes.
    pub fn shape(&self) -> (usize, usize) {
        (self.width, self.intercepts.len())
    }

    /// Writes rough scores for a document that has these columns, each once for each time it
    /// occurs. Columns past the last are ignored. Returns whether the exact scores are certain to
    /// have the same best class.
    pub fn settle(&self, columns: &[u32], scores: &mut [f64], simd: Simd) -> bool {
        scores.copy_from_slice(&self.intercepts);
        for columns in columns.chunks(TERMS_PER_SUM) {
            for (first, scores) in (0..).step_by(LINE).zip(scores.chunks_mut(LINE)) {
                match scores.len() {
                    ..=8 => self.add::<1>(columns, first, scores, simd),
                    9..=16 => self.add::<2>(columns, first, scores, simd),
                    17..=24 => self.add::<3>(columns, first, scores, simd),
                    _ => self.add::<4>(columns, first, scores, simd),
                }
            }
        }
        // Each of two scores is off by at most half a step for each term. Sums of floats, here and
        // in the exact scores, are off by at most their length times their size times epsilon.
        let terms = columns.len() as f64;
        let doubt = terms * self.step + 16.0 * f64::EPSILON * (terms + 2.0).powi(2) * self.largest;
        let is_far_from_overflow = (4.0 * (terms + 1.0) * self.largest).is_finite();
        // A single score is itself the margin of one class over another.
        let rival = if scores.len() == 1 { 0.0 } else { f64::NEG_INFINITY };
        let (best, second) =
            scores.iter().fold((rival, f64::NEG_INFINITY), |(best, second), &score| {
                (best.max(score), second.max(best.min(score)))
            });
        is_far_from_overflow && best - second > doubt
    }

    fn add<const N: usize>(&self, columns: &[u32], first: usize, scores: &mut [f64], simd: Simd) {
        let sums = simd.sum_rows::<N>(self.cells[first..].as_chunks().0, self.stride / 8, columns);
        for (score, &sum) in scores.iter_mut().zip(sums.as_flattened()) {
            *score += self.step * f64::from(sum);
        }
    }
}

/// Rounds a number that fits an `i16`. The addition leaves it in the low bits, and unlike a cast it
/// can be vectorised.
#[inline(always)]
fn nearest(number: f64) -> i16 {
    (number + 1.5 * (1_u64 << 52) as f64).to_bits() as i16
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::{LinearModel, best_class};
    use crate::testing::pools;

    #[test]
    fn a_settled_class_is_the_exact_one_even_when_classes_nearly_tie() {
        let mut random = fastrand::Rng::with_seed(21);
        for (pool, classes) in [1, 2, 8, 9, 20, 32, 33, 70]
            .into_iter()
            .flat_map(|n| pools().map(move |pool| (pool, n)))
        {
            // The first term sets the step, which is about as large as the others' weights.
            let scale = |term: usize| [1000.0, 0.05, 30.0][term.min(1) + term / 25];
            let weight = |at: usize| (random.f64() - 0.5) * scale(at / classes);
            let weights = Vec::from_iter((0..50 * classes).map(weight));
            let intercepts = Vec::from_iter((0..classes).map(|_| random.f64() / 100.0));
            let exact = LinearModel::new(&weights, &intercepts, 50).unwrap();
            let rounded = RoundedWeights::new(&pool, &weights, &intercepts).unwrap().unwrap();
            let (mut rough, mut scores, mut settled) = (vec![0.0; classes], vec![0.0; classes], 0);
            for round in 0..400 {
                let len = if round == 1 { 3 * TERMS_PER_SUM } else { random.usize(..12) };
                let columns = Vec::from_iter((0..len).map(|_| random.u32(1..[25, 55][round % 2])));
                let known = Vec::from_iter(columns.iter().copied().filter(|&column| column < 50));
                exact.score_row(&known, &vec![1.0; known.len()], &mut scores);
                if rounded.settle(&columns, &mut rough, pool.simd) {
                    let classes = classes.max(2);
                    assert_eq!(best_class(&rough, classes), best_class(&scores, classes));
                    settled += 1;
                }
            }
            assert!((100..400).contains(&settled), "{settled} of {classes} classes");
        }
    }

    #[test]
    fn weights_that_are_not_finite_or_tell_no_classes_apart_are_not_rounded() {
        let round = |weights: [f64; 2], intercept| {
            RoundedWeights::new(&ThreadPool::for_tests(1), &weights, &[0.0, intercept]).unwrap()
        };
        assert!(round([1.0, 2.0], 0.0).is_some());
        assert!(round([1.0, 1.0], 0.0).is_none());
        assert!(round([f64::MAX, f64::MIN], 0.0).is_none());
        for fault in [f64::NAN, f64::NEG_INFINITY] {
            assert!(round([fault, 2.0], 0.0).is_none() && round([1.0, 2.0], fault).is_none());
        }
    }
}
