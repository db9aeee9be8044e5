//! Small square matrices, with a row and a column for each vector of a basis.

use super::basis::Line;
use crate::parallel::ThreadPool;
use crate::solve::lanes::{LINE, Panel};
use crate::{Result, memory};

/// A pivot that is less than this share of its diagonal cell is mostly rounding.
const LEAST_SHARE: f64 = 1e-13;
/// Pivots beyond this, or below its inverse, may come from products that left the range of floats.
const LARGEST_PIVOT: f64 = 1e200;
const MOST_SWEEPS: usize = 60;

/// Its rows are filled up with zeros to whole lines.
pub struct Square {
    lines: Panel<LINE>,
    size: usize,
}

impl Square {
    pub fn zeroed(size: usize) -> Result<Self> {
        Ok(Self { lines: Panel::zeroed(size.saturating_mul(size.div_ceil(LINE)))?, size })
    }

    pub fn from_fn(size: usize, cell: impl Fn(usize, usize) -> f64) -> Result<Self> {
        let mut square = Self::zeroed(size)?;
        for row in 0..size {
            for column in 0..size {
                square.lines_mut(row)[column / LINE].0[column % LINE] = cell(row, column);
            }
        }
        Ok(square)
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.lines(row)[column / LINE].0[column % LINE]
    }

    #[inline(always)]
    fn lines(&self, row: usize) -> &[Line] {
        let stride = self.size.div_ceil(LINE);
        &self.lines[row * stride..][..stride]
    }

    #[inline(always)]
    pub fn lines_mut(&mut self, row: usize) -> &mut [Line] {
        let stride = self.size.div_ceil(LINE);
        &mut self.lines[row * stride..][..stride]
    }

    /// Two rows, of which `upper` comes first.
    #[inline(always)]
    fn pair(&mut self, upper: usize, lower: usize) -> (&mut [Line], &mut [Line]) {
        let stride = self.size.div_ceil(LINE);
        let (above, below) = self.lines.split_at_mut(lower * stride);
        (&mut above[upper * stride..][..stride], &mut below[..stride])
    }

    /// One line of each row, down to the last that is not zero.
    pub fn panel(&self, number: usize) -> Result<Vec<Line>> {
        let last = (0..self.size).rfind(|&row| !self.lines(row)[number].is_zero());
        memory::collect((0..last.map_or(0, |row| row + 1)).map(|row| self.lines(row)[number]))
    }

    pub fn add(&mut self, other: &Self) {
        add_multiple(&mut self.lines, &other.lines, 1.0);
    }

    pub fn times(&self, pool: &ThreadPool, other: &Self) -> Result<Self> {
        let (mut product, cancel) = (Self::zeroed(self.size)?, pool.cancellation_check());
        for row in 0..self.size {
            for inner in (0..self.size).filter(|&inner| self.at(row, inner) != 0.0) {
                add_multiple(product.lines_mut(row), other.lines(inner), self.at(row, inner));
            }
            cancel.check(self.lines.len())?;
        }
        Ok(product)
    }

    /// Cholesky's upper triangle `R`, for which `Rᵀ * R` has this matrix's upper triangle. With it
    /// comes the most by which cancellation magnified rounding, unless that was too much.
    pub fn root(mut self, pool: &ThreadPool) -> Result<Option<(Self, f64)>> {
        let (mut loss, cancel) = (1.0_f64, pool.cancellation_check());
        for row in 0..self.size {
            let (diagonal, first) = (self.at(row, row), row / LINE);
            for above in 0..row {
                let factor = -self.at(above, row);
                let (above, row) = self.pair(above, row);
                add_multiple(&mut row[first..], &above[first..], factor);
            }
            let pivot = self.at(row, row);
            if !((LEAST_SHARE * diagonal).max(1.0 / LARGEST_PIVOT)..LARGEST_PIVOT).contains(&pivot)
            {
                return Ok(None);
            }
            loss = loss.max(diagonal / pivot);
            self.lines_mut(row).iter_mut().for_each(|line| *line = *line / pivot.sqrt());
            self.lines_mut(row)[first].0[..row % LINE].fill(0.0);
            cancel.check(self.lines.len())?;
        }
        Ok(Some((self, loss)))
    }

    /// The inverse of an upper triangle.
    pub fn inverse(&self, pool: &ThreadPool) -> Result<Self> {
        let mut inverse = Self::from_fn(self.size, |row, column| f64::from(row == column))?;
        let cancel = pool.cancellation_check();
        for row in (0..self.size).rev() {
            for below in row + 1..self.size {
                let ((sums, known), first) = (inverse.pair(row, below), below / LINE);
                add_multiple(&mut sums[first..], &known[first..], -self.at(row, below));
            }
            inverse.lines_mut(row).iter_mut().for_each(|line| *line = *line / self.at(row, row));
            cancel.check(self.lines.len())?;
        }
        Ok(inverse)
    }

    /// The singular values, largest first, and the right singular vectors as columns. Jacobi's
    /// rotations make the rows orthogonal, which keeps small values as precise as large ones.
    pub fn singular(mut self, pool: &ThreadPool) -> Result<Option<(Vec<f64>, Self)>> {
        let cancel = pool.cancellation_check();
        for _ in 0..MOST_SWEEPS {
            let squares = (0..self.size).map(|row| dot(self.lines(row), self.lines(row)));
            let (mut squares, mut has_turned) = (memory::collect(squares)?, false);
            for upper in 0..self.size {
                has_turned |= pool.simd.run(
                    #[inline(always)]
                    || self.turn_against_later(upper, &mut squares),
                );
                cancel.check(self.lines.len())?;
            }
            if !has_turned {
                let mut order = memory::collect(0..self.size)?;
                order.sort_by(|&a, &b| squares[b].total_cmp(&squares[a]));
                let values = memory::collect(order.iter().map(|&row| squares[row].sqrt()))?;
                let vectors = Self::from_fn(self.size, |i, j| self.at(order[j], i) / values[j])?;
                return Ok(Some((values, vectors)));
            }
        }
        Ok(None)
    }

    /// Makes a row orthogonal to each later one in turn. Returns whether any was not yet.
    #[inline(always)]
    fn turn_against_later(&mut self, upper: usize, squares: &mut [f64]) -> bool {
        let (tolerance, mut has_turned) = (self.size as f64 * f64::EPSILON.powi(2), false);
        for lower in upper + 1..self.size {
            let (ones, others) = self.pair(upper, lower);
            let shared = dot(ones, others);
            if shared * shared <= tolerance * squares[upper] * squares[lower] {
                continue;
            }
            let half = (squares[lower] - squares[upper]) / 2.0;
            let tangent = shared / (half + (half * half + shared * shared).sqrt().copysign(half));
            let cosine = 1.0 / (1.0 + tangent * tangent).sqrt();
            for (one, other) in ones.iter_mut().zip(others) {
                (*one, *other) =
                    ((*one - *other * tangent) * cosine, (*other + *one * tangent) * cosine);
            }
            squares[upper] -= tangent * shared;
            squares[lower] += tangent * shared;
            has_turned = true;
        }
        has_turned
    }
}

#[inline(always)]
fn dot(ones: &[Line], others: &[Line]) -> f64 {
    let mut sums = Line::ZERO;
    for (&one, &other) in ones.iter().zip(others) {
        sums += one * other;
    }
    std::hint::black_box(sums).0.iter().sum()
}

#[inline(always)]
fn add_multiple(sums: &mut [Line], lines: &[Line], factor: f64) {
    sums.iter_mut().zip(lines).for_each(|(sum, &line)| *sum += line * factor);
}
