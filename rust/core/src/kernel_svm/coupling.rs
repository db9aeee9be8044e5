//! Probabilities of classes from those of pairs of classes, by the second method of Wu, Lin and
//! Weng (2004).

use super::pairs;
use crate::{Result, memory};

const LEAST_CHANCE: f64 = 1e-7;

/// `log_odds` has the odds against the first class of each pair. The result minimises a quadratic
/// form, one coordinate at a time. It stops as early as libsvm's does, well short of the minimum.
pub(super) fn coupled(log_odds: impl Iterator<Item = f64>, chances: &mut [f64]) -> Result<()> {
    let classes = chances.len();
    let mut form: Vec<f64> = memory::zeroed(classes * classes)?;
    for ((first, second), odds) in pairs(classes).zip(log_odds) {
        let wins = (1.0 / (1.0 + odds.exp())).clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE);
        let loses = 1.0 - wins;
        form[first * classes + first] += loses * loses;
        form[second * classes + second] += wins * wins;
        form[first * classes + second] = -wins * loses;
        form[second * classes + first] = -wins * loses;
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    chances.fill(1.0 / classes as f64);
    for _ in 0..classes.max(100) {
        let mut slopes: Vec<f64> = form.chunks(classes).map(|row| dot(row, chances)).collect();
        let mut value = dot(&slopes, chances);
        if slopes.iter().all(|slope| (slope - value).abs() < 0.005 / classes as f64) {
            break;
        }
        for (class, row) in form.chunks(classes).enumerate() {
            let rise = (value - slopes[class]) / row[class];
            // The chances are scaled to sum to one again.
            let scale = 1.0 / (1.0 + rise);
            value = (value + rise * (rise * row[class] + 2.0 * slopes[class])) * scale * scale;
            chances[class] += rise;
            chances.iter_mut().for_each(|chance| *chance *= scale);
            for (slope, cell) in slopes.iter_mut().zip(row) {
                *slope = (*slope + rise * cell) * scale;
            }
        }
    }
    Ok(())
}
