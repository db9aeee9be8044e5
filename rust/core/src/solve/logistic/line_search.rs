//! The line search of Moré and Thuente (1994), with the constants of L-BFGS-B. SciPy uses the same
//! one, so both try the same steps.

use crate::Result;

const SUFFICIENT_DECREASE: f64 = 1e-3;
const CURVATURE: f64 = 0.9;
/// The search ends when the interval is this narrow, relative to the step.
const NARROWEST: f64 = 0.1;
pub const LONGEST_STEP: f64 = 1e10;
const MOST_TRIALS: usize = 50;
/// An interval must shrink to this share of its width, or it is bisected.
const SHRINKAGE: f64 = 0.66;
/// Until there is an interval, each step goes further by between these multiples of the last gain.
const EXTRAPOLATION: (f64, f64) = (1.1, 4.0);

/// The objective and its slope at some step along the line.
#[derive(Clone, Copy)]
pub struct Trial {
    pub step: f64,
    pub value: f64,
    pub slope: f64,
}

impl Trial {
    /// The same trial, for the objective less a line through zero with this slope.
    fn tilted(self, slope: f64) -> Self {
        Self { step: self.step, value: self.value - self.step * slope, slope: self.slope - slope }
    }
}

/// Returns the trial that it accepts, which is the last that it evaluated, or `None` if it fails.
pub fn search(
    origin: Trial,
    mut step: f64,
    mut evaluate: impl FnMut(f64) -> Result<Trial>,
) -> Result<Option<Trial>> {
    if origin.slope >= 0.0 || origin.slope.is_nan() {
        return Ok(None);
    }
    let least_slope = SUFFICIENT_DECREASE * origin.slope;
    let mut interval = Interval { best: origin, other: origin, is_closed: false };
    let (mut low, mut high) = (0.0, step + EXTRAPOLATION.1 * step);
    let (mut width, mut earlier_width) = (LONGEST_STEP, 2.0 * LONGEST_STEP);
    let mut has_turned = false;
    let is_exhausted =
        |step, low, high| step <= low || step >= high || high - low <= NARROWEST * high;
    for _ in 0..MOST_TRIALS {
        let trial = evaluate(step)?;
        if !(trial.value.is_finite() && trial.slope.is_finite()) {
            return Ok(None);
        }
        let has_fallen = trial.value <= origin.value + step * least_slope;
        let is_flat = trial.slope.abs() <= CURVATURE * -origin.slope;
        let is_steep = has_fallen && trial.slope <= least_slope;
        if (has_fallen && is_flat)
            || (interval.is_closed && is_exhausted(step, low, high))
            || (step == LONGEST_STEP && is_steep)
            || (step == 0.0 && !is_steep)
        {
            return Ok(Some(trial));
        }

        has_turned |= has_fallen && trial.slope >= 0.0;
        let is_tilted = !has_turned && !has_fallen && trial.value <= interval.best.value;
        step = interval.narrow(trial, if is_tilted { least_slope } else { 0.0 }, low, high);
        let (best, other) = (interval.best.step, interval.other.step);
        if interval.is_closed {
            if (other - best).abs() >= SHRINKAGE * earlier_width {
                step = best + 0.5 * (other - best);
            }
            (earlier_width, width) = (width, (other - best).abs());
            (low, high) = (best.min(other), best.max(other));
        } else {
            low = step + EXTRAPOLATION.0 * (step - best);
            high = step + EXTRAPOLATION.1 * (step - best);
        }
        step = step.clamp(0.0, LONGEST_STEP);
        if interval.is_closed && is_exhausted(step, low, high) {
            step = best;
        }
    }
    Ok(None)
}

struct Interval {
    /// The end with the lower value.
    best: Trial,
    other: Trial,
    /// Whether a minimum is known to lie between the ends.
    is_closed: bool,
}

impl Interval {
    /// Makes the trial one of the ends, and returns the next step to try.
    fn narrow(&mut self, trial: Trial, tilt: f64, low: f64, high: f64) -> f64 {
        let [best, other, new] = [self.best, self.other, trial].map(|trial| trial.tilted(tilt));
        let distance = |step: f64| (step - new.step).abs();
        let secant = new.step + new.slope / (new.slope - best.slope) * (best.step - new.step);
        let onward = if new.step > best.step { high } else { low };

        if new.value > best.value {
            let (span, cubic) = (new.step - best.step, cubic_minimum(best, new).0);
            let fall = (best.value - new.value) / span;
            let quadratic = best.step + best.slope / (fall + best.slope) / 2.0 * span;
            (self.other, self.is_closed) = (trial, true);
            let is_nearer = (cubic - best.step).abs() < (quadratic - best.step).abs();
            return if is_nearer { cubic } else { cubic + (quadratic - cubic) / 2.0 };
        }
        let earlier_best = std::mem::replace(&mut self.best, trial);
        if new.slope * best.slope.signum() < 0.0 {
            (self.other, self.is_closed) = (earlier_best, true);
            let cubic = cubic_minimum(new, best).0;
            return if distance(cubic) > distance(secant) { cubic } else { secant };
        }
        if new.slope.abs() >= best.slope.abs() {
            return if self.is_closed { cubic_minimum(new, other).0 } else { onward };
        }
        let (cubic, is_beyond) = cubic_minimum(new, best);
        let cubic = if is_beyond { cubic } else { onward };
        if !self.is_closed {
            let farther = if distance(cubic) > distance(secant) { cubic } else { secant };
            return farther.min(high).max(low);
        }
        let nearer = if distance(cubic) < distance(secant) { cubic } else { secant };
        let limit = new.step + SHRINKAGE * (other.step - new.step);
        if new.step > best.step { nearer.min(limit) } else { nearer.max(limit) }
    }
}

/// The minimum of the cubic that fits both trials, and whether there is one on the side of `from`
/// that faces away from `to`.
fn cubic_minimum(from: Trial, to: Trial) -> (f64, bool) {
    let span = to.step - from.step;
    let theta = 3.0 * (from.value - to.value) / span + from.slope + to.slope;
    let scale = theta.abs().max(from.slope.abs()).max(to.slope.abs());
    let discriminant = (theta / scale).powi(2) - (from.slope / scale) * (to.slope / scale);
    let gamma = (scale * discriminant.max(0.0).sqrt()).copysign(span);
    let share = (gamma - from.slope + theta) / (gamma - from.slope + gamma + to.slope);
    (from.step + share * span, share < 0.0 && gamma != 0.0)
}
