//! Tf-idf weighting and normalising. Each step rounds where scikit-learn's does, so a row whose
//! cells are in the same order gives the same bits.

use crate::parallel::ThreadPool;
use crate::simd::{PREFETCH_DISTANCE, prefetch_at};
use crate::sparse::{Csr, Float, Structure};
use crate::{Error, Result, memory};

#[derive(Clone, Copy)]
pub enum Norm {
    L1,
    L2,
}

/// A weight for each column, in the precision in which it was fitted.
#[derive(Clone, Copy)]
pub enum Idf<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

/// The term-frequency scheme, which turns a count into a weight.
#[derive(Clone, Copy)]
pub enum Tf<'a, T> {
    Raw,
    Binary,
    /// `outer + log(inner + count)`. For small counts the result comes from `table`, which the host
    /// computes so that it matches the host's logarithm exactly.
    Log {
        table: &'a [T],
        inner: f64,
        outer: f64,
        ln_base: f64,
    },
    Bm25 {
        k1: f64,
        b: f64,
        mean_length: f64,
    },
}

impl<T: Float> Tf<'_, T> {
    #[inline(always)]
    fn apply(self, lengths: &[u32], values: &mut [T]) {
        match self {
            Self::Raw => {}
            Self::Binary => values
                .iter_mut()
                .for_each(|value| *value = T::from_count((value.to_f64() > 0.0).into())),
            Self::Log { table, inner, outer, ln_base } => {
                for value in values {
                    let count = value.to_f64();
                    *value = match table.get(count as usize) {
                        Some(&weight) if count as usize as f64 == count => weight,
                        _ => T::from_f64((inner + count).ln() / ln_base) + T::from_f64(outer),
                    };
                }
            }
            Self::Bm25 { k1, b, mean_length } => {
                for values in memory::split(values, lengths.iter().map(|&len| len as usize)) {
                    let length: f64 = values.iter().map(|value| value.to_f64()).sum();
                    let saturation = k1 * (1.0 - b + b * length / mean_length);
                    for value in values.iter_mut().filter(|value| value.to_f64() > 0.0) {
                        *value = T::from_f64(
                            value.to_f64() * (k1 + 1.0) / (value.to_f64() + saturation),
                        );
                    }
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Weighting<'a, T> {
    pub tf: Tf<'a, T>,
    pub idf: Option<Idf<'a>>,
    pub norm: Option<Norm>,
}

impl<T: Float> Weighting<'_, T> {
    /// Weights a whole matrix in place.
    pub fn apply_to(
        &self,
        pool: &ThreadPool,
        structure: Structure,
        values: &mut [T],
    ) -> Result<()> {
        Csr::new(structure, values)?;
        let ((ranges, threads), simd) = (structure.ranges(pool, 3, 10), pool.simd);
        let pieces =
            memory::split(values, ranges.iter().map(|rows| structure.cells(rows.clone()).len()));
        pool.map(threads, ranges.iter().cloned().zip(pieces), |(rows, values), _| {
            let cells = rows.map(|row| structure.cells(row..row + 1));
            simd.run(
                #[inline(always)]
                || {
                    for (cells, values) in
                        cells.clone().zip(memory::split(values, cells.map(|cells| cells.len())))
                    {
                        self.apply(&[cells.len() as u32], &structure.columns()[cells], values)?;
                    }
                    Ok(())
                },
            )
        })?;
        Ok(())
    }

    /// Weights consecutive rows of these lengths.
    #[inline(always)]
    pub fn apply(&self, lengths: &[u32], columns: &[u32], values: &mut [T]) -> Result<()> {
        self.tf.apply(lengths, values);
        let mut start = 0;
        for &len in lengths {
            let (columns, values) = (&columns[start..], &mut values[start..][..len as usize]);
            let squares = match self.idf {
                Some(Idf::Single(idf)) => Some(scale(columns, values, idf, start == 0)?),
                Some(Idf::Double(idf)) => Some(scale(columns, values, idf, start == 0)?),
                None => None,
            };
            let sum = |term: fn(T) -> f64| values.iter().fold(0.0, |sum, &value| sum + term(value));
            match self.norm {
                Some(Norm::L1) => divide(sum(|value| value.to_f64().abs()), columns, values)?,
                Some(Norm::L2) => {
                    divide(squares.unwrap_or_else(|| sum(square)).sqrt(), columns, values)?
                }
                None => {}
            }
            start += len as usize;
        }
        Ok(())
    }
}

#[inline(always)]
fn square<T: Float>(value: T) -> f64 {
    (value * value).to_f64()
}

/// Divides a row by its size.
#[inline(always)]
fn divide<T: Float>(size: f64, columns: &[u32], values: &mut [T]) -> Result<()> {
    if !size.is_finite()
        && let Some(at) = values.iter().position(|value| !value.to_f64().is_finite())
    {
        let fault = if values[at].to_f64().is_nan() { "NaN" } else { "infinity" };
        return Err(Error::invalid(format!(
            "Input contains {fault} once weighted, in column {}, and cannot be normalised. A term \
                 never seen in fit has an infinite idf unless smooth_idf=True, and sublinear_tf needs \
                 positive counts.",
            columns[at]
        )));
    }
    if size != 0.0 {
        values.iter_mut().for_each(|value| *value = T::from_f64(value.to_f64() / size));
    }
    Ok(())
}

/// Multiplies a row by its columns' weights. Returns the sum of the squares too, which takes no
/// longer while the loop waits for weights. `columns` may go on into the next rows, whose weights
/// are then prefetched.
#[inline(always)]
fn scale<T: Float, W: Float>(
    columns: &[u32],
    values: &mut [T],
    weights: &[W],
    is_first: bool,
) -> Result<f64> {
    let (soon, later) = columns.split_at(PREFETCH_DISTANCE.min(columns.len()));
    if is_first {
        soon.iter().for_each(|&column| prefetch_at(weights, column as usize));
    }
    let too_few = |column: u32| {
        Error::invalid(format!("idf_ has {} values, too few for column {column}.", weights.len()))
    };
    let mut squares = 0.0;
    let mut scale_one = |value: &mut T, column: u32| {
        *value = T::from_f64(value.to_f64() * weights.get(column as usize).ok_or(column)?.to_f64());
        squares += square(*value);
        Ok(())
    };
    let (front, back) = values.split_at_mut(later.len().min(values.len()));
    for ((value, &column), &later) in front.iter_mut().zip(columns).zip(later) {
        prefetch_at(weights, later as usize);
        scale_one(value, column).map_err(too_few)?;
    }
    for (value, &column) in back.iter_mut().zip(&columns[front.len()..]) {
        scale_one(value, column).map_err(too_few)?;
    }
    Ok(squares)
}
