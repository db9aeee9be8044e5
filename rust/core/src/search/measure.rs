//! The similarities and distances that can be computed from a dot product.

use crate::sparse::{Csr, Float};
use crate::{Error, Result, memory};

/// How the dot product of a query and a row becomes a similarity or a distance.
#[derive(Clone, Copy)]
pub enum Measure<'a> {
    Dot,
    /// The cosine of rows with unit norm, clamped to -1..=1 in case of rounding.
    Cosine,
    /// One minus the cosine of rows with unit norm.
    CosineDistance,
    /// The squared Euclidean distance, given the squared norms of the queries and of the rows. With
    /// `single`, distances are rounded to single precision before they are compared.
    SquaredDistance {
        queries: &'a [f64],
        rows: &'a [f64],
        single: bool,
    },
}

/// Says which query and row each product in a slice belongs to.
#[derive(Clone, Copy)]
pub(super) enum Pairs<'a> {
    /// One query, with consecutive rows from the given one.
    Along { query: usize, first_row: usize },
    /// Some queries, with one row.
    Across { queries: &'a [u32], row: usize },
}

pub fn squared_norms<T: Float>(matrix: &Csr<T>) -> Result<Vec<f64>> {
    let squared_norm =
        |row| matrix.row(row).1.iter().fold(0.0, |sum, &value| sum + (value * value).to_f64());
    memory::collect((0..matrix.height()).map(squared_norm))
}

impl Measure<'_> {
    /// Whether this is a distance. If so, lower is better, and a pair that shares no term still
    /// counts as a match.
    pub(super) fn is_distance(self) -> bool {
        matches!(self, Self::CosineDistance | Self::SquaredDistance { .. })
    }

    pub(super) fn check<T>(self, queries: &Csr<T>, rows: &Csr<T>) -> Result<()> {
        if queries.width() != rows.width() {
            return Err(Error::invalid(format!(
                "The matrices have {} and {} columns.",
                queries.width(),
                rows.width()
            )));
        }
        if queries.height().max(rows.height()) > i32::MAX as usize {
            return Err(Error::invalid(
                "A matrix to be compared can have at most 2,147,483,647 rows.",
            ));
        }
        match self {
            Self::SquaredDistance { queries: a, rows: b, .. }
                if (a.len(), b.len()) != (queries.height(), rows.height()) =>
            {
                Err(Error::invalid("The norms do not fit the matrices."))
            }
            _ => Ok(()),
        }
    }

    /// Turns dot products into scores. A higher score is always better, so a distance is negated.
    #[inline(always)]
    pub(super) fn score<T: Float>(self, pairs: Pairs, products: &mut [T]) {
        let (zero, one, two) = (T::from_count(0), T::from_count(1), T::from_count(2));
        let within = |value: T, low: T, high: T| {
            if value < low {
                low
            } else if value > high {
                high
            } else {
                value
            }
        };
        match self {
            Self::Dot => {}
            Self::Cosine => {
                products.iter_mut().for_each(|dot| *dot = within(*dot, zero - one, one))
            }
            Self::CosineDistance => {
                products.iter_mut().for_each(|dot| *dot = zero - within(one - *dot, zero, two))
            }
            Self::SquaredDistance { queries: query_norms, rows: row_norms, single } => {
                let score = |dot: &mut T, query: f64, row: f64| {
                    let square = -2.0 * dot.to_f64() + query + row;
                    let square = if single { f64::from(square as f32) } else { square };
                    *dot = T::from_f64(if square < 0.0 { 0.0 } else { -square });
                };
                match pairs {
                    Pairs::Along { query, first_row } => {
                        let query = query_norms[query];
                        products
                            .iter_mut()
                            .zip(&row_norms[first_row..])
                            .for_each(|(dot, &row)| score(dot, query, row));
                    }
                    Pairs::Across { queries, row } => {
                        for (dot, &query) in products.iter_mut().zip(queries) {
                            score(dot, query_norms[query as usize], row_norms[row]);
                        }
                    }
                }
            }
        }
    }

    /// Turns scores into similarities or distances, or into their square roots.
    #[inline(always)]
    pub(super) fn to_values<T: Float>(self, takes_root: bool, scores: &mut [T]) {
        if self.is_distance() {
            scores.iter_mut().for_each(|score| *score = self.value(*score));
        }
        if takes_root {
            scores.iter_mut().for_each(|value| *value = T::from_f64(value.to_f64().sqrt()));
        }
    }

    /// The similarity or the distance that a score stands for.
    #[inline(always)]
    pub(super) fn value<T: Float>(self, score: T) -> T {
        if self.is_distance() { T::default() - score } else { score }
    }
}
