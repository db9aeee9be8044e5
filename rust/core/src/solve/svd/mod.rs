//! The randomized singular value decomposition of Halko, Martinsson and Tropp.
//!
//! With `A` as the tall one of a matrix and its transpose, the result depends only on the span of
//! `A * (Aᵀ * A)^rounds * start`. So every step stays on the shorter side: a basis `Z` is multiplied
//! by `Aᵀ * A` to give its image `W`, which is made orthonormal to give the next `Z`. In the end
//! `Zᵀ * W` and `Wᵀ * W` hold all that is needed to find the singular vectors within that span.

mod basis;
mod common_terms;
mod gram;
mod square;

use basis::{Basis, orient};
pub use gram::Gram;
use square::Square;

use crate::parallel::ThreadPool;
use crate::sparse::Float;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Settings {
    pub components: usize,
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
}

/// `start` has a row of random numbers for each place on the shorter side. The result is `None` if
/// the span has lost a dimension to rounding, as it does when the matrix's rank is too low.
pub fn decompose<T: Float>(
    pool: &ThreadPool,
    gram: &Gram,
    start: &[f64],
    Settings { components, rounds, projects }: Settings,
) -> Result<Option<Decomposition<T>>> {
    let height = gram.short_side;
    let size = (start.len() / height).min(height);
    if !start.len().is_multiple_of(height) || !(1..=size).contains(&components) {
        return Err(Error::invalid("The start does not fit the matrix and the components."));
    }
    let mut basis = Basis::from_rows(pool, start, height, size)?;
    let (mut image, mut loss) = (Basis::zeroed(height, size)?, 1.0_f64);
    let mut round = 0;
    let (image_root, image_loss) = loop {
        gram.apply(pool, &basis, &mut image)?;
        let Some((root, lost)) = image.cross(pool, &image)?.root(pool)? else { return Ok(None) };
        if round == rounds {
            break (root, lost);
        }
        basis.combine(pool, &image, &root.inverse(pool)?)?;
        // The basis need only keep the span, which suffers much less than its angles do.
        (loss, round) = (loss.max(lost.sqrt()), round + 1);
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

    let mut found = Basis::zeroed(height, components)?;
    let is_scaled = projects && gram.is_wide();
    found.combine(pool, &image, if is_scaled { &weights } else { &unit_weights })?;
    let short = found.to_rows(pool)?;
    if gram.is_wide() || !projects {
        found.combine(pool, &basis, &weights)?;
    }
    drop((basis, image));
    let long = gram.long_side(pool, &found)?;
    let (mut left, mut right) = if gram.is_wide() { (short, long) } else { (long, short) };
    let (deciding, following) =
        if projects { (&mut right, &mut left) } else { (&mut left, &mut right) };
    let leads = orient(pool, deciding, following, components)?;
    Ok(Some(Decomposition { left, right, values, leads, loss: loss.max(lost).max(image_loss) }))
}
