//! The search directions of limited-memory BFGS (Liu and Nocedal, 1989).
//!
//! The two-loop recursion runs on the inner products of the stored vectors, so that an iteration
//! reads each of them only twice (Chen, Wang and Zhou, 2014).

use std::collections::VecDeque;

use super::line_search::Trial;
use super::vectors::{combine, dots};
use crate::parallel::ThreadPool;
use crate::{Result, memory};

const MOST_PAIRS: usize = 10;

/// One step, and the change in the gradient over it.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    /// The inner products of `step` and of `change` with the latest gradient.
    with_gradient: [f64; 2],
    /// For each older pair and then this one, the inner products of its step and of its change
    /// with this pair's change.
    with_change: VecDeque<[f64; 2]>,
}

/// The inner product of two vectors is the dot product of one's first `dimensions` values and the
/// other's last. Those are the same values if the basis is orthonormal. Otherwise a vector has its
/// coordinates first, and then their product with the Gram matrix of the basis.
pub struct Lbfgs {
    dimensions: usize,
    pairs: VecDeque<Pair>,
    pub gradient: Vec<f64>,
    pub direction: Vec<f64>,
}

impl Lbfgs {
    pub fn new(dimensions: usize, len: usize) -> Result<Self> {
        let (gradient, direction) = (memory::zeroed(len)?, memory::zeroed(len)?);
        Ok(Self { dimensions, pairs: VecDeque::new(), gradient, direction })
    }

    pub fn inner_products(
        &self,
        pool: &ThreadPool,
        vector: &[f64],
        others: &[&[f64]],
    ) -> Result<Vec<f64>> {
        dots(pool, &vector[vector.len() - self.dimensions..], others)
    }

    /// Forgets the pairs, and returns whether there were any.
    pub fn restart(&mut self) -> bool {
        self.pairs.drain(..).count() > 0
    }

    /// Takes the gradient at the end of a `line` along the last direction, or at the start if there
    /// is none, and finds the next direction. `gradient` is left holding a spare vector.
    pub fn turn(
        &mut self,
        pool: &ThreadPool,
        gradient: &mut Vec<f64>,
        line: Option<[Trial; 2]>,
    ) -> Result<()> {
        std::mem::swap(&mut self.gradient, gradient);
        // A step along which the slope did not rise would make the estimated Hessian indefinite.
        let line = line.filter(|[start, end]| {
            (end.slope - start.slope) * end.step > f64::EPSILON * -start.slope * end.step
        });
        let oldest = self.pairs.len() == MOST_PAIRS && line.is_some();
        let oldest = oldest.then(|| self.drop_oldest()).flatten();

        let stored: Vec<&[f64]> = self.pairs.iter().flat_map(|p| [&*p.step, &*p.change]).collect();
        let products = self.inner_products(pool, &self.gradient, &stored)?;
        let mut with_change = VecDeque::new();
        for (pair, &new) in self.pairs.iter_mut().zip(products.as_chunks::<2>().0) {
            let old = std::mem::replace(&mut pair.with_gradient, new);
            with_change.push_back([new[0] - old[0], new[1] - old[1]]);
        }
        if let Some([start, end]) = line {
            let spare = || memory::zeroed(gradient.len());
            let (spare, other_spare) = match oldest {
                Some(pair) => (pair.step, pair.change),
                None => (spare()?, spare()?),
            };
            let mut step = std::mem::replace(&mut self.direction, spare);
            let mut change = std::mem::replace(gradient, other_spare);
            if end.step != 1.0 {
                combine(pool, &mut step, end.step, &[])?;
            }
            combine(pool, &mut change, -1.0, &[(1.0, &self.gradient)])?;
            let products = self.inner_products(pool, &change, &[&change, &self.gradient])?;
            with_change.push_back([(end.slope - start.slope) * end.step, products[0]]);
            let with_gradient = [end.slope * end.step, products[1]];
            self.pairs.push_back(Pair { step, change, with_gradient, with_change });
        }

        let (scale, factors) = self.two_loop_recursion();
        let mut terms = vec![(-scale, &*self.gradient)];
        for (pair, [of_step, of_change]) in self.pairs.iter().zip(factors) {
            terms.extend([(-of_step, &*pair.step), (-of_change, &*pair.change)]);
        }
        combine(pool, &mut self.direction, 0.0, &terms)
    }

    fn drop_oldest(&mut self) -> Option<Pair> {
        self.pairs.iter_mut().for_each(|pair| _ = pair.with_change.pop_front());
        self.pairs.pop_front()
    }

    /// Returns the estimated inverse Hessian times the gradient, as a factor for the gradient and
    /// factors for each pair's step and change.
    fn two_loop_recursion(&self) -> (f64, Vec<[f64; 2]>) {
        let (pairs, count) = (&self.pairs, self.pairs.len());
        let step_dot_change = |step: usize, change: usize| pairs[change].with_change[step][0];
        let change_dot_change = |a: usize, b: usize| pairs[a.max(b)].with_change[a.min(b)][1];
        let Some(newest) = count.checked_sub(1) else { return (1.0, Vec::new()) };
        let scale = step_dot_change(newest, newest) / change_dot_change(newest, newest);

        let mut alphas = vec![0.0; count];
        for i in (0..count).rev() {
            let removed: f64 = (i + 1..count).map(|j| alphas[j] * step_dot_change(i, j)).sum();
            alphas[i] = (pairs[i].with_gradient[0] - removed) / step_dot_change(i, i);
        }
        let mut factors: Vec<[f64; 2]> = Vec::new();
        for i in 0..count {
            let removed: f64 = (0..count).map(|j| alphas[j] * change_dot_change(i, j)).sum();
            let added: f64 = (0..i).map(|j| factors[j][0] * step_dot_change(j, i)).sum();
            let along = scale * (pairs[i].with_gradient[1] - removed) + added;
            factors.push([alphas[i] - along / step_dot_change(i, i), -scale * alphas[i]]);
        }
        (scale, factors)
    }
}
