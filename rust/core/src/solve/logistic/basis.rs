//! The two ways to store a vector of weights: by term, or as a combination of the rows.
//!
//! From a start at zero, every gradient and step is `Xᵀ A` for some `A` that has a row for each
//! document. Keeping `A` and `X Xᵀ A` in place of the weights gives the same steps, and takes far
//! less memory and time when terms outnumber documents.
//!
//! A vector's coordinates are a row of outputs for each term or document, and a last row for the
//! intercepts. With documents as the basis, `X Xᵀ A` follows, and then the intercepts again.

use super::products::{Factors, Workspace, add_rows, multiply};
use crate::parallel::ThreadPool;
use crate::solve::merged_columns::MergedColumns;
use crate::solve::sparse_rows::SparseRows;
use crate::{Result, memory};

pub enum Basis {
    Terms { rows: SparseRows },
    Documents { columns: SparseRows },
}

/// One problem's part in a product that several share.
pub struct Operand<'a> {
    pub outputs: usize,
    pub input: &'a [f64],
    pub result: &'a mut [f64],
}

impl Basis {
    /// Chooses the basis in which an iteration reads less memory.
    pub fn smaller(pool: &ThreadPool, rows: SparseRows) -> Result<Self> {
        if 3 * rows.height() < 2 * rows.width {
            return Ok(Self::Documents { columns: rows.transposed(pool)? });
        }
        Ok(Self::Terms { rows })
    }

    /// The number of rows in a vector's coordinates, without the intercepts.
    pub fn len(&self) -> usize {
        match self {
            Self::Terms { rows: matrix } | Self::Documents { columns: matrix } => matrix.width,
        }
    }

    /// How many times as long as its coordinates a vector is.
    pub fn copies(&self) -> usize {
        if matches!(self, Self::Terms { .. }) { 1 } else { 2 }
    }

    /// Writes the scores of each input vector, with its intercepts added.
    pub fn scores(&self, pool: &ThreadPool, operands: &mut [Operand]) -> Result<()> {
        if let Self::Terms { rows } = self {
            side_by_side(operands, rows.width, rows.height(), |weights, outputs, scores| {
                multiply(pool, rows, weights, outputs, scores)
            })?;
        }
        for Operand { outputs, input, result } in operands {
            let (stored, intercepts) = input.split_at(input.len() - *outputs);
            if let Self::Documents { .. } = self {
                result.copy_from_slice(&stored[stored.len() - result.len()..]);
            }
            for scores in result.chunks_exact_mut(*outputs) {
                scores.iter_mut().zip(intercepts).for_each(|(score, shift)| *score += shift);
            }
        }
        Ok(())
    }

    /// Writes the coordinates of `Xᵀ R`, for each input `R` that has a row for each document.
    pub fn combine_rows(
        &self,
        pool: &ThreadPool,
        operands: &mut [Operand],
        workspace: &mut Workspace,
    ) -> Result<()> {
        if let Self::Terms { rows } = self {
            return side_by_side(operands, rows.height(), rows.width, |factors, outputs, sums| {
                add_rows(pool, rows, Factors::Given(factors), outputs, sums, workspace).map(drop)
            });
        }
        for Operand { input, result, .. } in operands {
            result[..input.len()].copy_from_slice(input);
        }
        Ok(())
    }

    /// Fills in the rest of each vector from its coordinates. Returns the largest magnitude among
    /// each one's intercepts and the weights that it gives the original terms.
    pub fn complete(
        &self,
        pool: &ThreadPool,
        merged: &MergedColumns,
        vectors: Vec<(usize, &mut [f64])>,
        workspace: &mut Workspace,
    ) -> Result<Vec<f64>> {
        let (len, shares) = (self.len(), &*merged.largest_shares);
        let mut operands = Vec::from_iter(vectors.into_iter().map(|(outputs, vector)| {
            let (input, result) = vector.split_at_mut((len + 1) * outputs);
            Operand { outputs, input, result }
        }));
        let intercepts = |operand: &Operand| largest(&operand.input[len * operand.outputs..]);
        let Self::Documents { columns } = self else {
            let of_vector = |operand: &Operand| {
                let terms = operand.input.chunks_exact(operand.outputs).zip(shares);
                let sizes = terms.map(|(weights, share)| largest(weights) * share);
                sizes.fold(intercepts(operand), f64::max)
            };
            return Ok(operands.iter().map(of_vector).collect());
        };
        let by_output = side_by_side(&mut operands, len, len, |dense, outputs, scores| {
            let factors = Factors::Product { dense, importance: shares };
            add_rows(pool, columns, factors, outputs, scores, workspace)
        })?;
        let mut by_output = by_output.into_iter();
        let finish = |operand: &mut Operand| {
            let last_row = len * operand.outputs..;
            operand.result[last_row.clone()].copy_from_slice(&operand.input[last_row]);
            by_output.by_ref().take(operand.outputs).fold(intercepts(operand), f64::max)
        };
        Ok(operands.iter_mut().map(finish).collect())
    }

    /// The weights of the merged columns for these vectors, with their outputs side by side.
    pub fn weights(&self, pool: &ThreadPool, vectors: &[(usize, &[f64])]) -> Result<Vec<f64>> {
        let coordinates = joined(vectors, self.len())?;
        let Self::Documents { columns } = self else { return Ok(coordinates) };
        let outputs: usize = vectors.iter().map(|vector| vector.0).sum();
        let mut weights = memory::zeroed(columns.height().saturating_mul(outputs))?;
        multiply(pool, columns, &coordinates, outputs, &mut weights)?;
        Ok(weights)
    }
}

pub fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| largest.max(value.abs()))
}

/// Calls `product` once, on the first `inputs` rows of all the operands side by side, and hands the
/// `results` rows that it writes back to them.
fn side_by_side<R>(
    operands: &mut [Operand],
    inputs: usize,
    results: usize,
    product: impl FnOnce(&[f64], usize, &mut [f64]) -> Result<R>,
) -> Result<R> {
    if let [Operand { outputs, input, result }] = operands {
        return product(input, *outputs, result);
    }
    let matrices = Vec::from_iter(operands.iter().map(|operand| (operand.outputs, operand.input)));
    let width: usize = matrices.iter().map(|matrix| matrix.0).sum();
    let mut all_results = memory::zeroed(results * width)?;
    let returned = product(&joined(&matrices, inputs)?, width, &mut all_results)?;
    let mut first = 0;
    for Operand { outputs, result, .. } in operands {
        for output in 0..*outputs {
            let column = all_results.iter().skip(first + output).step_by(width);
            let places = result.iter_mut().skip(output).step_by(*outputs);
            places.zip(column).for_each(|(place, value)| *place = *value);
        }
        first += *outputs;
    }
    Ok(returned)
}

/// The first `height` rows of some matrices, side by side. Each comes with its width.
fn joined(matrices: &[(usize, &[f64])], height: usize) -> Result<Vec<f64>> {
    let width: usize = matrices.iter().map(|matrix| matrix.0).sum();
    let mut joined = memory::with_capacity(height * width)?;
    for row in 0..height {
        for &(width, matrix) in matrices {
            match width {
                1 => joined.push(matrix[row]),
                _ => joined.extend_from_slice(&matrix[row * width..][..width]),
            }
        }
    }
    Ok(joined)
}
