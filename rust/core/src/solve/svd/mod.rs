//! The randomized singular value decomposition of Halko, Martinsson and Tropp.
//!
//! With `A` as the tall one of a matrix and its transpose, the result depends only on the span of
//! `A * (Aᵀ * A)^rounds * start`. So every step stays on the shorter side: a basis `Z` is multiplied
//! by `Aᵀ * A` to give its image `W`, which is made orthonormal to give the next `Z`. In the end
//! `Zᵀ * W` and `Wᵀ * W` hold all that is needed to find the singular vectors within that span.

mod basis;
mod common_terms;
mod gram;
mod normals;
mod square;

use basis::{Basis, orient};
use gram::Gram;
pub use normals::Normals;
use square::Square;

use crate::parallel::ThreadPool;
use crate::sparse::{Csr, Float, Number};
use crate::{Error, Result, memory};

/// While rounding has been magnified less than this, every other image can be the next basis as is.
const MILD_LOSS: f64 = 30.0;

#[derive(Clone, Copy)]
pub struct Settings {
    pub components: usize,
    /// The number of random vectors beyond the components.
    pub extra: usize,
    /// The number of power iterations.
    pub rounds: usize,
    /// Whether `left` is the matrix times `right`, and `right` decides the signs. Otherwise `left`
    /// has the left singular vectors, and decides them.
    pub projects: bool,
}

/// `left` and `right` have a column for each component, and lie row after row.
pub struct Decomposition<T> {
    pub left: Vec<T>,
    pub right: Vec<T>,
    /// The singular values of the whole span, which may be more than the components.
    pub values: Vec<f64>,
    /// By what share of its size each component's deciding value is ahead of the other sign's.
    pub leads: Vec<f64>,
    /// Roughly how many times cancellation has magnified rounding.
    pub loss: f64,
    /// The sum of the variances of the matrix's columns, if it was projected.
    pub variance: f64,
}

/// The result is `None` if the span has lost a dimension to rounding, as it does when the matrix's
/// rank is too low.
pub fn decompose<T: Float>(
    pool: &ThreadPool,
    matrix: &Csr<T>,
    normals: &mut Normals,
    Settings { components, extra, rounds, projects }: Settings,
) -> Result<Option<Decomposition<T>>> {
    let (height, drawn) = (matrix.height().min(matrix.width()), components.saturating_add(extra));
    if !(1..=height).contains(&components) || matrix.height() > i32::MAX as usize {
        return Err(Error::invalid("The matrix has too many rows, or too few for the components."));
    }
    let size = drawn.min(height);
    let (mut basis, mut gram, mut variance) = (None, None, 0.0);
    type Task<'a> = &'a mut (dyn FnMut(&ThreadPool) -> Result<()> + Send);
    let tasks: [Task; 3] = [
        &mut |pool| {
            let (shape, cancel) = ([height, size, drawn], pool.cancellation_check());
            Basis::random::<T>(normals, shape, pool.simd, &cancel).map(|made| basis = Some(made))
        },
        &mut |pool| Gram::new(pool, matrix).map(|made| gram = Some(made)),
        &mut |pool| {
            if projects { total_variance(pool, matrix).map(|v| variance = v) } else { Ok(()) }
        },
    ];
    let threads = pool.threads_for(8 * matrix.columns().len());
    pool.map_nested(threads, tasks.into_iter(), |task, pool| task(pool))?;
    let (mut basis, gram) = basis.zip(gram).expect("every task has run");

    let (mut image, mut top) = (Basis::zeroed(height, size)?, gram.zeroed_top(size)?);
    let (mut rounds_left, mut loss, mut may_skip) = (rounds, 1.0_f64, false);
    let (image_root, image_loss) = loop {
        gram.apply(pool, &basis, &mut image, &mut top)?;
        if std::mem::take(&mut may_skip) && rounds_left > 1 {
            (basis, image, rounds_left) = (image, basis, rounds_left - 1);
            continue;
        }
        let Some((root, lost)) = image.cross(pool, &image)?.root(pool)? else { return Ok(None) };
        if rounds_left == 0 {
            break (root, lost);
        }
        basis.combine(pool, &image, &root.inverse(pool)?)?;
        // The basis need only keep the span, which suffers much less than its angles do.
        loss = loss.max(lost.sqrt());
        (rounds_left, may_skip) = (rounds_left - 1, loss < MILD_LOSS);
    };

    // `A * Z * inverse` is orthonormal, and `Aᵀ` times that is `W * inverse`.
    let Some((root, lost)) = basis.cross(pool, &image)?.root(pool)? else { return Ok(None) };
    let inverse = root.inverse(pool)?;
    let Some((values, vectors)) = image_root.times(pool, &inverse)?.singular(pool)? else {
        return Ok(None);
    };
    let weights = inverse.times(pool, &vectors)?;
    let unit_weights =
        Square::from_fn(size, |row, column| weights.at(row, column) / values[column])?;

    let is_wide = matrix.height() < matrix.width();
    let short = image.combined(
        pool,
        if projects && is_wide { &weights } else { &unit_weights },
        components,
    )?;
    let dense = if projects && !is_wide {
        image.combined(pool, &unit_weights, components)?
    } else {
        drop(image);
        basis.combined(pool, &weights, components)?
    };
    drop(basis);
    let long = gram.long_side(pool, &dense, &top.combined(pool, &weights, components)?)?;
    let (mut left, mut right) = if is_wide { (short, long) } else { (long, short) };
    let (deciding, following) =
        if projects { (&mut right, &mut left) } else { (&mut left, &mut right) };
    let leads = orient(pool, deciding, following, components)?;
    let loss = loss.max(lost).max(image_loss);
    Ok(Some(Decomposition { left, right, values, leads, loss, variance }))
}

/// Squares are taken about the means, so that a nearly constant column loses no precision.
fn total_variance<N: Number>(pool: &ThreadPool, matrix: &Csr<N>) -> Result<f64> {
    let (height, cancel) = (matrix.height() as f64, pool.cancellation_check());
    let mut columns: Vec<[f64; 2]> = memory::zeroed(matrix.width())?;
    for (indices, values) in (0..matrix.height()).map(|row| matrix.row(row)) {
        for (&index, value) in indices.iter().zip(values) {
            let [sum, count] = &mut columns[index as usize];
            (*sum, *count) = (*sum + value.to_f64(), *count + 1.0);
        }
        cancel.check(1 + 4 * indices.len())?;
    }
    let mut squares = 0.0;
    for [mean, count] in &mut columns {
        *mean /= height;
        squares += (height - *count) * *mean * *mean;
    }
    for (indices, values) in (0..matrix.height()).map(|row| matrix.row(row)) {
        let cells = indices.iter().zip(values);
        let distances = cells.map(|(&index, value)| value.to_f64() - columns[index as usize][0]);
        squares += distances.map(|distance| distance * distance).sum::<f64>();
        cancel.check(1 + 4 * indices.len())?;
    }
    Ok(squares / height)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{matrix, pools, text_like_rows};

    /// With as many random vectors as the shorter side is long, the decomposition is exact.
    #[test]
    fn a_full_span_gives_the_matrix_back_with_any_pool() {
        let mut random = fastrand::Rng::with_seed(0);
        let words = Vec::from_iter((0..624).map(|_| random.u32(..)));
        for (height, width) in [(19, 9000), (19, 40), (70, 9)] {
            let (mut rows, size) = (text_like_rows(&mut random, height, width), height.min(width));
            (0..size).for_each(|at| rows[at].push((at, 2.0)));
            let settings = Settings { components: size, extra: 3, rounds: 3, projects: true };
            let (matrix, mut first) = (matrix(&rows, width), None);
            for pool in pools() {
                let mut normals = Normals::new(&words, 624, None).unwrap();
                let found = decompose(&pool, &matrix.view(), &mut normals, settings);
                let Decomposition { left, right, .. } = found.unwrap().unwrap();
                assert_eq!(first.get_or_insert_with(|| right.clone()), &right);
                for (row, left) in rows.iter().zip(left.chunks(size)) {
                    let dot = |right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum();
                    let mut rest: Vec<f64> = right.chunks(size).map(dot).collect();
                    row.iter().for_each(|&(column, value)| rest[column] -= value);
                    assert!(rest.iter().all(|cell| cell.abs() < 1e-8));
                }
            }
        }
    }
}
