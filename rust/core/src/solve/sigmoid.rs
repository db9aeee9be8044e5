//! Platt's calibration: the sigmoid that best turns one class's scores into probabilities.

use crate::Result;
use crate::parallel::{CancellationCheck, ThreadPool};

const MOST_STEPS: usize = 100;
const TOLERANCE: f64 = 1e-5;
/// This keeps the curvature positive.
const RIDGE: f64 = 1e-12;
/// The work of one score in one step.
const WORK: usize = 20;

/// One class's scores, and whether each row is of that class.
pub struct Scores<'a> {
    pub values: &'a [f64],
    pub is_positive: &'a [bool],
    pub weights: &'a [f64],
}

/// The log loss at a slope and an offset, with its derivatives.
#[derive(Default)]
struct Loss {
    value: f64,
    gradient: [f64; 2],
    /// The second derivatives by the slope, by both, and by the offset.
    curvature: [f64; 3],
}

/// For each class, finds the `[a, b]` with which `1 / (1 + exp(a * score + b))` has the least log
/// loss, or `None` if there is no single best. `scores` and `is_positive` have a row for each class,
/// as long as `weights`.
pub fn fit_sigmoids(
    pool: &ThreadPool,
    scores: &[f64],
    is_positive: &[bool],
    weights: &[f64],
) -> Result<Vec<Option<[f64; 2]>>> {
    let rows = weights.len().max(1);
    let classes = scores.chunks(rows).zip(is_positive.chunks(rows));
    pool.map(pool.threads_for(8 * WORK * scores.len()), classes, |(values, is_positive), cancel| {
        Scores { values, is_positive, weights }.fit(cancel)
    })
}

impl Scores<'_> {
    /// Newton's method with a backtracking line search, by the rules of Lin, Lin and Weng (2007).
    pub fn fit(&self, cancel: &CancellationCheck) -> Result<Option<[f64; 2]>> {
        let mut totals = [0.0; 2];
        for (&is_positive, weight) in self.is_positive.iter().zip(self.weights) {
            totals[usize::from(is_positive)] += weight;
        }
        // Platt's targets stop short of 0 and 1, so that the best slope is finite.
        let targets = [1.0 / (totals[0] + 2.0), (totals[1] + 1.0) / (totals[1] + 2.0)];
        let mut point = [0.0, ((totals[0] + 1.0) / (totals[1] + 1.0)).ln()];
        let (mut loss, mut steps) = (self.loss(point, targets), 0);
        loop {
            let ([da, db], [aa, ab, bb]) = (loss.gradient, loss.curvature);
            let is_only_best = steps < MOST_STEPS && aa * bb - ab * ab > 1e-9 * aa * bb;
            let found = is_only_best.then_some(point);
            if steps == MOST_STEPS || da.abs().max(db.abs()) < TOLERANCE {
                return Ok(found);
            }
            let (aa, bb) = (aa + RIDGE, bb + RIDGE);
            let step =
                [ab * db - bb * da, ab * da - aa * db].map(|part| part / (aa * bb - ab * ab));
            let mut length = 1.0;
            (point, loss) = loop {
                cancel.check(WORK * self.values.len())?;
                let next = [point[0] + length * step[0], point[1] + length * step[1]];
                let lower = self.loss(next, targets);
                if lower.value < loss.value + 1e-4 * length * (da * step[0] + db * step[1]) {
                    break (next, lower);
                }
                length /= 2.0;
                if length < 1e-10 {
                    return Ok(found);
                }
            };
            steps += 1;
        }
    }

    fn loss(&self, [slope, offset]: [f64; 2], targets: [f64; 2]) -> Loss {
        let mut loss = Loss::default();
        let rows = self.values.iter().zip(self.is_positive).zip(self.weights);
        for ((&score, &is_positive), &weight) in rows {
            let (odds_against, target) =
                (slope * score + offset, targets[usize::from(is_positive)]);
            let small = (-odds_against.abs()).exp();
            let chance = if odds_against > 0.0 { small } else { 1.0 } / (1.0 + small);
            let (error, bend) = (weight * (target - chance), weight * chance * (1.0 - chance));
            loss.value +=
                weight * (target * odds_against + small.ln_1p() + (-odds_against).max(0.0));
            loss.gradient = [loss.gradient[0] + error * score, loss.gradient[1] + error];
            let [aa, ab, bb] = loss.curvature;
            loss.curvature = [aa + bend * score * score, ab + bend * score, bb + bend];
        }
        loss
    }
}
