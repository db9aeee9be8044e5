//! Solvers for linear classifiers: logistic regression and support vector machines.
//!
//! Both spend their time multiplying the sparse training matrix by dense weights. Several classes
//! or problems share each pass over the matrix, one in each SIMD lane. Everything is computed in
//! `f64`, and how a sum is split up depends on the input alone, so results are the same for any
//! number of threads and any SIMD level.
//!
//! Each also has a [`Search`], for rows that the host can only sum over.

mod equal_columns;
mod lanes;
pub mod logistic;
mod merged_columns;
mod sigmoid;
mod sparse_rows;
mod streamed;
pub mod svd;
pub mod svm;

pub(crate) use lanes::{Lanes, Panel};
pub(crate) use sigmoid::Scores;
pub use sigmoid::fit_sigmoids;
pub use streamed::{Block, Labels, Output, Search, Sum};

use crate::{Error, Result};

/// Fitted weights, with a column for each class or problem.
pub struct Solution<Outcome> {
    /// Laid out terms by columns, as [`crate::score::LinearModel`] reads them.
    pub weights: Vec<f64>,
    pub intercepts: Vec<f64>,
    /// How the solver fared with each problem.
    pub outcomes: Vec<Outcome>,
}

fn check_len<T>(name: &str, values: Option<&[T]>, expected: usize) -> Result<()> {
    match values.map(<[T]>::len) {
        Some(len) if len != expected => {
            Err(Error::invalid(format!("There are {len} {name}, but {expected} are needed.")))
        }
        _ => Ok(()),
    }
}
