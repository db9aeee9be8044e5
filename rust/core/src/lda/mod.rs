//! Latent Dirichlet allocation by variational Bayes, in scikit-learn's steps.
//!
//! A *topic* has a pseudo-count for each term, and a document's *mixture* has one for each topic.
//! The *weight* of a pseudo-count is `exp(digamma(count) - digamma(total))`.
//!
//! Threads share out documents or topics, and never the terms of one sum, so results are the same
//! for any number of threads and any SIMD level.

mod batch;
mod bound;
mod gamma;
mod inference;
mod learning;
#[cfg(test)]
mod tests;
mod topics;

pub use bound::bound;
pub use inference::{Inference, infer};
pub use learning::{Update, Workspace, learn};
pub use topics::weights;

use crate::{Error, Result};

/// Returns the number of topics, if the topics' and the mixtures' lengths agree on one.
fn topic_count(rows: &crate::sparse::Csr<f64>, topics: &[f64], mixtures: &[f64]) -> Result<usize> {
    let count = topics.len().checked_div(rows.width()).unwrap_or(0);
    let fits = count > 0
        && count * rows.width() == topics.len()
        && count.checked_mul(rows.height()) == Some(mixtures.len());
    fits.then_some(count).ok_or_else(|| Error::invalid("the topics do not fit the rows"))
}
