//! A linear model's weights, when most of them follow from their class and their term alone.

use crate::sparse::{Csr, Number};
use crate::{Error, Result, memory};

/// A weight is its stored cell, if it has one, plus `class_bases[class]`, plus `term_bases[term]`
/// times `class_factors[class]`. Naive Bayes's smoothing gives such bases. Pruned weights have none.
pub struct SparseWeights {
    /// For each term, where its cells begin. A cell is a class and a value.
    offsets: Vec<usize>,
    cell_classes: Vec<u32>,
    cell_values: Vec<f64>,
    class_bases: Vec<f64>,
    term_bases: Vec<f64>,
    class_factors: Vec<f64>,
}

impl SparseWeights {
    /// `cells` has a row for each term. `term_bases` may be empty.
    pub fn new(
        cells: &Csr<f64>,
        class_bases: &[f64],
        term_bases: &[f64],
        class_factors: &[f64],
    ) -> Result<Self> {
        let fits_classes = [class_bases, class_factors].iter().all(|by| by.len() == cells.width());
        if !fits_classes || ![0, cells.height()].contains(&term_bases.len()) {
            return Err(Error::invalid("The parts of the sparse weights do not fit each other."));
        }
        let copy = |values: &[f64]| memory::collect(values.iter().copied());
        Ok(Self {
            offsets: memory::collect((0..cells.height() + 1).map(|term| cells.cells(0..term).end))?,
            cell_classes: memory::collect(cells.columns().iter().copied())?,
            cell_values: cells.to_buffers()?.values,
            class_bases: copy(class_bases)?,
            term_bases: copy(term_bases)?,
            class_factors: copy(class_factors)?,
        })
    }

    /// The numbers of terms and of classes.
    pub fn shape(&self) -> (usize, usize) {
        (self.offsets.len() - 1, self.class_bases.len())
    }

    pub(super) fn score_row<T: Number>(
        &self,
        terms: &[u32],
        values: &[T],
        intercepts: &[f64],
        scores: &mut [f64],
    ) {
        let (mut total, mut term_total) = (0.0, 0.0);
        scores.fill(0.0);
        for (&term, value) in terms.iter().zip(values) {
            let (term, value) = (term as usize, value.to_f64());
            let cells = self.offsets[term]..self.offsets[term + 1];
            for (&class, cell) in
                self.cell_classes[cells.clone()].iter().zip(&self.cell_values[cells])
            {
                scores[class as usize] += value * cell;
            }
            total += value;
            term_total += value * self.term_bases.get(term).unwrap_or(&0.0);
        }
        let by_class = self.class_bases.iter().zip(&self.class_factors).zip(intercepts);
        for (score, ((base, factor), intercept)) in scores.iter_mut().zip(by_class) {
            *score += total * base + term_total * factor + intercept;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::{LinearModel, ModelWeights};
    use crate::testing::{matrix, pools, random_rows};

    #[test]
    fn scores_are_those_of_the_dense_weights() {
        let (mut random, terms, classes) = (fastrand::Rng::with_seed(3), 40, 30);
        let (cells, rows) =
            (random_rows(&mut random, terms, classes), random_rows(&mut random, 50, terms));
        let [bases, term_bases, factors, intercepts] = [classes, terms, classes, classes]
            .map(|len| Vec::from_iter((0..len).map(|_| random.f64() - 0.5)));
        let mut dense = Vec::new();
        for (term, of_term) in cells.iter().enumerate() {
            dense
                .extend((0..classes).map(|class| bases[class] + term_bases[term] * factors[class]));
            of_term.iter().for_each(|&(class, cell)| dense[term * classes + class] += cell);
        }
        let (cells, rows) = (matrix(&cells, classes), matrix(&rows, terms));
        let sparse = SparseWeights::new(&cells.view(), &bases, &term_bases, &factors).unwrap();
        for pool in pools() {
            let [ours, expected] = [ModelWeights::Sparse(&sparse), ModelWeights::Dense(&dense)]
                .map(|weights| {
                    LinearModel::with(weights, &intercepts, terms)
                        .unwrap()
                        .score(&pool, &rows.view())
                        .unwrap()
                });
            assert!(ours.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9 * (b.abs() + 1e3)));
        }
        assert!(SparseWeights::new(&cells.view(), &bases, &term_bases[1..], &factors).is_err());
        assert!(LinearModel::with(ModelWeights::Sparse(&sparse), &intercepts, terms + 1).is_err());
    }
}
