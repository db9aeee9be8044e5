//! A better result for the plain hinge, when coordinate descent is cut short.
//!
//! Each pass improves the dual objective, but the primal one jumps about until the end. The mean of
//! the weights over the last passes is usually much nearer to the optimum than any one of them.

use super::Worker;
use super::group::Group;
use crate::Result;
use crate::solve::lanes::{Lanes, Panel};

#[derive(Default)]
pub struct Mean<const L: usize> {
    mean: Option<Panel<L>>,
    count: f64,
}

impl<const L: usize> Mean<L> {
    pub fn add(&mut self, weights: &[Lanes<L>]) -> Result<()> {
        let mean = self.mean.take().map_or_else(|| Panel::zeroed(weights.len()), Ok)?;
        self.count += 1.0;
        for (mean, &weight) in self.mean.insert(mean).iter_mut().zip(weights) {
            *mean += (weight - *mean) * self.count.recip();
        }
        Ok(())
    }

    /// Puts the mean in the lanes of `weights` where it has the lower objective.
    pub fn replace_where_better(
        self,
        worker: &Worker,
        group: &Group<L>,
        weights: &mut [Lanes<L>],
    ) -> Result<()> {
        let Some(mean) = self.mean else { return Ok(()) };
        let gain = objective(worker, group, weights)? - objective(worker, group, &mean)?;
        for (weight, mean) in weights.iter_mut().zip(&*mean) {
            let better = |lane| if gain.0[lane] > 0.0 { mean.0[lane] } else { weight.0[lane] };
            *weight = Lanes::from_fn(better);
        }
        Ok(())
    }
}

fn objective<const L: usize>(
    worker: &Worker,
    group: &Group<L>,
    weights: &[Lanes<L>],
) -> Result<Lanes<L>> {
    let mut total = weights.iter().fold(Lanes::ZERO, |sum, &weight| sum + weight * weight * 0.5);
    for (row, &costs) in group.signed_costs.iter().enumerate() {
        total += (costs.abs() - costs * group.score_in_order(row, weights)).max(Lanes::ZERO);
        worker.cancel.check(group.work(row))?;
    }
    Ok(total)
}
