//! A linear model's weights, when most of them follow from their class and their term alone.

use crate::parallel::ThreadPool;
use crate::sparse::{Csr, Number, Postings};
use crate::{Error, Result, memory};

/// A weight is its stored cell, if it has one, plus `class_bases[class]`, plus `term_bases[term]`
/// times `class_factors[class]`. Naive Bayes's smoothing gives such bases. Pruned weights have none.
pub struct SparseWeights {
    /// For each term, the classes that have a cell, and those cells.
    cells: Postings<f64>,
    terms: usize,
    class_bases: Vec<f64>,
    term_bases: Vec<f64>,
    class_factors: Vec<f64>,
}

impl SparseWeights {
    /// `cells` has a row for each class. `term_bases` may be empty.
    pub fn new(
        pool: &ThreadPool,
        cells: &Csr<f64>,
        class_bases: &[f64],
        term_bases: &[f64],
        class_factors: &[f64],
    ) -> Result<Self> {
        let fits_classes = [class_bases, class_factors].iter().all(|by| by.len() == cells.height());
        if !fits_classes || ![0, cells.width()].contains(&term_bases.len()) {
            return Err(Error::invalid("The parts of the sparse weights do not fit each other."));
        }
        let copy = |values: &[f64]| memory::collect(values.iter().copied());
        Ok(Self {
            cells: Postings::new(pool, cells, &cells.column_counts(pool)?)?,
            terms: cells.width(),
            class_bases: copy(class_bases)?,
            term_bases: copy(term_bases)?,
            class_factors: copy(class_factors)?,
        })
    }

    /// The numbers of terms and of classes.
    pub fn shape(&self) -> (usize, usize) {
        (self.terms, self.class_bases.len())
    }

    /// The weights of these terms, with one term's classes after another's.
    pub fn of_terms(&self, terms: &[u32]) -> Result<Vec<f64>> {
        if terms.iter().any(|&term| term as usize >= self.terms) {
            return Err(Error::invalid("The weights have no such column."));
        }
        let classes = self.class_bases.len();
        let mut weights: Vec<f64> = memory::zeroed(terms.len().saturating_mul(classes))?;
        for (&term, of_term) in terms.iter().zip(weights.chunks_mut(classes.max(1))) {
            of_term.copy_from_slice(&self.class_bases);
            let (cell_classes, cells) = self.cells.of(term);
            for (&class, cell) in cell_classes.iter().zip(cells) {
                of_term[class as usize] += cell;
            }
            if let Some(base) = self.term_bases.get(term as usize) {
                for (weight, factor) in of_term.iter_mut().zip(&self.class_factors) {
                    *weight += base * factor;
                }
            }
        }
        Ok(weights)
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
            let (value, (cell_classes, cells)) = (value.to_f64(), self.cells.of(term));
            for (&class, cell) in cell_classes.iter().zip(cells) {
                scores[class as usize] += value * cell;
            }
            total += value;
            term_total += value * self.term_bases.get(term as usize).unwrap_or(&0.0);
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
            (random_rows(&mut random, classes, terms), random_rows(&mut random, 50, terms));
        let [bases, term_bases, factors, intercepts] = [classes, terms, classes, classes]
            .map(|len| Vec::from_iter((0..len).map(|_| random.f64() - 0.5)));
        let mut dense = Vec::new();
        for base in &term_bases {
            dense.extend((0..classes).map(|class| bases[class] + base * factors[class]));
        }
        for (class, of_class) in cells.iter().enumerate() {
            of_class.iter().for_each(|&(term, cell)| dense[term * classes + class] += cell);
        }
        let (cells, rows) = (matrix(&cells, terms), matrix(&rows, terms));
        for pool in pools() {
            let new = |by_term| SparseWeights::new(&pool, &cells.view(), &bases, by_term, &factors);
            let sparse = new(&term_bases).unwrap();
            let [ours, expected] = [ModelWeights::Sparse(&sparse), ModelWeights::Dense(&dense)]
                .map(|weights| {
                    LinearModel::with(weights, &intercepts, terms)
                        .unwrap()
                        .score(&pool, &rows.view())
                        .unwrap()
                });
            assert!(ours.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9 * (b.abs() + 1e3)));
            let of_terms = sparse.of_terms(&Vec::from_iter(0..terms as u32)).unwrap();
            assert!(
                of_terms.iter().zip(&dense).all(|(a, b)| (a - b).abs() < 1e-9 * (b.abs() + 1.0))
            );
            assert!(sparse.of_terms(&[terms as u32]).is_err() && new(&term_bases[1..]).is_err());
            assert!(
                LinearModel::with(ModelWeights::Sparse(&sparse), &intercepts, terms + 1).is_err()
            );
        }
    }
}
