//! Estimates of the centres of k-means, for steps in which few rows change their cluster.
//!
//! Only those rows are added to the table or taken from it. The sums then differ from
//! scikit-learn's by rounding, so a step counts only if no such difference could change it.

use crate::parallel::CancellationCheck;
use crate::sparse::{Csr, Float};
use crate::{Result, memory};

/// A centre is its column of the table, times `first_weight / weight`.
#[derive(Clone, Copy, Default)]
struct Cluster {
    first_weight: f64,
    weight: f64,
    /// The sizes of all the weights that were added or taken away, on which rounding depends.
    turnover: f64,
    /// The squared norm of the column.
    square: f64,
}

impl Cluster {
    fn scale(&self) -> f64 {
        self.first_weight / self.weight
    }
}

pub struct Estimate<'a, T> {
    rows: Csr<'a, T>,
    weights: &'a [T],
    clusters: Vec<Cluster>,
    /// No row has a larger squared norm.
    largest_square: f64,
    /// No sum has more terms.
    terms: usize,
}

impl<'a, T: Float> Estimate<'a, T> {
    /// Starts from a table of the clusters' exact means, whose squared norms are `squares`.
    pub fn new(
        (rows, weights): (Csr<'a, T>, &'a [T]),
        labels: &[i32],
        squares: &[T],
        largest_square: f64,
    ) -> Result<Self> {
        let start = |square: &T| Cluster { square: square.to_f64(), ..Cluster::default() };
        let mut clusters = memory::collect(squares.iter().map(start))?;
        for (&label, weight) in labels.iter().zip(weights) {
            let cluster = &mut clusters[label as usize];
            cluster.first_weight += weight.to_f64();
            cluster.weight = cluster.first_weight;
            cluster.turnover += weight.to_f64().abs();
        }
        Ok(Self { rows, weights, clusters, largest_square, terms: rows.height() + rows.width() })
    }

    /// Moves the rows whose labels differ. Returns a lower bound on the sum of the centres' squared
    /// shifts, or `None` if a cluster is left without weight.
    pub fn follow(
        &mut self,
        table: &mut [T],
        [old, new]: [&[i32]; 2],
        cancel: &CancellationCheck,
    ) -> Result<Option<f64>> {
        let (count, before) =
            (self.clusters.len(), memory::collect(self.clusters.iter().copied())?);
        let changes = (0..old.len()).filter(|&row| old[row] != new[row]).flat_map(|row| {
            let weight = self.weights[row].to_f64();
            [(row, old[row] as usize, -weight), (row, new[row] as usize, weight)]
        });
        // These become the products of each column as it was with the same column as it will be.
        let mut overlaps = memory::collect(before.iter().map(|cluster| cluster.square))?;
        for (row, place, weight) in changes.clone() {
            let (columns, values) = self.rows.row(row);
            let cells = columns.iter().map(|&column| table[column as usize * count + place]);
            let product: f64 =
                cells.zip(values).map(|(cell, &value)| (cell * value).to_f64()).sum();
            overlaps[place] += product * weight / before[place].first_weight;
            cancel.check(4 * columns.len())?;
        }
        for (row, place, weight) in changes {
            let ((columns, values), cluster) = (self.rows.row(row), &mut self.clusters[place]);
            let (factor, mut growth) = (T::from_f64(weight / cluster.first_weight), T::default());
            for (&column, &value) in columns.iter().zip(values) {
                let (cell, change) = (&mut table[column as usize * count + place], value * factor);
                growth += change * (*cell + *cell + change);
                *cell += change;
            }
            cluster.square += growth.to_f64();
            cluster.weight += weight;
            cluster.turnover += weight.abs();
            self.terms += 1;
            cancel.check(4 * columns.len())?;
        }
        let (mut shift, slack) = (0.0, self.slack());
        for ((old, new), overlap) in before.iter().zip(&self.clusters).zip(overlaps) {
            let (from, to) = (old.scale(), new.scale());
            let square =
                from * from * old.square + to * to * new.square - 2.0 * from * to * overlap;
            shift += (square - slack).max(0.0);
        }
        Ok(self.clusters.iter().all(|cluster| cluster.weight > 0.0).then_some(shift))
    }

    /// For each centre, its squared norm and the factor of its column.
    pub fn squares_and_scales(&self) -> Result<Vec<(T, T)>> {
        memory::collect(self.clusters.iter().map(|cluster| {
            let scale = cluster.scale();
            (T::from_f64(cluster.square * scale * scale), T::from_f64(scale))
        }))
    }

    /// The most by which rounding, ours or scikit-learn's, can move two squared distances apart.
    pub fn slack(&self) -> f64 {
        let sizes = self.clusters.iter().map(|cluster| {
            let square = self.largest_square.max(cluster.square * cluster.scale().powi(2));
            square * (cluster.turnover / cluster.weight).powi(2)
        });
        8.0 * f64::EPSILON * self.terms as f64 * sizes.fold(0.0, f64::max) + f64::MIN_POSITIVE
    }
}
