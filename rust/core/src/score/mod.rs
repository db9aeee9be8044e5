//! Class counts and class scores, from sparse rows.
//!
//! Every sum runs in the order in which SciPy's does, with no fused multiply,
//! so results are the same for any number of threads and any SIMD level.

mod class_sums;
mod language_model;
mod linear_model;
#[cfg(test)]
mod testing;

pub use class_sums::LabelledRows;
pub use language_model::{LanguageModel, count_ngrams};
pub use linear_model::LinearModel;
